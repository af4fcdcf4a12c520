"""Where the tiles of a scene lie, and what they are called. A scene is an image that --tile cuts."""

import re
from typing import NamedTuple

from .geometry import Geometry, Pixels, Resize, Size, plan_geometry

_CORNER = re.compile(r"#(\d+),(\d+)$")


class Tile(NamedTuple):
    left: int
    top: int
    size: Size
    scene: Size  # Upright, as the rest is.
    orientation: int = 1  # The EXIF orientation that is applied to the scene.

    @classmethod
    def at(cls, left: int, top: int, wanted: Size, scene: Size, orientation: int = 1) -> "Tile":
        """A side is shorter than wanted only where the scene's is."""
        return cls(left, top, (min(wanted[0], scene[0]), min(wanted[1], scene[1])), scene, orientation)

    def name_in(self, scene_name: str) -> str:
        return f"{scene_name}#{self.left},{self.top}"

    def cut_from(self, upright: Pixels) -> Pixels:
        return upright[self.top : self.top + self.size[1], self.left : self.left + self.size[0]]

    def geometry(self, resize: Resize | None) -> Geometry:
        """It leads from the whole scene to the stored tile, so objects follow a tile as they follow a crop."""
        own = plan_geometry(self.size, 1, resize)
        left, top, width, height = own.box
        box = (self.left + left, self.top + top, width, height)
        return Geometry(self.orientation, self.scene, box, own.scaled, own.canvas)


def starts(length: int, tile: int, overlap: int) -> list[int]:
    """Where the tiles along one side begin. The last moves inwards, so that it ends with the scene."""
    last = max(length - tile, 0)
    return [*range(0, last, tile - overlap), last]


def scene_name(name: str) -> str:
    """Any name that is not a tile's stays as it is."""
    return _CORNER.sub("", name) if "#" in name else name


def corner_in(name: str) -> tuple[int, int]:
    match = _CORNER.search(name)
    return (int(match[1]), int(match[2])) if match else (0, 0)
