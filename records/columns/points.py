"""Boxes whose objects also have keypoints, under the Object Detection API's keys, or four corners, or both."""

from dataclasses import dataclass
from typing import Any

from ..skeleton import Skeleton
from .base import Column, Field, Figure, StoredValues
from .boxes import IMAGE_SIZE, LABELS, PREFIX, BoxesColumn, PerObject

KEYPOINTS, CORNERS = "keypoints", "corners"  # The keys of a reader's row.
KEYPOINT_FIELDS = {
    "keypoint_x": Field(f"{PREFIX}/keypoint/x", "float", single=False),
    "keypoint_y": Field(f"{PREFIX}/keypoint/y", "float", single=False),
    "visibility": Field(f"{PREFIX}/keypoint/visibility", "int64", single=False),
    "keypoint_text": Field(f"{PREFIX}/keypoint/text", "bytes", single=False),
    "labelled": Field(f"{PREFIX}/keypoint/num", "int64", single=False),
}
CORNER_FIELDS = {
    "corner_x": Field(f"{PREFIX}/corner/x", "float", single=False),
    "corner_y": Field(f"{PREFIX}/corner/y", "float", single=False),
}


@dataclass(frozen=True)
class BoxesWithPointsColumn(BoxesColumn):
    skeleton: Skeleton | None = None  # It is set if the objects have keypoints.
    has_corners: bool = False

    def fields(self) -> dict[str, Field]:
        return (
            super().fields() | (KEYPOINT_FIELDS if self.skeleton else {}) | (CORNER_FIELDS if self.has_corners else {})
        )

    def point_columns(self) -> tuple[Column, ...]:
        columns: list[Column] = []
        if self.skeleton:
            shape = (None, self.skeleton.count, 3)
            columns.append(_Keypoints(KEYPOINTS, dtype="float32", shape=shape, skeleton=self.skeleton))
        if self.has_corners:
            columns.append(_Corners(CORNERS, dtype="float32", shape=(None, 4, 2)))
        return tuple(columns)

    def describe(self) -> str:
        parts = [f"{self.skeleton.count:,} keypoints"] if self.skeleton else []
        if self.has_corners:
            parts.append("four corners")
        return f"{super().describe()} with {' and '.join(parts)}"

    def manifest_problem(self) -> str | None:
        return super().manifest_problem() or (self.skeleton.problem() if self.skeleton else None)


class _Points(PerObject):
    """Its features are flat lists: x and y as fractions of the image, and perhaps a third."""

    def fields_to_read(self) -> dict[str, Field]:
        return {**self.fields(), **IMAGE_SIZE, "labels": LABELS}

    def decode(self, stored: StoredValues) -> Any:
        import numpy as np

        objects, points = len(stored["labels"]), self.shape[1] or 0
        for role, field in self.fields().items():
            if len(stored[role]) != objects * points:
                raise ValueError(f"{field.key} has {len(stored[role])} values for {objects} objects of {points} points")
        values = np.array([stored[role] for role in self.fields()], np.float32)
        if not np.isfinite(values).all():
            raise ValueError("a point is not a number")
        values[:2] *= np.array([[stored["width"]], [stored["height"]]], np.float32)
        return np.ascontiguousarray(values.T).reshape(objects, points, len(values))

    def tf_roles(self) -> list[str]:
        return [*self.fields(), *IMAGE_SIZE]

    def decode_tf(self, stored: StoredValues) -> Any:
        import tensorflow as tf

        x, y, *others = (tf.cast(stored[role], tf.float32) for role in self.fields())
        width, height = tf.cast(stored["width"], tf.float32), tf.cast(stored["height"], tf.float32)
        return tf.reshape(tf.stack([x * width, y * height, *others], axis=-1), (-1, *self.shape[1:]))


@dataclass(frozen=True)
class _Keypoints(_Points):
    skeleton: Skeleton = Skeleton(1)

    def fields(self) -> dict[str, Field]:
        return {role: KEYPOINT_FIELDS[role] for role in ("keypoint_x", "keypoint_y", "visibility")}

    def decode(self, stored: StoredValues) -> Any:
        if not set(stored["visibility"]) <= {0, 1, 2}:
            raise ValueError("a keypoint's visibility is not 0, 1 or 2")
        if not all(0 <= fraction <= 1 for role in ("keypoint_x", "keypoint_y") for fraction in stored[role]):
            raise ValueError("a keypoint does not lie between 0 and 1")
        return super().decode(stored)

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_keypoints(value, self.skeleton.edges)


class _Corners(_Points):
    def fields(self) -> dict[str, Field]:
        return CORNER_FIELDS

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_corners(value)


def skeleton_of(column: Column | None) -> Skeleton | None:
    return column.skeleton if isinstance(column, BoxesWithPointsColumn) else None


def has_corners(column: Column | None) -> bool:
    return isinstance(column, BoxesWithPointsColumn) and column.has_corners


def with_points(column: Column, skeleton: Skeleton | None, corners: bool) -> BoxesColumn:
    """The same boxes, with just these points."""
    common = (column.name, column.key, column.dtype, column.shape, column.formats, column.classes)
    if skeleton or corners:
        return BoxesWithPointsColumn(*common, skeleton=skeleton, has_corners=corners)
    return BoxesColumn(*common)
