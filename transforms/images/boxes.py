"""Where a box goes when its image is turned, cropped, scaled and padded."""

from typing import NamedTuple

from ...common.errors import BadRow
from ...records.geometry import Corners, Geometry, Size, corners_to_stored, corners_to_upright, turned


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


def as_stored_image_shows(corners: Corners, view: View, geometry: Geometry) -> Corners:
    """From shares of the view to pixels of the whole image, turned as it will be stored."""
    left, top, right, bottom = corners_to_upright(corners_to_stored(corners, view.orientation), geometry.orientation)
    width, height = geometry.upright
    return left * width, top * height, right * width, bottom * height


def scaled_and_padded(corners: Corners, geometry: Geometry) -> Corners:
    """From pixels of the whole image to pixels of the stored one. The result may reach beyond `content_of`."""
    left, top, width, height = geometry.box
    across, down = geometry.scaled[0] / width, geometry.scaled[1] / height
    margin_left, margin_top, _, _ = content_of(geometry)
    return (
        (corners[0] - left) * across + margin_left,
        (corners[1] - top) * down + margin_top,
        (corners[2] - left) * across + margin_left,
        (corners[3] - top) * down + margin_top,
    )


def content_of(geometry: Geometry) -> tuple[int, int, int, int]:
    """The part of the stored image that is not padding."""
    left, top = geometry.corner
    return left, top, left + geometry.scaled[0], top + geometry.scaled[1]


def clipped(corners: Corners, bounds: Corners) -> Corners:
    return (
        max(corners[0], bounds[0]),
        max(corners[1], bounds[1]),
        min(corners[2], bounds[2]),
        min(corners[3], bounds[3]),
    )


def area_of(corners: Corners) -> float:
    return max(corners[2] - corners[0], 0) * max(corners[3] - corners[1], 0)
