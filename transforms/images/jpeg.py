"""Decoding a JPEG so that damage is noticed.

libjpeg calls damage a warning, fills what it lost with grey, and reports only a file's first warning. So whatever is
harmless is taken out, and the file is decoded again until it gives no warning or a harmful one.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

import simplejpeg

from ...common.errors import BadRow
from ...records.geometry import Pixels
from ...records.jpeg import SEGMENT

MAGIC = b"\xff\xd8\xff"
_DAMAGE = re.compile("corrupt jpeg data|premature end|inconsistent progression", re.IGNORECASE)
_SPARE_BYTES = re.compile(r"(?P<count>\d+) extraneous bytes before marker 0x(?P<marker>\w\w)")
_JFIF, _ADOBE, _START_OF_SCAN, _END_OF_IMAGE = 0xE0, 0xEE, 0xDA, 0xD9
_SEQUENTIAL_FRAMES = (0xC0, 0xC1)
_PLAIN_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
_MOST_PADDED_MARKERS = 16
# Some cameras leave a few arbitrary bytes after the last pixel. Damage seldom leaves so few.
_MOST_ARBITRARY_BYTES = 2


class CheckedJpeg(NamedTuple):
    pixels: Pixels
    is_regular: bool  # libjpeg has no complaint at all, so the file's own bytes can be kept.
    has_padding: bool = False


def is_regular(data: bytes) -> bool:
    """Whether libjpeg has no complaint. At an eighth of the size and in grey, it still reads every coefficient.

    The file must not be a lossless JPEG, which would overrun the buffer.
    """
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_width=1, min_height=1, min_factor=8)
    except ValueError:
        return False
    return True


def decode_checked(data: bytes, colour_space: str, least_size: Mapping[str, int]) -> CheckedJpeg | None:
    """Raises BadRow for damage. Returns None for a kind of JPEG that this decoder does not support."""
    try:
        return CheckedJpeg(simplejpeg.decode_jpeg(data, colour_space, **least_size), is_regular=True)
    except ValueError:
        header, scans = _with_plain_header(data)
    for removed in range(_MOST_PADDED_MARKERS + 1):
        try:
            # A file that pads this many markers pads them all, and only the rest of it goes unchecked.
            is_strict = removed < _MOST_PADDED_MARKERS
            pixels = simplejpeg.decode_jpeg(header + scans, colour_space, strict=is_strict, **least_size)
            return CheckedJpeg(pixels, is_regular=False, has_padding=removed > 0)
        except ValueError as error:
            complaint = str(error)
        if "memory" in complaint.lower():
            raise MemoryError(complaint)
        if "Premature end of JPEG file" in complaint:
            raise BadRow.of("truncated", "the file is truncated")
        spare = _SPARE_BYTES.search(complaint)
        shorter = _without_padding(scans, int(spare["count"]), int(spare["marker"], 16)) if spare else None
        if shorter is not None:
            scans = shorter
        elif _DAMAGE.search(complaint):
            raise BadRow.of("jpeg-damaged", "the image is damaged: {complaint}", complaint=complaint)
        else:
            break
    return None


def _with_plain_header(data: bytes) -> tuple[bytes, bytes]:
    """The header with only what decides the pixels, and all that follows it."""
    kept = [data[:2]]
    is_sequential = False
    position = 2
    while match := SEGMENT.search(data, position):
        marker = match["marker"][0]
        position = match.start("length") + max(int.from_bytes(match["length"], "big"), 2)
        segment = data[match.start() : position]
        if marker == _START_OF_SCAN:
            # A sequential scan has no use for its last three parameters, and some encoders leave them at zero.
            kept.append(segment[:-3] + b"\x00\x3f\x00" if is_sequential else segment)
            return b"".join(kept), data[position:]
        is_sequential = is_sequential or marker in _SEQUENTIAL_FRAMES
        if marker == _JFIF and segment[4:9] == b"JFIF\0":
            kept.append(_PLAIN_JFIF)
        elif marker == _ADOBE and len(segment) >= 16:
            kept.append(segment)  # It names the colour space.
        elif marker < _JFIF:
            kept.append(segment)
    return data, b""


def _without_padding(scans: bytes, count: int, marker: int) -> bytes | None:
    """Returns None unless the spare bytes are padding.

    After damage, the decoder falls out of step and finishes early. What it has left over is then compressed picture,
    which looks random, where padding repeats one byte or is text.
    """
    for match in re.finditer(re.escape(bytes([0xFF, marker])), scans):
        end = match.start()
        while scans[end - 1 : end] == b"\xff":  # Any marker may have more of these before it.
            end -= 1
        spare = scans[max(end - count, 0) : end]
        is_padding = not spare.strip(b"\0")
        if marker == _END_OF_IMAGE:
            is_text = count > 8 and re.fullmatch(rb"[\0\s!-~]*", spare) is not None
            is_padding = len(set(spare)) == 1 or is_text or count <= _MOST_ARBITRARY_BYTES
        if is_padding and len(spare) == count:
            return scans[: end - count] + scans[end:]
        if marker == _END_OF_IMAGE:
            break
    return None


def has_exif(data: bytes) -> bool:
    """A quick look at the segments, which spares most files Pillow's slow one. It returns True when unsure."""
    at = 2
    while data[at : at + 1] == b"\xff" and data[at + 1 : at + 2] not in (b"\xe1", b"\xff"):
        if data[at + 1 : at + 2] == b"\xda":
            return False
        at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return True
