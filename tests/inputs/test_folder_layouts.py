"""A folder is read as its author meant it, or the build stops with a command that reads it so."""

import os
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    by_name,
    fails,
    kinds,
    labels_by_split,
    manifest,
    noise,
    notes,
    ok,
    paste,
    pictures,
    rows,
    save,
    shell,
    write,
)
from shardwright.pipeline import build
from shardwright.reader import open_dataset
from shardwright.transforms.inputs.listing import all_folders


def masks(*names):
    for value, name in enumerate(names):
        save(name, np.full((8, 8), value, np.uint8))


def classes_by_split():
    return {split: sorted(labels.values()) for split, labels in labels_by_split().items()}


def pairs_match():
    found = [row for split in manifest()["splits"] for row in rows(split=split)]
    return len(found) > 1 and all(row["image"].max() == row["mask"].max() for row in found)


@pytest.mark.parametrize(
    "template",
    [
        "in/xray/{split}/{name}/0.png",
        "in/a/b/{split}/{name}/0.png",
        "in/seg_{split}/seg_{split}/{name}/0.png",
        "in/{split}/images/{name}/0.png",
        "in/{name}/{split}/0.png",
    ],
)
def test_splits_and_classes_are_found_through_wrappers(template):
    pictures(*(template.format(split=split, name=name) for split in ("train", "test") for name in ("daisy", "rose")))
    shown = ok("build in -o out --dry-run")
    ok("build in -o out")
    assert classes_by_split() == {"test": ["daisy", "rose"], "train": ["daisy", "rose"]}
    assert "Splits in the first rows: train, test\nFirst classes of label: daisy, rose\n" in shown


def test_a_wrapper_is_noted_for_every_caller_and_what_lies_beside_it_is_counted():
    pictures("in/photos/daisy/0.png", "in/photos/rose/0.png")
    write("in/LICENSE.txt", "0")
    result = build("in", "out")
    assert labels_by_split() == {"train": {"photos/daisy/0.png": "daisy", "photos/rose/0.png": "rose"}}
    assert [note.replace('layout="classes"', "--layout classes") for note in result.notes] == notes()
    assert "is not read as a class (photos)" in result.notes[0]
    assert "(LICENSE.txt)" in result.notes[1]
    ok("build train=in --layout classes -o insisted")
    assert open_dataset("insisted").class_names == ["photos"]


@pytest.mark.parametrize(("folder", "label"), [("unknown", ""), ("images", ""), ("test", ""), ("a", "a")])
def test_a_test_split_with_one_folder(folder, label):
    pictures("in/train/a/0.png", "in/train/b/0.png", f"in/test/{folder}/0.png")
    ok("build in -o out")
    assert classes_by_split() == {"test": [label], "train": ["a", "b"]}


def test_splits_that_share_no_class_stop():
    pictures("in/train/bonn/0.png", "in/train/ulm/0.png", "in/val/mainz/0.png")
    error = fails("build in -o out --resize 4")
    assert "share none" in error and not Path("out").exists()
    paste(error)
    assert classes_by_split() == {"train": ["", ""], "val": [""]} and rows(split="val")[0]["image"].shape == (4, 4, 3)
    paste(error.replace("-o out", "-o insisted"), 1)
    assert open_dataset("insisted", "val").class_names == ["bonn", "mainz", "ulm"]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("in/{split}/images/{n}.png", "in/{split}/masks/{n}.png"),
        ("in/images/{split}/{n}.png", "in/annotations/{split}/{n}.png"),
        ("in/leftImg8bit/{split}/{n}/a_{n}_leftImg8bit.png", "in/gtFine/{split}/{n}/a_{n}_gtFine_labelIds.png"),
        ("in/{split}/x{n}.png", "in/{split}/x{n}_mask.png"),
        ("in/{split}/{n}_sat.png", "in/{split}/{n}_mask.png"),
        ("in/{split}/img_{n}.png", "in/{split}/mask_{n}.png"),
        ("in/{split}/scans/{n}.png", "in/{split}/gt/{n}.png"),
    ],
)
def test_masks_never_become_classes_or_photos(image, mask):
    places = [{"split": split, "n": n} for split, n in [("train", 1), ("train", 2), ("val", 1)]]
    pictures(*(image.format(**place) for place in places))
    masks(*(mask.format(**place) for place in places))
    paste(fails("build in -o out"))
    assert kinds() == {"image": "image", "mask": "mask"} and pairs_match()
    assert classes_by_split() == {"train": ["", ""], "val": [""]}


@pytest.mark.parametrize("folders", [[""], ["train/", "val/"]])
def test_masks_that_are_named_as_an_input_do_not_become_photos(folders):
    pictures(*(f"{folder}images/{n}.jpg" for folder in folders for n in (1, 2)))
    masks(*(f"{folder}masks/{n}.png" for folder in folders for n in (1, 2)))
    paste(fails("build -o out", *(f"{folder}{name}" for folder in folders for name in ("images", "masks"))))
    assert kinds() == {"image": "image", "mask": "mask"} and pairs_match()
    assert classes_by_split() == {folder[:-1] or "train": ["", ""] for folder in folders}


def test_a_glob_of_folders_is_checked_for_masks_and_other_splits_are_not_masks():
    pictures("in/images/1.jpg")
    masks("in/masks/1.png", "c/train_annotated/a/1.png", "c/test/a/1.png")
    paste(fails("build -o out", "in/*"))
    assert kinds() == {"image": "image", "mask": "mask"}
    ok("build train=c/train_annotated test=c/test -o classes")


def test_a_folder_join_whose_names_differ_points_to_patterns():
    pictures("left/a_1_left.png", "left/b_1_left.png")
    masks("fine/a_1_fine.png", "fine/b_1_fine.png")
    assert "--files 'image=" in fails("build left --join mask=fine -o out")


@pytest.mark.parametrize(
    ("classes", "line"),
    [
        (["gloves", "masks"], "in"),
        (["with_mask", "without_mask"], "in"),
        (["audio", "images", "video"], "in"),
        (["images", "masks"], "in --layout classes"),
        (["test", "train"], "train=in"),
        (["bus", "test", "train"], "train=in"),
        (["1", "1.0", "2.0"], "in"),
    ],
)
def test_classes_that_really_have_such_names_build(classes, line):
    for number, name in enumerate(classes):
        save(f"in/{name}/0.png", noise(number))
    ok(f"build {line} -o out")
    assert classes_by_split() == {"train": classes}


@pytest.mark.parametrize(
    "line",
    ["'in/*/*/*.png'", "in/train/a/0.png in/val/a/0.png", "in/train/a in/val/a", "'in/train/a/*.png' 'in/val/a/*.png'"],
)
def test_splits_in_paths_are_never_merged(line):
    pictures("in/train/a/0.png", "in/val/a/0.png")
    ok(f"build {line} -o out")
    assert {split: rows(split=split)[0]["image"].max() for split in manifest()["splits"]} == {"train": 0, "val": 1}


def test_a_class_with_split_folders_and_more_stops():
    pictures("in/bottle/train/good/0.png", "in/bottle/test/good/0.png", "in/bottle/extra/0.png", "in/nut/train/0.png")
    assert "either level may hold the classes" in fails("build in -o out")


@pytest.mark.parametrize(
    ("images", "tables"),
    [
        (["in/images/a.png", "in/images/b.png"], {"in/meta/labels.csv": "file,label\na.png,x\nb.png,y\n"}),
        (["in/images_part_1/a.png", "in/images_part_2/b.png"], {"in/labels.csv": "image_id,label\na,x\nb,y\n"}),
        (
            ["in/train/a.png", "in/valid/b.png"],
            {"in/train/_classes.csv": "file,label\na.png,x\n", "in/valid/_classes.csv": "file,label\nb.png,y\n"},
        ),
    ],
)
def test_annotation_files_are_not_passed_over(images, tables):
    pictures(*images)
    for name, content in tables.items():
        write(name, content)
    error = fails("build in -o out")
    assert "shardwright build" not in error and "name them in place of the folder" in error
    ok("build -o out", *(tables if len(tables) > 1 else ["in", "--layout=images", "--join", *tables]))
    found = [(row["image"].max(), row["label"]) for split in manifest()["splits"] for row in rows(split=split)]
    assert sorted(found) == [(0, 0), (1, 1)] and len(manifest()["splits"]) == len(tables)
    ok("build in -o plain --layout images")
    assert kinds("plain") == {"image": "image"}


def test_captions_and_boxes_beside_images_are_not_passed_over():
    pictures("in/a.png", "in/b.png")
    for name in "ab":
        write(f"in/{name}.txt", f"this is {name}")
    paste(fails("build in -o out"))
    assert by_name()["b.png"]["caption"] == [b"this is b"]
    for name in "ab":
        write(f"in/{name}.txt", "0 0.5 0.5 0.1 0.1")
    assert "2 boxes read: 2 written" in ok("build in -o other")


def test_an_accent_is_one_class_in_either_spelling():
    composed, apart = (unicodedata.normalize(form, "bär") for form in ("NFC", "NFD"))
    pictures(f"in/train/{composed}/0.png", "in/train/cat/0.png", f"in/val/{apart}/0.png", "in/val/cat/0.png")
    ok("build in -o out")
    assert classes_by_split() == {"train": [composed, "cat"], "val": [composed, "cat"]}
    ok("build in/val -o listed --labels", write("labels.txt", f"cat\n{composed}\n"))
    assert by_name("listed")[f"{apart}/0.png"]["image/class/label"] == [1]


def test_a_glob_gives_each_file_once():
    pictures("in/train/train/0.png")
    ok("build 'in/**/train/**/*.png' -o out")
    assert len(rows()) == 1


def test_the_output_may_not_be_a_folder_of_the_input():
    pictures("in/train/a/0.png", "in/val/a/0.png")
    assert "would be left out" in fails("build in -o in/train", status=2)


def test_odd_names_and_depths_get_plain_messages():
    pictures("in/a/0.png", os.fsdecode(b"in/caf\xe9/0.png"), "deep/" + "d/" * 70 + "0.png")
    assert "not valid UTF-8" in fails("build in -o out")
    assert "not valid UTF-8" in fails("build in/a -o", os.fsdecode(b"caf\xe9"), status=2)
    for line in ("build deep -o other", "build 'deep/**/*.png' -o other", "verify deep"):
        assert "deeper than the limit" in fails(line)


@pytest.mark.slow
def test_a_closed_standard_output_does_no_harm():
    pictures("in/0.png")
    ran = shell("build in -o out", preexec_fn=lambda: os.close(1))
    assert ran.status == 0 and "Traceback" not in ran.err and len(rows()) == 1


def test_a_search_for_images_outlasts_a_folder_that_goes_meanwhile():
    write("near/gone/a.txt", "")
    folders = all_folders("near", "")
    next(folders)
    shutil.rmtree("near/gone")
    assert list(folders) == [("gone/", None)]
