"""tifffile is the oracle for a TIFF's values, whichever way they are stored."""

import io
import itertools

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import examples, fails, noise, ok, pixels_of, rows, save, write
from PIL import Image
from shardwright.common.errors import BadRow
from shardwright.transforms.images import kernel, masks, rasters
from shardwright.transforms.images.decode import AllPixels
from shardwright.transforms.images.kernel import PictureSettings

DTYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "f2", "f4", "f8")
LAYOUTS = ({}, {"rowsperstrip": 5}, {"tile": (16, 16)}, {"bigtiff": True})


def tiff(values, no_data=None, **settings):
    file = io.BytesIO()
    tags = [] if no_data is None else [(42113, "s", 0, no_data, True)]
    tifffile.imwrite(file, values, metadata=None, extratags=tags, **settings)
    return file.getvalue()


def pages(*some):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for values, settings in some:
            writer.write(values, metadata=None, **settings)
    return file.getvalue()


def picture(file, **settings):
    return kernel.load_image(file, PictureSettings(**settings), AllPixels()).pixels


def raster(file, **settings):
    return rasters.load_raster(file, PictureSettings(**settings))


def without_piece(file, index):
    """As GDAL writes a sparse file."""
    with tifffile.TiffFile(stream := io.BytesIO(file)) as opened:
        for name in ("TileOffsets", "TileByteCounts"):
            tag = opened.pages[0].tags[name]
            tag.overwrite([0 if place == index else value for place, value in enumerate(tag.value)])
        return stream.getvalue()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_byte_order_compression_and_layout_gives_the_same_values(dtype):
    low = 0 if dtype[0] == "u" else -100
    values = np.random.default_rng(0).integers(low, 100, (20, 35, 3)).astype(dtype)
    for order, compression, layout, planar in itertools.product("<>", (None, "zlib", "lzw", "zstd"), LAYOUTS, (0, 1)):
        settings = {"byteorder": order, "compression": compression, **layout}
        stored = np.moveaxis(values, 2, 0) if planar else values
        file = tiff(stored, photometric="rgb", planarconfig="separate" if planar else "contig", **settings)
        assert raster(file).pixels.dtype == values.dtype and (raster(file).pixels == values).all(), settings
        assert (picture(file, window=(low, low + 255)) == values.astype(int) - low).all(), settings
        grey = tiff(np.abs(values[:, :, 0]), **settings)
        assert (masks.read_ids(grey, PictureSettings()) == np.abs(values[:, :, :1])).all(), settings


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "u4"])
def test_other_integers_need_a_window_whatever_their_values(dtype):
    with pytest.raises(BadRow, match="--window"):
        picture(tiff(np.full((4, 4), 100, dtype)))


def test_large_unsigned_values_stay_large():
    assert picture(tiff(np.full((4, 4), 3_000_000_000, "u4")), window=(-100, 100)).min() == 255


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr", "LAB"])
@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_colours_are_those_of_the_picture_that_was_saved(mode, compression):
    image = Image.fromarray(noise(0)).convert(mode)
    expected = np.asarray(image.convert("RGB"))
    found = picture(save("a.tif", image, compression=compression).read_bytes())
    assert np.abs(found[:, :, : 3 if found.shape[2] > 2 else 1].astype(int) - expected).max() <= 1


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_white_is_zero_at_every_depth(dtype):
    white = np.iinfo(dtype).max
    file = tiff(np.array([[0, white]], dtype), photometric="miniswhite")
    assert picture(file, dtype=dtype).ravel().tolist() == [white, 0]


def test_no_data_near_the_end_of_the_floats_is_the_value_that_the_pixels_hold():
    for text, held in (("-3.4028230607370965e+38",) * 2, ("-3.40282e+38", np.finfo("f4").min)):
        values = np.full((4, 4), 5, "f4")
        values[:2] = np.float32(held)
        assert raster(tiff(values, text)).no_data == values[0, 0]


def test_absent_tiles_are_no_data():
    lowest = np.finfo("f4").min
    found = raster(without_piece(tiff(np.ones((16, 32), "f4"), "-3.4028235e38", tile=(16, 16)), 0))
    assert found.no_data == lowest and (found.pixels[:, :16] == lowest).all() and (found.pixels[:, 16:] == 1).all()
    plain = picture(without_piece(tiff(np.full((16, 32), 9, "u1"), tile=(16, 16)), 0))
    assert not plain[:, :16].any() and (plain[:, 16:] == 9).all()


def test_the_gaps_in_lercs_mask_are_no_data():
    has_data = np.arange(256).reshape(16, 16) % 3 > 0
    tiles = iter([imagecodecs.lerc_encode(np.full((16, 16), 7, "f4"), masks=mask) for mask in (None, has_data)])
    pixels = raster(tiff(tiles, shape=(16, 32), dtype="f4", tile=(16, 16), compression="lerc")).pixels[:, :, 0]
    assert (pixels[:, :16] == 7).all() and (np.isnan(pixels[:, 16:]) == ~has_data).all()


def test_lerc_bands_may_have_gaps_of_their_own():
    values = np.moveaxis(noise(0, 16, 16), 2, 0).astype("f4")
    tile = imagecodecs.lerc_encode(values, masks=values > 50, planar=True)
    file = tiff(iter([tile]), shape=(16, 16, 3), dtype="f4", photometric="rgb", tile=(16, 16), compression="lerc")
    assert np.array_equal(np.moveaxis(raster(file).pixels, 2, 0), np.where(values > 50, values, np.nan), equal_nan=True)


def test_a_mask_page_marks_no_data():
    values, has_data = noise(0, 64, 64), np.arange(64 * 64).reshape(64, 64) < 2048
    mask = (has_data, {"photometric": "mask", "subfiletype": 4})
    found = raster(pages((values // 2, {}), mask))
    assert ((found.pixels == found.no_data).all(axis=2) == ~has_data).all()
    assert (picture(pages((values, {}), mask)) == values * has_data[:, :, None]).all()
    write("in/a.tif", pages((values, {}), mask))
    assert "--window 0,255" in fails("build in -o out --bands all")
    ok("build in -o out --bands all --window 0,255")
    assert (rows()[0]["image"].all(axis=2) == has_data).all()


@pytest.mark.parametrize("channels", [1, 3])
def test_more_pages_stop_the_build_and_bands_stores_them(channels):
    some = [noise(seed, channels=channels) for seed in range(2)]
    write("in/a.tif", pages(*((each, {}) for each in some)))
    assert "--bands all" in fails("build in -o out")
    ok("build in -o out --bands all")
    assert (pixels_of(examples()[0]) == np.dstack(some)).all()


@pytest.mark.parametrize("settings", [{"subfiletype": 1}, {}], ids=["marked", "unmarked"])
def test_an_overview_is_no_further_page(settings):
    assert (picture(pages((noise(0), {}), (noise(1, 8, 6), settings))) == noise(0)).all()


def test_bands_in_other_files_make_a_bad_row():
    names = [
        f'<TiffData FirstC="{c}" IFD="0"><UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>' for c in "01"
    ]
    sides = 'DimensionOrder="XYCZT" Type="uint8" SizeX="16" SizeY="12" SizeC="2" SizeZ="1" SizeT="1"'
    xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:0"><Image><Pixels {sides}>{"".join(names)}</Pixels></Image></OME>'
    with pytest.raises(BadRow, match="in other files"):
        raster(tiff(noise(0, channels=1), description=xml))


def test_infrared_that_is_marked_as_alpha_is_not_blended():
    file = tiff(noise(0, channels=4), photometric="rgb", extrasamples=[2])
    with pytest.raises(BadRow, match="--bands all"):
        picture(file)
    assert (picture(file, channels=4) == noise(0, channels=4)).all()


def test_one_bit_files_have_a_band():
    assert raster(tiff(np.eye(8, dtype=bool))).pixels[:, :, 0].tolist() == np.eye(8).tolist()


def test_an_array_whose_bands_come_first_is_bad_among_others():
    values = noise(0, 32, 32, 4)
    for name, array in enumerate([values, values, values, np.moveaxis(values, 2, 0)]):
        np.save(f"{name}.npy", array)
    write("t.csv", "image\n0.npy\n1.npy\n2.npy\n3.npy\n")
    assert "3.npy   its shape is [4, 32, 32]" in fails("build t.csv -o out --bands 3,2,1")


@pytest.mark.parametrize(("low", "high"), [(0, 4095), (0, 16383), (30000, 33000)])
def test_few_bits_in_a_file_of_16_stop_the_build(low, high):
    ramp = np.linspace(low, high, 1024).reshape(32, 32).astype(np.uint16)
    save("in/a.png", ramp)
    error = fails("build in -o out")
    assert "--window" in error and "--bit-depth 16" in error and "Encoding" not in error
    ok(f"build in -o out --window {low},{high}")
    assert len(np.unique(rows()[0]["image"])) == 256
    ok("build in -o deep --bit-depth 16 --channels 1")
    assert (rows("deep")[0]["image"][:, :, 0] == ramp).all()


def test_white_strokes_on_a_clear_ground_need_their_alpha():
    pixels = np.full((16, 16, 4), 255, np.uint8)
    pixels[:, :, 3] = np.eye(16) * 255
    save("in/a.png", pixels)
    assert "--channels 4" in fails("build in -o out")
    ok("build in -o out --channels 4")
    assert (rows()[0]["image"] == pixels).all()
