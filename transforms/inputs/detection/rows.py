"""What all sources of boxes share: their columns, and reading a box or an outline from loosely typed values."""

import cmath
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from ....common.errors import BadRow
from ....common.messages import Message
from ....common.text import quoted
from ....records import box_formats
from ....records.columns.boxes import BoxesColumn, InstanceMasksColumn
from ....records.columns.pictures import ImageColumn
from ....records.schema import Kind
from ...core import parsing
from ...core.cells import Embedded
from ...core.fields import ALL_FIELDS, CORNERS_FIELD, KEYPOINTS_FIELD, MASKS_FIELD
from ...core.fields.corners import set_corners
from ...core.fields.keypoints import set_keypoints
from ...core.notes import Note
from ...core.objects import BOXES, MASKS, Box, Objects, Wanted
from ...core.options import Options
from ...core.rows import Problem
from ...core.source import SourceInfo, SourceRow
from ...images.outlines import Outline

ONLY_CLASS = "object"  # For objects that have none.
OUTLINES_LEFT_OUT = MASKS_FIELD.left_out
SHORT_POLYGON = Message.note(
    "polygon-too-short",
    "{count:object has|objects have} a polygon of fewer than three points, which is left out of the mask",
    "check the annotation",
)
TOPIC_BY_CODE = {each.code: each for each in (SHORT_POLYGON, *(field.left_out for field in ALL_FIELDS))}
UNREAD_FORMAT = Message.error(
    "format-not-read",
    "These annotations are in no format that Shardwright reads",
    "Export them as COCO, or read them with a function of your own and {--map:FILE.py:NAME}.",
)
_ANGLE_NAMES = frozenset(spelling for name in ("angle", "rotation", "theta") for spelling in (name, name.title()))


def object_kinds(with_masks: bool) -> dict[str, Kind]:
    return {BOXES: Kind(BoxesColumn)} | ({MASKS: Kind(InstanceMasksColumn)} if with_masks else {})


def detection_info(
    name: str, root: str, split: str, classes: Sequence[str], options: Options, notes: Sequence[Note] = ()
) -> SourceInfo:
    kinds = {"image": Kind(ImageColumn), **object_kinds(options.instance_masks)}
    listed = {BOXES: tuple(classes)} if classes else {}
    return SourceInfo(name, root, tuple(kinds), split, kinds=kinds, classes=listed, notes=tuple(notes))


def as_number(value: object) -> float | None:
    """Returns None for anything but a finite number. A comma marks decimals, unless it could mark thousands."""
    if isinstance(value, str) and "," in value:
        with suppress(BadRow):
            is_clear = not parsing.LIKE_THOUSANDS.fullmatch(value.strip())
            return float(parsing.real(value, decimal_comma=True)) if is_clear else None
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true")


def declared_size(width: object, height: object) -> tuple[int, int] | None:
    """Tools write 0 when they do not know the size."""
    across, down = as_number(width), as_number(height)
    return (
        (round(across), round(down)) if across and down and 1 <= min(across, down) <= max(across, down) < 1e9 else None
    )


def read_box(label: str, values: object, box_format: str, name: str) -> Box:
    numbers = [as_number(value) for value in values] if isinstance(values, list | tuple) else []
    found = [number for number in numbers if number is not None and abs(number) < 1e15]
    if len(numbers) != 4 or len(found) != 4:
        return Box(label, name=name, fault=f"its coordinates, {quoted(values)}, are not four numbers")
    return Box(label, box_formats.to_corners(found, box_format), name=name)


def turn(box: Box, radians: float, into: "ImageAnnotation") -> None:
    """Makes the box the upright extent of itself, turned clockwise about its centre."""
    left, top, right, bottom = box.corners
    cosine, sine = abs(math.cos(radians)), abs(math.sin(radians))
    width, height = abs(right - left), abs(bottom - top)
    extent = [(left + right) / 2, (top + bottom) / 2, width * cosine + height * sine, width * sine + height * cosine]
    box.corners = box_formats.to_corners(extent, "center_xywh")
    turning = cmath.rect(1, radians)
    offsets = (complex(x * width, y * height) / 2 for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1)))
    corners = (complex(extent[0], extent[1]) + offset * turning for offset in offsets)
    into.add_points(box, corners=[(corner.real, corner.imag) for corner in corners])


def refuse_angle(box: Box, fields: Mapping[str, object]) -> None:
    """Gives the box a fault if any of its own fields says that it is not upright."""
    for name in _ANGLE_NAMES.intersection(fields):
        if as_number(fields[name]):
            cause = f"the unit and direction of its {name!r} are not known"
            box.fault = box.fault or f"{cause}; give its four corners or, if it is not turned, rename that field"


def extent_of(polygons: Sequence[Sequence[float]]) -> list[float]:
    xs, ys = ([value for polygon in polygons for value in polygon[start::2]] for start in (0, 1))
    return [min(xs), min(ys), max(xs), max(ys)]


@dataclass
class ImageAnnotation:
    """One image's objects, while a source collects them."""

    wanted: Wanted
    objects: Objects = field(default_factory=lambda: Objects([]))
    outlines: list[Outline] = field(default_factory=list)
    topics: list[Message] = field(default_factory=list)  # Of the notes that it counts towards.
    problem: Problem | None = None
    file: str = ""  # The path of the image's own annotation file, if it has one.
    lacks_image: bool = False  # No image has that file's stem.
    image_data: bytes = b""  # The image that the file itself holds, if it is needed.
    cells: dict[str, object] = field(default_factory=dict)  # Whatever else the file says of the image.

    def add_points(self, box: Box, keypoints: object = None, corners: object = None) -> None:
        """Gives the box those that are wanted, and notes the others."""
        if keypoints and self.wanted.keypoints:
            set_keypoints(box, keypoints)
        elif keypoints:
            self.topics.append(KEYPOINTS_FIELD.left_out)
        if corners and self.wanted.corners:
            set_corners(box, corners)
        elif corners:
            self.topics.append(CORNERS_FIELD.left_out)

    def add(self, box: Box, outline: Outline | None = None) -> None:
        if self.wanted.masks and outline:
            box.outline = len(self.outlines)
            self.outlines.append(outline)
        elif self.wanted.masks:
            box.fault = box.fault or "it has no outline, which an instance mask needs"
        self.objects.boxes.append(box)

    def items(self, position: int | None, cells: dict[str, object], shown_as: str) -> Iterator[SourceRow | Note]:
        """The row, with these other cells, and its notes."""
        yield from (Note(topic, shown_as) for topic in self.topics)
        yield self.row(position, cells)

    def row(self, position: int | None, cells: dict[str, object]) -> SourceRow:
        cells[BOXES] = self.objects
        if self.wanted.masks:
            cells[MASKS] = Embedded(msgspec.msgpack.encode(self.outlines)) if self.outlines else None
        return SourceRow(position, cells, self.problem, opened=(self.file,) if self.file else ())
