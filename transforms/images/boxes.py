"""Where a box goes when its image is turned, cropped, scaled and padded."""

from typing import NamedTuple, Protocol

from ...common.errors import BadRow
from ...records.geometry import Corners, Geometry, Size, plan_geometry, turned


class View(NamedTuple):
    """The picture on which an annotator drew: the file's pixels, turned by `orientation`."""

    size: Size
    orientation: int
    is_guess: bool = False
    is_proof: bool = False  # The annotation's size shows whether its tool follows EXIF.


class Annotated(Protocol):
    """What an annotation says of the picture that it was drawn on."""

    declared_size: Size | None
    is_upright: bool
    is_as_stored: bool


def annotated_view(geometry: Geometry, exif_orientation: int, objects: Annotated) -> View:
    """Some tools show an image upright, and others as it is stored. The size that they declare may tell which."""
    declared = objects.declared_size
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
    if len(fitting) == 1:
        return fitting[0]._replace(is_proof=upright != stored)
    if objects.is_upright and not objects.is_as_stored:
        return upright
    # There is no evidence, so the boxes are taken to belong to the image as it is going to be stored.
    is_turned = geometry.orientation == exif_orientation and not objects.is_as_stored
    return (upright if is_turned else stored)._replace(is_guess=True)


def in_whole(corners: Corners, view: View, geometry: Geometry) -> Corners:
    """From two opposite corners in fractions of the view, to a box in pixels of the whole upright image."""
    x, y = geometry.to_whole(corners[0], corners[1], view.orientation)
    other_x, other_y = geometry.to_whole(corners[2], corners[3], view.orientation)
    return min(x, other_x), min(y, other_y), max(x, other_x), max(y, other_y)


def in_view(corners: Corners, view: View, geometry: Geometry) -> Corners:
    """The way back: from pixels of the whole upright image to pixels of the view."""
    width, height = geometry.upright
    fractions = (corners[0] / width, corners[1] / height, corners[2] / width, corners[3] / height)
    to_view = plan_geometry(turned(view.size, view.orientation), view.orientation, None)
    return in_whole(fractions, View(geometry.upright, geometry.orientation), to_view)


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
