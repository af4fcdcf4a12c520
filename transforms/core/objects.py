"""The objects in one image, as its annotation states them. A user's own steps see them as a plain dict."""

from typing import Any

import msgspec

BOXES, MASKS = "boxes", "masks"  # The names of the columns.
LARGEST_SOURCE_ID = 2**24  # Model Garden turns ids into float32.


class Box(msgspec.Struct, omit_defaults=True):
    label: str | int = ""
    corners: tuple[float, float, float, float] = (0, 0, 0, 0)  # Left, top, right and bottom.
    is_crowd: bool = False
    is_difficult: bool = False
    area: float | None = None  # Of the object itself in pixels, where the annotation gives it.
    name: str = ""  # What messages call it, such as `annotation 17`.
    outline: int | None = None  # Its place in the row's instance masks.
    fault: str = ""  # Why it cannot be read.

    @property
    def meaning(self) -> tuple[object, ...]:
        """Catalogues hold a hash of this, so its form is part of the format."""
        return self.label, self.corners, self.is_crowd, self.is_difficult


class Objects(msgspec.Struct, omit_defaults=True):
    boxes: list[Box]
    is_relative: bool = False  # The corners are shares of the width and height, and not pixels.
    declared_size: tuple[int, int] | None = None  # The image's width and height, as the annotation states them.
    is_upright: bool = False  # The format always draws on the upright image.
    source_id: int | None = None

    def to_plain(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.to_builtins(self)
        return plain
