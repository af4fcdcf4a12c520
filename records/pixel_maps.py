"""The map from an original image's pixels to those of a stored copy. It composes along a chain of datasets."""

from typing import NamedTuple

from .geometry import Geometry, Size

UNKNOWN = "unknown"  # The catalogue has this in place of a map that is lost.


class PixelMap(NamedTuple):
    """A stored point is the upright original's point * scale + offset, each as x and y."""

    original: Size
    scale: tuple[float, float]
    offset: tuple[float, float]

    @classmethod
    def of(cls, geometry: Geometry) -> "PixelMap":
        left, top, width, height = geometry.box
        x, y = geometry.scaled[0] / width, geometry.scaled[1] / height
        return cls(geometry.upright, (x, y), (geometry.corner[0] - x * left, geometry.corner[1] - y * top))

    def then(self, later: "PixelMap") -> "PixelMap":
        (x, y), (left, top) = later.scale, later.offset
        scale = self.scale[0] * x, self.scale[1] * y
        return PixelMap(self.original, scale, (self.offset[0] * x + left, self.offset[1] * y + top))

    def as_text(self) -> str:
        return " ".join(str(number) for pair in self for number in pair)

    @classmethod
    def from_text(cls, text: str) -> "PixelMap":
        width, height, x, y, left, top = map(float, text.split())
        return cls((int(width), int(height)), (x, y), (left, top))
