"""The objects in a tf.train.Example, under the keys that Model Garden and our own records use."""

from collections.abc import Mapping, Sequence
from typing import Any

from ....common.messages import Message
from ....records.columns.boxes import EDGES
from ....records.columns.points import CORNER_FIELDS, KEYPOINT_FIELDS
from ....records.example import Feature
from ...core.objects import Objects, Wanted
from ...core.rows import Problem
from ...images.outlines import Outline
from .rows import OUTLINES_LEFT_OUT, ImageAnnotation, as_number, is_set, read_box

OBJECT_PREFIX = "image/object/"
FIRST_EDGE = f"{OBJECT_PREFIX}bbox/{EDGES[0]}"
MASKS_KEY = f"{OBJECT_PREFIX}mask"
_ONLY_NUMBERS = Message.note(
    "box-classes-only-numbers",
    "{count:box has|boxes have} a class that is only a number, which is stored one higher because 0 is the background",
    "to keep the numbers, name the classes with {--labels:FILE} and {--labels-from:1}",
)
_PER_OBJECT = ("class/text", "class/label", "is_crowd", "difficult", "area", "mask")
KEYS_READ = {
    "image/source_id",
    *(f"{OBJECT_PREFIX}bbox/{edge}" for edge in EDGES),
    *(OBJECT_PREFIX + name for name in _PER_OBJECT),
    *(field.key for field in (KEYPOINT_FIELDS | CORNER_FIELDS).values()),
}


def read_objects(features: Mapping[str, Feature], wanted: Wanted) -> ImageAnnotation:
    def values(key: str) -> list[Any]:
        return list(features[key].values) if key in features else []

    annotation = ImageAnnotation(wanted, Objects([], is_relative=True))
    source_id = b"".join(value for value in values("image/source_id") if isinstance(value, bytes))
    annotation.objects.source_id = int(source_id) if source_id.isdigit() and len(source_id) < 19 else None
    edges = [values(f"{OBJECT_PREFIX}bbox/{edge}") for edge in EDGES]
    lists = {name: values(OBJECT_PREFIX + name) for name in _PER_OBJECT}
    count = len(edges[0])
    if any(len(each) != count for each in edges) or any(len(each) not in (0, count) for each in lists.values()):
        annotation.problem = Problem(Message.error("object-lists-differ", "the lists of its objects differ in length"))
        return annotation
    x, y, visibility, names, _, corner_x, corner_y = (
        values(field.key) for field in (KEYPOINT_FIELDS | CORNER_FIELDS).values()
    )
    # The Object Detection API takes points without a visibility for visible.
    keypoints = _for_each_object([x, y, visibility or [2] * len(x)], count)
    oriented = _for_each_object([corner_x, corner_y], count)
    if wanted.keypoints and count:
        annotation.objects.point_names = _point_names(names[: len(x) // count])
    for index, corners in enumerate(zip(*edges, strict=True)):
        own = {name: each[index] for name, each in lists.items() if each}
        label = own.get("class/text") or own.get("class/label", "")
        box = read_box(label.decode(errors="replace") if isinstance(label, bytes) else str(label), corners, "xyxy", "")
        box.is_crowd, box.is_difficult = is_set(own.get("is_crowd")), is_set(own.get("difficult"))
        if own.get("class/text") and isinstance(own.get("class/label"), int):
            box.label_id = own["class/label"]
        box.area = as_number(own.get("area"))
        annotation.add_points(box, keypoints[index], oriented[index])
        annotation.add(box, Outline(png=own["mask"]) if isinstance(own.get("mask"), bytes) else None)
        if "class/label" in own and not own.get("class/text"):
            annotation.topics.append(_ONLY_NUMBERS)
        if "mask" in own and not wanted.masks:
            annotation.topics.append(OUTLINES_LEFT_OUT)
    return annotation


def _for_each_object(lists: Sequence[list[Any]], count: int) -> Sequence[object]:
    """The points of each object, from a flat list for each of their values."""
    total = len(lists[0])
    if not count or not total:
        return [None] * count
    if total % count or any(len(each) != total for each in lists):
        return [f"{total} points for {count} objects"] * count
    points = list(zip(*lists, strict=True))
    return [points[start : start + total // count] for start in range(0, total, total // count)]


def _point_names(texts: Sequence[object]) -> tuple[str, ...]:
    """Points without names are stored with their numbers."""
    names = tuple(text.decode(errors="replace") if isinstance(text, bytes) else str(text) for text in texts)
    return () if names == tuple(map(str, range(len(names)))) else names
