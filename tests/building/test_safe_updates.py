"""An update does no lasting harm, and --append adds a batch."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from detection import coco, objects, photos, voc, with_masks
from helpers import (
    all_bytes,
    by_name,
    class_folders,
    examples,
    fails,
    flat,
    labels_by_split,
    manifest,
    noise,
    ok,
    paste,
    rejects,
    rows,
    save,
    shards,
    write,
)
from shardwright.pipeline import build
from shardwright.reader import open_dataset
from shardwright.transforms.images import kernel

SPLIT = "--split train=0.6,val=0.4 --stratify"


def listed(name):
    with open(f"out/{name}", newline="") as file:
        return list(csv.DictReader(file))


def batch(root, *names):
    for name in names:
        save(f"{root}/{name}", noise(list(f"{root}/{name}".encode())))


def test_images_that_left_or_were_rejected_return_to_their_splits():
    class_folders(each=10)
    ok(f"build in -o out {SPLIT}")
    before = labels_by_split()
    shutil.copytree("in", "whole")
    for path in sorted(Path("in").rglob("*.png")):
        if str(path.relative_to("in")) not in [min(names) for names in before.values()] + [max(before["val"])]:
            path.unlink()
    write(f"in/{max(before['val'])}", "torn")
    assert "18 removed" in ok(f"build in -o out {SPLIT} --update --max-bad 1 --max-removed 18")
    assert {line["file"] for line in listed("removed.csv")} >= {max(before["val"])}
    ok("reshard out -o copy")
    for folder in ("out", "copy"):
        ok(f"build whole -o {folder} {SPLIT} --update")
        assert labels_by_split(folder) == before


def test_max_removed_stops_before_anything_changes():
    class_folders(each=5)
    ok("build in -o out")
    before = all_bytes()
    os.remove("in/cat/0.png"), os.remove("in/cat/1.png")
    assert "would remove 2 of 10 records" in fails("build in -o out --update --max-removed 10%")
    assert all_bytes() == before
    assert "2 removed" in ok("build in -o out --update --max-removed 2")


@pytest.mark.parametrize("flags", ["", "--compression gzip", "--no-shuffle"])
def test_append_keeps_old_records_without_decoding_them(flags, monkeypatch):
    class_folders(each=5)
    ok(f"build in -o out --resize 8 {SPLIT} {flags}")
    before = {split: examples(split=split) for split in ("train", "val")}
    shutil.rmtree("in")
    batch("new", "ant/0.png", "cat/0.png")
    decoded, store = [], kernel.store_image
    monkeypatch.setattr(kernel, "store_image", lambda *given: decoded.append(1) or store(*given))
    command = f"build new -o out --resize 8 {SPLIT} {flags} --update --append"
    assert "2 added, 0 removed" in ok(command + " --dry-run")
    decoded.clear()
    assert "2 added, 0 removed" in ok(command)
    assert len(decoded) == 2 and open_dataset("out", "train").class_names == ["cat", "dog", "ant"]
    for split, old in before.items():
        kept = [example for example in examples(split=split) if example in old]
        assert kept == old if flags == "--no-shuffle" else len(kept) == len(old)
    assert "up to date" in ok(command)
    ok("verify out --deep")


def test_append_relabels_the_same_image_and_keeps_another_of_its_name():
    batch("in", "cat/a.png", "cat/b.png", "dog/c.png")
    write("t.csv", "image,label\nin/cat/a.png,cat\nin/cat/b.png,cat\nin/dog/c.png,dog\n")
    ok("build t.csv -o out --duplicates drop")
    save("in/cat/b.png", flat(1)), shutil.copy("in/dog/c.png", "copy.png")
    write("t.csv", "image,label\nin/cat/a.png,dog\nin/cat/b.png,cat\ncopy.png,cat\n")
    said = ok("build t.csv -o out --duplicates drop --update --append")
    assert "1 added, 0 removed, 1 relabelled" in said and len(rows()) == 4
    assert labels_by_split()["train"] == {"in/cat/a.png": "dog", "in/cat/b.png": "cat", "in/dog/c.png": "dog"}
    assert [line["file"] for line in rejects()] == ["copy.png"]


def test_boxes_are_appended_with_a_class_map_and_ids_of_their_own():
    with_masks()
    write("names.csv", "cat,feline\n")
    ok("build in -o first --resize 32 --class-map names.csv"), ok("reshard first -o out")
    save("new/d.jpg", noise(1, 64, 32)), voc("new/d.xml", ("cow", 1, 1, 9, 9))
    ok("build new -o out --resize 32 --class-map names.csv --update --append")
    assert {name: [box[0] for box in boxes] for name, boxes in objects().items()} == {
        "a.jpg": ["dog", "feline"],
        "b.jpg": ["feline"],
        "c.jpg": [],
        "d.jpg": ["cow"],
    }
    assert len({example["image/source_id"][0] for example in examples()}) == 4
    ok("verify out --deep")


def test_append_stops_at_other_columns_and_at_a_damaged_record():
    class_folders(each=2), batch("new", "cat/x.png", "dog/y.png")
    ok("build in -o out")
    write("t.csv", "image,label,age\nnew/cat/x.png,cat,3\n")
    assert "needs the columns of the dataset" in fails("build t.csv -o out --update --append")
    write(shards()[0], shards()[0].read_bytes()[:-9])
    assert "is damaged or missing" in fails("build new -o out --update --append")
    assert manifest()["rows"]["written"] == 4


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--join mask=masks", "'mask' would be lost"),
        ("--column genre=multilabel", "is multilabel, and would become"),
        ("--class-map names.csv --resize 4x6", "other values of --resize, --class-map"),
        ("--split train=0.5,val=0.5 --stratify", "would join train"),
    ],
)
def test_a_forgotten_option_is_refused_with_the_command_that_has_it(flags, words):
    for name in "abcd":
        batch("in", f"{name}.png"), save(f"masks/{name}.png", noise(1, channels=1) % 2)
    write("t.csv", "image,label,genre\n" + "".join(f"in/{name}.png,cat,pop rock\n" for name in "abcd"))
    write("names.csv", "cat,feline\n")
    ok(f"build t.csv -o out {flags}")
    error = fails("build t.csv -o out --update")
    assert words in error and ("--overwrite" in error) != ("--split" in flags)
    assert "up to date" in paste(error)


def test_a_new_mask_colour_may_not_shift_the_old_ones():
    save("in/a.png", flat(1)), save("masks/a.png", flat(9))
    command = "build in -o out --join mask=masks --mask-colors colours.txt --update"
    write("colours.txt", "0,0,0\n9,9,9\n"), ok(command)
    write("colours.txt", "0,0,0\n5,5,5\n9,9,9\n")
    assert "#090909" in fails(command)
    write("colours.txt", "0,0,0\n9,9,9\n5,5,5\n"), ok(command)


def test_the_copy_that_stays_has_a_good_mask():
    for name, mask in (("a", flat(1, 3, 5)), ("b", flat(1))):
        save(f"in/{name}.png", flat(1)), save(f"masks/{name}.png", mask)
    assert "Your function" not in ok("build in -o out --join mask=masks --duplicates drop --max-bad 1")
    assert list(by_name()) == ["b.png"]


def test_the_annotated_copy_stays_and_conflicts_with_the_empty_one():
    photos("in/a.jpg", "in/b.jpg")
    coco("in/coco.json", [("a.jpg", 64, 32), ("b.jpg", 64, 32)], [(2, 1, [1, 1, 8, 8])])
    ok("build in -o out --duplicates drop")
    assert list(by_name()) == ["b.jpg"] and listed("duplicates.csv")[0]["conflicting"] == "yes"


def test_dropping_copies_keeps_the_shares():
    for number in range(100):
        for copy in "abc":
            save(f"in/{copy}{number}.png", noise(number, 2, 2))
    result = build("in", "out", split="train=0.8,val=0.1,test=0.1", duplicates="drop")
    assert sum(result.splits.values()) == 100 and result.splits["train"] > 70


def test_the_captions_of_an_embedded_image_without_a_name_all_stay():
    image = {"bytes": save("a.png", np.asarray(noise(1))).read_bytes(), "path": None}
    pd.DataFrame({"image": [image] * 4, "caption": ["one cat", "a pet", "fur ball", "a pet"]}).to_parquet("t.parquet")
    ok("build t.parquet -o out --duplicates drop")
    assert sorted(row["caption"] for row in open_dataset("out")) == ["a pet", "fur ball", "one cat"]
