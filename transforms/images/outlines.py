"""From an object's polygons or run lengths to its mask in the stored image."""

import warnings
from collections.abc import Sequence

import msgspec
import numpy as np

from ...common.errors import BadRow
from ...records import png
from ...records.geometry import Geometry, Pixels, to_stored, to_upright
from . import resample
from .boxes import View, in_whole
from .decode import check_png, opened

# pycocotools walks along every edge, so a point that is far outside the image would exhaust the memory.
_FARTHEST_POINT = 4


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
    from pycocotools import mask as coco

    width, height = view.size
    columns, rows = resample.nearest_indexes(geometry.upright, geometry.box, geometry.scaled)
    margin_left, margin_top = geometry.corner
    files = []
    for outline in outlines:
        if outline.polygons:
            encoded = coco.merge(coco.frPyObjects(_polygons_in_pixels(outline, view), height, width))
        elif outline.png:
            encoded = coco.encode(_pixels_of(outline.png, view))
        elif outline.size == view.size:
            encoded = coco.frPyObjects({"size": [height, width], "counts": outline.runs}, height, width)
        else:
            raise BadRow.of(
                "outline-size-differs",
                "a mask is {width}x{height}, and its image is {other_width}x{other_height}",
                width=outline.size[0],
                height=outline.size[1],
                other_width=width,
                other_height=height,
            )
        with warnings.catch_warnings(action="ignore"):  # It hands its arrays to NumPy in a deprecated way.
            drawn = coco.decode(encoded)
        whole = to_upright(to_stored(drawn, view.orientation), geometry.orientation)
        # Most of a mask is empty, so only the object's own extent is scaled.
        x, y, across, down = coco.toBbox(encoded)
        extent = (x / width, y / height, (x + across) / width, (y + down) / height)
        left, top, right, bottom = map(round, in_whole(extent, view, geometry))
        first_column, last_column = np.searchsorted(columns, (left, right))
        first_row, last_row = np.searchsorted(rows, (top, bottom))
        region = whole[top:bottom, left:right]
        if geometry.scaled != geometry.upright or geometry.box[2:] != geometry.upright:
            region = region[rows[first_row:last_row] - top][:, columns[first_column:last_column] - left]
        files.append(png.encode_object(geometry.canvas, margin_left + first_column, margin_top + first_row, region))
    return files


def _pixels_of(file: bytes, view: View) -> Pixels:
    check_png(file)
    with opened(file) as image:
        pixels = np.asarray(image.getchannel(0))
    if pixels.shape[1::-1] != view.size:
        raise BadRow.of(
            "outline-size-differs",
            "a mask is {width}x{height}, and its image is {other_width}x{other_height}",
            width=pixels.shape[1],
            height=pixels.shape[0],
            other_width=view.size[0],
            other_height=view.size[1],
        )
    return np.asfortranarray(pixels > 0, np.uint8)


def _polygons_in_pixels(outline: Outline, view: View) -> list[list[float]]:
    polygons = []
    for polygon in outline.polygons:
        points = np.reshape(polygon, (-1, 2)) * (view.size if outline.is_relative else 1.0)
        if np.abs(points).max() > _FARTHEST_POINT * max(view.size):
            raise BadRow.of("polygon-far-outside", "a polygon has a point that is far outside the image")
        polygons.append(points.ravel().tolist())
    return polygons
