"""Joins by name, and the options that reshape a table."""

import numpy as np
import pandas as pd
import pytest
from helpers import by_name, fails, kinds, labels_by_split, manifest, ok, paste, pictures, rejects, rows, save, write
from shardwright.pipeline import build
from shardwright.reader import open_dataset

LABELS = {"a.png": "cat", "b.png": "cat", "c.png": "dog"}


@pytest.mark.parametrize(
    ("flag", "name", "content"),
    [
        ("label=", "list.txt", "c.png dog\na.png cat\nb.png cat\n"),
        ("label=", "list.txt", "c dog\na cat\nb cat\n"),
        ("label=", "list.txt", "# name kind\n./c.png\tdog\n./a.png\tcat\n./b.png\tcat\n"),
        ("label=", "list.csv", "id,breed\nc,dog\na,cat\nb,cat\n"),
        ("", "list.csv", "id,label\nc,dog\na,cat\nb,cat\n"),
        ("", "list.csv", "c,dog\na,cat\nb,cat\n"),
        ("", "list.csv", "label,picture\ndog,in/c.png\ncat,in/a.png\ncat,in/b.png\ncat,in/b.png\n"),
        ("", "list.jsonl", "".join(f'{{"file": "{name}", "label": "{label}"}}\n' for name, label in LABELS.items())),
    ],
)
def test_a_table_or_list_is_matched_by_name(flag, name, content):
    pictures(*(f"in/{name}" for name in LABELS))
    ok(f"build in -o out --join {flag}{write(name, content)}")
    assert labels_by_split() == {"train": LABELS}


def test_numbers_by_position_are_not_taken_for_names():
    pictures("in/0.png", "in/1.png", "in/2.png")
    ok("build in -o out --no-shuffle --join vector=" + str(write("v.txt", "0 1\n0 1\n1 0\n")))
    assert [row["vector"].tolist() for row in rows()] == [[0, 1], [0, 1], [1, 0]]


@pytest.mark.parametrize("content", ["train\ntest\ntrain\n", "2.png train\n1.png test\n0.png train\n"])
def test_a_join_can_give_the_splits(content):
    pictures("in/a/0.png", "in/a/1.png", "in/b/2.png")
    ok("build in -o out --join split=" + str(write("splits.txt", content)))
    assert labels_by_split() == {"test": {"a/1.png": "a"}, "train": {"a/0.png": "a", "b/2.png": "b"}}


def test_what_a_table_does_not_match_is_named():
    pictures("in/a.png", "in/b.png", "in/c.png", "in/d.png", "test/e.png")
    write("t.csv", "id,label,age\na,x,1\nb,x,2\nb,y,2\nd,x,4\nz,x,5\n")
    ok("build train=in test=test -o out --join t.csv --max-bad 1 --skip-missing")
    assert {reject["file"]: reject["reason"].partition(". ")[0] for reject in rejects()} == {
        "b.png": "both t.csv:3 and t.csv:4 could be its row",
        "c.png": "no row of t.csv matches the image",
        "z": "no image matches t.csv:6",
    }
    assert labels_by_split() == {"test": {"e.png": ""}, "train": {"a.png": "x", "d.png": "x"}}
    assert "none of its columns" in fails("build in -o other --join", write("u.csv", "id,label\nq,x\n"))


def test_one_mask_for_two_splits_makes_both_rows_bad_until_each_has_its_own():
    pictures("a/0.png", "b/0.png", "a/1.png", "b/2.png")
    for value, name in enumerate(["m/0.png", "n/0.png", "m/1.png", "m/2.png"]):
        save(name, np.full((8, 8), value, np.uint8))
    error = fails("build train=a val=b --join mask=m -o out")
    assert "2 of 4 rows are bad" in error and "--join train=NAME=PATH" in error and "--max-bad" not in error
    ok("build train=a val=b --join train=mask=m --join val=mask=n -o out --skip-missing")
    assert [(row["image"].max(), row["mask"].max()) for row in rows(split="val")] == [(1, 1)]


@pytest.mark.parametrize("flag", ["--stratify --keep-together none", "--keep-together patient"])
def test_an_image_that_two_tables_name_stays_in_one_split(flag):
    pictures(*(f"img/{n}.png" for n in range(20)))
    for name in ("one.csv", "two.csv"):
        write(name, "path,label,patient\n" + "".join(f"img/{n}.png,{n % 2},p{n // 2}\n" for n in range(20)))
    ok(f"build one.csv two.csv -o out --split train=0.5,val=0.5 {flag}")
    found = labels_by_split()
    assert len(found["train"]) + len(found["val"]) == 20 and manifest()["rows"]["written"] == 40


def test_an_image_in_two_groups_of_two_tables_links_them():
    pictures(*(f"img/{n}.png" for n in range(20)))
    for name in ("one", "two"):
        write(f"{name}.csv", "path,patient\n" + "".join(f"img/{n}.png,{name}{n}\n" for n in range(20)))
    ok("build one.csv two.csv -o out --split train=0.5,val=0.5 --keep-together patient")
    assert not by_name("out", "train").keys() & by_name("out", "val").keys()


def test_several_image_roots():
    pictures("part_1/a.png", "part_2/b.jpg", "part_1/c.png")
    write("t.csv", "image_id,dx\na,x\nb,y\nc,x\n")
    for number, flags in enumerate(["", "--image-root part_1"]):
        paste(fails(f"build t.csv -o out{number} {flags}"))
        assert len(rows(f"out{number}")) == 3
    assert build("t.csv", "out", image_root="part_*").records == 3
    pictures("part_2/a.png")
    error = fails("build t.csv -o other --image-root part_1 --image-root part_2")
    assert "both part_1/a.png and part_2/a.png exist" in error and "--max-bad" not in error


def test_rename_comes_before_inference_and_replaces_a_wrong_header():
    pictures("train/n1/0.png", "train/n2/0.png", "val/v0.png", "val/v1.png")
    write("solution.csv", "ImageId,PredictionString\nv0,n1\nv1,n2\n")
    line = "build train=train val=solution.csv --image-root val=val -o out"
    error = fails(f"{line} --header image,label")
    ok(f"{line} {error.partition('Replace --header with ')[2]}")
    assert labels_by_split()["val"] == {"v0": "n1", "v1": "n2"} and open_dataset("out", "val").class_names == [
        "n1",
        "n2",
    ]
    assert "not a column" in fails(f"{line} --rename nope=label", status=2)


def test_combine():
    pictures("a.png", "b.png", "c.png")
    write("t.csv", "file, Late Stage, Early, Middle, age\na.png, 1, 0, 0, 7\nb.png, 0, 1.0, 0, 8\nc.png, 0, 0, 1, 9\n")
    assert "--combine 'label=late stage,early,middle'" in ok("build t.csv -o plain")
    assert set(kinds("plain").values()) == {"image", "int"}
    ok("build t.csv -o out --combine 'label=Late Stage:Middle'")
    assert [by_name()[name]["image/class/label"] for name in ("a.png", "b.png", "c.png")] == [[0], [1], [2]]
    frame = pd.DataFrame({"path": ["a.png", "b.png"], "x": [1, 0], "y": [1, 0]})
    frame.to_csv("u.csv")
    assert "--column tags=multilabel" in fails("build u.csv -o other --combine tags=x,y")
    build(frame, "other", combine={"tags": ["y", "x"]}, column="tags=multilabel", no_shuffle=True)
    assert [row["tags"].tolist() for row in rows("other")] == [[1, 1], [0, 0]]


@pytest.mark.parametrize("flags", ["", "--split train=0.5,dev=0.5 --stratify", "--no-shuffle"])
def test_limit(flags):
    pictures(*(f"in/{split}/{name}/{n}.png" for split in ("train", "val") for name in "ab" for n in range(12)))
    assert "rows are in this trial" in ok(f"build in -o out --limit 6 {flags}")
    found = labels_by_split()
    assert {len(labels) for labels in found.values()} == {6} and len(found) == 2 + ("dev" in flags)
    assert set(found["train"].values()) == ({"a"} if "no-shuffle" in flags else {"a", "b"})
    assert "--limit" in fails(f"build in -o out {flags}")
