"""Random series of operations on one dataset, which is compared with a model after each.

Every feature that changes a dataset gets a step here. `SERIES=2000 pytest -n 2 FILE` runs more of them.
"""

import os
import random
import shutil
from dataclasses import replace
from itertools import count
from unittest.mock import patch

import numpy as np
import pytest
from detection import coco
from direct import write_rows_directly
from helpers import manifest, noise, ok, save
from model import KINDS, NAMES, WITH_BOXES, Image, Model, check, files_in, write_input
from shardwright.pipeline import ReadDataset, WriteDataset, build, export, read_dataset
from shardwright.reader import open_dataset
from shardwright.records import png
from shardwright.transforms.steps.encoding import encode
from shardwright.transforms.steps.publishing import commit, remove_old, write

STEPS = 6
PLACES_TO_STOP = [(encode, "encode_part"), (remove_old, "reject_lines"), (write, "write_shard"), (commit, "_manifest")]


class Stopped(BaseException):
    """Like a kill, it passes every handler."""


class Series:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.kind = KINDS[seed % len(KINDS)]
        self.numbers, self.folders = count(), (f"folder{number}" for number in count())
        self.options = {"split": "train=0.5,val=0.5", "compression": self.random.choice(["none", "none", "gzip"])}
        self.options["stratify"] = self.kind != "mask" and self.random.random() < 0.5
        self.options["similar"] = self.random.random() < 0.4
        self.model = Model(self.kind, {}, [])
        self.has_other_names = False  # An export may put folders before the names.
        self.out = next(self.folders)
        images = self.new_images(14)
        source, options, classes = self.input(images)
        self.build(source, self.out, **options, **self.options)
        self.model = Model(self.kind, {image.number: image for image in images}, classes)

    def labels(self):
        names = self.model.classes if self.kind == "mask" and self.model.classes else NAMES
        return tuple(self.random.choices(names, k=1 if self.kind == "class" else self.random.randint(1, 3)))

    def new_images(self, how_many):
        return [Image(next(self.numbers), self.labels()) for _ in range(how_many)]

    def input(self, images):
        listed = list(dict.fromkeys([*self.model.classes, *NAMES]))
        self.random.shuffle(listed)
        if self.kind == "mask" and self.model.classes:
            listed = self.model.classes  # An update refuses to move the ids of masks.
        return write_input(next(self.folders), self.kind, self.random.sample(images, len(images)), listed)

    def build(self, *arguments, **options):
        """It may be cut short, even several times, before it runs to its end."""
        while self.random.random() < 0.3:
            with patch.object(*self.random.choice(PLACES_TO_STOP), side_effect=Stopped), pytest.raises(Stopped):
                build(*arguments, **options)
        return build(*arguments, **options)

    def build_anew(self, inputs, **options):
        self.out, self.model.gone = next(self.folders), {}
        self.build(inputs, self.out, **options)

    def identity_map(self):
        self.build_anew(self.out, map=lambda row: row)

    def class_map(self):
        old, other = self.random.choices(self.model.classes, k=2)
        renames = {old: self.random.choice([other, "", f"new{next(self.numbers)}"])}
        model, losers = self.model.mapped(renames)
        if not all(any(any(x.labels) for x in model.images.values() if x.split == s) for s in ("train", "val")):
            return
        self.model = model
        self.build_anew(self.out, class_map=renames)
        listing = "rejected.csv" if self.kind == "class" else "dropped_labels.csv"
        listing = "dropped_boxes.csv" if self.kind in WITH_BOXES else listing
        assert files_in(self.out, listing) == losers

    def merge(self):
        images = self.new_images(3)
        source, options, classes = self.input(images)
        build({"validation": source}, other := next(self.folders), **options)
        self.model.images |= {image.number: replace(image, split="val") for image in images}
        self.model.classes = list(dict.fromkeys([*self.model.classes, *classes]))
        self.build_anew([self.out, other])

    def round_trip(self):
        splits = ReadDataset(self.out, filenames=True)._splits
        rows = [row for run in read_dataset._list_runs(0, splits, 1000) for row in read_dataset._read_run(run, splits)]
        for place, row in enumerate(rows):
            if self.random.random() < 0.5:  # A plain dict has lost its record, and is read by its values alone.
                rows[place] = {**row, "image": {"bytes": png.encode(row["image"], False), "path": row["filename"]}}
        like, self.out, self.model.gone = self.out, next(self.folders), {}
        write_rows_directly(WriteDataset(self.out, like=like)._job, rows)

    def export(self):
        formats = [
            "folders",
            "parquet",
            "webdataset",
            *{"boxes": ["coco", "yolo"], "points": ["coco"]}.get(self.kind, []),
        ]
        export(self.out, copy := next(self.folders), to=self.random.choice(formats))
        self.build_anew(copy)
        self.has_other_names = True

    def reshard(self):
        old, self.out = self.out, next(self.folders)
        ok(f"reshard {old} -o {self.out} --shards {self.random.randint(1, 3)}")
        shutil.rmtree(old)

    def update(self, appends=False):
        model = self.model
        if appends and self.options["similar"]:
            dataset = manifest(self.out)
            # An append is refused where the old images' looks are unknown.
            appends = dataset["has_catalogue"] and "similar" in dataset["recipe"]["options"]
        old = list(model.images.values())
        anchors = list({image.split: image for image in old if any(image.labels)}.values())  # No split may empty.
        named = anchors + [image for image in old if image not in anchors and self.random.random() < 0.6]
        if self.has_other_names:
            named = old  # Across a reshard, an image that left is known only if it returns under its old name.
        named = [replace(x, labels=self.labels()) if self.random.random() < 0.3 else x for x in named]
        back = [Image(x, self.labels(), split) for x, split in model.gone.items() if self.random.random() < 0.5]
        if appends and self.has_other_names:
            named = self.new_images(1)  # An append takes an old image under another name for a new copy.
        self.has_other_names &= appends
        images = named + back + self.new_images(self.random.randint(0, 3))
        source, options, classes = self.input(images)
        result = self.build(source, self.out, update=True, append=appends, overwrite=True, **options, **self.options)
        now = (model.images if appends else {}) | {image.number: image for image in images}
        assert result.changes["removed"] == len(model.images.keys() - now.keys())
        assert result.changes["added"] == len(now.keys() - model.images.keys())
        model.gone |= {image.number: image.split for image in old}
        model.gone = {number: split for number, split in model.gone.items() if number not in now}
        model.images, model.classes = now, list(dict.fromkeys([*model.classes, *classes]))

    def append(self):
        self.update(appends=True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SERIES", 8))))
def test_a_dataset_stays_what_the_model_says(seed):
    series = Series(seed)
    check(series.out, series.model)
    steps = [series.identity_map, series.class_map, series.merge, series.round_trip, series.reshard, series.export]
    for step in series.random.choices(steps + [series.update, series.append] * 2, k=STEPS):
        print(step.__name__)
        step()
        check(series.out, series.model)
    ok(f"verify {series.out} --deep")


class TiledSeries(Series):
    """Each scene is two tiles wide or three, and has a box in some of them."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count()
        self.options = {"tile": 4, "split": "train=0.5,val=0.5", "stratify": self.random.random() < 0.5}
        self.options["empty_tiles"] = self.random.choice(["keep", "drop"])
        self.options["compression"] = self.random.choice(["none", "gzip"])
        self.options["bands"] = self.random.choice([None, "all"])
        self.scenes, self.splits = {}, {}  # By name: a seed with the label of each tile, and the split.
        self.change(appends=False, new=12)

    def scene(self, seed=None, tiles=None):
        labels = self.random.choices([*NAMES, "", ""], k=(tiles or self.random.randint(2, 3)) - 1)
        return next(self.numbers) if seed is None else seed, self.random.sample([*labels, "ant"], len(labels) + 1)

    def change(self, appends, new=2):
        anchors = {split: name for name, split in self.splits.items() if name in self.scenes}.values()
        named = {name: each for name, each in self.scenes.items() if name in anchors or self.random.random() < 0.7}
        for name, (seed, labels) in named.items():
            named[name] = self.random.choice([(seed, labels), self.scene(seed, len(labels)), self.scene()])
        named |= {f"{next(self.numbers)}.png": self.scene() for _ in range(new)}
        for name, (seed, labels) in named.items():
            save(f"in/{name}", noise(seed, 4 * len(labels), 4))
        boxes = [
            (number, NAMES.index(label) + 1, [4 * place + 1, 1, 2, 2])
            for number, (_, labels) in enumerate(named.values(), 1)
            for place, label in enumerate(labels)
            if label
        ]
        coco("in/coco.json", [(name, 4 * len(labels), 4) for name, (_, labels) in named.items()], boxes, NAMES)
        self.build("in/coco.json", "out", update=True, append=appends, **self.options)
        self.scenes = (self.scenes if appends else {}) | named

    def check(self):
        found = []
        for split in manifest()["splits"]:
            for row in open_dataset("out", split, filenames=True):
                name, left = row["filename"].removesuffix(",0").split("#")
                seed, labels = self.scenes[name]
                assert self.splits.setdefault(name, split) == split
                assert np.array_equal(row["image"], noise(seed, 4 * len(labels), 4)[:, int(left) :][:, :4])
                found.append((name, int(left) // 4, "".join(NAMES[label] for label in row["labels"])))
        expected = [(name, *each) for name, (_, labels) in self.scenes.items() for each in enumerate(labels)]
        assert sorted(found) == sorted(each for each in expected if each[2] or self.options["empty_tiles"] == "keep")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SERIES", 4))))
def test_tiles_stay_what_the_model_says(seed):
    series = TiledSeries(seed)
    for _ in range(4):
        series.check()
        series.change(appends=series.random.random() < 0.5)
    series.check()
    ok("verify out --deep")
