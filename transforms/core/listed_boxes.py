"""Boxes that come from the user's own code in the form that the reader gives: `boxes`, with `labels` beside them."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from ...common.errors import BadRow
from ...common.text import quoted
from ...records import box_formats
from ...records.columns.points import CORNERS, KEYPOINTS
from ..images.outlines import Outline
from .cells import Embedded
from .fields import wanted_fields
from .objects import BOXES, MASKS, Box, Objects, Wanted

KEYPOINT_NAMES = "keypoint_names"


def has_listed_boxes(cells: Mapping[str, object], wanted: Wanted) -> bool:
    places = (BOXES, CORNERS) if wanted.corners else (BOXES,)
    return "labels" in cells and any(isinstance(cells.get(name), list | np.ndarray) for name in places)


def as_objects(
    cells: Mapping[str, Any], wanted: Wanted, classes: Sequence[str] = (), box_format: str = "xyxy"
) -> dict[str, object]:
    """The same row, with its boxes as every source gives them. With `classes`, a whole number is an id among those."""
    # Without their options, `keypoints` and `corners` are ordinary columns.
    fields = wanted_fields(wanted._replace(masks=isinstance(cells.get(MASKS), list | np.ndarray)))
    taken = {"labels", "is_crowd", *(field.name for field in fields)}
    names = (BOXES, "labels", "is_crowd", *(field.name for field in fields))
    lists = {name: _as_list(cells[name], name != MASKS) for name in names if cells.get(name) is not None}
    if not isinstance(cells.get(BOXES), list | np.ndarray):
        lists.pop(BOXES, None)  # Each object is then the extent of its corners.
    if "labels" not in lists or len({len(each) for each in lists.values()}) > 1:
        counts = ", ".join(f"{len(lists.get(name, ()))} {name}" for name in dict.fromkeys((*lists, "labels")))
        raise BadRow.of("object-lists-differ", "the lists of its objects differ in length: {counts}", counts=counts)
    objects = Objects([], is_relative=box_formats.is_relative(box_format), is_upright=True)
    objects.has_pixel_points = objects.is_relative and (KEYPOINTS in lists or CORNERS in lists)
    if wanted.keypoints:
        taken.add(KEYPOINT_NAMES)
        if cells.get(KEYPOINT_NAMES) is not None:
            objects.point_names = tuple(map(str, _as_list(cells[KEYPOINT_NAMES])))
    outlines: list[Outline] = []
    for index, label in enumerate(lists["labels"]):
        box = _box(_as_list(lists[BOXES][index]), box_format) if BOXES in lists else Box()
        box.label = class_name(label, classes)
        box.is_crowd = "is_crowd" in lists and bool(lists["is_crowd"][index])
        for field in fields:
            if field.name in lists:
                field.parse(lists[field.name][index], box, outlines)
        objects.boxes.append(box)
    changed = {name: value for name, value in cells.items() if name not in taken} | {BOXES: objects}
    if MASKS in lists:
        changed[MASKS] = Embedded(msgspec.msgpack.encode(outlines)) if outlines else None
    return changed


def class_name(label: object, classes: Sequence[str]) -> str:
    label = label.item() if isinstance(label, np.generic) else label
    if type(label) is not int or not classes:
        return "" if label is None else str(label)
    if not 0 <= label < len(classes):
        text = "the id {label} is not among the dataset's {count:,} classes"
        raise BadRow.of("id-unknown", text, "Give a new class by its name.", label=label, count=len(classes))
    return classes[label]


def _as_list(value: object, with_plain_items: bool = True) -> list[Any]:
    if isinstance(value, np.ndarray):
        value = value.tolist() if with_plain_items else list(value)
    return list(value) if isinstance(value, list | tuple) else [value]


def _box(numbers: list[Any], box_format: str) -> Box:
    try:
        values = [float(each) for each in numbers]
    except (TypeError, ValueError, OverflowError):
        values = []
    if len(values) != 4 or not all(abs(each) < 1e15 for each in values):
        return Box(fault=f"its coordinates, {quoted(numbers)}, are not four numbers")
    return Box(corners=box_formats.to_corners(values, box_format))
