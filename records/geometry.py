"""Where a picture's pixels go: orientation, crop, scale and padding. An image and its masks share one geometry."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]  # always [height, width, channels]
Size = tuple[int, int]  # width, height
Region = tuple[float, float, float, float]  # left, top, width, height
Corners = tuple[float, float, float, float]  # left, top, right, bottom
Coordinate = TypeVar("Coordinate", float, NDArray[Any])  # Of one point, or of many.

# An EXIF orientation turns stored pixels upright by these steps, in this order.
_TRANSPOSED = (5, 6, 7, 8)
_MIRRORED = (2, 3, 6, 7)
_FLIPPED = (3, 4, 7, 8)


@dataclass(frozen=True)
class Resize:
    size: Size
    fit: str = "crop"
    upscale: bool = True

    @property
    def is_exact(self) -> bool:
        """Whether every picture comes out at `size`."""
        return self.fit == "pad" or (self.upscale and self.fit in ("crop", "stretch"))


class Geometry(NamedTuple):
    orientation: int
    upright: Size  # the whole picture; all that follows is upright too
    box: Region  # the region that is kept
    scaled: Size  # what the region becomes
    canvas: Size  # on which it is centred

    @property
    def changes_nothing(self) -> bool:
        return self.orientation == 1 and self.upright == self.box[2:] == self.scaled == self.canvas

    @property
    def corner(self) -> Size:
        """Where the picture starts on its canvas."""
        return (self.canvas[0] - self.scaled[0]) // 2, (self.canvas[1] - self.scaled[1]) // 2

    @property
    def content(self) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of the part of the canvas that is not padding."""
        left, top = self.corner
        return left, top, left + self.scaled[0], top + self.scaled[1]

    def to_whole(self, x: Coordinate, y: Coordinate, drawn_orientation: int) -> tuple[Coordinate, Coordinate]:
        """The first half of the map for points: to pixels of the whole upright picture.

        The point is given in fractions of the picture on which it was drawn: the file, turned by `drawn_orientation`.
        """
        if drawn_orientation != 1:
            x, y = _transpose_point(*_mirror_point(x, y, drawn_orientation), drawn_orientation)
        if self.orientation != 1:
            x, y = _mirror_point(*_transpose_point(x, y, self.orientation), self.orientation)
        return x * self.upright[0], y * self.upright[1]

    def to_canvas(self, x: Coordinate, y: Coordinate) -> tuple[Coordinate, Coordinate]:
        """The second half: from there to pixels of the canvas. The result may lie outside `content`."""
        left, top, width, height = self.box
        margin_left, margin_top = self.corner
        return (x - left) * (self.scaled[0] / width) + margin_left, (y - top) * (self.scaled[1] / height) + margin_top

    def stored_box(self) -> Region:
        left, top, width, height = self.box
        if self.orientation in _MIRRORED:
            left = self.upright[0] - left - width
        if self.orientation in _FLIPPED:
            top = self.upright[1] - top - height
        return (top, left, height, width) if self.orientation in _TRANSPOSED else (left, top, width, height)

    def shrink(self) -> int:
        """How much smaller a JPEG may be decoded. Below twice the target size, or 128 pixels, quality falls."""
        spare = min(self.box[2] / max(self.scaled[0], 64), self.box[3] / max(self.scaled[1], 64)) / 2
        return next((factor for factor in (8, 4, 2) if factor <= spare), 1)


def turned(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation in _TRANSPOSED else size


def have_same_proportions(one: Size, other: Size) -> bool:
    """Whether the first could be the second, scaled and then rounded to whole pixels."""
    return abs(one[0] * other[1] - one[1] * other[0]) < max(other)


@lru_cache(maxsize=1024)
def plan_geometry(stored: Size, orientation: int, resize: Resize | None) -> Geometry:
    width, height = upright = turned(stored, orientation)
    whole = (0, 0, width, height)
    if resize is None:
        return Geometry(orientation, upright, whole, upright, upright)
    target = resize.size
    within = target if resize.upscale else (min(target[0], width), min(target[1], height))
    if resize.fit == "stretch":
        return Geometry(orientation, upright, whole, within, within)
    scale = (max if resize.fit in ("crop", "short-side") else min)(target[0] / width, target[1] / height)
    if not resize.upscale:
        scale = min(scale, 1)
    if resize.fit != "crop":
        scaled = (max(round(width * scale), 1), max(round(height * scale), 1))
        return Geometry(orientation, upright, whole, scaled, target if resize.fit == "pad" else scaled)
    if scale == 1:  # whole pixels, so that nothing is resampled
        box: Region = ((width - within[0]) // 2, (height - within[1]) // 2, *within)
    else:
        kept = min(within[0] / scale, width), min(within[1] / scale, height)
        box = ((width - kept[0]) / 2, (height - kept[1]) / 2, *kept)
    return Geometry(orientation, upright, box, within, within)


def _mirror(pixels: Pixels, orientation: int) -> Pixels:
    return pixels[:: -1 if orientation in _FLIPPED else 1, :: -1 if orientation in _MIRRORED else 1]


def to_upright(pixels: Pixels, orientation: int) -> Pixels:
    if orientation == 1:
        return pixels
    return _mirror(pixels.swapaxes(0, 1) if orientation in _TRANSPOSED else pixels, orientation)


def to_stored(pixels: Pixels, orientation: int) -> Pixels:
    pixels = _mirror(pixels, orientation)
    return pixels.swapaxes(0, 1) if orientation in _TRANSPOSED else pixels


def _mirror_point(x: Coordinate, y: Coordinate, orientation: int) -> tuple[Coordinate, Coordinate]:
    return 1 - x if orientation in _MIRRORED else x, 1 - y if orientation in _FLIPPED else y


def _transpose_point(x: Coordinate, y: Coordinate, orientation: int) -> tuple[Coordinate, Coordinate]:
    return (y, x) if orientation in _TRANSPOSED else (x, y)


def pad(pixels: Pixels, canvas: Size, fill: float) -> Pixels:
    height, width, channels = pixels.shape
    if (width, height) == canvas:
        return pixels
    padded = np.full((canvas[1], canvas[0], channels), fill, pixels.dtype)
    left, top = (canvas[0] - width) // 2, (canvas[1] - height) // 2
    padded[top : top + height, left : left + width] = pixels
    return padded
