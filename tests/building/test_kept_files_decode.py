"""Whatever a build keeps gives the same pixels in the reader and in TensorFlow, and `verify --deep` knows the rules."""

import io
import struct
import zlib

import numpy as np
import pytest
import simplejpeg
import tensorflow as tf
from helpers import examples, fails, noise, ok, pixels_of, rejects, rows, run, write
from PIL import Image
from shardwright.reader import open_dataset
from shardwright.records import jpeg, png
from shardwright.transforms.images import decode

PIXELS = np.tile(noise(1, 200, 2), (8, 1, 1))  # Its lines repeat 1,202 bytes apart.


def chunk(kind, content, crc=None):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", crc or zlib.crc32(kind + content))


def png_with(extra=b"", window_bits=15, pixels=PIXELS):
    lines = b"".join(b"\0" + line.astype(line.dtype.newbyteorder(">")).tobytes() for line in pixels)
    method = (window_bits - 8) << 4 | 8
    stream = bytes([method, -(method << 8) % 31]) + zlib.compress(lines)[2:]
    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8 * pixels.itemsize, 2, 0, 0, 0)
    return png.MAGIC + chunk(b"IHDR", header) + extra + chunk(b"IDAT", stream) + chunk(b"IEND", b"")


def lossless_jpeg(grey):
    """Each sample is predicted from its left neighbour, and the nine sizes of difference have codes of four bits."""
    values = grey.astype(int)
    predicted = np.hstack([np.vstack([[[128]], values[:-1, :1]]), values[:, :-1]])
    bits = ""
    for difference in (values - predicted).ravel().tolist():
        size = abs(difference).bit_length()
        bits += f"{size:04b}" + (f"{(difference - (difference < 0)) % (1 << size):0{size}b}" if size else "")
    bits += "1" * (-len(bits) % 8)
    scan = int(bits, 2).to_bytes(len(bits) // 8, "big").replace(b"\xff", b"\xff\0")
    segments = {
        0xC3: struct.pack(">BHHB", 8, *grey.shape, 1) + b"\x01\x11\0",
        0xC4: b"\0" + bytes([0, 0, 0, 9] + [0] * 12) + bytes(range(9)),
        0xDA: b"\x01\x01\0\x01\0\0",
    }
    head = b"".join(bytes([255, marker]) + struct.pack(">H", len(s) + 2) + s for marker, s in segments.items())
    return b"\xff\xd8" + head + scan + b"\xff\xd9"


LONG_TEXT = chunk(b"zTXt", b"note\0\0" + zlib.compress(b"a" * 1_100_000))
ODD_PNGS = {
    "long text": (png_with(LONG_TEXT), True),
    "large profile": (png_with(chunk(b"iCCP", b"icc\0\0" + zlib.compress(bytes(1_100_000)))), True),
    "wrong CRC on text": (png_with(chunk(b"tEXt", b"a\0b", crc=1)), True),
    "small window that suffices": (png_with(window_bits=11), True),
    "damaged name": (png_with(chunk(b"tE3t", b"a\0b")), False),
    "too small a window": (png_with(window_bits=8), False),
}


def assert_decodes_to(pixels, dtype="uint8"):
    assert np.array_equal(rows()[0]["image"], pixels)
    assert np.array_equal(pixels_of(examples()[0], dtype=dtype), pixels)
    assert np.array_equal(next(iter(open_dataset("out").to_tf()))["image"], pixels)
    ok("verify out --deep")
    ok("report out -o page.html")


@pytest.mark.parametrize(("file", "is_kept"), ODD_PNGS.values(), ids=ODD_PNGS)
def test_an_odd_png_is_kept_only_if_tensorflow_reads_it(file, is_kept):
    write("in/a.png", file)
    ok("build in -o out --keep-metadata")
    assert_decodes_to(PIXELS)
    assert (examples()[0]["image/encoded"] == [file]) == is_kept
    if not is_kept:
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.io.decode_png(file)


def test_a_deep_png_with_long_text():
    deep = PIXELS.astype(np.uint16) * 251
    write("in/a.png", png_with(LONG_TEXT, pixels=deep))
    ok("build in -o out --bit-depth 16")
    assert_decodes_to(deep, "uint16")


@pytest.mark.slow
def test_a_lossless_jpeg_becomes_a_png():
    grey = noise(2, 64, 64, 1)
    write("in/a.jpg", lossless_jpeg(grey))
    ok("build in -o out --channels 1")
    assert_decodes_to(grey[:, :, None])
    Image.fromarray(grey).save("in/a.jpg", "PNG")
    ok("build in -o from-png --resize 8")
    write("in/a.jpg", lossless_jpeg(grey))
    ok("build in -o small --resize 8")
    assert np.array_equal(rows("small")[0]["image"], rows("from-png")[0]["image"])


@pytest.mark.parametrize("flags", ["", "--resize 8"])
def test_a_lossless_jpeg_is_never_decoded_at_a_smaller_size(flags, monkeypatch):
    """The decoder would write past the end of its buffer."""
    sizes_asked, decode_jpeg = [], simplejpeg.decode_jpeg
    monkeypatch.setattr(
        simplejpeg, "decode_jpeg", lambda *given, **size: sizes_asked.append(size) or decode_jpeg(*given)
    )
    write("in/a.jpg", lossless_jpeg(noise(2, 64, 64, 1)))
    ok(f"build in -o out --channels 1 {flags}")
    assert sizes_asked and not any("min_width" in size for size in sizes_asked)


def test_a_jpeg_that_is_too_large_for_tensorflow_becomes_a_png_or_a_reject(monkeypatch):
    monkeypatch.setattr(jpeg, "MOST_SAMPLES", PIXELS.size - 1)
    file = write("in/a.jpg", simplejpeg.encode_jpeg(PIXELS)).read_bytes()
    ok("build in -o out")
    assert examples()[0]["image/format"] == [b"png"]
    assert_decodes_to(np.asarray(Image.open(io.BytesIO(file))))
    fails("build in -o other --encoding jpeg")
    assert "TensorFlow cannot read so large a JPEG" in rejects("other")[0]["reason"]


@pytest.mark.slow
def test_the_limit_on_a_jpeg_is_tensorflows_own():
    side = int((jpeg.MOST_SAMPLES / 3) ** 0.5)
    assert tf.io.decode_jpeg(simplejpeg.encode_jpeg(np.zeros((side, side, 3), np.uint8))).shape[0] == side
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.io.decode_jpeg(simplejpeg.encode_jpeg(np.zeros((side + 1, side + 1, 3), np.uint8)))


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (ODD_PNGS["damaged name"][0], "chunks is damaged"),
        (ODD_PNGS["too small a window"][0], "larger window"),
        (lossless_jpeg(noise(2, channels=1)), "lossless JPEG"),
    ],
    ids=["name", "window", "lossless"],
)
def test_verify_finds_such_a_file_in_a_dataset_that_kept_it(file, cause, monkeypatch):
    write("in/a.png", file)
    with monkeypatch.context() as patched:
        patched.setattr(png, "tensorflow_obstacle", lambda chunks: None)
        patched.setattr(decode, "tensorflow_obstacle", lambda data, shape: None)
        patched.setattr(decode.jpeg, "is_regular", lambda data: True)
        ok("build in -o out --keep-metadata --channels", 1 if "JPEG" in cause else 3)
    ran = run("verify out --deep")
    assert ran.status == 1 and cause in ran.out + ran.err
