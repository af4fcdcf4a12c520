"""The objects in one image, as its annotation states them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from ...common.errors import BadRow
from ...common.text import quoted

BOXES, MASKS = "boxes", "masks"  # The names of the columns.
LARGEST_SOURCE_ID = 2**24  # Model Garden turns ids into float32.


class Wanted(NamedTuple):
    """What a source reads for each object, besides its box and its class."""

    masks: bool = False
    keypoints: bool = False
    corners: bool = False  # The four of `Box.oriented`.


class Runs(msgspec.Struct):
    """The pixels of an object or a class. Where they are is known only together with the size of the image."""

    pairs: tuple[int, ...]  # A first pixel from 1 and a length, in turn. They are in order, and do not overlap.
    along_rows: bool
    declared_size: tuple[int, int] | None = None  # The image's width and height, as the table states them.


class Box(msgspec.Struct, omit_defaults=True):
    label: str | int = ""
    corners: tuple[float, float, float, float] = (0, 0, 0, 0)  # Left, top, right and bottom of the upright box.
    is_crowd: bool = False
    is_difficult: bool = False
    area: float | None = None  # Of the object itself in pixels, where the annotation gives it.
    name: str = ""  # What messages call it, such as `annotation 17`.
    outline: int | None = None  # Its place in the row's instance masks.
    fault: str = ""  # Why it is not stored. That makes its row a bad one, unless it is unwanted.
    is_unwanted: bool = False  # It is left out on purpose, as a region to ignore is.
    label_id: int | None = None  # The number that a TFRecord gives its class, beside the name.
    keypoints: tuple[float, ...] = ()  # The x, the y and the visibility of each in turn.
    oriented: tuple[float, ...] = ()  # The x and the y of each of four corners in turn.
    runs: Runs | None = None  # They stand for its corners and its outline.

    @property
    def meaning(self) -> tuple[object, ...]:
        """Catalogues hold a hash of this, so its form is part of the format."""
        plain = self.label, self.corners, self.is_crowd, self.is_difficult
        more = self.keypoints, self.oriented, self.runs
        return (*plain, *more) if any(more) else plain

    def rearrange_keypoints(self, old_names: Sequence[str], new_names: Sequence[str]) -> None:
        """The points that only `new_names` has are unlabelled."""
        if not self.keypoints or old_names == new_names:
            return
        if len(self.keypoints) != 3 * len(old_names):
            self.fault = self.fault or f"it has {len(self.keypoints) // 3} keypoints, and {len(old_names)} are named"
            return
        points = {name: self.keypoints[3 * place : 3 * place + 3] for place, name in enumerate(old_names)}
        self.keypoints = tuple(value for name in new_names for value in points.pop(name, (0.0, 0.0, 0.0)))
        if unknown := [name for name, point in points.items() if point[2]]:
            self.fault = self.fault or f"its keypoint {quoted(unknown[0])} is not among those of the dataset"


class Objects(msgspec.Struct, omit_defaults=True):
    boxes: list[Box]
    is_relative: bool = False  # The corners are fractions of the width and height, and not pixels.
    declared_size: tuple[int, int] | None = None  # The image's width and height, as the annotation states them.
    is_upright: bool = False  # The format always draws on the upright image.
    is_as_stored: bool = False  # Another image has proved that the tool which drew these ignores EXIF.
    source_id: int | None = None
    point_names: tuple[str, ...] = ()  # The names of each box's keypoints, where they are known.
    has_pixel_points: bool = False  # Keypoints and oriented corners are pixels, even if the boxes are fractions.

    def check_all_are_read(self) -> None:
        """A record without one of its objects would teach a model that the object is background."""
        for number, box in enumerate(self.boxes, 1):
            if not box.is_unwanted and (box.fault or box.label == ""):
                name = (box.name or f"box {number}") + (f" ({box.label})" if box.label != "" else "")
                raise BadRow.of("object-unreadable", "{name}: {fault}", name=name, fault=box.fault or "it has no class")

    def to_plain(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.to_builtins(self)
        return plain
