"""Which tiles of a scene get each of its objects."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from ....records.geometry import Corners, Geometry, Size
from ...core import runs
from ...core.objects import Box, Objects
from ...images.boxes import View, clipped, in_view
from ...images.outlines import Outline, upright_region

_LEAST_FRACTION = 0.1 - 1e-9  # Rounding must not lose an object of which a tile holds exactly a tenth.
_ROUNDING = 1e-6
Polygon = list[tuple[float, float]]


class Grid(NamedTuple):
    lefts: list[int]
    tops: list[int]
    tile: Size

    def touching(self, corners: Corners) -> Iterator[tuple[int, Corners]]:
        """The number and the edges of each tile that a box reaches into."""
        width, height = self.tile
        for row in range(bisect_right(self.tops, corners[1] - height), bisect_left(self.tops, corners[3])):
            for column in range(bisect_right(self.lefts, corners[0] - width), bisect_left(self.lefts, corners[2])):
                left, top = self.lefts[column], self.tops[row]
                yield row * len(self.lefts) + column, (left, top, left + width, top + height)


class _Share(NamedTuple):
    """What one tile has of an object."""

    tile: int
    area: float
    box: Box


@dataclass
class DealtObjects:
    by_tile: dict[int, list[Box]] = field(default_factory=lambda: defaultdict(list))
    repeated: Counter[int] = field(default_factory=Counter)  # By tile, the objects that an earlier one has too.


def deal_out(objects: Objects, outlines: Sequence[Outline], view: View, whole: Geometry, grid: Grid) -> DealtObjects:
    """Gives each tile its objects. An object that is in no tile is attached to one, which lists it as dropped."""
    dealt, homeless = DealtObjects(), []
    for number, box in enumerate(objects.boxes, 1):
        box.name = box.name or f"box {number}"  # Its place in a tile would mean nothing to a user.
        if box.fault:
            homeless.append(box)
            continue
        if box.runs or box.outline is not None:
            area, shares = _shares_of_mask(box, objects, runs.outline_of(box, outlines, view), view, whole, grid)
        else:
            area, shares = _shares_of_shape(box, _shape(box, objects, view, whole), whole, grid)
        tile_area = min(grid.tile[0], whole.upright[0]) * min(grid.tile[1], whole.upright[1])
        enough = _LEAST_FRACTION * min(area, tile_area)
        # A long, thin object may have no tile with enough of it, and must not become background in all of them.
        holders = [share for share in shares if share.area >= enough] or shares
        for share in holders:
            dealt.by_tile[share.tile].append(share.box)
        dealt.repeated.update(share.tile for share in holders[1:])
        if not holders:
            box.fault = "it has no area inside the image"
            homeless.append(box)
    if homeless:
        dealt.by_tile[min(dealt.by_tile, default=0)] += homeless
    return dealt


def _shares_of_mask(
    box: Box, objects: Objects, outline: Outline, view: View, whole: Geometry, grid: Grid
) -> tuple[float, list[_Share]]:
    """The object's area, and its part of each tile. Where a tile cuts the mask, the box and the area are cut too."""
    left, top, region = upright_region(outline, view, whole)
    area = int(np.count_nonzero(region))
    if not area:  # It is thinner than a pixel.
        return _shares_of_shape(box, _shape(box, objects, view, whole), whole, grid)
    width, height = view.size if objects.is_relative else (1, 1)
    shares = []
    for tile, edges in grid.touching((left, top, left + region.shape[1], top + region.shape[0])):
        start_x, start_y = max(int(edges[0]), left), max(int(edges[1]), top)
        part = region[start_y - top : int(edges[3]) - top, start_x - left : int(edges[2]) - left]
        if (pixels := int(np.count_nonzero(part))) == area:
            shares.append(_Share(tile, area, box))
        elif pixels:
            x0, y0, x1, y1 = runs.extent(part)
            x0, y0, x1, y1 = in_view((start_x + x0, start_y + y0, start_x + x1, start_y + y1), view, whole)
            corners = (x0 / width, y0 / height, x1 / width, y1 / height)
            shares.append(_Share(tile, pixels, msgspec.structs.replace(box, corners=corners, area=float(pixels))))
    return float(area), shares


def _shares_of_shape(box: Box, shape: Polygon, whole: Geometry, grid: Grid) -> tuple[float, list[_Share]]:
    image = (0, 0, *whole.upright)
    xs, ys = zip(*shape, strict=True)
    extent = (min(xs), min(ys), max(xs), max(ys))
    areas = ((tile, _area_within(shape, clipped(edges, image))) for tile, edges in grid.touching(extent))
    return _area_within(shape, image), [_Share(tile, area, box) for tile, area in areas if area > _ROUNDING]


def _shape(box: Box, objects: Objects, view: View, whole: Geometry) -> Polygon:
    """The object in pixels of the upright scene: its four corners, or else its box."""

    def placed(values: Sequence[float], are_fractions: bool) -> Polygon:
        width, height = (1, 1) if are_fractions else view.size
        points = zip(values[::2], values[1::2], strict=False)
        return [whole.to_whole(x / width, y / height, view.orientation) for x, y in points]

    if box.oriented and _area(turned := placed(box.oriented, objects.is_relative and not objects.has_pixel_points)):
        return turned
    left, top, right, bottom = box.corners
    return placed((left, top, right, top, right, bottom, left, bottom), objects.is_relative)


def _area_within(shape: Polygon, edges: Corners) -> float:
    for axis in (0, 1):
        shape = _cut(_cut(shape, axis, edges[axis], 1), axis, edges[axis + 2], -1)
    return _area(shape)


def _cut(shape: Polygon, axis: int, edge: float, side: int) -> Polygon:
    """The part of a polygon that lies beyond an edge, if `side` is 1, or before it, if it is -1."""
    depths = [(point[axis] - edge) * side for point in shape]
    if min(depths, default=0) >= 0:
        return shape
    kept = []
    for index, (x, y) in enumerate(shape):
        (last_x, last_y), last_depth, depth = shape[index - 1], depths[index - 1], depths[index]
        if (last_depth < 0) != (depth < 0):
            fraction = last_depth / (last_depth - depth)
            kept.append((last_x + fraction * (x - last_x), last_y + fraction * (y - last_y)))
        if depth >= 0:
            kept.append((x, y))
    return kept


def _area(shape: Polygon) -> float:
    return abs(sum((x - shape[index - 1][0]) * (y + shape[index - 1][1]) for index, (x, y) in enumerate(shape))) / 2
