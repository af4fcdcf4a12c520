"""From an object's polygons or run lengths to its mask in the stored image."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...common.errors import BadRow
from ...records import png
from ...records.geometry import Geometry, Pixels, Size, to_stored, to_upright
from . import resample
from .boxes import View, in_whole
from .decode import check_png, opened

# pycocotools walks along every edge, so a point that is far outside the image would exhaust the memory.
_FARTHEST_POINT = 4
_MORE_GROUPS, _MOST_GROUPS = 32, 8


class Outline(msgspec.Struct, array_like=True):
    """It has polygons, runs or a PNG."""

    polygons: Sequence[Sequence[float]] = ()  # Each is x, y, x, y and so on.
    is_relative: bool = False
    runs: Sequence[int] = ()  # Of 0 and 1 in turn, down the columns.
    size: tuple[int, int] = (0, 0)  # The width and height that the runs fill.
    png: bytes = b""  # As a record holds it.


def read_outlines(packed: bytes) -> list[Outline]:
    try:
        return msgspec.msgpack.decode(packed, type=list[Outline])
    except msgspec.DecodeError:
        raise BadRow.of("not-outlines", "it does not hold the outlines that {--instance-masks} reads") from None


def mask_files(outlines: Sequence[Outline], view: View, geometry: Geometry) -> list[bytes]:
    """Most of a mask is empty, so only the object's own extent is drawn, turned and scaled."""
    columns, rows = resample.nearest_indexes(geometry.upright, geometry.box, geometry.scaled)
    margin_left, margin_top = geometry.corner
    is_whole = geometry.scaled == geometry.upright == geometry.box[2:]
    files = []
    for outline in outlines:
        left, top, region = upright_region(outline, view, geometry)
        right, bottom = left + region.shape[1], top + region.shape[0]
        if not is_whole:
            first_column, last_column = columns.searchsorted((left, right))
            first_row, last_row = rows.searchsorted((top, bottom))
            region = region[rows[first_row:last_row] - top][:, columns[first_column:last_column] - left]
            left, top = first_column, first_row
        files.append(png.encode_object(geometry.canvas, margin_left + left, margin_top + top, region))
    return files


def upright_region(outline: Outline, view: View, geometry: Geometry) -> tuple[int, int, Pixels]:
    """The left and the top of an object in the whole upright image, and its pixels from there on."""
    width, height = view.size
    x, y, drawn = _drawn(_runs_of(outline, view), height)
    extent = (x / width, y / height, (x + drawn.shape[1]) / width, (y + drawn.shape[0]) / height)
    left, top, _, _ = map(round, in_whole(extent, view, geometry))
    return left, top, to_upright(to_stored(drawn, view.orientation), geometry.orientation)


def _runs_of(outline: Outline, view: View) -> NDArray[np.int64]:
    from pycocotools import mask as coco

    width, height = view.size
    if outline.polygons:
        encoded = coco.merge(coco.frPyObjects(_polygons_in_pixels(outline, view), height, width))
        return expand_runs(encoded["counts"].decode())
    if outline.png:
        return expand_runs(coco.encode(_pixels_of(outline.png, view))["counts"].decode())
    if outline.size != view.size:
        raise _size_differs(outline.size, view)
    return np.array(outline.runs, np.int64)


def _drawn(runs: NDArray[np.int64], height: int) -> tuple[int, int, Pixels]:
    """The left and the top of an object, and its pixels from there to its right and its bottom."""
    changes = runs[: len(runs) // 2 * 2].cumsum()  # Each run of 1 starts and ends at one of these.
    if not len(changes):
        return 0, 0, np.zeros((0, 0), np.uint8)
    columns, rows = np.divmod(changes, height)
    top, bottom = int(rows.min()), int(rows.max())
    if (columns[::2] != columns[1::2]).any():  # A run goes on into the next column.
        top, bottom = 0, height
    left, right = int(columns[0]), int(columns[-1]) + bool(rows[-1])
    width, height = right - left, bottom - top
    bounds = np.concatenate(([0], (columns - left) * height + rows - top, [width * height]))
    values = np.arange(len(bounds) - 1).astype(np.uint8) & 1
    return left, top, values.repeat(bounds[1:] - bounds[:-1]).reshape(width, height).T


def _size_differs(size: Size, view: View) -> BadRow:
    return BadRow.of(
        "outline-size-differs",
        "a mask is {width}x{height}, and its image is {other_width}x{other_height}",
        width=size[0],
        height=size[1],
        other_width=view.size[0],
        other_height=view.size[1],
    )


def _pixels_of(file: bytes, view: View) -> Pixels:
    check_png(file)
    with opened(file) as image:
        pixels = np.asarray(image.getchannel(0))
    if pixels.shape[1::-1] != view.size:
        raise _size_differs(pixels.shape[1::-1], view)
    return np.asfortranarray(pixels > 0, np.uint8)


def _polygons_in_pixels(outline: Outline, view: View) -> list[list[float]]:
    polygons = []
    for polygon in outline.polygons:
        points = (
            np.multiply(polygon, view.size * (len(polygon) // 2)).tolist() if outline.is_relative else list(polygon)
        )
        if max(max(points), -min(points)) > _FARTHEST_POINT * max(view.size):
            raise BadRow.of("polygon-far-outside", "a polygon has a point that is far outside the image")
        polygons.append(points)
    return polygons


def expand_runs(text: str) -> NDArray[np.int64]:
    """Reads COCO's compressed run lengths, or gives none if they are malformed.

    Each count is a signed number in groups of five bits, and from the fourth on is relative to the last but one.
    """
    groups = np.frombuffer(text.encode(errors="replace"), np.uint8).astype(np.int64) - ord("0")
    if not text.isascii() or not len(groups) or (groups >> 6).any() or groups[-1] & _MORE_GROUPS:
        return np.zeros(0, np.int64)
    lasts = (groups < _MORE_GROUPS).nonzero()[0]
    firsts = np.concatenate(([0], lasts[:-1] + 1))
    lengths = lasts + 1 - firsts
    if lengths.max() > _MOST_GROUPS:
        return np.zeros(0, np.int64)
    shifts = 5 * (np.arange(len(groups)) - firsts.repeat(lengths))
    runs: NDArray[np.int64] = np.add.reduceat((groups & 31) << shifts, firsts)
    runs -= (groups[lasts] >> 4) << (5 * lengths)  # The last group's highest bit is the sign.
    runs[1::2] = runs[1::2].cumsum()
    runs[2::2] = runs[2::2].cumsum()
    return runs
