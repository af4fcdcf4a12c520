"""The tools that exports are for read them. Each runs in a process of its own, offline."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from detection import with_masks
from helpers import class_folders, every_kind, noise, ok, save, write
from pytorch import with_torch
from shardwright.reader import open_dataset

pytestmark = pytest.mark.slow
HUGGING_FACE = """
import datasets, numpy, pickle, PIL.Image
def plain(value):
    return numpy.asarray(value) if isinstance(value, PIL.Image.Image) else value
found = datasets.load_dataset("copy")
rows = {split: [{key: plain(value) for key, value in row.items()} for row in found[split]] for split in found}
pickle.dump((found["train"].features.to_dict(), rows), open("found.pickle", "wb"))
"""
WEBDATASET = """
import glob, pickle, webdataset
samples = webdataset.WebDataset(sorted(glob.glob("copy/train/*.tar")), shardshuffle=False).decode("rgb8")
pickle.dump(list(samples), open("found.pickle", "wb"))
"""


def read_with(script, to):
    ok(f"export out -o copy --to {to}")
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": os.path.abspath("cache"), "USE_TF": "0"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | offline, check=True)
    return pickle.loads(Path("found.pickle").read_bytes())


@pytest.mark.parametrize("to", ["parquet", "folders"])
def test_hugging_face_decodes_images_and_class_names(to):
    class_folders("in/train", each=3)
    class_folders("in/val", each=1)
    ok("build in -o out --shards 2 --duplicates keep")
    features, rows = read_with(HUGGING_FACE, to)
    assert features["label"]["names"] == ["cat", "dog"] and len(rows) == 2
    found = sorted((row["label"], row["image"].tobytes()) for row in rows["train"])
    assert found == sorted((row["label"], row["image"].tobytes()) for row in open_dataset("out", "train"))


@pytest.mark.parametrize("to", ["parquet", "folders"])
def test_hugging_face_reads_every_kind(to):
    ok(f"build {every_kind()} -o out" + " --select image,mask,label,tags,caption,count,score" * (to == "folders"))
    features, rows = read_with(HUGGING_FACE, to)
    by_caption = {row["caption"]: row for row in rows["train"]}
    for row in open_dataset("out"):
        theirs = by_caption[row["caption"]]
        assert np.array_equal(theirs["image"], row["image"]) and np.array_equal(theirs["mask"], row["mask"][:, :, 0])
        assert (theirs["count"], theirs["score"]) == (row["count"], row["score"])
        if to == "parquet":
            assert (
                np.array_equal(theirs["grid"], row["grid"]) and theirs["tags"] == np.flatnonzero(row["tags"]).tolist()
            )
    assert to == "folders" or features["tags"]["feature"]["names"] == ["x", "y", "z"]


def test_hugging_face_reads_objects():
    ok(f"build {with_masks()} -o out")
    features, rows = read_with(HUGGING_FACE, "parquet")
    assert features["objects"]["category"]["feature"]["names"] == ["cat", "dog"]
    for ours, theirs in zip(open_dataset("out", box_format="xywh"), rows["train"], strict=True):
        objects = theirs["objects"]
        assert objects["bbox"] == ours["boxes"].tolist() and objects["category"] == ours["labels"].tolist()
        assert len(objects["segmentation"]) == len(ours["masks"])


def test_webdataset_finds_each_samples_members():
    ok(f"build {every_kind()} -o out --shards 2")
    for ours, sample in zip(open_dataset("out"), read_with(WEBDATASET, "webdataset"), strict=True):
        assert np.array_equal(sample["jpg" if "jpg" in sample else "png"], ours["image"])
        assert (sample["cls"], sample["txt"]) == (ours["label"], ours["caption"])
        assert np.array_equal(sample["grid.npy"], ours["grid"])
        assert np.array_equal(sample["mask.png"][:, :, :1], ours["mask"])


def test_hugging_face_keeps_a_class_called_train_out_of_training():
    for split, each in (("train", 3), ("test", 2)):
        for number, name in enumerate(("bus", "train", "test_tube")):
            for index in range(each):
                save(f"in/{split}/{name}/{index}.png", noise([each, number, index]))
    ok("build in -o out")
    _, found = read_with(HUGGING_FACE, "folders")
    assert {split: len(rows) for split, rows in found.items()} == {"train": 9, "test": 6}


def test_a_webdataset_of_jpegs_and_pngs_with_captions_and_infinity_loads():
    save("a.jpg", noise(0)), save("b.png", noise(1)), save("c.jpg", noise(2))
    write("t.csv", "image,caption,score\na.jpg,one cat,inf\nb.png,two cats,0.5\nc.jpg,no cat,1\n")
    ok("build t.csv -o out")
    samples = read_with(WEBDATASET, "webdataset")
    for ours, sample in zip(open_dataset("out"), samples, strict=True):
        assert np.array_equal(sample["jpg"], ours["image"]) and sample["txt"] == ours["caption"]
        assert float(sample["json"]["score"]) == ours["score"]
    assert b"Infinity" not in next(Path("copy/train").iterdir()).read_bytes()
    script = "import datasets; assert len(list(datasets.load_dataset('webdataset', data_dir='copy')['train'])) == 3"
    read_with(script, "webdataset")
    ok("build copy -o back")
    assert sorted(row["score"] for row in open_dataset("back")) == [0.5, 1, np.inf]


TORCHVISION = """
import pickle, torchvision
from pycocotools import mask
found = {}
for _, objects in torchvision.datasets.CocoDetection("copy/images/train", "copy/annotations/instances_train.json"):
    for each in objects:  # The reference loader passes every mask to this function.
        drawn = mask.decode(mask.frPyObjects(each["segmentation"], *each["segmentation"]["size"]))
        found.setdefault(each["image_id"], []).append(drawn.tolist())
pickle.dump(found, open("found.pickle", "wb"))
"""


def test_torchvision_draws_the_masks_of_a_coco_export():
    with_masks()
    ok("build train=in --instance-masks -o out")
    ok("export out -o copy --to coco")
    with_torch("-c", TORCHVISION)
    ours = {row["image_id"]: row["masks"].tolist() for row in open_dataset("out", image_info=True) if len(row["masks"])}
    assert pickle.loads(Path("found.pickle").read_bytes()) == ours != {}
