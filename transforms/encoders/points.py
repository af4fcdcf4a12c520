"""Boxes with keypoints or oriented corners, which follow the row's first image as the boxes do."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.errors import BadRow, ShardwrightError
from ...common.messages import Message
from ...common.text import some_of
from ...records import skeleton as skeletons
from ...records.columns.points import BoxesWithPointsColumn, with_points
from ...records.skeleton import Skeleton
from ..core.encoder import ColumnSample, RecordDraft
from ..core.inputs import Input
from ..core.notes import Note
from ..core.objects import Box, Objects
from ..core.options import Options
from .boxes import ROUNDING, BoxesEncoder, read_objects

_OUTSIDE = Message.note(
    "keypoints-outside", "keypoints that lie outside their image or its crop, and become unlabelled"
)
_UPRIGHT = Message.note(
    "corners-of-box", "objects with neither an angle nor four corners, which get the corners of their box"
)


@dataclass(frozen=True)
class BoxesWithPointsEncoder(BoxesEncoder):
    column: BoxesWithPointsColumn

    def conform_points(self, objects: Objects) -> None:
        skeleton = self.column.skeleton
        for box in objects.boxes:
            if len(box.oriented) not in (0, 8):
                box.fault = box.fault or "its corners are not four points"
            if skeleton and skeleton.names and objects.point_names:
                box.rearrange_keypoints(objects.point_names, skeleton.names)
            if skeleton and len(box.keypoints) not in (0, 3 * skeleton.count):
                text = f"it has {len(box.keypoints) // 3} keypoints, and the dataset's objects have {skeleton.count}"
                box.fault = box.fault or text
        if skeleton:
            objects.point_names = skeleton.names

    def point_values(self, boxes: Sequence[Box], record: RecordDraft) -> dict[str, Any]:
        values: dict[str, Any] = {}
        if self.column.skeleton:
            values |= self._keypoints(boxes, self.column.skeleton.count, record)
        if self.column.has_corners:
            values |= _corners(boxes, record)
        return values

    @cached_property
    def _point_names(self) -> list[bytes]:
        assert self.column.skeleton
        return [str(name).encode() for name in self.column.skeleton.names or range(self.column.skeleton.count)]

    def _keypoints(self, boxes: Sequence[Box], count: int, record: RecordDraft) -> dict[str, Any]:
        if not boxes:
            return dict.fromkeys(("keypoint_x", "keypoint_y", "visibility", "keypoint_text", "labelled"), ())
        assert record.geometry and record.objects
        x, y, visibility = np.array([box.keypoints or (0,) * 3 * count for box in boxes]).reshape(-1, 3).T
        if not set(visibility.tolist()) <= {0, 1, 2}:
            raise BadRow.of("keypoint-visibility", "the visibility of a keypoint is not 0, 1 or 2")
        are_pixels = not record.objects.is_relative or record.objects.has_pixel_points
        if are_pixels and 0 < max(x.max(), y.max()) <= 1:
            text = "all its keypoints lie in its first pixel, so they look like fractions, where its boxes are pixels"
            raise BadRow.of("keypoints-like-fractions", text, "Multiply them by the image's size, as with {--map}.")
        x, y = _on_canvas(x, y, record)
        left, top, right, bottom = record.geometry.content
        is_kept = (x >= left - ROUNDING) & (x <= right + ROUNDING) & (y >= top - ROUNDING) & (y <= bottom + ROUNDING)
        is_kept &= visibility > 0
        record.notes += [Note(_OUTSIDE, record.filename)] * (np.count_nonzero(visibility) - np.count_nonzero(is_kept))
        width, height = record.geometry.canvas
        return {
            "keypoint_x": np.where(is_kept, (x / width).clip(0, 1), 0).tolist(),
            "keypoint_y": np.where(is_kept, (y / height).clip(0, 1), 0).tolist(),
            "visibility": (visibility.astype(int) * is_kept).tolist(),
            "keypoint_text": self._point_names * len(boxes),
            "labelled": is_kept.reshape(-1, count).sum(axis=1).tolist(),
        }


def _corners(boxes: Sequence[Box], record: RecordDraft) -> dict[str, Any]:
    """They are not clipped, because that would change the shape that they make."""
    assert record.geometry and record.objects and record.view
    has_other_unit = record.objects.is_relative and record.objects.has_pixel_points
    all_corners = []
    for box in boxes:
        if box.oriented:
            all_corners.append(box.oriented)
            continue
        left, top, right, bottom = np.multiply(box.corners, record.view.size * 2 if has_other_unit else 1)
        all_corners.append((left, top, right, top, right, bottom, left, bottom))
        record.notes.append(Note(_UPRIGHT, record.filename))
    x, y = np.reshape(all_corners, (-1, 2)).T
    x, y = _on_canvas(x, y, record)
    if not (np.abs([x, y]) < 1e15).all():
        raise BadRow.of("corner-far-outside", "a corner is far outside the image")
    width, height = record.geometry.canvas
    return {"corner_x": (x / width).tolist(), "corner_y": (y / height).tolist()}


def _on_canvas(x: NDArray[Any], y: NDArray[Any], record: RecordDraft) -> tuple[NDArray[Any], NDArray[Any]]:
    objects, view, geometry = record.objects, record.view, record.geometry
    assert objects and view and geometry
    width, height = (1, 1) if objects.is_relative and not objects.has_pixel_points else view.size
    return geometry.to_canvas(*geometry.to_whole(x / width, y / height, view.orientation))


def with_wanted_points(encoder: BoxesEncoder, sample: ColumnSample, options: Options) -> BoxesEncoder:
    """A dataset or an export keeps its points without being asked."""
    objects_by_input: dict[int, tuple[Input, list[Objects]]] = {}
    for item in sample.values:
        own = objects_by_input.setdefault(id(item.input), (item.input, []))[1]
        if options.keypoints:
            with suppress(BadRow):
                own.append(read_objects(item.value))
    found = list(filter(None, (_skeleton_of(*each) for each in objects_by_input.values())))
    has_corners = options.oriented_boxes or any(each.info.has_corners for each, _ in objects_by_input.values())
    if options.keypoints and not found:
        raise ShardwrightError.of(
            "keypoints-not-found",
            "{--keypoints} found no object with keypoints among the first rows.",
            "Name the annotations that have them, or leave it out."
            if sample.has_rows
            else "Give WriteDataset like= or sample=.",
        )
    skeleton = skeletons.union(found) if found else None
    if found and not skeleton:
        raise ShardwrightError.of(
            "keypoint-counts-differ",
            "the inputs have {counts} keypoints for an object, and not all name them, so they cannot be matched.",
            "Build them into separate datasets.",
            counts=some_of(dict.fromkeys(str(each.count) for each in found)),
        )
    if skeleton and (problem := skeleton.problem()):
        raise ShardwrightError.of(
            "skeleton-unusable", "the skeleton cannot be used: {problem}.", "Mend the annotations.", problem=problem
        )
    if not (skeleton or has_corners):
        return encoder
    settings = {each.name: getattr(encoder, each.name) for each in fields(encoder)}
    settings["column"] = with_points(encoder.column, skeleton, has_corners)
    return BoxesWithPointsEncoder(**settings)


def _skeleton_of(source: Input, sampled: Sequence[Objects]) -> Skeleton | None:
    """What the input states counts, unless a function gives other points."""
    stated = source.info.skeleton
    if stated and not source.function:
        return stated
    names = tuple(dict.fromkeys(name for objects in sampled for name in objects.point_names))
    counts = Counter(len(box.keypoints) // 3 for objects in sampled for box in objects.boxes if box.keypoints)
    seen = skeletons.named(names) if names else Skeleton(counts.most_common(1)[0][0]) if counts else None
    is_as_stated = stated and (not seen or (seen.count == stated.count and seen.names in ((), stated.names)))
    return stated if is_as_stated else seen
