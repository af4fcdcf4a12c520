"""Which of a table's columns describe its boxes. docs/detection.md lists the same names."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ....records import box_formats
from ...core.objects import Wanted

_CORNERS = ["xmin ymin xmax ymax", "minx miny maxx maxy", "x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom"]
_STARTS = ["x y", "xmin ymin", "x1 y1", "x0 y0", "left top"]
_CENTRES = ["cx cy", "xc yc", "xcenter ycenter", "centerx centery", "xcentre ycentre", "x y"]
_SIZES = ["w h", "width height"]
_NAMES_BY_LAYOUT = {
    "xyxy": _CORNERS,
    "xywh": [f"{start} {size}" for start in _STARTS for size in _SIZES],
    "center_xywh": [f"{centre} {size}" for centre in _CENTRES for size in _SIZES],
}
_ONLY_BOXES = Wanted()
_PREFIXES = ("bbox", "box", "roi", "")
_WHOLE_BOX = ("bbox", "bboxes", "box", "boxes", "boundingbox", "boundingboxes")
LABELS = (
    *("classname", "categoryname", "labelname", "class", "label", "category", "classes", "labels", "categories"),
    *("name", "classid", "categoryid", "labelid", "species"),
)


class BoxColumns(NamedTuple):
    """Each is a column's name, or empty."""

    coordinates: tuple[str, ...]  # Four columns, or one that holds all four numbers.
    box_format: str  # Of the numbers, when they are taken in that order.
    label: str
    is_crowd: str
    is_difficult: str
    area: str
    segmentation: str
    keypoints: str
    corners: tuple[str, ...]  # Eight columns, or one that holds all eight numbers, or none.

    @property
    def all(self) -> set[str]:
        of_shape = (self.area, self.segmentation, self.keypoints, *self.corners)
        return {*self.coordinates, self.label, self.is_crowd, self.is_difficult, *of_shape} - {""}


def plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def column_named(fields: Iterable[str], *plain_names: str) -> str:
    by_plain = {plain(name): name for name in fields}
    return next((by_plain[name] for name in plain_names if name in by_plain), "")


def size_columns(fields: Collection[str]) -> tuple[str, str]:
    """The columns that hold the image's width and height."""
    width, height = (column_named(fields, f"image{side}", f"img{side}", side) for side in ("width", "height"))
    return width, height


def _corner_columns(fields: Collection[str]) -> tuple[str, ...]:
    numbered = tuple(column_named(fields, f"{axis}{number}") for number in range(1, 5) for axis in "xy")
    return numbered if all(numbered) else tuple(filter(None, [column_named(fields, "corners")]))


def find_box_columns(fields: Collection[str], box_format: str, wanted: Wanted = _ONLY_BOXES) -> BoxColumns | None:
    layout = box_formats.layout_of(box_format)
    # Named columns say for themselves which is x and which is y.
    named_layout = "xyxy" if layout == "yxyx" else layout
    choices = (
        tuple(column_named(fields, prefix + name) for name in four_names.split())
        for prefix in _PREFIXES
        for four_names in _NAMES_BY_LAYOUT[named_layout]
    )
    if coordinates := next(filter(all, choices), None):
        box_format = box_format.replace(layout, named_layout)
    elif whole := column_named(fields, *_WHOLE_BOX):
        coordinates = (whole,)
    else:
        return None
    return BoxColumns(
        coordinates,
        box_format,
        label=column_named(fields, *LABELS),
        is_crowd=column_named(fields, "iscrowd", "isgroupof"),
        is_difficult=column_named(fields, "difficult"),
        area=column_named(fields, "area"),
        segmentation=column_named(fields, "segmentation"),
        keypoints=column_named(fields, "keypoints") if wanted.keypoints else "",
        corners=_corner_columns(fields) if wanted.corners else (),
    )
