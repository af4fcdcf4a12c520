"""What the search for lookalikes finds, and what it costs:
python benchmarks/similar.py PHOTOS quality [PEER_PYTHON] | builds [small] | million | search

PEER_PYTHON is the Python of an environment that has CleanVision, which `quality` then runs on the same files.
"""

import csv
import json
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np
from measure import SHARDWRIGHT, copy_many, photos_in, run, small_pngs, verdict
from PIL import Image, ImageEnhance, ImageOps

ROWS = 20_000
SIMILAR = ("--layout", "images", "--similar")
PROMISED = {
    "resized": lambda image: image.resize((image.width // 2, image.height // 2)),
    "recompressed": lambda image: image,
    "grey": ImageOps.grayscale,
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    "mirrored": ImageOps.mirror,
}
OTHERS = {
    "cropped by 2%": lambda image: ImageOps.crop(image, (image.width // 100, image.height // 100)),
    "cropped by 10%": lambda image: ImageOps.crop(image, (image.width // 20, image.height // 20)),
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
}
CLEANVISION = """import json, sys
from cleanvision import Imagelab
lab = Imagelab(data_path=sys.argv[1])
lab.find_issues(issue_types={"near_duplicates": {}, "exact_duplicates": {}}, verbose=False)
sets = lab.info["near_duplicates"]["sets"] + lab.info["exact_duplicates"]["sets"]
json.dump(sets, open(sys.argv[2], "w"))
"""
SEARCH = """import sys, time, numpy as np
from shardwright.transforms.steps.matching.look_search import group_leaders
count, frames, chance = int(sys.argv[1]), int(sys.argv[2]), np.random.default_rng(0)
looks = chance.integers(0, 256, (count, 32), np.uint8)
looks[:frames] = looks[0]
for _ in range(8):
    looks[np.arange(frames), chance.integers(0, 32, frames)] ^= (1 << chance.integers(0, 8, frames)).astype(np.uint8)
started = time.process_time()
leaders = group_leaders(looks)
assert len(np.unique(leaders)) == count - max(frames - 1, 0)
print(time.process_time() - started)
"""


def show_recall(name: str, seconds: float, groups: list[list[str]], photos: int) -> tuple[float, int]:
    """Files are named NUMBER-CHANGE.jpg. Returns the worst recall of a promised change, and the false groups."""
    found: dict[str, int] = defaultdict(int)
    false_groups = 0
    for group in groups:
        members = [Path(file).stem.split("-") for file in group]
        false_groups += len({number for number, _ in members}) > 1
        for number, change in members:
            found[change] += [number, "original"] in members
    recalls = ", ".join(f"{change} {found[change] / photos:.1%}" for change in PROMISED | OTHERS)
    print(f"  {name}, {seconds:.1f} s: {recalls}; {false_groups} false groups")
    return min(found[change] for change in PROMISED) / photos, false_groups


def quality(photos: list[Path], root: Path, peer: str = "") -> None:
    (root / "in").mkdir()
    for number, photo in enumerate(photos):
        shutil.copy(photo, root / f"in/{number}-original.jpg")
        image = ImageOps.exif_transpose(Image.open(photo)).convert("RGB")
        for name, change in (PROMISED | OTHERS).items():
            change(image).save(root / f"in/{number}-{name}.jpg", quality=30 if name == "recompressed" else 85)
    for place, flags in enumerate((["--resize", 224], ["--resize", 224, "--split", "train=0.8,val=0.2"])):
        cost = run([*SHARDWRIGHT, "build", root / "in", "-o", root / str(place), *SIMILAR, *flags])
        groups = defaultdict(list)
        for line in csv.DictReader((root / f"{place}/duplicates.csv").read_text().splitlines()):
            groups[line["content"]].append(line["file"])
        recall, false_groups = show_recall(f"a whole build {flags}", cost.seconds, list(groups.values()), len(photos))
        verdict("recall", recall, at_least=0.98)
        verdict("false groups", false_groups, at_most=0)
    if peer:
        cost = run([peer, "-c", CLEANVISION, root / "in", root / "sets.json"])
        show_recall("CleanVision", cost.seconds, json.loads((root / "sets.json").read_text()), len(photos))


def builds(photos: list[Path], root: Path, size: str = "") -> None:
    """Each photo has many copies, which all are lookalikes. That is the worst case, since a third of the rows move."""
    if size == "small":
        source, options, target = copy_many(small_pngs(photos, root / "pngs"), 10 * ROWS, root / "in"), [], 2.0
    else:
        source, options, target = copy_many(photos, ROWS, root / "in"), ["--resize", 224], 1.15
    seconds = defaultdict(list)
    for _ in range(2):
        for name, flags in {"plain": [], "split": ["--split", "train=0.8,val=0.2"]}.items():
            shutil.rmtree(root / "out", ignore_errors=True)
            cost = run([*SHARDWRIGHT, "build", source, "-o", root / "out", *options, *flags])
            print(f"  {name}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU, {cost.peak_mb:.0f} MB", flush=True)
            seconds[name].append(cost.seconds)
    ratio = median(own / plain for own, plain in zip(seconds["split"], seconds["plain"], strict=True))
    verdict("--split / plain", ratio, at_most=target)


def million(photos: list[Path], root: Path) -> None:
    """Images of 32 px, of which one in a hundred is a copy. What --split adds includes a hash of each image."""
    pixels = np.random.default_rng(0).integers(0, 256, (10**6, 8, 8), np.uint8).repeat(4, 1).repeat(4, 2)
    pixels[::100] = pixels[1::100]
    np.save(root / "images.npy", pixels)
    build = [*SHARDWRIGHT, "build", root / "images.npy", "--encoding", "raw", "-o"]
    plain, split = run([*build, root / "plain"]), run([*build, root / "split", "--split", "train=0.8,val=0.2"])
    print(f"  plain: {plain.cpu_seconds:.0f} s of CPU; --split: {split.cpu_seconds:.0f} s of CPU")
    print(f"  --split adds {split.cpu_seconds - plain.cpu_seconds:.0f} microseconds for each image")
    verdict("peak MB", split.peak_mb, at_most=500)


def search(photos: list[Path], root: Path) -> None:
    for share in (0, 0.2):
        few, many = (run([sys.executable, "-c", SEARCH, count, int(count * share)]) for count in (10**5, 10**6))
        print(f"  {share:.0%} nearly equal: {float(few.output):.2f} s and {float(many.output):.2f} s")
        verdict("a million / 100,000", float(many.output) / float(few.output), at_most=15)
        verdict("peak MB", many.peak_mb, at_most=1000)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        part = {"quality": quality, "builds": builds, "million": million, "search": search}[sys.argv[2]]
        part(photos_in(Path(sys.argv[1])), Path(folder), *sys.argv[3:])
