"""What the loop of corrections costs: python benchmarks/correcting.py PHOTOS COCO_ROOT

COCO_ROOT is as for detection.py. The report's dataset has a million images of 8 px, in 1,000 classes.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from detection import repeat
from measure import SHARDWRIGHT, copy_many, photos_in, run, verdict

PHOTOS, CHANGED, COCO_PHOTOS, RECORDS = 10_000, 100, 2000, 1_000_000


def corrections(photos: Path, root: Path) -> None:
    source = copy_many(photos_in(photos), PHOTOS + CHANGED, root / "in")
    files = sorted(source.glob("class0/*"))
    for path in files[:CHANGED]:
        path.rename(root / path.name)
    build = [*SHARDWRIGHT, "build", source, "--resize", 224, "--update", "-o"]
    run([*build, root / "corrected"])
    shutil.copytree(root / "corrected", root / "grown")
    (root / "fixes.csv").write_text("".join(f"class0/{path.name},class1\n" for path in files[-CHANGED:]))
    corrected = run([*build, root / "corrected", "--corrections", root / "fixes.csv"])
    for path in files[:CHANGED]:
        (root / path.name).rename(path)
    grown = run([*build, root / "grown"])
    assert f"{CHANGED} relabelled" in corrected.output and f"{CHANGED} added" in grown.output
    print(f"  corrections {corrected.seconds:.1f} s, new images {grown.seconds:.1f} s")
    verdict("an update with corrections / with new images", corrected.seconds / grown.seconds, at_most=1)


def polygons(coco_root: Path, root: Path) -> None:
    source = repeat(coco_root, COCO_PHOTOS, root / "coco")
    built = run([*SHARDWRIGHT, "build", source, "--instance-masks", "-o", root / "masks"])
    exported = run([*SHARDWRIGHT, "export", root / "masks", "--to", "yolo", "-o", root / "yolo"])
    print(f"  build {built.seconds:.1f} s, export {exported.seconds:.1f} s")
    verdict("a YOLO export with polygons / the build", exported.seconds / built.seconds, at_most=0.5)


def report(root: Path) -> None:
    pixels = np.random.default_rng(0).integers(0, 255, (RECORDS, 8, 8, 1), np.uint8)
    np.savez(root / "million.npz", image=pixels, label=np.arange(RECORDS) % 1000)
    run([*SHARDWRIGHT, "build", root / "million.npz", "--encoding", "raw", "-o", root / "million"])
    shown = run([*SHARDWRIGHT, "report", root / "million", "--class", 7, "-o", root / "page.html"])
    verdict("seconds for report --class on a million records", shown.seconds, at_most=10)


def main(photos: str, coco_root: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        corrections(Path(photos), Path(folder))
        polygons(Path(coco_root), Path(folder))
        report(Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
