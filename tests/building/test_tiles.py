"""--tile. Each tile is compared with the same slice of its scene."""

import os
import random
import shutil
from collections import Counter
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import tifffile
from detection import coco, dropped, objects
from helpers import (
    by_name,
    counts,
    cut_in_half,
    fails,
    flat,
    manifest,
    noise,
    ok,
    pixels_of,
    rejects,
    rows,
    save,
    shard_bytes,
    write,
)
from PIL import Image, ImageOps
from science import bands, dicom, geotiff
from shardwright.common import limits
from shardwright.pipeline import build
from shardwright.reader import open_dataset
from shardwright.records import catalogue, tiles, versions
from shardwright.transforms.core.assign_splits import order_hash
from shardwright.transforms.images import kernel, scenes
from shardwright.transforms.steps.reading import tile_objects as sharing


def slice_of(whole, name, size=16):
    left, top = map(int, name.rpartition("#")[2].split(","))
    return whole[top : top + size, left : left + size]


def some_scenes(count=12, folder="in"):
    for number in range(count):
        save(f"{folder}/{'ab'[number % 2]}/{number}.png", noise(number, 40, 32))


def splits_of_scenes(folder="out"):
    found = {}
    for split in manifest(folder)["splits"]:
        for name in by_name(folder, split):
            found.setdefault(name.partition("#")[0], set()).add(split)
    return found


def test_tiles_cover_every_side_with_at_least_the_overlap():
    rng = random.Random(0)
    for _ in range(500):
        tile = rng.randint(1, 30)
        length, overlap = rng.randint(tile, 200), rng.randrange(tile)
        starts = tiles.starts(length, tile, overlap)
        steps = np.diff(starts)
        assert starts[0] == 0 and starts[-1] + tile == length
        assert (steps[:-1] == tile - overlap).all() and ((steps > 0) & (steps <= tile - overlap)).all()


def test_the_area_in_a_tile_is_that_of_its_pixels():
    rng = np.random.default_rng(0)
    x, y = np.meshgrid(*[np.arange(400) / 20 + 0.025] * 2)
    for _ in range(30):
        centre, angle, (long, short) = rng.uniform(0, 20, 2), rng.uniform(0, 3), rng.uniform(2, 15, 2)
        along, across = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        shape = [tuple(centre + a * long * along + b * short * across) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
        offsets = np.dstack([x, y]) - centre
        inside = (np.abs(offsets @ along) < long) & (np.abs(offsets @ across) < short)
        assert sharing._area_within(shape, (0, 0, 20, 20)) == pytest.approx(inside.mean() * 400, abs=0.5)


def test_images_and_masks_are_cut_together_shuffled_and_decoded_once():
    for name in "abc":
        save(f"in/{name}.png", noise(ord(name), 40, 28))
        save(f"masks/{name}.png", noise(ord(name), 40, 28)[:, :, 1] // 64)
    with patch.object(kernel, "decode_scene", wraps=kernel.decode_scene) as decoding:
        assert "3 rows of the input gave 18 tiles" in ok("build in -o out --join mask=masks --tile 16 --tile-overlap 4")
    assert decoding.call_count == 3
    found = by_name()
    assert set(found) == {f"{name}.png#{left},{top}" for name in "abc" for left in (0, 12, 24) for top in (0, 12)}
    for name, example in found.items():
        expected = slice_of(noise(ord(name[0]), 40, 28), name)
        assert np.array_equal(pixels_of(example), expected)
        assert np.array_equal(pixels_of(example, "image/segmentation/class"), expected[:, :, 1:2] // 64)
    order = [name[0] for name in found]
    assert sum(one != other for one, other in pairwise(order)) > 6
    entries = [
        entry
        for path in sorted(Path("out/catalogue").iterdir())
        for run in catalogue.read(str(path))
        for entry in run.lines()
    ]
    ranks = [order_hash(0, 0, f"{entry.filename} {entry.cells}") for entry in entries]
    assert ranks == sorted(ranks)
    assert counts("rows") == {"read": 18, "written": 18, "extra": 15}
    ok("verify out --deep")
    with patch.object(kernel, "decode_scene", wraps=kernel.decode_scene) as decoding:
        ok("build in -o plain --tile 16x28 --no-shuffle")
    assert list(by_name("plain"))[:4] == ["a.png#0,0", "a.png#16,0", "a.png#24,0", "b.png#0,0"]
    assert decoding.call_count == 3


def test_a_list_from_map_is_counted_as_tiles_are():
    some_scenes(2)
    build("in", "out", map=lambda row: [row, row], tile=32)
    assert counts("rows") == {"read": 8, "written": 8, "extra": 6}


def test_an_object_is_in_each_tile_that_holds_a_tenth_of_it():
    save("in/a.png", noise(0, 64, 64))
    boxes = [[7, 2, 10, 4], [6.5, 20, 10, 4], [70, 70, 5, 5]]
    coco("in/objects.json", [("a.png", 64, 64)], [(1, 1, box) for box in boxes])
    assert "3 boxes read, and 1 repeated" in ok("build in -o out --tile 16 --empty-tiles drop")
    assert objects() == {
        "a.png#0,0": [("cat", 7, 2, 16, 6)],
        "a.png#16,0": [("cat", 0, 2, 1, 6)],
        "a.png#0,16": [("cat", 6.5, 4, 16, 8)],
    }
    assert [reason.partition(": ")[2] for _, reason in dropped()] == ["it has no area inside the image"]
    assert len(rejects()) == 13 == manifest()["rows"]["dropped"]
    assert len({example["image/source_id"][0] for example in by_name().values()}) == 3


@pytest.mark.parametrize(("box", "tiles"), [([0, 0, 64, 64], 16), ([0, 5, 256, 0.5], 16)])
def test_a_large_or_thin_object_is_in_every_tile_that_it_crosses(box, tiles):
    save("in/a.png", noise(0, box[2], 64))
    coco("in/objects.json", [("a.png", box[2], 64)], [(1, 1, box)])
    ok("build in -o out --tile 16 --empty-tiles drop")
    assert [len(found) for found in objects().values()] == [1] * tiles


def test_a_scene_whose_tiles_are_all_dropped_still_lists_its_objects():
    for name in "ab":
        save(f"in/{name}.png", noise(0, 64, 64))
    coco("in/objects.json", [("a.png", 64, 64), ("b.png", 64, 64)], [(1, 1, [70, 0, 9, 9]), (2, 1, [1, 1, 2, 2])])
    ok("build in -o out --tile 16 --empty-tiles drop")
    assert dropped() == [("a.png#0,0", "annotation 7: it has no area inside the image")]


def test_outlines_and_keypoints_follow_and_a_tile_that_only_the_box_reaches_gets_nothing():
    save("in/a.png", noise(0, 32, 32))
    more = {"segmentation": [[2, 2, 28, 2, 2, 28]], "keypoints": [4, 5, 2, 20, 3, 2]}
    coco("in/objects.json", [("a.png", 32, 32)], [(1, 1, [2, 2, 26, 26], more)])
    ok("build in -o whole --instance-masks --keypoints")
    ok("build in -o out --instance-masks --keypoints --tile 16")
    found = {row["filename"]: row for row in open_dataset("out", filenames=True)}
    assert not len(found.pop("a.png#16,16")["boxes"])
    for name, row in found.items():
        assert np.array_equal(row["masks"][0], slice_of(rows("whole")[0]["masks"][0], name))
    assert found["a.png#16,0"]["keypoints"].tolist() == [[[0, 0, 0], [4, 3, 2]]]


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
@pytest.mark.parametrize("large", [False, True])
def test_a_turned_scene_is_cut_upright_and_leads_back_to_the_scene(suffix, large, monkeypatch):
    monkeypatch.setattr(scenes, "_LARGE_PIXELS", 0 if large else 10**9)
    exif = Image.Exif()
    exif[274] = 6
    save(f"in/a.{suffix}", noise(0, 40, 24), exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(f"in/a.{suffix}")))
    coco("in/objects.json", [(f"a.{suffix}", 24, 40)], [(1, 1, [18, 34, 4, 4])])
    ok("build in -o out --tile 16 --encoding png")
    for name, example in by_name().items():
        assert np.array_equal(pixels_of(example), slice_of(upright, name))
    ok("build in -o small --tile 16 --resize 8 --empty-tiles drop")
    (row,) = open_dataset("small", image_info=True)
    assert row["original_size"].tolist() == [40, 24]
    assert np.allclose((row["boxes"].reshape(2, 2) - row["offset"]) / row["scale"], [[18, 34], [22, 38]])


def test_a_scene_may_be_larger_than_an_image_and_a_larger_one_is_refused_from_its_header():
    geotiff("in/huge.tif", noise(0), photometric="rgb")
    save("in/good.png", noise(0))
    for side, words in ((20_000, "add --tile"), (40_000, "1,000,000,000")):
        with tifffile.TiffFile("in/huge.tif", mode="r+") as huge:
            for tag in ("ImageWidth", "ImageLength"):
                huge.pages[0].tags[tag].overwrite(side)
        assert words in fails("build in -o out", *["--tile", "16"] * (side > 20_000))
    with patch.object(limits, "TILES_PER_SCENE", 3):
        assert "would give 12 tiles" in fails("build in/good.png -o out --tile 4")


def test_empty_tiles_are_judged_by_their_masks_or_else_by_their_pixels():
    pixels, ids = noise(0, 48, 16), np.zeros((16, 48), np.uint8)
    pixels[:, 32:], ids[:, :16], ids[3, 20] = 0, 255, 1
    save("in/train/a.png", pixels)
    save("in/test/b.png", pixels)
    save("masks/a.png", ids)
    ok("build in -o out --duplicates keep --join train=mask=masks --tile 16 --empty-tiles drop")
    assert sorted(by_name()) == ["test/b.png#0,0", "test/b.png#16,0", "train/a.png#16,0"]
    assert pixels_of(by_name()["test/b.png#0,0"], "image/segmentation/class").shape == (16, 16, 1)
    assert "At least 3 of them would be dropped" in ok(
        "build in -o dry --duplicates keep --join train=mask=masks --tile 16 --empty-tiles drop --dry-run"
    )


def test_rasters_arrays_and_dicom_are_cut_too():
    values = bands(width=32, height=20)
    values[:, 16:] = -1
    geotiff("tiff/a.tif", values, no_data=-1, planar=True)
    np.save(write("array/a.npy", ""), values)
    dicom("scan/a.dcm", values[:, :, 0].astype(np.uint8), 8)
    for line in ("tiff --bands all", "scan --channels 1"):
        ok(f"build {line} -o out --tile 16 --empty-tiles drop --encoding raw --overwrite")
        assert len(rows()) == 2
        for row in open_dataset("out", filenames=True):
            assert np.array_equal(row["image"][:, :, 0], slice_of(values, row["filename"])[:, :, 0])
    write("array/list.csv", "patch\na.npy\n")
    ok("build array/list.csv -o arrays --bands all --tile 16")
    assert np.array_equal(pixels_of(by_name("arrays")["a.npy#16,4"], dtype="int16"), values[4:, 16:])


def test_small_and_damaged_scenes_are_named():
    save("in/small.png", noise(0, 20, 9))
    save("in/cut.png", noise(1, 32, 16))
    cut_in_half("in/cut.png")
    write("in/text.png", "no")
    assert "shorter than --tile" in ok("build in -o out --tile 16 --max-bad 3")
    assert [row["image"].shape for row in rows()] == [(9, 16, 3)] * 2
    assert [line["file"] for line in rejects()] == ["cut.png#0,0", "cut.png#16,0", "text.png"]
    save("other/a.png", flat(1, 32, 32))
    save("masks/a.png", np.zeros((16, 20), np.uint8))
    assert "the mask is 20x16, and its image is 32x32" in fails("build other -o bad --join mask=masks --tile 16")


@pytest.mark.parametrize("more", ["", "--stratify", "--limit 20"])
def test_the_tiles_of_a_scene_stay_in_one_split(more):
    some_scenes()
    ok(f"build in -o out --tile 16 --split train=0.5,val=0.5 {more}")
    assert Counter(map(len, splits_of_scenes().values())).keys() == {1} and len(manifest()["splits"]) == 2
    ok("build in -o tiles --tile 16")
    ok(f"build tiles -o later --split train=0.5,val=0.5 {more}")
    assert Counter(map(len, splits_of_scenes("later").values())).keys() == {1}


def test_a_copy_of_a_scene_is_dropped_whole():
    for split in ("train", "val"):
        save(f"in/{split}/copy.png", noise(0, 32, 16))
    save("in/train/other.png", noise(1, 32, 16))
    ok("build in -o out --tile 16 --duplicates drop")
    assert splits_of_scenes() == {"val/copy.png": {"val"}, "train/other.png": {"train"}}


def test_an_update_decodes_only_what_changed_and_gives_what_a_build_would():
    some_scenes()
    line = "build in --tile 16 --split train=0.5,val=0.5 --shards 2"
    ok(f"{line} -o out")
    save("in/a/0.png", noise(99, 32, 16))
    with patch.object(kernel, "decode_scene", wraps=kernel.decode_scene) as decoding:
        assert "2 added, 6 removed, 0 relabelled, 0 renamed, 66 reused" in ok(f"{line} -o out --update")
    ok(f"{line} -o fresh")
    assert decoding.call_count == 1 and shard_bytes() == shard_bytes("fresh")
    before = splits_of_scenes()
    shutil.move("in/a/2.png", "in/a/moved.png")
    assert "--tile 16" in fails("build in -o out --update --split train=0.5,val=0.5 --shards 2")
    ok(f"{line} -o out --update")
    ok("build in --tile 8 --split train=0.9,val=0.1 -o out --update --overwrite --max-removed 100%")
    assert splits_of_scenes() == {name.replace("a/2.", "a/moved."): split for name, split in before.items()}
    shutil.rmtree(f"{versions.require(os.path.abspath('out')).folder}/catalogue")
    assert "no catalogue" in fails("build in --tile 16 --split train=0.9,val=0.1 -o out --update --overwrite")


def test_a_function_sees_each_tile_and_must_keep_its_size():
    save("in/a.png", noise(0, 32, 16))
    build("in", "out", tile=16, map_image=lambda pixels, row: None if row["image"].endswith("#0,0") else 255 - pixels)
    assert np.array_equal(rows()[0]["image"], 255 - noise(0, 32, 16)[:, 16:])
    with pytest.raises(Exception, match="changed the size of a tile"):
        build("in", "other", tile=16, map_image=lambda pixels, row: pixels[:8])


@pytest.mark.parametrize("flags", ["--tile-overlap 3", "--tile 8 --tile-overlap 8", "--tile 8 --similar", "--tile 0"])
def test_options_that_make_no_sense_are_refused(flags):
    assert "--tile" in fails(f"build in -o out {flags}", status=2)


def test_the_real_scenes_keep_every_object_and_every_value(data):
    ok("build -o whole --oriented-boxes", data / "aerial/dota-devkit")
    ok("build -o out --oriented-boxes --tile 512 --tile-overlap 102", data / "aerial/dota-devkit")

    def corners(folder):
        found = open_dataset(folder, image_info=True)
        return {tuple((each - row["offset"]).round().ravel()) for row in found for each in row["corners"]}

    assert corners("out") == corners("whole") and len(corners("out")) == 600
    ok("export out -o yolo --to yolo")
    ok("report out -o out.html")
    ok("build -o floods --bands all --tile 256", data / "scientific/geotiff-sen1floods11/S2")
    assert [row["image"].shape for row in rows("floods")] == [(256, 256, 13)] * 4
