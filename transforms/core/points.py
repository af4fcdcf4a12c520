"""Reading an object's keypoints and oriented corners from loosely typed values."""

import math
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...common.messages import Message
from ...common.text import quoted
from .objects import Box

KEYPOINTS_LEFT_OUT = Message.note(
    "keypoints-left-out", "objects whose keypoints are left out ({--keypoints} stores them)"
)
CORNERS_LEFT_OUT = Message.note(
    "boxes-turned", "rotated boxes, stored as their upright extent ({--oriented-boxes} stores their corners too)"
)
_FARTHEST = 1e15
_Flat = tuple[float, ...]


def _numbers(value: object) -> NDArray[np.float64] | None:
    try:
        return np.array(value, np.float64) if isinstance(value, list | tuple | np.ndarray) else None
    except (TypeError, ValueError, OverflowError):
        return None


def _flat_keypoints(value: object) -> tuple[float, ...] | None:
    with suppress(msgspec.ValidationError):  # Files have this form, and NumPy would take several times as long.
        return msgspec.convert(value, _Flat)
    points = _numbers(value)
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
    elif math.hypot(*flat) >= _FARTHEST:
        box.fault = box.fault or "one of its keypoints is infinitely far away"
    else:
        box.keypoints = flat


def set_corners(box: Box, value: object) -> None:
    """A box that has no extent yet gets that of the corners."""
    corners = _numbers(value)
    if corners is None or corners.shape not in ((8,), (4, 2)) or not (np.abs(corners) < _FARTHEST).all():
        box.fault = box.fault or f"its corners, {quoted(value)}, are not four points"
        return
    box.oriented = tuple(corners.ravel().tolist())
    if not any(box.corners):
        xs, ys = box.oriented[::2], box.oriented[1::2]
        box.corners = min(xs), min(ys), max(xs), max(ys)


def four_corners(polygon: Sequence[float]) -> Sequence[float] | None:
    """The polygon, if it has four points. Some tools repeat the first at the end."""
    return polygon[:8] if len(polygon) == 8 or (len(polygon) == 10 and polygon[:2] == polygon[8:]) else None
