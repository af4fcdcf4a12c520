"""--bands. tifffile and TensorFlow are the oracles."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
import tifffile
from detection import coco, objects
from direct import write_rows_directly
from helpers import by_name, cut_in_half, examples, fails, kinds, ok, pixels_of, rejects, rows, save, write
from science import bands, geotiff
from shardwright.pipeline import WriteDataset
from shardwright.reader import open_dataset


@pytest.mark.parametrize(
    ("dtype", "settings"),
    [
        ("int16", {"planar": True, "compression": "lzw"}),
        ("uint16", {"byteorder": ">", "tile": (16, 16), "compression": "zstd"}),
        ("float32", {"bigtiff": True}),
        ("float64", {}),
        ("int32", {}),
    ],
)
@pytest.mark.slow
def test_every_reader_gives_the_exact_values(dtype, settings):
    values = bands(dtype=dtype)
    geotiff("in/a.tif", values, **settings)
    assert "--bands all" in fails("build in -o out")
    ok("build in -o out --bands all")
    from_tfds = next(iter(tfds.builder_from_directory("out").as_dataset(split="train")))["image/encoded"]
    from_tf = next(iter(open_dataset("out").to_tf()))["image"]
    for found in (rows()[0]["image"], from_tf.numpy(), from_tfds.numpy()):
        assert found.dtype == dtype and np.array_equal(found, values)
    assert "OK" in ok("verify out --deep")
    ok("report out -o out.html")
    assert f"bands 1 to 3 of 5, {dtype}" in Path("out.html").read_text()


def test_bands_are_chosen_from_one_and_files_that_differ_are_named():
    for name in "abc":
        geotiff(f"in/{name}.tif", bands())
    geotiff("in/few.tif", bands(count=2))
    geotiff("in/floats.tif", bands(dtype="float32"))
    geotiff("in/short.tif", bands(width=200))
    cut_in_half("in/short.tif")
    tifffile.imwrite("in/volume.tif", np.zeros((6, 8, 8), np.uint16), imagej=True, metadata={"axes": "ZYX"})
    ok("build in -o out --bands 4,1 --max-bad 4")
    assert np.array_equal(pixels_of(by_name()["a.tif"], dtype="int16"), bands()[:, :, [3, 0]])
    for line, words in zip(rejects(), ("has only 2", "of float32", "truncated", "6 slices"), strict=True):
        assert words in line["reason"]
    assert "counted from 1" in fails("build in -o other --bands 0", status=2)
    for flag in ("--channels 1", "--encoding png", "--similar", "--bit-depth 16"):
        assert "Leave out one" in fails(f"build in -o other --bands all {flag}", status=2)


def test_a_header_that_declares_too_much_is_not_decoded():
    geotiff("in/a.tif", bands())
    geotiff("in/b.tif", bands())
    with tifffile.TiffFile("in/b.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(60_000)
    ok("build in -o out --bands all --max-bad 1")
    assert "60,000x60,000 pixels; the limit" in rejects()[0]["reason"]


@pytest.mark.parametrize("bands_first", [False, True])
@pytest.mark.parametrize("line", ["in", "stack.npy", "list.csv", "tiffs"])
def test_arrays_become_images(line, bands_first):
    values = [bands(seed, 24, 20, 7, "float32") for seed in range(2)]
    saved = [np.moveaxis(each, 2, 0) if bands_first else each for each in values]
    np.save("stack.npy", saved)
    for name, array in zip(("cat", "dog"), saved, strict=True):
        np.save(write(f"in/{name}/a.npy", ""), array)
        tifffile.imwrite(write(f"tiffs/{name}/a.tif", ""), array)
    write("list.csv", "patch,label\nin/cat/a.npy,cat\nin/dog/a.npy,dog\n")
    assert ("[C,H,W]" in ok(f"build {line} -o out --bands all --no-shuffle")) == bands_first
    assert kinds()["image"] == "raster" and np.array_equal([row["image"] for row in rows()], values)


@pytest.mark.parametrize("size", [(7, 5), (50, 31)])
def test_scaling_is_tensorflows_antialiased_bilinear(size):
    geotiff("in/a.tif", values := bands(dtype="float32"))
    ok(f"build in -o out --bands all --resize {size[0]}x{size[1]} --fit stretch")
    assert np.allclose(rows()[0]["image"], tf.image.resize(values, size[::-1], antialias=True), atol=1e-3)


@pytest.mark.parametrize(
    ("dtype", "no_data", "text"),
    [("int16", -9999, "-9999"), ("float32", np.nan, "nan"), ("float32", np.finfo("float32").min, "-3.40282e+38")],
)
def test_no_data_reaches_neither_its_neighbours_nor_the_statistics(dtype, no_data, text):
    values = np.full((12, 20, 2), (100, 7), dtype)
    values[:, :7], values[3, 11, 0] = no_data, no_data
    geotiff("in/a.tif", values, text)
    ok("build in -o out --bands all --resize 9 --fit pad")
    found = rows()[0]["image"]
    assert np.array_equal(np.unique(found[2:7, :, 0]), np.unique(np.array([100, no_data], dtype)), equal_nan=True)
    statistics = open_dataset("out").statistics()
    assert statistics.mean.tolist() == [100, 7] and statistics.std.tolist() == [0, 0] and statistics.pixels == 30
    ok("build in -o windowed --bands all --window 7,107")
    assert np.unique(rows("windowed")[0]["image"]).tolist() == [0, 1, 237]
    assert examples("windowed")[0]["image/no_data"] == [b"0"]


def test_statistics_are_those_of_numpy_and_an_empty_band_has_none():
    values = [bands(seed, dtype="float64") + 1e9 for seed in range(3)]
    for seed, each in enumerate(values):
        each[:, :, 4] = np.nan
        geotiff(f"in/{seed}.tif", each)
    ok("build in -o out --bands all --shards 2")
    statistics = open_dataset("out").statistics()
    assert np.allclose(statistics.std, np.std(values, (0, 1, 2)), rtol=1e-6, equal_nan=True)
    assert "no data" in ok("info out --stats") and "NaN" not in ok("info out --stats --json")


def test_masks_and_boxes_follow_and_minus_one_is_padding():
    geotiff("in/a.tif", bands(width=64, height=32))
    ids = np.zeros((32, 64, 1), np.int16)
    ids[:, :16], ids[:, 48:] = -1, 1
    geotiff("masks/a.tif", ids)
    assert "-1, which becomes the id for pixels to ignore" in ok(
        "build in -o out --bands all --join mask=masks --resize 8x4"
    )
    assert rows()[0]["mask"][0, :, 0].tolist() == [65535, 65535, 0, 0, 0, 0, 1, 1]
    coco("in/objects.json", [("a.tif", 64, 32)], [(1, 1, [8, 8, 16, 8])])
    ok("build in -o boxes --bands all --resize 32")
    assert objects("boxes") == {"a.tif": [("cat", 4, 12, 12, 16)]}


@pytest.mark.parametrize("to", ["", "folders", "parquet", "webdataset"])
def test_a_dataset_and_its_exports_build_again(to):
    for name in ("cat", "dog"):
        geotiff(f"in/{name}/{name}.tif", bands(dtype="uint16"), no_data=5)
    ok("build in -o out --bands all")
    if to:
        ok(f"export out -o copy --to {to}")
    ok(f"build {'copy' if to else 'out'} -o again")
    for example in examples("again"):
        assert np.array_equal(pixels_of(example, dtype="uint16"), bands()) and example["image/no_data"] == [b"5"]


def test_an_update_reuses_rasters_with_their_no_data():
    geotiff("in/a.tif", bands(), no_data=5)
    ok("build in -o out --bands 2,1")
    before = by_name()["a.tif"]
    geotiff("in/b.tif", bands(1))
    assert "1 reused" in ok("build in -o out --bands 2,1 --update") and by_name()["a.tif"] == before
    assert "--bands 2,1" in fails("build in -o out --update --bands 1,2")


def test_a_second_image_column_may_stay_a_photo():
    geotiff("in/a.tif", bands())
    save("photos/a.png", np.zeros((12, 20, 3), np.uint8))
    ok("build in -o out --bands 5 --join photo=photos --column photo=image")
    assert kinds() == {"image": "raster", "photo": "image"}


def test_every_real_geotiff_keeps_its_values(data):
    for path in sorted(data.glob("scientific/geotiff-*/**/*.tif")):
        ok("build -o out --bands all --overwrite", path)
        with tifffile.TiffFile(path) as file:
            values = file.asarray()
            values = np.moveaxis(values, 0, 2) if file.series[0].axes == "SYX" else np.atleast_3d(values)
            if masks := [page.asarray() for page in file.pages if page.is_mask and not page.asarray().all()]:
                values[~masks[0]] = float(examples()[0]["image/no_data"][0])
        assert np.array_equal(pixels_of(examples()[0], dtype=values.dtype.name), values, equal_nan=True), path
        assert np.abs(json.loads(ok("info out --stats --json"))["statistics"]["train"]["mean"]).max() < 1e5


def test_a_window_gives_a_value_one_meaning_with_or_without_no_data():
    values = np.full((4, 8, 1), -30, np.float32)
    values[0, 0] = np.nan
    geotiff("in/a.tif", values)
    ok("build in -o out --bands all --window -25,0 --tile 4")
    assert [row["image"][1, 1, 0] for row in rows()] == [1, 1]
    geotiff("deep/a.tif", np.array([[[65535], [999]]], np.uint16), no_data=65535)
    assert "no-data pixels, which become black" in ok("build deep -o grey --window 0,999 --channels 1")
    assert rows("grey")[0]["image"].ravel().tolist() == [0, 255]


def test_bare_arrays_keep_the_no_data_of_the_dataset_that_they_are_like():
    geotiff("in/a.tif", bands(), no_data=5)
    ok("build in -o out --bands all")
    write_rows_directly(WriteDataset("again", like="out")._job, [dict(row) for row in rows()])
    assert examples("again")[0]["image/no_data"] == [b"5"]


def test_pages_that_point_in_a_circle_make_a_bad_row():
    geotiff("in/a.tif", bands())
    geotiff("in/b.tif", bands(1))
    data = bytearray(Path("in/b.tif").read_bytes())
    next_page_at = 10 + 12 * int.from_bytes(data[8:10], "little")
    data[next_page_at : next_page_at + 4] = data[4:8]
    write("in/b.tif", bytes(data))
    ok("build in -o out --bands all --max-bad 1")
    assert "header" in str(rejects())
