"""What every field of objects can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ....common.messages import Message
from ....records.columns import Column
from ....records.geometry import Geometry
from ...images.boxes import View
from ...images.outlines import Outline
from ..objects import Box, Objects

FARTHEST = 1e15  # No coordinate may be larger.
ROUNDING = 0.01  # Of a pixel. Annotations are written with few decimals, so less than this is no overhang.


@dataclass
class Placing:
    """One image's objects, with the picture that they were drawn on, and the one that they are to fit."""

    objects: Objects
    view: View
    geometry: Geometry
    outlines: Sequence[Outline] = ()
    topics: list[Message] = field(default_factory=list)  # Fields add the notes that they count towards.

    @property
    def points_are_fractions(self) -> bool:
        return self.objects.is_relative and not self.objects.has_pixel_points

    def on_canvas(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Points, as pixels of the stored image."""
        width, height = (1, 1) if self.points_are_fractions else self.view.size
        return self.geometry.to_canvas(*self.geometry.to_whole(x / width, y / height, self.view.orientation))

    def upright(self, points: Any, are_fractions: bool) -> Any:
        """Takes pairs of x and y along the last axis, and gives them as pixels of the whole upright image."""
        if not are_fractions and self.view.orientation == self.geometry.orientation:
            return np.array(points, np.float64)
        width, height = (1, 1) if are_fractions else self.view.size
        x, y = self.geometry.to_whole(points[..., 0] / width, points[..., 1] / height, self.view.orientation)
        return np.stack([x, y], axis=-1)


class ObjectField(ABC):
    name: ClassVar[str]  # Its key in a user's row, and its flag in `Wanted`.
    left_out: ClassVar[Message]  # The note for objects that have it, where it is not stored.

    @abstractmethod
    def is_in(self, box: Box) -> bool: ...

    @abstractmethod
    def parse(self, value: object, box: Box, outlines: list[Outline]) -> None:
        """Gives the box what a loosely typed value holds, or else a fault."""

    @abstractmethod
    def listed(self, placing: Placing, extents: NDArray[np.float64]) -> Any:
        """An array for all objects, as the reader gives it. `extents` are their boxes, in the same pixels."""

    def conform(self, objects: Objects, column: Column) -> None:  # noqa: B027
        """Gives each object the form that the column has, or else a fault."""

    @abstractmethod
    def features(self, placing: Placing, column: Column) -> dict[str, Any]:
        """The values that the column stores, by role."""


def as_numbers(value: object) -> NDArray[np.float64] | None:
    try:
        return np.array(value, np.float64) if isinstance(value, list | tuple | np.ndarray) else None
    except (TypeError, ValueError, OverflowError):
        return None
