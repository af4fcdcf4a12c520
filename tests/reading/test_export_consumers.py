"""The tools that exports are for read them. Each runs in a process of its own, offline."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from detection import with_masks
from helpers import class_folders, every_kind, ok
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
    ok("build in -o out --shards 2")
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
        assert (sample["cls"], sample["json"]["caption"]) == (ours["label"], ours["caption"])
        assert np.array_equal(sample["grid.npy"], ours["grid"])
        assert np.array_equal(sample["mask.png"][:, :, :1], ours["mask"])
