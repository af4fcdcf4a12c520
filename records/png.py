"""What Pillow lacks for PNG: checking every chunk, and colour at 16 bits a channel."""

import io
import struct
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import deflate
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, PngImagePlugin

MAGIC = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by number of channels
_DIFFERENCE_FROM_ROW_ABOVE = 2  # One of PNG's filters.
_SAMPLES = {2: 3, 4: 2, 6: 4}  # by colour type
_INTERLACED_PASSES = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's type and content. Raises ValueError where libpng, and so TensorFlow, would fail."""
    at = len(MAGIC)
    while True:
        end = at + 8 + int.from_bytes(data[at : at + 4], "big")
        if end + 4 > len(data):
            raise ValueError("the file is truncated")
        kind, content = data[at + 4 : at + 8], data[at + 8 : end]
        if kind[:1].isupper() and zlib.crc32(content, zlib.crc32(kind)) != int.from_bytes(data[end : end + 4], "big"):
            raise ValueError("the file is damaged: a PNG chunk fails its CRC")
        if kind == b"IEND":
            return
        yield kind, content
        at = end + 4


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def encode(pixels: NDArray[Any], is_filtered: bool = True) -> bytes:
    """For uint8 or uint16. Filtering makes photos smaller, and only costs time where most pixels are alike."""
    height, width, channels = pixels.shape
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    lines = np.empty((height, rows.shape[1] + 1), np.uint8)
    lines[:, 0] = _DIFFERENCE_FROM_ROW_ABOVE if is_filtered else 0
    lines[:, 1:] = rows
    if is_filtered:
        lines[1:, 1:] -= rows[:-1]
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, _COLOUR_TYPES[channels], 0, 0, 0)
    stream = bytes(deflate.zlib_compress(lines.data, 1))
    return MAGIC + _chunk(b"IHDR", header) + _chunk(b"IDAT", stream) + _chunk(b"IEND", b"")


def raw_mode(image: ImageFile.ImageFile) -> str:
    """How the file stores its samples. Known only before the image is loaded."""
    args = image.tile[0].args if image.tile else None
    mode = args[0] if isinstance(args, tuple) and args else args
    return mode if isinstance(mode, str) else ""


def open_png(data: bytes) -> ImageFile.ImageFile:
    """Without Pillow's guard against large images: the caller has applied our own limit."""
    return PngImagePlugin.PngImageFile(io.BytesIO(data))


def _load_as(data: bytes, mode: str) -> NDArray[Any]:
    image = open_png(data) if data.startswith(MAGIC) else Image.open(io.BytesIO(data))
    image.tile = [t._replace(args=(mode, *t.args[1:]) if isinstance(t.args, tuple) else mode) for t in image.tile]
    return np.asarray(image)


def deep_colour(image: ImageFile.ImageFile, data: bytes) -> NDArray[np.uint16] | None:
    """All 16 bits of a colour PNG or TIFF, of which Pillow keeps the upper 8. None for any other image."""
    layout, _, order = raw_mode(image).partition(";16")
    if layout == "LA" and order:
        return _load_as(data, "RGBA").view(">u2").astype(np.uint16)
    if layout not in ("RGB", "RGBA", "RGBX") or order not in ("B", "L", "N"):
        return None
    # Read with the wrong byte order, the "upper" bits are the lower ones.
    wrong_order = "L" if order == "B" else "B"
    upper, lower = _load_as(data, f"{layout};16{order}"), _load_as(data, f"{layout};16{wrong_order}")
    return np.asarray(upper.astype(np.uint16) << 8 | lower, np.uint16)


@lru_cache(maxsize=256)
def _stream_size(header: bytes) -> int:
    width, height, depth, colour_type, _, _, interlaced = struct.unpack(">IIBBBBB", header.ljust(13, b"\0")[:13])
    bits, size = depth * _SAMPLES.get(colour_type, 1), 0
    for left, top, across, down in _INTERLACED_PASSES if interlaced else [(0, 0, 1, 1)]:
        if columns := len(range(left, width, across)):
            size += len(range(top, height, down)) * (1 + (columns * bits + 7) // 8)
    return size


def checked_stream(header: bytes, stream: bytes) -> bytes | None:
    """The pixels' zlib stream, or None if it holds more than the header needs.

    Raises ValueError if it holds less or fails its checksum. Pillow notices neither, and fills in black.
    """
    inflater, spare, rest, piece = zlib.decompressobj(), -_stream_size(header), stream, b""
    try:
        while spare <= 0 and not inflater.eof and (piece := inflater.decompress(rest, 1 << 20)):
            spare += len(piece)
            rest = inflater.unconsumed_tail
    except zlib.error:
        raise ValueError("the file is damaged: its pixels cannot be decompressed") from None
    if spare < 0 or not (spare or inflater.eof):
        raise ValueError("the file is truncated")
    if spare:
        return None
    # A small image has just been inflated whole. Wrapped without compression, it need not be inflated again.
    if len(piece) == _stream_size(header) < 1 << 16:
        return (
            struct.pack("<3sHH", b"\x78\x01\x01", len(piece), len(piece) ^ 0xFFFF)
            + piece
            + zlib.adler32(piece).to_bytes(4, "big")
        )
    return stream
