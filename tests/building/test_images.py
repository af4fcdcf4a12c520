import io
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import tensorflow as tf
from helpers import by_name, examples, flat, noise, ok, pixels_of, rejects, rows, save
from PIL import Image, ImageOps
from shardwright.common.errors import BadRow
from shardwright.records import png
from shardwright.records.geometry import Resize
from shardwright.transforms.images import resample
from shardwright.transforms.images.kernel import PictureSettings, store_image

FITS = ["crop", "pad", "stretch", "short-side", "long-side"]


def encoded(pixels, format="PNG", orientation=None, **settings):
    file, exif = io.BytesIO(), Image.Exif()
    if orientation:
        exif[0x112] = orientation
        settings["exif"] = exif
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, format, **settings)
    return file.getvalue()


def stored(data, **settings):
    result = store_image(data, PictureSettings(encoding="raw", **settings))
    return np.frombuffer(result.data, settings.get("dtype", "uint8")).reshape(result.shape)


def psnr(one, other):
    return 10 * np.log10(255**2 / max(np.mean((np.asarray(one, float) - np.asarray(other)) ** 2), 1e-9))


def scene(width, height):
    """Like a photo, it has detail at every scale, and sharp edges."""
    layers = [Image.fromarray(noise(side, side, side)).resize((width, height)) for side in (3, 9, 27, 81, 243)]
    pixels = np.average([np.asarray(layer) for layer in layers], 0, weights=[8, 5, 3, 2, 1]).astype(np.uint8)
    pixels[height // 3 : height // 2, width // 4 : width // 2] = (250, 240, 20)
    return pixels


@pytest.mark.parametrize(("width", "height", "orientation"), [(500, 375, 1), (1001, 1403, 6), (2400, 1900, 3)])
@pytest.mark.slow
def test_drawn_photos_stay_above_40_db(width, height, orientation):
    file = encoded(scene(width, height), "JPEG", orientation, quality=92)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    for side in (224, 32):
        assert psnr(stored(file, resize=Resize((side, side))), ImageOps.fit(upright, (side, side))) >= 40


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        *(("JPEG", mode) for mode in ("RGB", "L", "CMYK")),
        *(("PNG", mode) for mode in ("1", "P", "LA", "RGBA")),
        *((format, "RGB") for format in ("BMP", "WEBP", "AVIF", "JPEG2000", "PPM", "TGA", "TIFF")),
        ("GIF", "P"),
    ],
)
def test_drawn_files_of_every_format_look_as_a_viewer_shows_them(format, mode):
    file = save("in/a.jpg", Image.fromarray(scene(64, 48)).convert(mode), format=format)
    ok("build in -o out")
    assert psnr(pixels_of(by_name()["a.jpg"]), Image.open(file).convert("RGB")) > 28


@pytest.mark.slow
def test_real_photos_stay_above_40_db(data):
    for path in [*(data / "photos").iterdir(), *(data / "camera").iterdir()]:
        upright = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        for side in (224, 32):
            assert (
                psnr(stored(path.read_bytes(), resize=Resize((side, side))), ImageOps.fit(upright, (side, side))) >= 40
            ), path


@pytest.mark.parametrize(
    ("fit", "upscale", "size", "shape"),
    [
        ("crop", True, (20, 10), (10, 20)),
        ("pad", True, (20, 30), (30, 20)),
        ("stretch", True, (7, 90), (90, 7)),
        ("short-side", True, (15, 15), (15, 30)),
        ("long-side", True, (120, 120), (60, 120)),
        ("crop", False, (40, 40), (30, 40)),
        ("pad", False, (99, 99), (99, 99)),
        ("stretch", False, (10, 99), (30, 10)),
        ("short-side", False, (99, 99), (30, 60)),
        ("long-side", False, (99, 99), (30, 60)),
    ],
)
def test_sizes_from_60x30(fit, upscale, size, shape):
    assert stored(encoded(noise(0, 60, 30)), resize=Resize(size, fit, upscale)).shape == (*shape, 3)


def test_crop_takes_the_centre_and_pad_centres_on_black():
    source = noise(0, 12, 4)
    assert (stored(encoded(source), resize=Resize((4, 4))) == source[:, 4:8]).all()
    padded = stored(encoded(source), resize=Resize((12, 12), "pad"))
    assert (padded[4:8] == source).all() and not padded[:4].any() and not padded[8:].any()


@pytest.mark.parametrize("fit", FITS)
def test_resizing_is_antialiased(fit):
    stripes = np.tile(np.array([0, 255], np.uint8), (300, 150))
    assert np.abs(stored(encoded(stripes), resize=Resize((31, 31), fit)).astype(int) - 128).max() < 10


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations(format, orientation):
    data = encoded(noise(0, 21, 14), format, orientation)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert (stored(data) == upright).all()
    top, left = (upright.shape[0] - 14) // 2, (upright.shape[1] - 14) // 2
    assert (stored(data, resize=Resize((14, 14))) == upright[top : top + 14, left : left + 14]).all()
    assert (stored(data, ignore_exif=True) == stored(encoded(noise(0, 21, 14), format))).all()


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_pillow_stands_in_for_the_resizer(channels, dtype, monkeypatch):
    settings = {"resize": Resize((20, 24)), "channels": channels, "dtype": dtype}
    fast = stored(encoded(noise(0, 70, 50)), **settings)
    monkeypatch.setattr(resample, "simd", None)
    scale = 257 if dtype == "uint16" else 1
    assert psnr(fast / scale, stored(encoded(noise(0, 70, 50)), **settings) / scale) > 45


def test_alpha_is_blended_on_white_or_kept():
    rgba = np.array([[[200, 0, 0, 0], [0, 0, 0, 128], [1, 2, 3, 255]]], np.uint8)
    assert stored(encoded(rgba)).tolist() == [[[255, 255, 255], [127, 127, 127], [1, 2, 3]]]
    assert (stored(encoded(rgba), channels=4) == rgba).all()


def test_cmyk_has_the_right_colours():
    assert (
        np.abs(
            stored(encoded(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG"))[0, 0].astype(int) - [255, 0, 0]
        ).max()
        < 3
    )


def test_16_bits_are_scaled_or_kept():
    grey = np.array([[0, 256, 65535]], np.uint16)
    assert stored(encoded(grey), channels=1).ravel().tolist() == [0, 1, 255]
    assert stored(encoded(grey), channels=1, dtype="uint16").ravel().tolist() == [0, 256, 65535]


@pytest.mark.parametrize("encoding", ["auto", "raw"])
def test_16_bit_colour_keeps_every_bit(encoding):
    deep = np.random.default_rng(0).integers(0, 65536, (5, 7, 3), np.uint16)
    tf.io.write_file("in/a.png", tf.io.encode_png(deep))
    ok(f"build in -o out --bit-depth 16 --resize 5 --encoding {encoding}")
    assert (pixels_of(examples()[0], dtype="uint16") == deep[:, 1:6]).all() and (
        rows()[0]["image"] == deep[:, 1:6]
    ).all()


def test_floats_follow_the_stated_rule():
    assert stored(encoded(np.array([[0.2, 0.6]], np.float32), "TIFF"), channels=1).ravel().tolist() == [51, 153]
    wider = encoded(np.array([[-2, 0, 8]], np.float32), "TIFF")
    assert stored(wider, channels=1, window=(-2, 8)).ravel().tolist() == [0, 51, 255]
    with pytest.raises(BadRow, match="from -2 to 8"):
        stored(wider)
    with pytest.raises(BadRow, match="NaN"):
        stored(encoded(np.array([[np.nan]], np.float32), "TIFF"))


def test_a_grey_jpeg_is_stored_with_the_channels_that_were_asked_for():
    save("in/a.jpg", noise(0, channels=1))
    ok("build in -o out")
    assert pixels_of(examples()[0]).shape == (12, 16, 3)


def test_damage_that_pillow_overlooks_is_a_bad_row():
    jpeg = encoded(noise(0, 200, 200), "JPEG")
    with pytest.raises(BadRow, match="premature end"):
        stored(jpeg[: len(jpeg) // 2] + b"\xff\xd9")
    whole = encoded(flat(7))
    with pytest.raises(BadRow, match="truncated"):
        stored(whole[:-12])
    with pytest.raises(BadRow, match="CRC"):
        stored(whole[:-13] + b"\0" + whole[-12:])


def test_a_png_with_too_few_rows_is_a_bad_row():
    (_, header), *_ = png.chunks(encoded(flat(7)))
    short = (
        png.MAGIC
        + png._chunk(b"IHDR", header)
        + png._chunk(b"IDAT", zlib.compress(bytes(25 * 4)))
        + png._chunk(b"IEND", b"")
    )
    with pytest.raises(BadRow, match="truncated"):
        stored(short)


def test_every_awkward_file_looks_as_a_viewer_shows_it(data):
    ok("build -o out --max-bad 6", data / "awkward")
    # Five need a window, and the last ends before its first pixel.
    assert [reject["file"].removeprefix("pillow/") for reject in rejects()] == [
        *("10ct_32bit_128.tiff", "12in16bit.tif", "16bit.MM.cropped.tif", "16bit.cropped.tif", "16bit.deflate.tif"),
        "ultrahdr.jpg",
    ]
    found = {name: pixels_of(example) for name, example in by_name().items()}
    assert len(found) == 84 and all(pixels.shape[2] == 3 for pixels in found.values())
    assert all((row["image"] == pixels).all() for row, pixels in zip(rows(), found.values(), strict=True))
    alike = [(f"exif-orientation/Landscape_{n}.jpg", "exif-orientation/Landscape_1.jpg") for n in range(9)]
    alike += [(f"jpeg-reftests/jpg-cmyk-{n}.jpg", f"jpeg-reftests/jpg-cmyk-{n}.png") for n in (1, 2)]
    alike += [
        (f"pillow/{name}", "pillow/hopper.png")
        for name in ("hopper.Lab.tif", "hopper.avif", "hopper.gif", "hopper_orientation_6.webp")
    ]
    alike += [("pillow/pil_sample_cmyk.jpg", "pillow/pil_sample_rgb.jpg"), ("pillow/iss634.gif", "pillow/iss634.apng")]
    for one, other in alike:
        assert psnr(found[one], found[other]) > 22, one
    for name in (name for name in found if name.startswith("pngsuite")):
        file = (data / "awkward" / name).read_bytes()
        rgba, bits = tf.io.decode_png(file, 4).numpy() / 255, file[24]
        alpha = 1 if bits < 8 and b"tRNS" not in file else rgba[..., 3:]  # there, TensorFlow's "opaque" is under 255
        assert np.abs(found[name] - 255 * (1 + (rgba[..., :3] - 1) * alpha)).max() <= 2, name


def test_icc_profiles_count_only_with_srgb(data):
    file = (data / "awkward/wide-gamut/rgb-to-gbr-test.jpg").read_bytes()
    plain, converted = stored(file), stored(file, srgb=True)
    assert (plain == np.asarray(Image.open(io.BytesIO(file)))).all()
    assert psnr(plain, converted) < 10 < 20 < max(psnr(np.roll(plain, shift, 2), converted) for shift in (1, 2))


def test_heic_is_read_or_names_its_extra(monkeypatch):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(scene(64, 48))).save(file, quality=95)
    assert psnr(stored(file.getvalue()), scene(64, 48)) > 25 and "HEIF" not in Image.OPEN
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(BadRow, match=r"\[heic\] extra") as raised:
        stored(file.getvalue())
    assert "shardwright[heic]" in raised.value.message.remedy
