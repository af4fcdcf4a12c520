"""Layouts and lists that look like a simpler one, and would give a wrong dataset if they were read as that."""

import numpy as np
import pytest
from helpers import by_name, fails, labels_by_split, manifest, ok, paste, pictures, pixels_of, save, write


def masks(*names):
    for value, name in enumerate(names, 1):
        save(name, np.full((8, 8), value, np.uint8))


def mask_values(split="*"):
    return {name: pixels_of(e, "image/segmentation/class").max() for name, e in by_name("out", split).items()}


def test_masks_inside_class_folders_keep_their_class():
    pictures("in/ill/images/a.png", "in/well/images/b.png")
    masks("in/ill/masks/a.png", "in/well/masks/b.png")
    paste(fails("build in -o out"))
    assert mask_values() == {"ill/images/a.png": 1, "well/images/b.png": 2}
    assert set(labels_by_split()["train"].values()) == {"ill", "well"}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("X_Input/a_{}.jpg", "X_GroundTruth/a_{}_segmentation.png"),
        ("D-TR-Image/a_{}.jpg", "D-TR-Mask/a_{}.png"),
        ("train/a_{}.jpg", "trainannot/a_{}.png"),
    ],
)
def test_mask_folders_of_any_name_are_paired(image, mask):
    pictures(*(f"in/{image.format(n)}" for n in (1, 2)))
    masks(*(f"in/{mask.format(n)}" for n in (1, 2)))
    paste(fails("build in -o out"))
    assert mask_values("train") == {image.format(n): n for n in (1, 2)}


def test_folders_named_like_splits_are_no_classes_unless_they_are_few():
    pictures("in/box_train/a.png", "in/box_test/b.png", "in/query/c.png")
    assert "named like splits" in fails("build in -o out")
    pictures("in/cat/d.png")
    assert "4 classes" in ok("build in -o other")


def test_the_suggested_splits_are_those_of_every_folder():
    pictures(*(f"in/{kind}/{part}/0.png" for kind in ("a", "b") for part in ("train/ok", "test/ok", "test/bad")))
    paste(fails("build in -o out"))
    assert manifest()["rows"]["written"] == 6


def test_classes_that_hold_the_same_subfolders_stop_and_a_glob_finds_folders():
    pictures(*(f"in/{domain}/images/{name}/{domain}.png" for domain in "ab" for name in ("bike", "mug")))
    assert "If the folders bike, mug are the classes" in fails("build in -o other")
    assert "label: 2 classes (bike, mug)" in ok("build in/*/images -o out")


def test_line_numbers_are_no_labels():
    pictures(*(f"in/{n}.png" for n in "abcd"))
    write("list.txt", "".join(f"{n} in/{name}.png\n" for n, name in enumerate("abcd", 1)))
    paste(fails("build list.txt -o out"))
    assert by_name()["in/c.png"]["id"] == [3]
    write("l.txt", "1 7\n2 7\n3 8\n4 8")
    assert "its own number" in fails("build in -o other --join label=l.txt")


@pytest.mark.parametrize(
    "listed",
    [
        "Id,Name\n0,ant\n2,cow\n1,bee",
        "3\nant\nbee\ncow",
        "cow 2\nant 0\nbee 1",
        '["ant", "bee", "cow"]',
        '{"cow": 2,\n"ant": 0, "bee": 1}',
    ],
)
def test_a_class_list_in_another_form(listed):
    pictures("a.png", "b.png")
    write("m.csv", "image,label\na.png,0\nb.png,2\n")
    ok("build m.csv -o out --labels", write("classes.txt", listed))
    assert labels_by_split() == {"train": {"a.png": "ant", "b.png": "cow"}}


def test_two_labels_never_become_one_class():
    pictures("a.png", "b.png")
    write("m.csv", "image,label\na.png,0\nb.png,7\n")
    assert "would become one class" in fails("build m.csv -o out --labels", write("classes.txt", "7\nant"))


def test_labels_with_spaces_after_names_without_an_extension():
    pictures("in/001.png", "in/002.png")
    write("l.txt", "001 Cessna 172\n002 A320")
    ok("build in -o out --join label=l.txt")
    assert labels_by_split() == {"train": {"001.png": "Cessna 172", "002.png": "A320"}}


def test_columns_that_may_have_been_meant_otherwise_are_noted():
    pictures("a.png")
    write("m.csv", "image,partition,ratio\na.png,0,1.5\na.png,1,#DIV/0!\na.png,2,2\n")
    assert "--column partition=int" in fails("build m.csv -o out")
    assert "'#DIV/0!' among its numbers" in ok("build m.csv -o out --column partition=int")
