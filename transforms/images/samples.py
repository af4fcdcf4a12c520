"""What a file's header says of its bits, of which Pillow may decode fewer without a word."""

import re

from PIL import ImageFile

from ...common.errors import BadRow

AS_BANDS = "To store every band with its own values, add {--bands:all}."
_PNM_LARGEST_VALUE = re.compile(rb"P[2356](?:(?:\s|#[^\r\n]*)+(\d+)){3}")


def bits_per_sample(image: ImageFile.ImageFile, data: bytes) -> int:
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
