"""Taking all that does not decide the picture out of a JPEG or a PNG, without encoding it again.

What is kept is listed, so a kind of metadata that is invented later is left out too.
"""

import numpy as np
from numpy.typing import NDArray

from . import png

_JFIF, _ICC, _ADOBE, _COMMENT = 0xE0, 0xE2, 0xEE, 0xFE
_START_OF_SCAN, _END_OF_IMAGE, _FILL = 0xDA, 0xD9, 0xFF
_WITHOUT_LENGTH = frozenset((0x01, *range(0xD0, 0xD9)))
# Inside a scan, 0xFF is followed by a zero, by a restart marker or by more of itself. Any other byte ends the scan.
_ENDS_A_SCAN = np.ones(256, bool)
_ENDS_A_SCAN[[0, *range(0xD0, 0xD8), _FILL]] = False
_PNG_COLOUR_CHUNKS = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"sBIT")
_KEPT_PNG_CHUNKS = frozenset((b"IHDR", b"PLTE", b"tRNS", b"IDAT", *_PNG_COLOUR_CHUNKS))
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_AROUND_A_CHUNK = 12  # Its length, its type and its CRC.


def without_metadata(data: bytes) -> bytes:
    """Takes a JPEG or a PNG that has been found sound. Its colour profile stays."""
    return _plain_png(data) if data.startswith(png.MAGIC) else _plain_jpeg(data)


def _plain_png(data: bytes) -> bytes:
    kept = []
    kept_from, at = 0, len(png.MAGIC)
    while at < len(data) and (kind := data[at + 4 : at + 8]) != b"IEND":
        end = at + int.from_bytes(data[at : at + 4], "big") + _AROUND_A_CHUNK
        if kind not in _KEPT_PNG_CHUNKS:
            kept.append(data[kept_from:at])
            kept_from = end
        at = end
    if not kept and data[at:] == _PNG_END:
        return data
    return b"".join((*kept, data[kept_from:at], _PNG_END))


def _plain_jpeg(data: bytes) -> bytes:
    whole = memoryview(data)
    kept: list[bytes | memoryview] = [whole[:2]]
    scan_ends = None
    at = 2
    while at + 1 < len(data) and (marker := data[at + 1]) != _END_OF_IMAGE:
        if marker == _FILL:
            at += 1
            continue
        end = at + 2
        if marker not in _WITHOUT_LENGTH:
            end += int.from_bytes(data[at + 2 : at + 4], "big")
        if marker == _START_OF_SCAN:
            if scan_ends is None:
                scan_ends = _possible_scan_ends(data, end)
            following = scan_ends.searchsorted(end)
            end = int(scan_ends[following]) if following < len(scan_ends) else len(data)
        is_metadata = _JFIF <= marker <= _COMMENT
        kept.append(_needed_part(marker, data[at:end]) if is_metadata else whole[at:end])
        at = end
    kept.append(b"\xff\xd9")
    return b"".join(kept)


def _possible_scan_ends(data: bytes, start: int) -> NDArray[np.intp]:
    """NumPy finds these twice as fast as a regular expression, and four times as fast as `bytes.find`."""
    values = np.frombuffer(data, np.uint8)[start:]
    places = (values[:-1] == _FILL).nonzero()[0]
    ends: NDArray[np.intp] = places[_ENDS_A_SCAN.take(values.take(places + 1))]
    return ends + start


def _needed_part(marker: int, segment: bytes) -> bytes:
    """A decoder tells the colour space from the first bytes of a JFIF or an Adobe segment."""
    if marker == _JFIF and segment[4:9] == b"JFIF\0" and len(segment) >= 18:
        return b"\xff\xe0\x00\x10" + segment[4:16] + b"\0\0"  # The zeros are the size of a thumbnail.
    if marker == _ADOBE and segment[4:9] == b"Adobe" and len(segment) >= 16:
        return b"\xff\xee\x00\x0e" + segment[4:16]
    if marker == _ICC and segment[4:16] == b"ICC_PROFILE\0":
        return segment
    return b""
