"""Pixels are exact, or their row is bad, or a note says what was changed."""

import io
import random
import struct
import zlib
from collections import Counter
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import simplejpeg
from helpers import fails, flat, noise, ok, rejects, save, write
from PIL import Image
from shardwright.common.errors import BadRow
from shardwright.records import png
from shardwright.transforms.images import decode, jpeg
from test_images import encoded, scene, stored

PHOTO = encoded(scene(640, 480), "JPEG", quality=90)
SCAN = PHOTO.index(b"\xff\xda")
HARMLESS = {
    "JFIF 2.01": PHOTO.replace(b"JFIF\0\x01\x01", b"JFIF\0\x02\x01"),
    "a bad ICC marker": PHOTO[:2] + b"\xff\xe2\x00\x12ICC_PROFILE\0\x00\x00ab" + PHOTO[2:],
    "an odd scan header": PHOTO[: SCAN + 11] + b"\0\0\0" + PHOTO[SCAN + 14 :],
    "junk in the header": PHOTO[:SCAN] + b"\x01\x02\x03\x04\x05" + PHOTO[SCAN:],
    "zeros before the end": PHOTO[:-2] + bytes(214) + PHOTO[-2:],
    "text before the end": PHOTO[:-2] + b"written by some camera, version 2" + PHOTO[-2:],
}


def overwritten(file, seed):
    chance = random.Random(seed)
    start = chance.randrange(len(file) // 4, len(file) // 2)
    return file[:start] + chance.randbytes(512).replace(b"\xff", b"\x7f") + file[start + 512 :]


def is_refused(file):
    try:
        stored(file)
    except BadRow:
        return True
    return False


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_warning_changes_no_pixel_and_hides_no_damage(name):
    assert (stored(HARMLESS[name]) == stored(PHOTO)).all()
    assert decode.decode(
        HARMLESS[name], SimpleNamespace(shrink=lambda *_: 4, keeps=lambda file: False)
    ).pixels.shape == (120, 160, 3)
    assert is_refused(HARMLESS[name][:-20_000] + b"\xff\xd9")
    assert sum(is_refused(overwritten(HARMLESS[name], seed)) for seed in range(20)) >= (8 if "the end" in name else 17)


def tiff(bands, bits, extra_samples=(), planar=False):
    """An uncompressed TIFF of one pixel, whose bands hold 10, 20, 30 and so on, times 100 at 16 bits."""
    values = (np.arange(1, bands + 1) * (1000 if bits == 16 else 10)).astype(f"<u{bits // 8}").tobytes()
    strips = bands if planar else 1
    length = len(values) // strips
    tags = {256: [1], 257: [1], 258: [bits] * bands, 259: [1], 262: [2 if bands < 5 else 1]}
    tags |= {273: [8 + length * n for n in range(strips)], 277: [bands], 278: [1], 279: [length] * strips}
    tags |= {284: [2 if planar else 1]} | ({338: list(extra_samples)} if extra_samples else {})
    data, entries = values + b"\0" * (len(values) % 2), b""
    for tag, numbers in tags.items():
        packed = struct.pack(f"<{len(numbers)}H", *numbers)
        entries += struct.pack("<HHI", tag, 3, len(numbers))
        entries += packed.ljust(4, b"\0") if len(packed) <= 4 else struct.pack("<I", 8 + len(data))
        data += packed if len(packed) > 4 else b""
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + entries + bytes(4)


DEEP = np.array([[[1000, 2000, 3000]]], np.uint16).repeat(64, 0).repeat(64, 1)


@pytest.mark.parametrize(
    ("file", "channels", "result"),
    [
        (tiff(3, 16), 3, [1000, 2000, 3000]),
        (tiff(4, 16, [0]), 3, "--bands"),
        (tiff(4, 16, [2]), 4, [1000, 2000, 3000, 4000]),
        (tiff(4, 16, [0]), 4, "--bands"),
        (tiff(3, 16, planar=True), 3, [1000, 2000, 3000]),
        (tiff(13, 16, [0] * 12), 3, "13 bands of uint16"),
        (cv2.imencode(".ppm", DEEP)[1].tobytes(), 3, "only 8 can be read"),
        (cv2.imencode(".jp2", DEEP)[1].tobytes(), 3, "only 8 can be read"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_16_bits_are_exact_or_refused(file, channels, result):
    if isinstance(result, list):
        assert stored(file, dtype="uint16", channels=channels).ravel().tolist() == result
    else:
        with pytest.raises(BadRow, match=result):
            stored(file, dtype="uint16", channels=channels)


def test_what_is_left_out_is_counted():
    write("in/infrared.tif", tiff(4, 8, [0]))
    write("in/deep.tif", tiff(3, 16))
    write("in/bands.tif", tiff(13, 8, [0] * 12))
    write("in/padded.jpg", HARMLESS["zeros before the end"])
    save("in/kelvin.tif", np.full((2, 2), 300, np.float32))
    for name in ("pages.tif", "frames.gif"):
        save(f"in/{name}", flat(1), save_all=True, append_images=[Image.fromarray(noise(0, 8, 8))])
    error = fails("build in -o out")
    assert "--bands all" in error and "--max-bad" not in error
    shown = ok("build in -o out --max-bad 5")
    reasons = {line["file"]: line["reason"] for line in rejects()}
    assert "from 300 to 300" in reasons["kelvin.tif"] and "--bit-depth 16" in reasons["deep.tif"]
    assert all("--bands all" in reasons[name] for name in ("infrared.tif", "bands.tif", "pages.tif"))
    assert "first frame is stored (frames.gif)" in shown
    assert "harmless (padded.jpg)" in shown


def test_a_mask_whose_ids_would_change_is_refused():
    for name in "abc":
        save(f"img/{name}.png", flat(9, 2, 1))
    save("masks/a.png", np.array([[0, 1]], np.uint8))
    write("masks/b.pgm", b"P5 2 1 3 \x00\x01")
    file = io.BytesIO()
    Image.fromarray(np.array([[0, 1]], np.uint8)).save(file, "PNG")
    write("masks/c.png", file.getvalue()[:-13] + b"\0" + file.getvalue()[-12:])
    ok("build img --join mask=masks -o out --max-bad 2")
    assert [reject["file"] for reject in rejects()] == ["b.pgm", "c.png"]


@pytest.mark.parametrize("progressive", [False, True])
def test_checking_a_kept_jpeg_finds_all_the_damage_that_decoding_it_does(progressive):
    scene = Image.fromarray(noise(0, 20, 15)).resize((160, 120))
    whole, chance, verdicts = save("a.jpg", scene, progressive=progressive).read_bytes(), random.Random(0), Counter()
    for _ in range(400):
        at = chance.randrange(2, len(whole))
        data = whole[:at] + chance.randbytes(chance.choice([1, 1, 30])) + whole[at + chance.choice([0, 1, 30]) :]
        try:
            height, width, _, _ = simplejpeg.decode_jpeg_header(data)
            if height * width > 1e6:
                continue
            is_sound = simplejpeg.decode_jpeg(data) is not None
        except (ValueError, KeyError):
            is_sound = False
        verdicts[is_sound, jpeg.is_regular(data) if is_sound or b"\xff\xda" in data else False] += 1
    assert verdicts.keys() == {(True, True), (False, False)}


@pytest.mark.parametrize("flags", ["", "--resize 4"])
def test_a_png_with_an_unknown_filter_is_a_bad_row(flags):
    lines = bytes(25) * 7 + b"\x05" + bytes(24)
    write("in/bad.png", png._file(png._header(8, 8, 8, 3), zlib.compress(lines)))
    save("in/good.png", flat(1))
    assert "unknown filter" in fails(f"build in -o out {flags}")
