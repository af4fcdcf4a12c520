"""Ultralytics' own loader on our exports. It is under the AGPL, so it is no dependency, and this check is optional.

To run it, set ULTRALYTICS_PYTHON to a Python that has it. It may call home, so it is given no network.
"""

import json
import os
import subprocess

import numpy as np
import pytest
from detection import coco
from helpers import ok
from science import geotiff
from shardwright.reader import open_dataset

pytestmark = [pytest.mark.slow, pytest.mark.skipif("ULTRALYTICS_PYTHON" not in os.environ, reason="it is optional")]
LOAD = """
import json, sys, yaml
from ultralytics.data.dataset import YOLODataset
description = yaml.safe_load(open("copy/data.yaml"))
found = YOLODataset("copy/images/train", data={"channels": 3, **description}, task=sys.argv[1], augment=False, imgsz=64)
rows = [found[number] for number in range(len(found))]
json.dump([len(rows), sum(len(each["cls"]) for each in found.labels), len(rows[0]["img"])], open("found.json", "w"))
"""


def loaded(task):
    ok("export out -o copy --to yolo")
    command = ["unshare", "--map-root-user", "--net", os.environ["ULTRALYTICS_PYTHON"], "-c", LOAD, task]
    subprocess.run(command, env=os.environ | {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": os.getcwd()}, check=True)
    with open("found.json") as file:
        return json.load(file)


@pytest.mark.parametrize(
    ("task", "source", "flags"),
    [
        ("detect", "yolo-coco8", ""),
        ("segment", "tiny-coco", "--instance-masks"),
        ("pose", "yolo-coco8-pose", "--keypoints"),
        ("obb", "yolo-dota8", "--oriented-boxes --tile 512"),
    ],
)
def test_it_keeps_every_image_and_object(task, source, flags, data):
    ok(f"build -o out {flags}", data / "detection" / source)
    rows = list(open_dataset("out", "train", columns=["is_crowd"]))
    assert loaded(task) == [len(rows), sum((row["is_crowd"] == 0).sum() for row in rows), 3]


def test_it_reads_every_band_of_a_raster():
    geotiff("in/a.tif", np.random.default_rng(0).integers(0, 255, (32, 32, 6), np.uint8))
    coco("in/c.json", [("a.tif", 32, 32)], [(1, 1, [2, 2, 9, 9])])
    ok("build in -o out --bands all")
    assert loaded("detect") == [1, 1, 6]
    ok("build copy -o back --bands all")
    assert np.array_equal(open_dataset("back")[0]["image"], open_dataset("out")[0]["image"])
