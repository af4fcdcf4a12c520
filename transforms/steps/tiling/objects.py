"""Which tiles of a scene get each of its objects."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ....records.geometry import Corners, Geometry, Size
from ...core import runs
from ...core.objects import Box, Objects
from ...images.boxes import View, clipped
from ...images.outlines import Outline

_LEAST_FRACTION = 0.1 - 1e-9  # Rounding must not lose an object of which a tile holds exactly a tenth.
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


@dataclass
class DealtObjects:
    by_tile: dict[int, list[Box]] = field(default_factory=lambda: defaultdict(list))
    repeated: Counter[int] = field(default_factory=Counter)  # By tile, the objects that an earlier one has too.


def deal_out(objects: Objects, outlines: Sequence[Outline], view: View, whole: Geometry, grid: Grid) -> DealtObjects:
    """Gives each tile its objects. An object that fits no tile is attached to one, which lists it as dropped."""
    dealt, homeless = DealtObjects(), []
    for number, box in enumerate(objects.boxes, 1):
        box.name = box.name or f"box {number}"  # Its place in a tile would mean nothing to a user.
        shapes = [] if box.fault or not box.label else _shapes(box, objects, outlines, view, whole)
        area = _area_within(shapes, (0, 0, *whole.upright))
        holders = list(_holders(shapes, area, whole, grid)) if area else []
        for tile in holders:
            dealt.by_tile[tile].append(box)
        dealt.repeated.update(holders[1:])
        if not holders:
            if shapes:
                box.fault = "no tile holds a tenth of it" if area else "it has no area inside the image"
            homeless.append(box)
    if homeless:
        dealt.by_tile[min(dealt.by_tile, default=0)] += homeless
    return dealt


def _holders(shapes: Sequence[Polygon], area: float, whole: Geometry, grid: Grid) -> Iterator[int]:
    xs, ys = zip(*(point for shape in shapes for point in shape), strict=True)
    extent = (min(xs), min(ys), max(xs), max(ys))
    for number, edges in grid.touching(extent):
        holds_all = clipped(extent, edges) == extent
        if holds_all or _area_within(shapes, clipped(edges, (0, 0, *whole.upright))) >= _LEAST_FRACTION * area:
            yield number


def _shapes(box: Box, objects: Objects, outlines: Sequence[Outline], view: View, whole: Geometry) -> list[Polygon]:
    """The object in pixels of the upright scene: its polygons, or else its four corners, or else its box."""

    def placed(values: Sequence[float], are_fractions: bool) -> Polygon:
        width, height = (1, 1) if are_fractions else view.size
        points = zip(values[::2], values[1::2], strict=False)
        return [whole.to_whole(x / width, y / height, view.orientation) for x, y in points]

    shapes = []
    if box.outline is not None and 0 <= box.outline < len(outlines):
        shapes = [placed(each, outlines[box.outline].is_relative) for each in outlines[box.outline].polygons]
    elif box.oriented:
        shapes = [placed(box.oriented, objects.is_relative and not objects.has_pixel_points)]
    if any(map(_area, shapes)):
        return shapes
    left, top, right, bottom = runs.extent(runs.draw(box.runs, view.size)) if box.runs else box.corners
    return [placed((left, top, right, top, right, bottom, left, bottom), objects.is_relative)]


def _area_within(shapes: Sequence[Polygon], edges: Corners) -> float:
    total = 0.0
    for shape in shapes:
        for axis in (0, 1):
            shape = _cut(_cut(shape, axis, edges[axis], 1), axis, edges[axis + 2], -1)
        total += _area(shape)
    return total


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
