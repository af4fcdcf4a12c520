"""Files of identical content, within and across splits."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import class_folders, examples, fails, flat, ok, pictures, rejects, rows, save, shard_bytes, write
from shardwright.pipeline import build
from shardwright.reader import open_dataset
from shardwright.transforms.steps.surveying import survey


def leaky():
    for name, value in {
        "train/cat/a.png": 1,
        "train/cat/a-again.png": 1,
        "train/cat/b.png": 2,
        "val/cat/b.png": 2,
        "train/cat/c.png": 3,
        "train/dog/c.png": 3,
        "train/dog/d.png": 4,
        "val/dog/e.png": 5,
    }.items():
        save(f"in/{name}", flat(value))


def listed(path="out/duplicates.csv"):
    with open(path, newline="") as file:
        return {row["file"]: (row["across_splits"], row["conflicting"], row["kept"]) for row in csv.DictReader(file)}


@pytest.mark.parametrize("flags", ["", "--workers 2"])
def test_every_build_lists_them(flags):
    leaky()
    summary = "3 extra copies in 3 groups; 1 across splits, 1 with conflicting labels"
    assert summary in ok(f"build in -o out --duplicates keep {flags}") and len(examples()) == 8
    assert listed() == {
        **dict.fromkeys(["train/cat/a.png", "train/cat/a-again.png"], ("no", "no", "yes")),
        **dict.fromkeys(["train/cat/b.png", "val/cat/b.png"], ("yes", "no", "yes")),
        **dict.fromkeys(["train/cat/c.png", "train/dog/c.png"], ("no", "yes", "yes")),
    }
    ok("report out -o r.html")
    assert summary in Path("r.html").read_text() and summary in ok("info out")


def test_they_are_found_in_any_number_of_buckets(monkeypatch):
    leaky()
    monkeypatch.setattr(survey, "_RECORDS_IN_A_PARTITION", 1)
    assert build("in", "out", duplicates="keep").duplicates["groups"] == 3 and len(listed()) == 6


@pytest.mark.parametrize("flags", ["", "--workers 2"])
def test_drop_keeps_the_copy_in_the_evaluation_split(flags):
    leaky()
    assert "as duplicates" in ok(f"build in -o out --duplicates drop {flags}")
    assert sorted(row["image"].max() for row in rows("out", "val")) == [2, 5] and len(examples()) == 4
    reasons = {row["file"]: row["reason"] for row in rejects()}
    assert reasons["train/cat/b.png"] == "it has the same content as val/cat/b.png in val, which is kept"
    # One of these two labels is wrong, and nothing tells which.
    assert {"train/cat/c.png", "train/dog/c.png"} <= reasons.keys()
    assert {name for name, (_, _, kept) in listed().items() if kept == "no"} == reasons.keys()


def test_drop_comes_before_stratifying():
    for number in range(30):
        save(f"in/{'ab'[number % 2]}/{number}.png", flat(number % 20))
    ok("build in -o out --duplicates drop --split train=0.8,val=0.2 --stratify")
    assert open_dataset("out", "val").class_counts == [2, 2] and len(examples()) == 20


def test_fail_stops_and_leaves_the_old_dataset():
    class_folders("old", each=1)
    assert "Duplicates" not in ok("build old -o out --duplicates fail")
    whole = shard_bytes()
    leaky()
    error = fails("build in -o out --duplicates fail --overwrite")
    assert len(listed(re.search(r"listed in (\S+)\. ", error)[1])) == 6 and shard_bytes() == whole
    Path("in/val/cat/b.png").unlink()
    ok("build in -o out --overwrite")
    assert "2 extra copies" in fails("build in -o out --duplicates fail")
    ok("build old -o out --overwrite")
    assert not Path("out/duplicates.csv").exists()


@pytest.mark.parametrize("flags", ["--duplicates keep", "--duplicates drop"])
def test_captions_are_duplicates_only_across_splits(flags):
    pictures("a.png", "b.png")
    write("m.csv", "image,caption,split\na.png,x,train\n./a.png,y,train\nb.png,x,train\nb.png,y,test\nb.png,z,test\n")
    assert "1 extra copy in 1 group; 1 across splits, 0 with" in ok(f"build m.csv -o out {flags}")
    assert len(examples()) == (4 if "drop" in flags else 5)


def test_rows_of_arrays_are_compared_too():
    np.savez("a.npz", x=np.stack([flat(1), flat(2), flat(1)]), y=[0, 1, 1])
    assert "1 extra copy in 1 group; 0 across splits, 1 with" in ok("build a.npz -o out")


def test_the_real_duplicate(data):
    ok("build -o out", f"train={data}/detection/raccoon")
    assert sorted(Path(name).stem for name in listed()) == ["raccoon-11", "raccoon-116"]
