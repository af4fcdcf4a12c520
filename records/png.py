"""What Pillow lacks for PNG: checking every chunk and the pixels' stream, quick encoding, and 16-bit colour."""

import io
import struct
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import deflate
import numpy as np
from numpy.typing import NDArray
from PIL import ImageFile, PngImagePlugin

from . import run_lengths

MAGIC = b"\x89PNG\r\n\x1a\n"
_CHUNK_START, _CRC = struct.Struct(">I4s"), struct.Struct(">I")
_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by number of channels
_DIFFERENCE_FROM_ABOVE, _DIFFERENCE_FROM_AVERAGE = 2, 3  # Two of PNG's filters.
_LAST_FILTER = 4
_MOST_INFLATION = 1032  # Deflate can do no better.
_LARGEST_WINDOW = 32_768
_SAMPLES = {2: 3, 4: 2, 6: 4}  # by colour type
_INTERLACED_PASSES = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's type and content. Raises ValueError where libpng, and so TensorFlow, would fail."""
    at = len(MAGIC)
    while True:
        try:
            length, kind = _CHUNK_START.unpack_from(data, at)
            end = at + 8 + length
            (crc,) = _CRC.unpack_from(data, end)
        except struct.error:
            raise ValueError("the file is truncated") from None
        content = data[at + 8 : end]
        if kind[:1].isupper() and deflate.crc32(content, deflate.crc32(kind)) != crc:
            raise ValueError("the file is damaged: a PNG chunk fails its CRC")
        if kind == b"IEND":
            return
        yield kind, content
        at = end + 4


def tensorflow_obstacle(all_chunks: Sequence[tuple[bytes, bytes]]) -> str | None:
    """Why libpng, and so TensorFlow, could not decode a file whose pixels are whole."""
    pieces = []
    for kind, content in all_chunks:
        if not kind.isalpha():
            return "the name of one of its PNG chunks is damaged"
        if kind == b"IDAT" and content:
            pieces.append(content)
    window = 256 << (pieces[0][0] >> 4) if pieces else _LARGEST_WINDOW
    if window < _LARGEST_WINDOW and window < _stream_size(all_chunks[0][1]) and not _fits_its_window(b"".join(pieces)):
        return "its pixels are compressed with a larger window than they declare"
    return None


def _fits_its_window(stream: bytes) -> bool:
    """zlib minds the window only between two calls, so each call asks for just a few bytes."""
    inflater = zlib.decompressobj(wbits=0)
    try:
        for start in range(0, len(stream), 1024):
            waiting = stream[start : start + 1024]
            while not inflater.eof and inflater.decompress(waiting, 16):
                waiting = inflater.unconsumed_tail
    except zlib.error:
        return False
    return True


def only_pixels(all_chunks: Sequence[tuple[bytes, bytes]]) -> bytes:
    """A file without the text and profiles that TensorFlow skips, and over which Pillow may fail."""
    return b"".join((MAGIC, *(_chunk(*chunk) for chunk in all_chunks if chunk[0][:1].isupper()), _chunk(b"IEND", b"")))


def _chunk(kind: bytes, content: bytes | bytearray) -> bytes:
    crc = deflate.crc32(content, deflate.crc32(kind))
    return b"".join((struct.pack(">I", len(content)), kind, content, struct.pack(">I", crc)))


def _file(header: bytes, stream: bytes | bytearray) -> bytes:
    return b"".join((MAGIC, _chunk(b"IHDR", header), _chunk(b"IDAT", stream), _chunk(b"IEND", b"")))


def _header(width: int, height: int, bits: int, channels: int) -> bytes:
    return struct.pack(">IIBBBBB", width, height, bits, _COLOUR_TYPES[channels], 0, 0, 0)


def encode_object(size: tuple[int, int], left: int, top: int, region: NDArray[np.uint8]) -> bytes:
    """A grey picture that is 0 everywhere, except in a region of 0 and 1."""
    width, height = size
    framed = np.zeros((region.shape[0], region.shape[1] + 2), np.uint8)
    framed[:, 1:-1] = region
    rows, columns = np.divmod((framed[:, 1:] != framed[:, :-1]).ravel().nonzero()[0], region.shape[1] + 1)
    changes = (top + rows) * (1 + width) + 1 + left + columns  # Each line starts with its filter, which is 0 for none.
    return _file(_header(width, height, 8, 1), run_lengths.compress(changes, height * (1 + width)))


def encode(pixels: NDArray[Any], is_mask: bool = False) -> bytes:
    """For uint8 or uint16. One filter for the whole picture is far quicker than a choice for each line."""
    height, width, channels = pixels.shape
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    lines = np.empty((height, rows.shape[1] + 1), np.uint8)
    lines[:, 0] = _DIFFERENCE_FROM_ABOVE if is_mask else _DIFFERENCE_FROM_AVERAGE
    predicted = np.zeros_like(rows)
    predicted[1:] = rows[:-1]
    if not is_mask:
        # This is the mean of the bytes above and to the left, in a form that cannot overflow.
        step = channels * pixels.itemsize
        above, left = predicted[:, step:], rows[:, :-step]
        predicted[:, step:] = (above & left) + ((above ^ left) >> 1)
        predicted[:, :step] >>= 1
    np.subtract(rows, predicted, out=lines[:, 1:])
    return _file(_header(width, height, 8 * pixels.itemsize, channels), deflate.zlib_compress(lines.data, 1))


def raw_mode(image: ImageFile.ImageFile) -> str:
    """How the file stores its samples. Known only before the image is loaded."""
    args = image.tile[0].args if image.tile else None
    mode = args[0] if isinstance(args, tuple) and args else args
    return mode if isinstance(mode, str) else ""


def open_png(data: bytes) -> ImageFile.ImageFile:
    """Without Pillow's guard against large images: the caller has applied our own limit."""
    return PngImagePlugin.PngImageFile(io.BytesIO(data))


def _load_as(data: bytes, mode: str) -> NDArray[Any]:
    image = open_png(data)
    image.tile = [tile._replace(args=mode) for tile in image.tile]
    return np.asarray(image)


def deep_colour(image: ImageFile.ImageFile, data: bytes) -> NDArray[np.uint16] | None:
    """All 16 bits of a colour PNG, of which Pillow keeps the upper 8. None for any other image."""
    layout, is_deep, _ = raw_mode(image).partition(";16")
    if image.format != "PNG" or not is_deep or layout not in ("LA", "RGB", "RGBA"):
        return None
    if layout == "LA":
        return _load_as(data, "RGBA").view(">u2").astype(np.uint16)
    # Read with the wrong byte order, the "upper" bits are the lower ones.
    upper, lower = _load_as(data, f"{layout};16B"), _load_as(data, f"{layout};16L")
    return np.asarray(upper.astype(np.uint16) << 8 | lower, np.uint16)


@lru_cache(maxsize=256)
def _stream_size(header: bytes) -> int:
    width, height, depth, colour_type, _, _, interlaced = struct.unpack(">IIBBBBB", header.ljust(13, b"\0")[:13])
    bits, size = depth * _SAMPLES.get(colour_type, 1), 0
    for left, top, across, down in _INTERLACED_PASSES if interlaced else [(0, 0, 1, 1)]:
        if columns := len(range(left, width, across)):
            size += len(range(top, height, down)) * (1 + (columns * bits + 7) // 8)
    return size


def checked_lines(header: bytes, stream: bytes) -> bytes | bytearray | None:
    """The inflated lines of pixels, or None if the stream holds more than the header needs.

    Raises ValueError if it holds less or fails its checksum. Pillow notices neither, and fills in black.
    """
    size = _stream_size(header)
    try:
        lines: bytearray = deflate.zlib_decompress(stream, min(size, len(stream) * _MOST_INFLATION))
        if len(lines) == size:
            return lines
    except deflate.DeflateError:
        pass  # The quick library only says that something is wrong, and zlib says what.
    inflater = zlib.decompressobj()
    try:
        found = inflater.decompress(stream, size + 1)
    except zlib.error:
        raise ValueError("the file is damaged: its pixels cannot be decompressed") from None
    if len(found) > size:
        return None
    if len(found) < size or not inflater.eof:
        raise ValueError("the file is truncated")
    return found


def has_known_filters(lines: bytes | bytearray, height: int) -> bool:
    """Each line starts with its filter. Any bytes may follow, so undoing the filters could show no further damage."""
    return max(lines[:: len(lines) // height]) <= _LAST_FILTER


def unfiltered(header: bytes, lines: bytes | bytearray) -> NDArray[np.uint8]:
    """The pixels of 8-bit lines. They are wrapped without compression, so that they are not inflated a second time."""
    import pyspng

    stream = deflate.zlib_compress(lines, 0)
    pixels: NDArray[np.uint8] = pyspng.load(_file(header, stream))
    return pixels.reshape(*pixels.shape[:2], -1)
