"""White is an object in a mask of black and white, and pixels to ignore in a mask of ids."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import fails, flat, manifest, noise, ok, rows, save, write
from shardwright.reader import open_dataset

BUILD = "build img --join mask=masks -o out"


def draw(*all_values, start=0, dtype=np.uint8):
    """Each mask is 16x8, with a stripe of 4 columns for each value from its left edge."""
    for number, values in enumerate(all_values, start):
        mask = np.zeros((8, 16), dtype)
        for place, value in enumerate(values):
            mask[:, 4 * place : 4 * place + 4] = value
        save(f"img/{number:02}.png", noise(number, 16, 8))
        save(f"masks/{number:02}.png", mask)


def ids(folder="out"):
    found = {row["filename"]: np.unique(row["mask"]).tolist() for row in open_dataset(folder, filenames=True)}
    return [found[name] for name in sorted(found)]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_the_object_is_one_and_is_neither_cropped_nor_taken_for_padding(dtype):
    white = np.iinfo(dtype).max
    draw(*[[]] * 9, [white], dtype=dtype)
    ok(BUILD, "--resize", 16)
    assert ids()[-1] == [0, 1, white] and rows()[0]["mask"].shape == (16, 16, 1)


def test_white_beside_ids_is_ignored_even_where_it_is_alone():
    draw([1, 255], [255])
    ok(BUILD)
    assert ids() == [[0, 1, 255], [0, 255]]


@pytest.mark.parametrize("masks", [[[2], [255]], [*[[255]] * 9, [3, 255]]], ids=["never together", "ids come late"])
def test_unclear_white_stops_and_either_flag_settles_it(masks):
    draw(*masks)
    error = fails(BUILD)
    assert "--mask-colors" in error and "--column mask=mask:uint8" in error
    ok(BUILD, "--column", "mask=mask:uint8")
    assert [0, 255] in ids()


@pytest.mark.parametrize("greys", [[128, 255], [3, 252, 255]], ids=["classes", "soft edges"])
def test_greys_are_not_padded_with_their_own_white(greys):
    draw(greys)
    assert "--mask-colors" in fails(BUILD, "--resize", 16)


def test_options_that_name_white_keep_it():
    draw([255])
    write("colours.txt", "0,0,0,0\n255,255,255,255\n")
    ok(BUILD, "--mask-colors", "colours.txt")
    write("map.csv", "255,7\n")
    ok("build img --join mask=masks -o mapped --class-map map.csv")
    assert (ids(), ids("mapped")) == ([[0, 255]], [[0, 7]])


def test_an_append_keeps_the_meaning_or_stops():
    draw([255])
    ok(BUILD)
    for folder in ("img", "masks"):
        shutil.rmtree(folder)
    draw([2, 255], start=1)
    assert "only black and white" in fails(BUILD, "--update", "--append")
    assert "white" in fails(BUILD, "--update", "--append", "--column", "mask=mask:uint8")
    draw([255], start=1)
    ok(BUILD, "--update", "--append")
    assert ids() == [[0, 1]] * 2


def test_a_dataset_that_has_white_and_is_cropped_stays_so():
    draw([0, 255])
    ok(BUILD, "--column", "mask=mask:uint8", "--resize", 8, "--fit", "crop")
    assert not manifest()["recipe"].get("mask_contents")
    draw([0, 255], start=1)
    assert "--fit crop" in fails(BUILD, "--update", "--resize", 8)
    ok(BUILD, "--update", "--resize", 8, "--fit", "crop")
    assert ids() == [[0, 255]] * 2


def test_a_mask_with_the_same_proportions_is_scaled_onto_its_image():
    save("img/a.png", flat(1, 12, 6))
    save("masks/a.png", np.array([[0, 1, 2, 3], [4, 5, 6, 7]], np.uint8))
    assert "1 mask has the image's proportions but another size" in ok(BUILD)
    assert (rows()[0]["mask"][:, :, 0] == np.kron(np.arange(8).reshape(2, 4), np.ones((3, 3)))).all()


def test_run_lengths_keep_their_background_when_classes_are_dropped():
    save("0.png", flat(1))
    write("t.csv", "image,class,rle\n0.png,cat,1 4\n0.png,dog,9 5\n")
    ok("build t.csv --run-lengths columns --keep-classes cat -o out")
    assert [each.tolist() for each in np.unique(rows()[0]["mask"], return_counts=True)] == [[0, 1, 255], [55, 4, 5]]


def test_masks_of_1_and_masks_of_255_show_the_same_object():
    draw([255])
    ok(BUILD)
    draw([1], start=1)
    for flags in (["--update", "--append"], ["--overwrite"]):
        ok(BUILD, *flags)
        assert ids() == [[0, 1]] * 2


def test_an_early_datasets_white_is_never_merged_with_padding():
    draw([0, 255])
    ok(BUILD, "--column", "mask=mask:uint8")
    write("out/manifest.json", json.dumps(manifest() | {"format_version": 3}))
    assert "--fit crop" in fails(BUILD, "--update", "--overwrite", "--resize", "8x16")
    Path("out").rename("early")
    ok("build early -o out")
    assert ids() == [[0, 1]]
