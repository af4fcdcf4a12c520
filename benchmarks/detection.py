"""COCO beside Model Garden's converter, and a COCO file of 500 MB: python benchmarks/detection.py COCO_ROOT [ROUNDS]

COCO_ROOT has COCO's own layout. Its training images and their annotations are repeated under new names and ids.
"""

import json
import random
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from measure import SHARDWRIGHT, run, verdict
from PIL import Image

TESTS = Path(__file__).resolve().parent.parent / "tests/support"
sys.path.append(str(TESTS))
import model_garden  # noqa: E402

PHOTOS = 5000
LARGE_FILE_BYTES = 500_000_000
CONVERTER = """import sys
sys.path.append(sys.argv.pop(1))
import model_garden
model_garden.make_importable(sys.argv.pop(1))
from absl import app
from official.vision.data import create_coco_tf_record
app.run(create_coco_tf_record.main)
"""


def repeat(root: Path, count: int, folder: Path, with_plain_images: bool = False, task: str = "instances") -> Path:
    """Returns the new annotation file, whose annotations are in random order. Plain images are quick to decode."""
    coco = json.loads((root / f"annotations/{task}_train2017.json").read_text())
    annotations_of = defaultdict(list)
    for annotation in coco["annotations"]:
        annotations_of[annotation["image_id"]].append(annotation)
    (folder / "images").mkdir(parents=True)
    paths = [(root / "train2017" / image["file_name"]).resolve() for image in coco["images"]]
    if with_plain_images:
        paths = [folder / path.name for path in paths]
        for image, path in zip(coco["images"], paths, strict=True):
            Image.new("RGB", (image["width"], image["height"])).save(path)
    images, annotations = [], []
    for number in range(count):
        image = coco["images"][number % len(paths)]
        (folder / f"images/{number}.jpg").symlink_to(paths[number % len(paths)])
        images.append(image | {"id": number, "file_name": f"{number}.jpg"})
        annotations += (each | {"image_id": number} for each in annotations_of[image["id"]])
    random.Random(0).shuffle(annotations)
    with (folder / "instances.json").open("w") as file:
        json.dump({"annotations": annotations, "images": images, "categories": coco["categories"]}, file)
    return folder / "instances.json"


def main(root: str, rounds: str = "3") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, out = Path(name), Path(name, "out")
        model_garden.install(folder / "garden")
        annotations = repeat(Path(root), PHOTOS, folder / "photos")
        images = annotations.with_name("images")
        ours = [*SHARDWRIGHT, "build", annotations, "--image-root", images, "-o", out, "--shards", 4]
        theirs = [sys.executable, "-c", CONVERTER, TESTS, folder / "garden", f"--image_dir={images}", "--num_shards=4"]
        theirs += [f"--object_annotations_file={annotations}", f"--output_file_prefix={out}/train"]
        for what, our_flags, their_flags, least in (
            ("boxes", [], [], 1.15),
            ("masks", ["--instance-masks"], ["--include_masks"], 3),
        ):
            ratios = []
            for _ in range(int(rounds)):
                costs = []
                for command in (ours + our_flags, theirs + their_flags):
                    costs.append(run(command))
                    shutil.rmtree(out)
                shown = (f"{cost.seconds:.1f} s and {cost.peak_mb:.0f} MB" for cost in costs)
                print(f"  {what}: " + ", against ".join(shown), flush=True)
                ratios.append(costs[1].seconds / costs[0].seconds)
            verdict(f"{what}, Model Garden / ours", median(ratios), at_least=least)

        count = LARGE_FILE_BYTES * PHOTOS // annotations.stat().st_size
        large = repeat(Path(root), count, folder / "large", with_plain_images=True)
        cost = run([*SHARDWRIGHT, "build", large, "--image-root", large.with_name("images"), "-o", out])
        size = f"{large.stat().st_size / 1e6:.0f} MB with {count:,} images"
        verdict(f"{size}, in {cost.seconds:.0f} s: the largest process's peak MB", cost.peak_mb, at_most=600)


if __name__ == "__main__":
    main(*sys.argv[1:])
