"""Where a box goes when its image is turned, cropped, scaled and padded."""

from typing import NamedTuple

from ...common.errors import BadRow
from ...records.geometry import Corners, Geometry, Size, turned


class View(NamedTuple):
    """The picture on which an annotator drew: the file's pixels, turned by `orientation`."""

    size: Size
    orientation: int
    is_guess: bool = False


def annotated_view(geometry: Geometry, exif_orientation: int, declared: Size | None, is_upright: bool) -> View:
    """Some tools show an image upright, and others as it is stored. The size that they declare may tell which."""
    stored_size = turned(geometry.upright, geometry.orientation)
    upright, stored = View(turned(stored_size, exif_orientation), exif_orientation), View(stored_size, 1)
    fitting = [view for view in dict.fromkeys([upright, stored]) if declared in (None, view.size)]
    if declared and not fitting:
        raise BadRow.of(
            "annotated-size-differs",
            "the annotation is for an image of {width}x{height}, and the image is {other_width}x{other_height}",
            width=declared[0],
            height=declared[1],
            other_width=upright.size[0],
            other_height=upright.size[1],
        )
    if len(fitting) == 1 or is_upright:
        return fitting[0]
    # There is no evidence, so the boxes are taken to belong to the image as it is going to be stored.
    return (upright if geometry.orientation == exif_orientation else stored)._replace(is_guess=True)


def in_whole(corners: Corners, view: View, geometry: Geometry) -> Corners:
    """From two opposite corners in fractions of the view, to a box in pixels of the whole upright image."""
    x, y = geometry.to_whole(corners[0], corners[1], view.orientation)
    other_x, other_y = geometry.to_whole(corners[2], corners[3], view.orientation)
    return min(x, other_x), min(y, other_y), max(x, other_x), max(y, other_y)


def on_canvas(corners: Corners, geometry: Geometry) -> Corners:
    return *geometry.to_canvas(corners[0], corners[1]), *geometry.to_canvas(corners[2], corners[3])


def clipped(corners: Corners, bounds: Corners) -> Corners:
    return (
        max(corners[0], bounds[0]),
        max(corners[1], bounds[1]),
        min(corners[2], bounds[2]),
        min(corners[3], bounds[3]),
    )


def area_of(corners: Corners) -> float:
    return max(corners[2] - corners[0], 0) * max(corners[3] - corners[1], 0)
