"""What a file's header says of its bits, bands and pages, of which Pillow may decode fewer without a word."""

import io
import math
import re
import struct
import warnings
from typing import Any

import numpy as np
from PIL import ImageFile, TiffImagePlugin
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION, SAMPLESPERPIXEL

from ...common.errors import BadRow

TIFF_MAGICS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
AS_BANDS = "To store every band with its own values, add {--bands:all}."
_PNM_LARGEST_VALUE = re.compile(rb"P[2356](?:(?:\s|#[^\r\n]*)+(\d+)){3}")


def bits_per_sample(image: ImageFile.ImageFile, data: bytes) -> int:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return int(max(image.tag_v2.get(BITSPERSAMPLE, (1,))))
    if image.format == "PNG":
        return data[24]
    if image.format == "PPM":
        return (largest_pnm_value(data) or 1).bit_length()
    if image.format == "JPEG2000":
        # The first component's depth, less one, stands 42 bytes after the start of the code stream.
        return (data[data.find(b"\xff\x4f\xff\x51") + 42] & 0x7F) + 1
    if image.format in ("AVIF", "HEIF") and (box := data.find(b"pixi", 0, 1 << 16)) >= 0:
        return data[box + 9]
    return 8


def are_read_exactly(image: ImageFile.ImageFile, data: bytes) -> bool:
    """Pillow keeps only 8 bits of some formats, and spreads the values of two others over its whole range."""
    bits = bits_per_sample(image, data)
    if image.format == "JPEG2000" and bits not in (8, 16):
        return False
    if image.format == "PPM" and largest_pnm_value(data) not in (None, 255, 65535):
        return False
    return bits <= 8 or image.mode[0] in "IF"


def not_one_image(what: str) -> BadRow:
    remedy = "Save the slices or frames that you need as files of their own."
    return BadRow.of("not-one-image", "{what}, and volumes and videos are not read", remedy, what=what)


def largest_pnm_value(data: bytes) -> int | None:
    match = _PNM_LARGEST_VALUE.match(data[:1000])
    return int(match[1]) if match else None


def is_planar(image: ImageFile.ImageFile) -> bool:
    """Whether it is a TIFF that stores each band by itself."""
    is_tiff = isinstance(image, TiffImagePlugin.TiffImageFile)
    return is_tiff and _tag(image, PLANAR_CONFIGURATION) == 2 and _tag(image, SAMPLESPERPIXEL) > 1


def bands_left_out(image: ImageFile.ImageFile) -> int:
    """Pillow skips a band that is neither a colour nor alpha, such as near infrared."""
    return max(_tag(image, SAMPLESPERPIXEL) - len(image.getbands()), 0)


def _tag(image: ImageFile.ImageFile, tag: int) -> int:
    return int(image.tag_v2.get(tag, 1)) if isinstance(image, TiffImagePlugin.TiffImageFile) else 1


def unsupported_tiff(data: bytes) -> BadRow:
    """Why Pillow cannot open a TIFF."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8])
            file = io.BytesIO(data)
            file.seek(tags.next)
            tags.load(file)
            bands, bits = int(tags.get(SAMPLESPERPIXEL, 1)), int(max(tags[BITSPERSAMPLE]))
    except (KeyError, SyntaxError, ValueError, TypeError, OverflowError, struct.error):
        return BadRow.of("header-damaged", "the file's header is truncated or damaged")
    return BadRow.of(
        "tiff-bands",
        "the TIFF has {bands} bands of {bits} bits, which are not grey, RGB, RGBA or CMYK",
        AS_BANDS,
        bands=bands,
        bits=bits,
    )


def no_data(text: str | None, dtype: np.dtype[Any]) -> float | None:
    """From the text of a GeoTIFF's tag. That seldom has a float32's exact value, so it is rounded."""
    try:
        value = float(str(text).replace(",", "."))
    except ValueError:
        return None
    if dtype.kind == "f" and math.isfinite(value):
        largest = float(np.finfo(dtype).max)
        is_the_end = math.isclose(abs(value), largest, rel_tol=1e-5)
        return math.copysign(largest, value) if is_the_end else float(dtype.type(value))
    if dtype.kind in "iu" and value.is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
        return value
    return None
