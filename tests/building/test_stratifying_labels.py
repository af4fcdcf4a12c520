"""--stratify for boxes and for several labels."""

import json
import random

import numpy as np
import pytest
from detection import coco
from helpers import labels_by_split, manifest, noise, ok, save, write
from shardwright.transforms.steps.surveying.balance import FREE
from shardwright.transforms.steps.surveying.iterative import spread_labels

SHARES = [0.8, 0.1, 0.1]


@pytest.mark.parametrize("seed", range(20))
def test_each_class_gets_its_share_and_none_with_enough_rows_is_missing(seed):
    chance = np.random.default_rng(seed)
    has = chance.random((400, 12)) < 0.5 / np.arange(1, 13) ** 1.6
    has = np.column_stack([has[:, has.any(0)], ~has.any(1)])
    units, classes = np.nonzero(has)
    splits = spread_labels(units, classes, chance.permutation(400).astype(np.uint64), np.full(400, FREE), SHARES)
    counts = np.array([has[splits == split].sum(0) for split in range(3)])
    assert (counts[:, has.sum(0) >= 3] > 0).all()
    assert np.abs(counts - np.outer(SHARES, has.sum(0))).max() <= 3
    assert np.abs(np.bincount(splits) - np.multiply(SHARES, 400)).max() <= 12


def test_boxes_of_a_rare_class_reach_every_split_and_an_update_moves_no_image():
    def build(count, more=""):
        for n in range(count):
            save(f"in/{n}.png", noise(n))
        boxes = [(n + 1, 1, [0, 0, 5, 5]) for n in range(count) if n % 5] + [(n, 2, [1, 1, 5, 5]) for n in (2, 3, 4)]
        coco("in/coco.json", [(f"{n}.png", 16, 12) for n in range(count)], boxes)
        ok(f"build in -o out --split train=0.8,val=0.1,test=0.1 --stratify {more}")
        return {name: split["class_counts"]["boxes"] for name, split in manifest()["splits"].items()}

    assert build(50) == {"train": [32, 1], "val": [4, 1], "test": [4, 1]}
    before = labels_by_split()
    assert build(75, "--update") == {"train": [48, 1], "val": [6, 1], "test": [6, 1]}
    assert all(before[split].keys() <= names.keys() for split, names in labels_by_split().items())


def test_groups_stay_whole_and_the_order_of_the_rows_does_not_matter():
    chance = random.Random(0)
    rows = [{"image": f"{n}.png", "tags": chance.sample("abcde", n % 3 + 1), "patient": n // 3} for n in range(90)]
    for n in range(90):
        save(f"{n}.png", noise(n))
    found = []
    for ordered in (rows, rows[::-1]):
        write("rows.jsonl", "\n".join(map(json.dumps, ordered)))
        ok("build rows.jsonl -o out --overwrite --split train=0.5,val=0.5 --stratify --keep-together patient")
        found.append({split: {int(name[:-4]) // 3 for name in names} for split, names in labels_by_split().items()})
    train, val = (split["class_counts"]["tags"] for split in manifest()["splits"].values())
    assert found[0] == found[1] and not found[0]["train"] & found[0]["val"]
    assert np.abs(np.subtract(train, val)).max() <= 6
