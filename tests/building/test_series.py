"""Random series of operations on one dataset, which is compared with a model after each.

Every feature that changes a dataset gets a step here. `SERIES=2000 pytest -n 2 FILE` runs more of them.
"""

import os
import random
import shutil
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from detection import coco
from direct import write_rows_directly
from helpers import by_name, manifest, noise, ok, save, write
from interruptions import is_killed, overtaken
from model import KINDS, NAMES, WITH_BOXES, Image, Model, check, files_in, write_input
from PIL import Image as Picture
from shardwright.common.errors import TryAgain
from shardwright.pipeline import ReadDataset, WriteDataset, build, export, read_dataset
from shardwright.reader import ShardwrightError, open_dataset
from shardwright.records import png, versions

STEPS = 7
MOST_OPERATIONS = 120  # About as many as an update makes.


class Past(NamedTuple):
    model: Model
    has_other_names: bool
    reader: object
    rows: list


def id_of(folder):
    found = versions.newest(os.path.abspath(folder))
    return found and found.version.id


def kept_versions(folder):
    return [found.version.number for found in versions.all_stored(os.path.abspath(folder))]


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
        self.versions, self.tagged = {}, set()  # By folder and number.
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

    def build(self, inputs, out, **options):
        """It may be killed, even several times, before it runs to its end. No reader may notice."""
        ids = {id_of(out)}
        while self.random.random() < 0.3:
            is_killed(lambda: build(inputs, out, **options), at=self.random.randrange(MOST_OPERATIONS))
            ids.add(id_of(out))
        result = build(inputs, out, **options)
        assert len(ids - {result.id}) <= 1
        return result

    def remember(self):
        """Opens a reader on the newest version, which stays open to the end."""
        dataset = open_dataset(self.out, "train", filenames=True)
        if (self.out, dataset.version) not in self.versions:
            seen = [(row["filename"], row["image"].tobytes()) for row in dataset]
            self.versions[self.out, dataset.version] = Past(deepcopy(self.model), self.has_other_names, dataset, seen)

    def check_readers(self):
        for (out, number), past in self.versions.items():
            if number in kept_versions(out):
                assert [(row["filename"], row["image"].tobytes()) for row in past.reader] == past.rows
            else:
                assert (out, number) not in self.tagged or not os.path.exists(out)
                with pytest.raises(ShardwrightError, match="was pruned"):
                    past.reader[0]

    def tag(self):
        number = self.random.choice(kept_versions(self.out))
        ok(f"versions {self.out}@{number} --tag tag{next(self.numbers)}")
        self.tagged.add((self.out, number))

    def restore(self):
        number = self.random.choice([each for each in kept_versions(self.out) if (self.out, each) in self.versions])
        command = f"versions {self.out}@{number} --restore"
        is_killed(lambda: ok(command), at=self.random.randrange(MOST_OPERATIONS // 2))
        ok(command)
        past = self.versions[self.out, number]
        self.model, self.has_other_names = deepcopy(past.model), past.has_other_names

    def two_writers(self):
        """Each appends an image. The one that loses runs again."""
        if not self.may_append():
            return
        batches = [self.new_images(1), self.new_images(1)]
        inputs = [self.input(images) for images in batches]
        committed = []

        def append(number):
            source, options, _ = inputs[number]
            with suppress(TryAgain):
                build(source, self.out, update=True, append=True, overwrite=True, **options, **self.options)
                committed.append(number)

        with overtaken(lambda: append(1), at=self.random.randrange(MOST_OPERATIONS)):
            append(0)
        assert committed
        for number in {0, 1} - set(committed):
            append(number)
        self.model.images |= {image.number: image for images in batches for image in images}
        # The order of new classes depends on who came first.
        classes, old = open_dataset(self.out, "train").class_names, self.model.classes
        assert classes[: len(old)] == old and set(classes) == {*old, *inputs[0][2], *inputs[1][2]}
        self.model.classes = classes

    def may_append(self):
        """An append is refused where the old images' looks are unknown."""
        dataset = manifest(self.out)
        return not self.options["similar"] or (dataset["has_catalogue"] and "similar" in dataset["recipe"]["options"])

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
        appends = appends and self.may_append()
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
        options |= self.options | {"max_removed": "100%", "keep_versions": self.random.choice([None, 1, 2])}
        result = self.build(source, self.out, update=True, append=appends, overwrite=True, **options)
        now = (model.images if appends else {}) | {image.number: image for image in images}
        is_new_version = (self.out, result.version) not in self.versions
        changes = manifest(self.out)["update"] if is_new_version else {"removed": 0, "added": 0}
        assert changes["removed"] == len(model.images.keys() - now.keys())
        assert changes["added"] == len(now.keys() - model.images.keys())
        model.gone |= {image.number: image.split for image in old}
        model.gone = {number: split for number, split in model.gone.items() if number not in now}
        model.images, model.classes = now, list(dict.fromkeys([*model.classes, *classes]))

    def append(self):
        self.update(appends=True)

    def correct(self):
        """An append relabels one old record, where it has a label of its own, and drops another."""
        model, new = self.model, self.new_images(1)
        anchors = {image.split: image for image in model.images.values() if any(image.labels)}.values()
        free = [image for image in model.images.values() if image not in anchors]
        if len(free) < 2 or not self.may_append():
            return
        stored = open_dataset(self.out, ["train", "val"]).catalogue()["filename"].to_pylist()
        name_of = {int(Path(name).stem): name for name in stored}
        dropped, relabelled = self.random.sample(free, 2)
        lines = [f"{name_of[dropped.number]},"]
        if self.kind in ("class", "multilabel"):
            relabelled = replace(relabelled, labels=(self.random.choice(model.classes),))
            lines.append(f"{name_of[relabelled.number]},{relabelled.labels[0]}")
        source, options, classes = self.input(new)
        options |= self.options | {"corrections": write(f"{next(self.folders)}.csv", "\n".join(lines))}
        self.build(source, self.out, update=True, append=True, overwrite=True, **options)
        model.images |= {image.number: image for image in (relabelled, *new)}
        model.gone[dropped.number] = model.images.pop(dropped.number).split
        model.classes = list(dict.fromkeys([*model.classes, *classes]))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SERIES", 8))))
def test_a_dataset_stays_what_the_model_says(seed):
    series = Series(seed)
    check(series.out, series.model)
    steps = [series.identity_map, series.class_map, series.merge, series.round_trip, series.reshard, series.export]
    steps += [series.update, series.append, series.restore, series.two_writers, series.correct] * 2 + [series.tag]
    for step in series.random.choices(steps, k=STEPS):
        print(step.__name__)
        series.remember()
        step()
        check(series.out, series.model)
        series.check_readers()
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
            edited = [] if appends else [self.scene()]  # An append would keep both scenes of that name.
            named[name] = self.random.choice([(seed, labels), self.scene(seed, len(labels)), *edited])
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
        self.build("in/coco.json", "out", update=True, append=appends, max_removed="100%", **self.options)
        self.scenes = (self.scenes if appends else {}) | named
        # An append removes nothing, so a tile stays even if it has lost its box.
        self.stored = self.stored if appends else set()
        self.stored |= {(name, place) for name, (_, labels) in named.items() for place, x in enumerate(labels) if x}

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
        keeps_all = self.options["empty_tiles"] == "keep"
        assert sorted(found) == sorted(each for each in expected if each[:2] in self.stored or keeps_all)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SERIES", 4))))
def test_tiles_stay_what_the_model_says(seed):
    series = TiledSeries(seed)
    for _ in range(4):
        series.check()
        series.change(appends=series.random.random() < 0.5)
    series.check()
    ok("verify out --deep")


class GroupedSeries(Series):
    """Each image belongs to a family, whose members are linked by one kind of evidence."""

    def __init__(self, seed):
        self.random, self.numbers, self.folders = random.Random(seed), count(), (f"out{number}" for number in count())
        self.options = {"split": "train=0.5,val=0.5", "stratify": self.random.random() < 0.5, "keep_together": "visit"}
        self.options["tile"] = self.random.choice([None, None, 32])
        self.out, self.families, self.rows, self.splits = next(self.folders), [], {}, {}
        self.change(new=24)

    def new_row(self):
        number = next(self.numbers)
        family = self.random.choice(self.families) if self.families and self.random.random() < 0.5 else number
        self.families.append(family)
        kind = ("identical", "resized", "roboflow", "visit")[family % 4]
        side = 48 + 8 * (number % 3) * (kind == "resized")
        pixels = noise(family if kind in ("identical", "resized") else number, 12, 12)
        name = f"{family}_jpg.rf.{number}.png" if kind == "roboflow" else f"{family}_{number}.png"
        save(name, Picture.fromarray(pixels).resize((side, side), Picture.Resampling.BICUBIC))
        return name, f"{name},{'ab'[family % 3 == 0]},v{family if kind == 'visit' else number}\n"

    def change(self, appends=False, new=5):
        # Each family keeps its first member, since nothing remembers a family that has left altogether.
        firsts = {name.partition("_")[0]: name for name in reversed(self.rows)}.values()
        named = {name: line for name, line in self.rows.items() if name in firsts or self.random.random() < 0.7}
        named = ({} if appends else named) | dict(self.new_row() for _ in range(new))
        write("rows.csv", "image,label,visit\n" + "".join(named.values()))
        self.build("rows.csv", self.out, update=True, append=appends, max_removed="100%", **self.options)
        self.rows = (self.rows if appends else {}) | named

    def append(self):
        self.change(appends=True)

    def split_again(self):
        build({"train": self.out}, other := next(self.folders), split="a=0.5,b=0.5")
        self.check(other, {})

    def check(self, folder, splits):
        stored = {
            (name.partition("#")[0], split) for split in manifest(folder)["splits"] for name in by_name(folder, split)
        }
        assert sorted(name for name, _ in stored) == sorted(self.rows)
        for name, split in stored:
            assert splits.setdefault(name.partition("_")[0], split) == split, f"the family of {name} is parted"


@pytest.mark.parametrize("seed", range(int(os.environ.get("SERIES", 3))))
def test_no_group_is_ever_in_two_splits(seed):
    series = GroupedSeries(seed)
    for step in series.random.choices([series.change, series.append, series.reshard, series.split_again], k=4):
        series.check(series.out, series.splits)
        step()
    series.check(series.out, series.splits)
