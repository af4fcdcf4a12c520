"""The four corners of an oriented box."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....common.errors import BadRow
from ....common.messages import Message
from ....common.text import quoted
from ....records.columns import Column
from ....records.columns.points import CORNERS
from ...images.outlines import Outline
from ..objects import Box, Objects
from .base import FARTHEST, ObjectField, Placing, as_numbers

_UPRIGHT = Message.note(
    "corners-of-box",
    "{count:object has|objects have} neither an angle nor four corners, so the corners of the upright box are stored",
    "if that is wrong, add the angle to the annotation",
)


class Corners(ObjectField):
    name = CORNERS
    left_out = Message.note(
        "boxes-turned",
        "rotated {count:box is|boxes are} stored only by the upright extent",
        "to store the corners too, add {--oriented-boxes}",
    )

    def is_in(self, box: Box) -> bool:
        return bool(box.oriented)

    def parse(self, value: object, box: Box, outlines: list[Outline]) -> None:
        set_corners(box, value)

    def listed(self, placing: Placing, extents: NDArray[np.float64]) -> Any:
        corners = extents[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
        for place, box in enumerate(placing.objects.boxes):
            if box.oriented:
                corners[place] = placing.upright(np.reshape(box.oriented, (4, 2)), placing.points_are_fractions)
        return corners

    def conform(self, objects: Objects, column: Column) -> None:
        for box in objects.boxes:
            if len(box.oriented) not in (0, 8):
                box.fault = box.fault or "its corners are not four points"

    def features(self, placing: Placing, column: Column) -> dict[str, Any]:
        """They are not clipped, because that would change the shape that they make."""
        has_other_unit = placing.objects.is_relative and placing.objects.has_pixel_points
        all_corners = []
        for box in placing.objects.boxes:
            if box.oriented:
                all_corners.append(box.oriented)
                continue
            left, top, right, bottom = np.multiply(box.corners, placing.view.size * 2 if has_other_unit else 1)
            all_corners.append((left, top, right, top, right, bottom, left, bottom))
            placing.topics.append(_UPRIGHT)
        x, y = placing.on_canvas(*np.reshape(all_corners, (-1, 2)).T)
        if not (np.abs([x, y]) < FARTHEST).all():
            raise BadRow.of("corner-far-outside", "a corner is far outside the image")
        width, height = placing.geometry.canvas
        return {"corner_x": (x / width).tolist(), "corner_y": (y / height).tolist()}


def set_corners(box: Box, value: object) -> None:
    """A box that has no extent yet gets that of the corners."""
    corners = as_numbers(value)
    if corners is None or corners.shape not in ((8,), (4, 2)) or not (np.abs(corners) < FARTHEST).all():
        box.fault = box.fault or f"its corners, {quoted(value)}, are not four points"
        return
    box.oriented = tuple(corners.ravel().tolist())
    if not any(box.corners):
        xs, ys = box.oriented[::2], box.oriented[1::2]
        box.corners = min(xs), min(ys), max(xs), max(ys)


def four_corners(polygon: Sequence[float]) -> Sequence[float] | None:
    """The polygon, if it has four points. Some tools repeat the first at the end."""
    return polygon[:8] if len(polygon) == 8 or (len(polygon) == 10 and polygon[:2] == polygon[8:]) else None
