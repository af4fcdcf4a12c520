"""Masks and oriented boxes as the polygons that YOLO's label files hold."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]  # Each is x and y.
# An outline runs just inside its pixels' edges. It then gives the mask again, both where a program samples the pixels'
# centres and where it rounds each point down and fills the outline too, as OpenCV does for Ultralytics.
_INSET = 0.05
_POINTS_COMPARED = 64


def outline(mask: NDArray[Any]) -> Points:
    """One polygon, in pixels. Holes and separate parts are joined to it by lines that have no width."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return np.zeros((0, 2))
    inside = np.zeros((rows[-1] - rows[0] + 3, columns[-1] - columns[0] + 3), np.uint8)
    inside[1:-1, 1:-1] = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    whole, *others = sorted(_rings(inside), key=len, reverse=True)
    for ring in others:
        steps = [len(each) // _POINTS_COMPARED + 1 for each in (whole, ring)]
        distances = np.abs(whole[:: steps[0], None] - ring[None, :: steps[1]]).sum(axis=2)
        here, there = np.multiply(np.unravel_index(distances.argmin(), distances.shape), steps)
        whole = np.concatenate([whole[: here + 1], ring[there:], ring[: there + 1], whole[here:]])
    points: Points = whole + np.array([columns[0], rows[0]])
    return points


def _corner_table() -> tuple[NDArray[np.int64], Points]:
    """For each pattern of four pixels: how many corners meet between them, and the way inwards from the first."""
    ways = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]])
    counts, inwards = np.zeros(16, np.int64), np.zeros((16, 2))
    for place, way in enumerate(ways):
        counts[[1 << place, 15 - (1 << place)]] = 1
        inwards[1 << place], inwards[15 - (1 << place)] = way, -way
    # Two pixels may touch only at a corner. The first corner then goes round the upper left one of the four.
    counts[[0b1001, 0b0110]] = 2
    inwards[0b1001], inwards[0b0110] = ways[0], ways[1]
    return counts, inwards * _INSET


_CORNER_COUNTS, _INWARDS = _corner_table()


def _rings(inside: NDArray[np.uint8]) -> list[Points]:
    """Along each line of the grid, the corners pair up into edges. Following edges across and down gives the rings."""
    patterns = (inside[:-1, :-1] + 2 * inside[:-1, 1:] + 4 * inside[1:, :-1] + 8 * inside[1:, 1:]).ravel()
    places = np.flatnonzero(patterns - np.uint8(1) < 14)
    places = np.repeat(places, _CORNER_COUNTS[patterns[places]])
    y, x = np.divmod(places, inside.shape[1] - 1)
    is_second = np.diff(places, prepend=-1) == 0
    points = np.stack([x, y], axis=1) + _INWARDS[patterns[places]] * np.where(is_second, -1, 1)[:, None]
    by_column = np.argsort(x, kind="stable")
    down = np.empty(len(places), np.int64)
    down[by_column] = by_column[np.arange(len(places)) ^ 1]
    partner, is_used, rings = down.tolist(), bytearray(len(places) // 2), []
    for edge in range(len(is_used)):
        ring: list[int] = []
        corner = 2 * edge
        while not is_used[corner // 2]:
            is_used[corner // 2] = True
            ring += (corner, corner ^ 1)
            corner = partner[corner ^ 1]
        if ring:
            rings.append(points[ring])
    return rings


def within_image(corners: Points) -> Points:
    """Four corners, as fractions. If some lie outside, it gives the largest such shape in the part that is seen."""
    if corners.min() >= 0 and corners.max() <= 1:
        return corners
    seen = list(corners)
    for axis, bound, sign in ((0, 0, 1), (0, 1, -1), (1, 0, 1), (1, 1, -1)):
        cut = []
        for point, following in zip(seen, seen[1:] + seen[:1], strict=True):
            depth, next_depth = sign * (point[axis] - bound), sign * (following[axis] - bound)
            if depth >= 0:
                cut.append(point)
            if depth * next_depth < 0:
                cut.append(point + (following - point) * depth / (depth - next_depth))
        seen = cut
    if len(seen) == 3:
        seen.append((seen[2] + seen[0]) / 2)
    return np.clip(max(map(np.array, combinations(seen, 4)), key=_area, default=corners), 0, 1)


def _area(points: Points) -> float:
    (one_x, one_y), (other_x, other_y) = points[2] - points[0], points[3] - points[1]
    return float(abs(one_x * other_y - one_y * other_x))
