"""A dataset in plain Python, and the files that hold it. `test_series.py` compares real datasets with this."""

import csv
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from detection import coco, name_points
from helpers import manifest, noise, save, write
from shardwright.reader import open_dataset
from shardwright.records import png

KINDS = ("class", "multilabel", "boxes", "mask", "points")
WITH_BOXES = ("boxes", "points")  # The second has keypoints and oriented corners too.
NAMES = ("zebra", "ant", "moth", "bee", "yak")
WIDTH, HEIGHT, PADDING = 8, 4, 255


@dataclass(frozen=True)
class Image:
    """Each label is also a box or a column of its mask, at the place that `labels` has it. A dropped one is empty."""

    number: int
    labels: tuple[str, ...]
    split: str = ""  # It is empty until --split has chosen.

    @property
    def name(self):
        return f"{self.number}.png"

    @property
    def pixels(self):
        return noise(self.number, WIDTH, HEIGHT)

    @property
    def boxes(self):
        return [(label, [place, 0, place + 2, 3]) for place, label in enumerate(self.labels) if label]


@dataclass
class Model:
    kind: str
    images: dict[int, Image]
    classes: list[str]
    gone: dict[int, str] = field(default_factory=dict)  # The split of each image that has left.

    def mapped(self, renames):
        """The model after a class map, and the images that lose a label."""
        images = {
            number: replace(image, labels=tuple(renames.get(label, label) for label in image.labels))
            for number, image in self.images.items()
        }
        losers = {image.name for image in self.images.values() if any(renames.get(x) == "" for x in image.labels)}
        if self.kind == "class":
            images = {number: image for number, image in images.items() if image.labels[0]}
        classes = [name for name in dict.fromkeys(renames.get(name, name) for name in self.classes) if name]
        return Model(self.kind, images, classes), losers


def write_input(folder, kind, images, listed):
    """Returns the input and its options, and the classes in the order that a build of it alone would give."""
    for image in images:
        # Pixels that are stored again then have the same bytes, by which an update knows an image.
        write(f"{folder}/{image.name}", png.encode(image.pixels, False))
    if kind in WITH_BOXES and len(images) % 3 == 0:
        return folder, _write_labelme(folder, kind, images), sorted({x for image in images for x in image.labels if x})
    if kind in WITH_BOXES:
        boxes = [
            (
                place,
                listed.index(label) + 1,
                [left, top, right - left, bottom - top],
                points_of(left) if kind == "points" else {},
            )
            for place, image in enumerate(images, 1)
            for label, (left, top, right, bottom) in image.boxes
        ]
        coco(f"{folder}/coco.json", [(image.name, WIDTH, HEIGHT) for image in images], boxes, listed)
        if kind == "points":
            name_points(f"{folder}/coco.json", *[["head", "tail"]] * len(listed))
            return folder, {"keypoints": True, "oriented_boxes": True}, list(listed)
        return folder, {}, list(listed)
    rows = []
    for image in images:
        labels = list(filter(None, image.labels))
        value = labels if kind == "multilabel" else "".join(labels)
        if kind == "mask":
            value = f"masks/{image.name}"
            save(f"{folder}/{value}", mask_of(image, listed))
        rows.append({"image": image.name, "target": value})
    table = str(write(f"{folder}/rows.jsonl", "\n".join(map(json.dumps, rows))))
    if kind == "mask":
        return table, {"column": "target=mask", "labels": write(f"{folder}/ids.txt", "\n".join(listed))}, list(listed)
    return table, {"column": f"target={kind}"}, sorted({x for image in images for x in image.labels if x})


def _write_labelme(folder, kind, images):
    """Returns the options that read it."""
    for image in images:
        shapes = []
        for label, (left, *_) in image.boxes:
            keypoints, (polygon,) = points_of(left).values()
            shapes.append({"label": label, "group_id": left, "points": np.reshape(polygon, (4, 2)).tolist()})
            for name, (x, y, visibility) in zip(("head", "tail"), (keypoints[:3], keypoints[3:]), strict=True):
                point = {"shape_type": "point", "points": [[x, y]], "difficult": visibility == 1}
                shapes.append({"label": name, "group_id": left, **point})
        write(f"{folder}/{image.number}.json", json.dumps({"shapes": shapes, "imagePath": image.name}))
    return {"keypoints": True, "oriented_boxes": True} if kind == "points" else {}


def points_of(left):
    return {
        "keypoints": [left + 1, 2, 2, left, 1, 1],
        "segmentation": [[left + 1, 0, left + 2, 1, left + 1, 3, left, 2]],
    }


def mask_of(image, classes):
    mask = np.full((HEIGHT, WIDTH), PADDING, np.uint8)
    for place, label in enumerate(image.labels):
        mask[:, place] = classes.index(label) if label else PADDING
    return mask


def files_in(folder, listing):
    path = Path(folder, listing)
    lines = path.read_text().splitlines() if path.exists() else []
    return {Path(line["file"]).name for line in csv.DictReader(lines)}


def check(folder, model):
    """Also gives the model the splits that --split chose for new images."""
    seen = []
    for split in manifest(folder)["splits"]:
        dataset = open_dataset(folder, split, filenames=True)
        assert dataset.class_names == model.classes
        for row in dataset:
            image = model.images[int(Path(row["filename"]).stem)]
            seen.append(image.number)
            assert image.split in ("", split), f"{image.name} has moved to {split}"
            model.images[image.number] = replace(image, split=split)
            assert np.array_equal(row["image"], image.pixels)
            ids = [model.classes.index(label) for label in image.labels if label]
            if model.kind in WITH_BOXES:
                assert row["labels"].tolist() == ids
                assert np.allclose(row["boxes"], np.reshape([box for _, box in image.boxes], (-1, 4)), atol=1e-4)
                if model.kind == "points":
                    assert dataset.skeleton.names == ("head", "tail")
                    for key, own in (("keypoints", "keypoints"), ("corners", "segmentation")):
                        expected = [points_of(box[0])[own] for _, box in image.boxes]
                        assert np.allclose(row[key].ravel(), np.ravel(expected), atol=1e-4)
            elif model.kind == "mask":
                assert np.array_equal(row["target"][:, :, 0], mask_of(image, model.classes))
            elif model.kind == "multilabel":
                assert np.flatnonzero(row["target"]).tolist() == sorted(set(ids))
            else:
                assert [row["target"]] == ids
    assert sorted(seen) == sorted(model.images)
    assert files_in(folder, "removed.csv") == {f"{number}.png" for number in model.gone}
