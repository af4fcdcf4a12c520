"""Folders that are drawn from a few words, and what a build makes of them."""

import csv
import re
import zlib
from pathlib import Path

import numpy as np
from detection import coco, voc
from helpers import examples, manifest, noise, save, write

BOX = ("cat", 8, 6, 24, 30)
YOLO_LINE = "0 0.25 0.375 0.25 0.5\n"


def expand(words):
    """Braces give a path for each choice, as in a shell."""
    for word in words.split():
        if match := re.search(r"\{([^{}]*)\}", word):
            for choice in match[1].split(","):
                yield from expand(word[: match.start()] + choice + word[match.end() :])
        else:
            yield word


def draw(words, texts=None, root="in"):
    """Each file gets the content that its name suggests. `texts` has that of others; a list of names is a COCO file."""
    for name in expand(words):
        path = f"{root}/{name}"
        if name.endswith(".png") and re.search("mask|trimap|Segmentation", name):
            save(path, np.ones((48, 64), np.uint8))
        elif name.endswith((".png", ".jpg")):
            save(path, noise(zlib.crc32(name.encode()), 64, 48))
        elif name.endswith(".xml"):
            voc(path, BOX, size=(64, 48))
        elif name.endswith(".npy"):
            np.save(write(path, ""), np.ones((4, 4, 13), np.float32))
        else:
            write(path, YOLO_LINE if name.endswith(".txt") else "x")
    for name, content in (texts or {}).items():
        if isinstance(content, list):
            annotations = [(number, 1, [8, 6, 16, 24]) for number in range(1, len(content) + 1)]
            coco(f"{root}/{name}", [(each, 64, 48) for each in content], annotations)
        else:
            write(f"{root}/{name}", content)


def result(folder="out"):
    """The columns and the size of each split, as in `image label: test 1, train 2`."""
    found = manifest(folder)
    sizes = ", ".join(f"{name} {split['records']}" for name, split in found["splits"].items())
    return f"{' '.join(column['name'] for column in found['schema'])}: {sizes}"


def stored_files(folder="out"):
    return [example["image/filename"][0].decode() for example in examples(folder) if "image/filename" in example]


def passed_over(folder="out"):
    path = Path(folder, "passed_over.csv")
    return [line["file"] for line in csv.DictReader(path.read_text().splitlines())] if path.exists() else []


YAML = "train: images/train\nval: images/val\nnames: [cat]\n"
CAPTIONS = '{"file_name": "a.png", "text": "x"}\n{"file_name": "b.png", "text": "y"}\n'

# By name: the files, the texts, what is built, and what is passed over.
LAYOUTS = {
    "flat": ("{a,b,c}.png", {}, "image: train 3", ""),
    "classes": ("{cat,dog}/{1,2}.png", {}, "image label: train 4", ""),
    "cover": ("{cat,dog}/{1,2}.png cover.png", {}, "image label: train 4", "cover.png"),
    "splits": ("{train,val}/{cat,dog}/1.png cover.png", {}, "image label: train 2, val 2", "cover.png"),
    "named-splits": ("{train,test}_images/1.png", {}, "image: test 1, train 1", ""),
    "checksums": ("{a,b}.png", {"checksums.txt": "0f3 a.png\n9c1 b.png\n"}, "image: train 2", "checksums.txt"),
    "repeated-split": ("train/train/{1,2}.png test/test/1.png", {}, "image: test 1, train 2", ""),
    "repeated-name": ("seg_train/cars/cars/1.png", {}, "image: train 1", ""),
    "lone-folder": ("UTKFace/{25_0,61_1}.jpg", {}, "image: train 2", ""),
    "submission": (
        "{a,b,c}.png",
        {"sample_submission.csv": "id,label\na,0\nb,0\n"},
        "image: train 3",
        "sample_submission.csv",
    ),
    "lone-table": ("{a,b}.png", {"labels.csv": "id,label\na,x\nb,y\n"}, "image label: train 2", ""),
    "metadata": ("{a,b,c}.png", {"metadata.jsonl": CAPTIONS}, "image text: train 2", "c.png"),
    "metadata-of-splits": (
        "train/{a,b}.png test/c.png",
        {"train/metadata.jsonl": CAPTIONS},
        "image text: test 1, train 2",
        "",
    ),
    "metadata-above-splits": (
        "train/{a,b}.png test/c.png",
        {"metadata.csv": "file_name,text\ntrain/a.png,x\ntrain/b.png,y\ntest/c.png,z\n"},
        "image text: test 1, train 2",
        "",
    ),
    "coco": (
        "train2017/{1,2,3}.jpg",
        {"annotations/instances_train2017.json": ["1.jpg", "2.jpg"]},
        "image boxes: train 2",
        "train2017/3.jpg",
    ),
    "coco-beats-voc": (
        "images/{1,2}.jpg xml/1.xml",
        {"c.json": ["1.jpg", "2.jpg"]},
        "image boxes: train 2",
        "xml/1.xml",
    ),
    "coco-with-voc": (
        "train/{1,2}.jpg val/1.{jpg,xml}",
        {"train/c.json": ["1.jpg", "2.jpg"]},
        "image boxes: train 2, val 1",
        "",
    ),
    "voc": (
        "JPEGImages/{a,b}.jpg Annotations/{a,b}.xml SegmentationClass/a.png",
        {},
        "image boxes: train 2",
        "SegmentationClass/a.png",
    ),
    "voc-years": ("VOC{2007,2012}/JPEGImages/a.jpg VOC{2007,2012}/Annotations/a.xml", {}, "image boxes: train 2", ""),
    "voc-and-trimaps": (
        "images/{a,b}.jpg annotations/xmls/{a,b}.xml annotations/trimaps/a.png",
        {},
        "image boxes: train 2",
        "annotations/trimaps/a.png",
    ),
    "voc-over-classes": ("annotations/{a,b}.xml images/x/a.jpg images/y/b.jpg", {}, "image boxes: train 2", ""),
    "yolo": (
        "images/{train,val}/a.jpg labels/{train,val}/a.txt",
        {"data.yaml": YAML},
        "image boxes: train 1, val 1",
        "",
    ),
    "yolo-cameras": ("images/cam{0,1}/a.jpg labels/cam{0,1}/a.txt", {}, "image boxes: train 2", ""),
    "darknet-voc": ("JPEGImages/a.jpg labels/a.txt", {}, "image boxes: train 1", ""),
    "array-classes": ("{forest,lake}/s{1,2}.npy", {}, "array label: train 4", ""),
}
