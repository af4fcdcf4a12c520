"""The ways to write a box as four numbers. Each also has a `rel_` form, in fractions of the image's size."""

from collections.abc import Sequence
from typing import Any

_IN_PIXELS = ("xyxy", "yxyx", "xywh", "center_xywh")
BOX_FORMATS = (*_IN_PIXELS, *(f"rel_{name}" for name in _IN_PIXELS))


def is_relative(box_format: str) -> bool:
    return box_format.startswith("rel_")


def layout_of(box_format: str) -> str:
    return box_format.removeprefix("rel_")


def to_corners(numbers: Sequence[float], box_format: str) -> tuple[float, float, float, float]:
    """Left, top, right and bottom, in the same unit as the numbers."""
    layout = layout_of(box_format)
    if layout == "xyxy":
        left, top, right, bottom = numbers
    elif layout == "yxyx":
        top, left, bottom, right = numbers
    else:
        left, top, width, height = numbers
        if layout == "center_xywh":
            left, top = left - width / 2, top - height / 2
        right, bottom = left + width, top + height
    return left, top, right, bottom


def from_corners(left: Any, top: Any, right: Any, bottom: Any, box_format: str) -> tuple[Any, Any, Any, Any]:
    """The reverse of `to_corners`, for NumPy's arrays or TensorFlow's tensors."""
    layout = layout_of(box_format)
    if layout == "xyxy":
        return left, top, right, bottom
    if layout == "yxyx":
        return top, left, bottom, right
    if layout == "xywh":
        return left, top, right - left, bottom - top
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
