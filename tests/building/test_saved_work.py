"""Work that is kept from an earlier run must be known by all that decided it."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
import pytest
from detection import coco
from helpers import examples, noise, ok, rows, save, shard_bytes, write
from PIL import Image
from shardwright.pipeline import build
from shardwright.reader import open_dataset
from shardwright.transforms.steps.publishing import write as write_shards

OPTIONS = [
    {"resize": 6},
    {"encoding": "raw"},
    {"channels": 1},
    {"ignore_exif": True},
    {"keep_metadata": True},
    {"similar": True},
    {"seed": 3},
    {"compression": "gzip"},
    {"class_map": {"cat": "lion"}},
    {"select": ["image", "label"]},
    {"tile": 4},
    {"map_image": lambda pixels, row: pixels // 2},
]


class Stopped(BaseException):
    pass


def build_until_the_shards(*arguments, **options):
    with patch.object(write_shards, "write_shard", side_effect=Stopped), pytest.raises(Stopped):
        build(*arguments, **options)


def write_table(**changes):
    """The first row takes the changes."""
    first = {"image": "0.png", "mask": "m0.png", "label": "cat", "caption": "a cat", "weight": 1.5} | changes
    second = {"image": "1.png", "mask": "m1.png", "label": "dog", "caption": "a dog", "weight": 2.5}
    write("t.jsonl", f"{json.dumps(first)}\n{json.dumps(second)}\n")


@pytest.fixture(autouse=True)
def table():
    exif = Image.Exif()
    exif[274], exif[315] = 3, "An author"
    for number in range(3):
        save(f"{number}.png", noise(number, 8, 8), exif=exif if number else b"")
        save(f"m{number}.png", np.eye(8, k=number, dtype=np.uint8) * (number > 0))
    write_table()


def content(folder):
    """The records and what the catalogue says of them."""
    catalogues = [pq.read_table(path).to_pylist() for path in sorted(Path(folder).glob("catalogue/*"))]
    return shard_bytes(folder), catalogues


@pytest.mark.parametrize("option", OPTIONS, ids=lambda option: next(iter(option)))
def test_after_any_option_changes_a_resumed_build_is_a_fresh_one(option):
    build_until_the_shards("t.jsonl", "out")
    build("t.jsonl", "out", **option)
    build("t.jsonl", "fresh", **option)
    assert content("out") == content("fresh")


@pytest.mark.parametrize(
    "option", [each for each in OPTIONS if "class_map" not in each], ids=lambda each: next(iter(each))
)
def test_after_any_option_changes_an_update_is_a_fresh_build(option):
    build("t.jsonl", "out")
    build("t.jsonl", "out", update=True, overwrite=True, max_removed="100%", **option)
    build("t.jsonl", "fresh", **option)
    assert shard_bytes() == shard_bytes("fresh")


def test_tiles_that_were_kept_are_dropped_when_the_option_is_added():
    build_until_the_shards("t.jsonl", "out", tile=4)
    assert build("t.jsonl", "out", tile=4, empty_tiles="drop").records == 3


@pytest.mark.parametrize("is_update", [False, True])
@pytest.mark.parametrize(
    "cell", [{"image": "2.png"}, {"mask": "m2.png"}, {"label": "dog"}, {"caption": "a lion"}, {"weight": 9.5}], ids=str
)
def test_after_any_cell_changes_the_result_is_a_fresh_build(cell, is_update):
    def paint_the_row(pixels, row):
        return pixels // len(row["caption"]) + int(row["weight"]) + ord(row["label"][0])

    options = {"map_image": paint_the_row, "labels": write("names.txt", "cat\ndog\n")}
    (build if is_update else build_until_the_shards)("t.jsonl", "out", **options)
    write_table(**cell)
    build("t.jsonl", "out", update=is_update, **options)
    build("t.jsonl", "fresh", **options)
    assert shard_bytes() == shard_bytes("fresh")


def test_renumbered_categories_are_another_dataset():
    for first_id in (1, 5):
        coco("c.json", [("0.png", 8, 8)], [(1, first_id, [1, 1, 4, 4])], first_id=first_id)
        ok("build c.json -o out --overwrite")
    assert open_dataset("out").category_ids == [5, 6]


def test_an_append_gives_new_source_ids_where_those_of_the_batches_overlap():
    for name in ("0.png", "2.png"):
        coco("c.json", [(name, 8, 8)], [(1, 1, [1, 1, 4, 4])])
        ok("build c.json -o out --update --append")
    assert sorted(example["image/source_id"] for example in examples()) == [[b"1"], [b"2"]]


def test_an_append_adds_a_caption_to_an_image_that_has_several():
    for captions in (["a cat", "a pet"], ["a tiger"]):
        write("captions.csv", "image,caption\n" + "".join(f"0.png,{each}\n" for each in captions))
        ok("build captions.csv -o out --update --append")
    assert sorted(row["caption"] for row in rows()) == ["a cat", "a pet", "a tiger"]
