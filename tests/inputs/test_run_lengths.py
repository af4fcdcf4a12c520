"""--run-lengths."""

import random

import numpy as np
import pytest
from detection import objects
from helpers import by_name, fails, flat, kinds, notes, ok, paste, pixels_of, rejects, rows, save, write
from PIL import Image
from shardwright.pipeline import build
from shardwright.reader import open_dataset
from shardwright.transforms.core import runs
from shardwright.transforms.core.objects import Runs


def table(*lines):
    """It is for images of 3x2 pixels."""
    for value, name in enumerate("abc"):
        save(f"in/images/{name}.png", flat(value, 3, 2))
    return write("in/train.csv", "\n".join(lines))


def masks(folder="out"):
    found = by_name(folder).items()
    return {name[0]: pixels_of(each, "image/segmentation/class")[:, :, 0].tolist() for name, each in found}


def test_runs_are_drawn_as_one_pixel_after_another_would_be():
    chance = random.Random(0)
    for _ in range(200):
        width, height, along_rows = chance.randint(1, 6), chance.randint(1, 6), chance.random() < 0.5
        pixels = sorted(chance.sample(range(width * height), chance.randint(0, width * height)))
        expected = np.zeros((height, width), np.uint8)
        for pixel in pixels:
            expected[divmod(pixel, width) if along_rows else divmod(pixel, height)[::-1]] = 1
        pairs = tuple(number for pixel in pixels for number in (pixel + 1, 1))
        assert np.array_equal(runs.draw(Runs(pairs, along_rows), (width, height)), expected)


def test_a_row_for_each_image_in_either_order_and_the_hint():
    table("id,rle_mask,depth", "a,2 2,7", "b,,8", "c,6 1 1 1,9")
    error = fails("build in/train.csv -o out")
    paste(error)
    assert masks() == {"a": [[0, 1, 0], [1, 0, 0]], "b": [[0] * 3] * 2, "c": [[1, 0, 0], [0, 0, 1]]}
    assert kinds() == {"image": "image", "depth": "class", "mask": "mask"}
    ok("build in -o along --run-lengths rows --resize 6x4")
    assert masks("along")["a"] == [[0, 0, 1, 1, 1, 1]] * 2 + [[0] * 6] * 2
    for name in "abc":
        save(f"in/pictures/{name}.png", flat(9))
    ok("build in/images -o joined --join in/train.csv --run-lengths columns")
    assert masks("joined") == masks()


def test_a_row_for_each_object():
    table("ImageId,EncodedPixels", "a.png,1 2", "b.png,-1", "a.png,6 1")
    ok("build in/train.csv -o out --run-lengths columns")
    assert masks() == {"a": [[1, 0, 0], [1, 0, 1]], "b": [[0] * 3] * 2}
    ok("build in/train.csv -o each --run-lengths columns --instance-masks")
    assert objects("each") == {"a.png": [("object", 0, 0, 1, 2), ("object", 2, 1, 3, 2)], "b.png": []}
    assert max(row["masks"].tolist() for row in rows("each")) == [[[1, 0, 0], [1, 0, 0]], [[0, 0, 0], [0, 0, 1]]]


@pytest.mark.parametrize(("header", "joint"), [("ImageId,ClassId", ","), ("ImageId_ClassId", "_")])
def test_a_row_for_each_numbered_class(header, joint):
    table(f"{header},EncodedPixels", f"a.png{joint}1,", f"a.png{joint}4,1 3", f"a.png{joint}2,3 2")
    assert "--instance-masks" in fails("build in/train.csv -o out --run-lengths columns")
    ok("build in/train.csv -o objects --run-lengths columns --instance-masks")
    table(f"{header},EncodedPixels", f"a.png{joint}1,", f"a.png{joint}4,1 2", f"a.png{joint}2,3 2")
    ok("build in/train.csv -o out --run-lengths columns")
    assert masks() == {"a": [[4, 2, 0], [4, 2, 0]]}


def test_named_classes_follow_labels_and_class_maps_and_keep_their_ids_in_an_update():
    lines = ["id,class,segmentation", "a,stomach,1 1", "a,bowel,2 1", "b,bowel,"]
    table(*lines)
    ok("build in/train.csv -o out --run-lengths columns")
    assert open_dataset("out").class_names == ["background", "bowel", "stomach"]
    assert masks()["a"] == [[2, 0, 0], [1, 0, 0]]
    build("in/train.csv", "mapped", run_lengths="columns", class_map={"bowel": "stomach"})
    assert masks("mapped")["a"] == [[1, 0, 0], [1, 0, 0]]
    table(*lines, "b,aorta,6 1")
    ok("build in/train.csv -o out --run-lengths columns --update")
    assert masks() == {"a": [[2, 0, 0], [1, 0, 0]], "b": [[0, 0, 0], [0, 0, 3]]}
    write("in/more.csv", "id,class,rle\nc,colon,1 1\nc,stomach,2 1\n")
    ok("build in/more.csv -o out --run-lengths columns --update --append")
    assert open_dataset("out").class_names == ["background", "bowel", "stomach", "aorta", "colon"]
    assert masks()["c"] == [[4, 0, 0], [2, 0, 0]]
    write("ids.txt", "bowel\nstomach\naorta\n")
    assert "list the background" in fails("build in/train.csv -o other --run-lengths columns --labels ids.txt")


def test_numbers_are_never_shifted_nor_mixed_with_names():
    table("id,class,rle", "a,0,1 1", "b,2,1 1")
    assert "the class '0' has no id" in fails("build in/train.csv -o out --run-lengths rows")
    write("ids.txt", "background\n0\n2\n")
    ok("build in/train.csv -o named --run-lengths rows --labels ids.txt")
    assert [masks("named")[name][0][0] for name in "ab"] == [1, 2]
    ok("build in/train.csv -o out --run-lengths rows --max-bad 1")
    table("id,class,rle", "c,scratch,1 1")
    assert "cannot be matched" in fails("build in/train.csv -o out --run-lengths rows --update --append")


def test_the_column_of_runs_is_not_guessed_among_several():
    table("id,size,pixels", 'a,"[3, 2]",1 1')
    assert "--column size=mask" in fails("build in/train.csv -o out --run-lengths rows")
    ok("build in/train.csv -o out --run-lengths rows --column pixels=mask")
    assert rows()[0]["pixels"].sum() == 1


def test_an_unreadable_row_or_another_size_spoils_the_whole_image():
    table("id,width,height,rle", "a.png,3,2,1 1", "a.png,3,2,2,1", "b.png,6,4,1 1", "c.png,3,2,1 1")
    ok("build in/train.csv -o out --run-lengths rows --max-bad 3")
    assert list(masks()) == ["c"]
    assert "for an image of 6x4" in rejects()[-1]["reason"]


def test_an_array_that_only_resembles_runs_is_still_stored():
    table("image,annotation", *(f"images/{name}.png,1 5" for name in "ab"), "images/c.png,1 5 9 2")
    ok("build in/train.csv -o out --max-bad 1")
    assert kinds()["annotation"] == "array" and "--run-lengths" in " ".join(notes())


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("6 2", "a run ends at pixel 7, and the image has 6"),
        ("0 2", "whole numbers from 1"),
        ("1 2 3", "whole numbers from 1"),
        ("1.5 2", "whole numbers from 1"),
        ("1 3 2 1", "runs overlap at pixel 2"),
    ],
)
@pytest.mark.parametrize("more", ["", "--instance-masks"])
def test_bad_runs_make_a_bad_row(cell, reason, more):
    table("id,rle", "a,1 1", f"b,{cell}", "c,2 2")
    ok(f"build in/train.csv -o out --run-lengths columns --max-bad 1 {more}")
    ((row, why),) = [(each["row"], each["reason"]) for each in rejects()]
    assert row == "3" and reason in why


def test_the_flag_is_refused_where_no_table_has_runs():
    table("image,label", "images/a.png,cat")
    assert "found no column" in fails("build in/train.csv -o out --run-lengths rows", status=2)


def test_the_masks_of_a_real_set_equal_its_pngs(data):
    folder = data / "labelling/rle-tgs-salt"
    ok(f"build {folder} -o out --run-lengths columns")
    found = {row["filename"]: row["mask"][:, :, 0] for row in open_dataset("out", filenames=True)}
    assert len(found) == 60 and sum(int(mask.sum()) for mask in found.values()) == 168_303
    for name, mask in found.items():
        truth = Image.open(folder / "train/masks" / f"{name.removesuffix('.png')}.png")
        assert np.array_equal(mask, np.asarray(truth) > 0)
