"""Small detection datasets for the tests."""

import csv
import json
from pathlib import Path

import numpy as np
from helpers import by_name, flat, save, write


def coco(path, images, annotations, categories=("cat", "dog"), first_id=1):
    """`images` has (name, width, height), and `annotations` has (image's place from 1, category id, bbox, more)."""
    content = {
        "annotations": [
            {"id": 7, "image_id": image, "category_id": category, "bbox": bbox, **dict(*more)}
            for image, category, bbox, *more in annotations
        ],
        "images": [{"id": n, "file_name": name, "width": w, "height": h} for n, (name, w, h) in enumerate(images, 1)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(categories, first_id)],
    }
    return write(path, json.dumps(content))


def voc(path, *objects, size=(64, 32), more=""):
    def element(name, *corners):
        edges = "".join(
            f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
        )
        return f"<object>{more}<bndbox>{edges}</bndbox><name>{name}</name></object>"

    head = f"<filename>stale.png</filename><size><height>{size[1]}</height><width>{size[0]}</width></size>"
    return write(path, f"<annotation>{head}{''.join(element(*each) for each in objects)}</annotation>")


def photos(*names):
    for name in names:
        save(name, flat(90, 64, 32))


def objects(folder="out", split="*"):
    """Each record's objects as TensorFlow reads them: the class, then the corners in pixels."""
    found = {}
    for name, example in by_name(folder, split).items():
        size = [example["image/width"][0], example["image/height"][0]] * 2
        corners = np.array([example[f"image/object/bbox/{edge}"] for edge in ("xmin", "ymin", "xmax", "ymax")]).T * size
        texts = example["image/object/class/text"]
        found[name] = [(text.decode(), *np.round(box, 2).tolist()) for text, box in zip(texts, corners, strict=True)]
    return found


def dropped(folder="out"):
    with open(f"{folder}/dropped_boxes.csv", newline="") as file:
        return [(line["file"], line["reason"]) for line in csv.DictReader(file)]


def with_points():
    """Three images with two objects, one and none. Each has a nose and two eyes, and one is turned."""
    photos("in/a.jpg", "in/b.jpg", "in/c.jpg")
    face = {"keypoints": [16, 16, 2, 12, 10, 1, 0, 0, 0]}
    turned = {"attributes": {"rotation": 90}}
    annotations = [(1, 2, [8, 8, 16, 16], face), (1, 1, [40, 12, 16, 8], turned), (2, 1, [8, 8, 16, 16], face)]
    path = coco("in/coco.json", [(f"{name}.jpg", 64, 32) for name in "abc"], annotations)
    name_points(path, ["nose", "left_eye", "right_eye"], ["nose", "left_eye", "right_eye"], skeleton=[[1, 2], [1, 3]])
    return "in --keypoints --oriented-boxes"


def name_points(path, *names_by_category, **more):
    content = json.loads(Path(path).read_text())
    for category, names in zip(content["categories"], names_by_category, strict=False):
        category.update(keypoints=names, **more)
    write(path, json.dumps(content))


def points(folder="out", kind="keypoint"):
    """Each record's points as TensorFlow reads them, in pixels, for one object after another."""
    found = {}
    for name, example in by_name(folder).items():
        lists = [
            np.multiply(example[f"image/object/{kind}/x"], example["image/width"][0]),
            np.multiply(example[f"image/object/{kind}/y"], example["image/height"][0]),
            *([example["image/object/keypoint/visibility"]] if kind == "keypoint" else []),
        ]
        found[name] = [tuple(point) for point in np.round(lists, 2).T.tolist()]
    return found


def with_masks():
    """Three images with two objects, one and none."""
    photos("in/a.jpg", "in/b.jpg", "in/c.jpg")
    square = {"segmentation": [[8, 8, 24, 8, 24, 24, 8, 24]], "area": 256}
    crowd = {"segmentation": {"size": [32, 64], "counts": [0, 64, 32 * 62]}, "iscrowd": 1}
    annotations = [(1, 2, [8, 8, 16, 16], square), (1, 1, [0, 0, 2, 32], crowd), (2, 1, [8, 8, 16, 16], square)]
    coco("in/coco.json", [(f"{name}.jpg", 64, 32) for name in "abc"], annotations)
    return "in --instance-masks"


def only_objects(row, wanted):
    """The row that a --map function got, with only the objects of one class."""
    kept = [place for place, label in enumerate(row["labels"]) if label == wanted]
    lists = {"boxes", "labels", "masks", "is_crowd", "difficult", "area"} & row.keys()
    return row | {name: [row[name][place] for place in kept] for name in lists}
