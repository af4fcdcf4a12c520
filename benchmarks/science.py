"""Tiles beside SAHI, DICOM beside a pydicom pool, and a very large scene: python benchmarks/science.py PHOTOS WHAT

WHAT is `dicom`, `scene`, or `tiles SAHI_PYTHON`, where that Python has SAHI installed.
"""

import json
import random
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pydicom
import tifffile
from measure import SHARDWRIGHT, photos_in, run, verdict
from PIL import Image

ROUNDS, SCENES, BOXES, SCANS = 3, 200, 300, 2000
# SAHI works in one process and writes PNGs. It is at its fastest with a process for each core, writing JPEGs.
SAHI = """import json, multiprocessing, sys
from sahi.slicing import slice_coco
folder, out = sys.argv[1:]
def work(half):
    sliced, _ = slice_coco(f"{folder}/half{half}.json", folder, f"half{half}", out, out_ext=".jpg")
    return len(sliced["images"])
with multiprocessing.Pool(2) as pool:
    print(f"{sum(pool.map(work, range(2))):,} records")
"""


def mosaic(photos: list[Path], side: int, chance: random.Random) -> Image.Image:
    scene = Image.new("RGB", (side, side))
    pieces = [Image.open(photo).convert("RGB").resize((500, 500)) for photo in chance.sample(photos, 30)]
    for place in range((side // 500) ** 2):
        scene.paste(chance.choice(pieces), [500 * each for each in divmod(place, side // 500)])
    return scene


def side_by_side(name: str, ours: list[object], theirs: list[object], out: Path, target: float) -> None:
    ratios = []
    for _ in range(ROUNDS):
        costs = []
        for command in (ours, theirs):
            costs.append(run(command))
            shutil.rmtree(out)
        assert costs[1].output.strip() in costs[0].output, "the two made different numbers of records"
        print("  " + ", against ".join(f"{cost.seconds:.1f} s and {cost.peak_mb:.0f} MB" for cost in costs), flush=True)
        ratios.append(costs[1].seconds / costs[0].seconds)
    verdict(f"{name} / ours", median(ratios), at_least=target)


def tiles(photos: list[Path], folder: Path, sahi_python: str) -> None:
    chance, images, boxes = random.Random(0), [], []
    for number in range(SCENES):
        if number < 10:
            mosaic(photos, 4000, chance).save(folder / f"{number}.jpg", quality=90)
        else:
            (folder / f"{number}.jpg").write_bytes((folder / f"{number % 10}.jpg").read_bytes() + b"%d" % number)
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 4000, "height": 4000})
        for _ in range(BOXES):
            box = [chance.randrange(3880), chance.randrange(3880), chance.randint(10, 120), chance.randint(10, 120)]
            boxes.append({"id": len(boxes), "image_id": number, "category_id": 1, "bbox": box, "area": box[2] * box[3]})
    for name, rests in (("all", (0, 1)), ("half0", (0,)), ("half1", (1,))):
        content = {
            "images": [image for image in images if image["id"] % 2 in rests],
            "annotations": [box for box in boxes if box["image_id"] % 2 in rests],
            "categories": [{"id": 1, "name": "ship"}],
        }
        (folder / f"{name}.json").write_text(json.dumps(content))
    out = folder.with_name("out")
    ours = [*SHARDWRIGHT, "build", folder / "all.json", "-o", out, "--tile", 512, "--tile-overlap", 102]
    side_by_side("SAHI", ours, [sahi_python, "-c", SAHI, folder, out], out, 2)


def dicom(photos: list[Path], folder: Path) -> None:
    """Uncompressed files of 1,024 px and 12 bits, each with a rescaling and a window."""
    greys = [Image.open(photo).convert("F").resize((1024, 1024), Image.Resampling.BILINEAR) for photo in photos[:100]]
    for number in range(SCANS):
        file = pydicom.Dataset()
        file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
        file.set_pixel_data((np.asarray(greys[number % 100]) * 16).astype(np.uint16), "MONOCHROME2", 12)
        file.RescaleSlope, file.RescaleIntercept, file.WindowCenter, file.WindowWidth = 1, -1024, 1000, 3600
        (folder / f"class{number % 10}").mkdir(exist_ok=True)
        file.save_as(folder / f"class{number % 10}/{number}.dcm", enforce_file_format=True)
    out = folder.with_name("out")
    ours = [*SHARDWRIGHT, "build", folder, "-o", out, "--resize", 512, "--channels", 1, "--shards", 4]
    theirs = [sys.executable, Path(__file__).with_name("peers.py"), "pydicom", folder, out, 512]
    side_by_side("the pydicom pool", ours, theirs, out, 1.2)


def scene(photos: list[Path], folder: Path) -> None:
    whole = mosaic(photos, 20_000, random.Random(0))
    whole.save(folder / "scene.jpg", quality=90)
    whole.save(folder / "scene.png", compress_level=1)
    tifffile.imwrite(folder / "plain.tif", np.asarray(whole))
    tifffile.imwrite(folder / "deflate.tif", np.asarray(whole), tile=(512, 512), compression="zlib", predictor=True)
    for path in sorted(folder.iterdir()):
        cost = run([*SHARDWRIGHT, "build", path, "-o", folder.with_name("out"), "--tile", 512, "--overwrite"])
        what = f"{path.name} of {path.stat().st_size / 1e6:.0f} MB, in {cost.seconds:.0f} s"
        verdict(f"{what}: the largest process's peak MB", cost.peak_mb, at_most=3000)


def main(photos: str, what: str, *more: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        Path(name, "in").mkdir()
        {"tiles": tiles, "dicom": dicom, "scene": scene}[what](photos_in(Path(photos)), Path(name, "in"), *more)


if __name__ == "__main__":
    main(*sys.argv[1:])
