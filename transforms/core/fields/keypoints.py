"""An object's keypoints: an x, a y and a visibility each."""

import math
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ....common.errors import BadRow
from ....common.messages import Message
from ....common.text import quoted
from ....records.columns import Column
from ....records.columns.points import KEYPOINT_FIELDS, KEYPOINTS, skeleton_of
from ...images.outlines import Outline
from ..objects import Box, Objects
from .base import FARTHEST, ROUNDING, ObjectField, Placing, as_numbers

_OUTSIDE = Message.note(
    "keypoints-outside",
    "{count:keypoint lies|keypoints lie} outside the image or its crop, and {count:is|are} stored as unlabelled",
    "if a crop is the cause, add {--fit:pad}",
)
_Flat = tuple[float, ...]


class Keypoints(ObjectField):
    name = KEYPOINTS
    left_out = Message.note(
        "keypoints-left-out",
        "{count:object has|objects have} keypoints, which are left out",
        "to store them, add {--keypoints}",
    )

    def is_in(self, box: Box) -> bool:
        return bool(box.keypoints)

    def parse(self, value: object, box: Box, outlines: list[Outline]) -> None:
        if value is not None:
            set_keypoints(box, value)

    def listed(self, placing: Placing, extents: NDArray[np.float64]) -> Any:
        boxes = placing.objects.boxes
        count = max((len(box.keypoints) // 3 for box in boxes), default=len(placing.objects.point_names))
        flat = [box.keypoints + (0,) * (3 * count - len(box.keypoints)) for box in boxes]
        points = np.array(flat, np.float64).reshape(len(boxes), count, 3)
        points[:, :, :2] = placing.upright(points[:, :, :2], placing.points_are_fractions)
        return points

    def conform(self, objects: Objects, column: Column) -> None:
        skeleton = skeleton_of(column)
        assert skeleton
        for box in objects.boxes:
            if skeleton.names and objects.point_names:
                box.rearrange_keypoints(objects.point_names, skeleton.names)
            if len(box.keypoints) not in (0, 3 * skeleton.count):
                text = f"it has {len(box.keypoints) // 3} keypoints, and the dataset's objects have {skeleton.count}"
                box.fault = box.fault or text
        objects.point_names = skeleton.names

    def features(self, placing: Placing, column: Column) -> dict[str, Any]:
        boxes, skeleton = placing.objects.boxes, skeleton_of(column)
        assert skeleton
        if not boxes:
            return dict.fromkeys(KEYPOINT_FIELDS, ())
        x, y, visibility = np.array([box.keypoints or (0,) * 3 * skeleton.count for box in boxes]).reshape(-1, 3).T
        if not set(visibility.tolist()) <= {0, 1, 2}:
            raise BadRow.of("keypoint-visibility", "the visibility of a keypoint is not 0, 1 or 2")
        if not placing.points_are_fractions and 0 < max(x.max(), y.max()) <= 1:
            text = "all its keypoints lie in its first pixel, so they look like fractions, where its boxes are pixels"
            raise BadRow.of("keypoints-like-fractions", text, "Multiply them by the image's size, as with {--map}.")
        x, y = placing.on_canvas(x, y)
        left, top, right, bottom = placing.geometry.content
        is_kept = (x >= left - ROUNDING) & (x <= right + ROUNDING) & (y >= top - ROUNDING) & (y <= bottom + ROUNDING)
        is_kept &= visibility > 0
        placing.topics += [_OUTSIDE] * (np.count_nonzero(visibility) - np.count_nonzero(is_kept))
        width, height = placing.geometry.canvas
        return {
            "keypoint_x": np.where(is_kept, (x / width).clip(0, 1), 0).tolist(),
            "keypoint_y": np.where(is_kept, (y / height).clip(0, 1), 0).tolist(),
            "visibility": (visibility.astype(int) * is_kept).tolist(),
            "keypoint_text": _point_names(skeleton.names, skeleton.count) * len(boxes),
            "labelled": is_kept.reshape(-1, skeleton.count).sum(axis=1).tolist(),
        }


@lru_cache(maxsize=1)
def _point_names(names: tuple[str, ...], count: int) -> list[bytes]:
    return [str(name).encode() for name in names or range(count)]


def _flat_keypoints(value: object) -> tuple[float, ...] | None:
    with suppress(msgspec.ValidationError):  # Files have this form, and NumPy would take several times as long.
        return msgspec.convert(value, _Flat)
    points = as_numbers(value)
    if points is not None and points.shape[1:] == (2,):
        points = np.column_stack([points, np.full(len(points), 2)])
    return (
        tuple(points.ravel().tolist())
        if points is not None and points.ndim and points.shape[1:] in ((), (3,))
        else None
    )


def set_keypoints(box: Box, value: object) -> None:
    """Takes an x, a y and a visibility for each point, flat or nested, or else pairs. NaN makes a point unlabelled."""
    flat = _flat_keypoints(value)
    if flat is None or len(flat) % 3:
        box.fault = box.fault or f"its keypoints, {quoted(value)}, are not an x, a y and a visibility each"
        return
    if math.isnan(sum(flat)):
        points = np.reshape(flat, (-1, 3))
        flat = tuple(np.where(np.isnan(points).any(axis=1, keepdims=True), 0, points).ravel().tolist())
    if not set(flat[2::3]) <= {0, 1, 2}:
        box.fault = box.fault or "the visibility of one of its keypoints is not 0, 1 or 2"
    elif math.hypot(*flat) >= FARTHEST:
        box.fault = box.fault or "one of its keypoints is infinitely far away"
    else:
        box.keypoints = flat
