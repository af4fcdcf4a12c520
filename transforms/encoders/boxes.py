"""Boxes, and a mask for each of them. Both follow the row's first image."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import msgspec

from ...common.errors import BadRow, ShardwrightError
from ...common.messages import Message
from ...records import example
from ...records.columns.base import Field
from ...records.columns.boxes import EDGES, BoxesColumn, InstanceMasksColumn
from ...records.columns.points import has_corners, skeleton_of
from ...records.geometry import Corners, Geometry
from ...records.manifest import DROPPED_BOXES
from ..core import box_sense, parsing, runs
from ..core.cells import Cell, ObjectsCell
from ..core.class_map import ClassMap
from ..core.encoder import CellContext, ColumnSample, Content, Encoder, ObservedShape, RecordDraft
from ..core.fields import CORNERS_FIELD, KEYPOINTS_FIELD, MASKS_FIELD, ObjectField, Placing, wanted_fields
from ..core.fields.base import ROUNDING
from ..core.inputs import Input
from ..core.notes import Note
from ..core.objects import Box, Objects, Wanted
from ..core.options import Options
from ..images import boxes as placing
from ..images.boxes import View
from ..images.outlines import read_outlines
from .labels import LabelEncoder, only_classes

_THINNEST = 1e-6  # As a fraction of the image. A float32 could not tell the edges of a thinner box apart.
_STATED_ID = "id "  # It starts the name of a counter, which goes on with a number and a class.
_UNDER_A_PIXEL = Message.warning(
    "boxes-under-a-pixel",
    "{count:box is|boxes are} smaller than one pixel of the image",
    "check the annotations, and the format that {--boxes} names",
)
_UNCLEAR_ORIENTATION = Message.note(
    "orientation-unclear",
    "{count:image has|images have} an EXIF orientation, and nothing says whether the boxes were drawn before or after "
    "that turn, so they are taken to fit the image as it is stored",
    "check them in the report, and if they are out of place, try {--ignore-exif}",
)


class _Placed(NamedTuple):
    box: Box
    corners: Corners  # As fractions of the stored image.
    area: float


class _Unplaced(Exception):
    """Why a box is dropped."""


@dataclass(frozen=True)
class BoxesEncoder(LabelEncoder):
    column_type = BoxesColumn
    item_listing = DROPPED_BOXES

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[Message]) -> Self:
        column = BoxesColumn(sample.name, dtype="float32", shape=(None, 4), classes=only_classes(sample))
        return cls(column, separators="", numbered=False, minus_one_is_a_class=True, refuses_lists=False)

    def labels_in(self, values: Sequence[object]) -> Iterable[str]:
        for value in values:
            try:
                yield from (str(box.label) for box in read_objects(value).boxes if box.label != "")
            except BadRow:
                continue

    def parse(self, value: object, context: CellContext) -> Cell:
        objects = read_objects(value)
        for box in objects.boxes:
            label = parsing.label(box.label)
            box.label = self.class_of(label) if label else ""
            if not math.isfinite(sum(box.corners) + (box.area or 0)):
                box.fault = box.fault or "its coordinates or its area are not finite"
        context.input.apply_exif_proof(objects)
        for field in self._point_fields:
            field.conform(objects, self.column)
        objects.check_all_are_read()
        return ObjectsCell(objects)

    @cached_property
    def _point_fields(self) -> list[ObjectField]:
        return wanted_fields(Wanted(keypoints=bool(skeleton_of(self.column)), corners=has_corners(self.column)))

    @cached_property
    def _features(self) -> dict[str, Field]:
        return self.column.fields()

    def count_items(self, value: object) -> int:
        if isinstance(value, Objects):
            return len(value.boxes)
        objects = parsing.literal(value) if isinstance(value, str) else value
        boxes = objects.get("boxes") if isinstance(objects, dict) else None
        return len(boxes) if isinstance(boxes, list | tuple) else 0

    def item_name(self, index: int) -> str:
        return f"box {index + 1}"

    def tally(self, cells: Iterable[Cell]) -> Counter[str]:
        all_objects = [cell.objects for cell in cells if isinstance(cell, ObjectsCell)]
        counts = box_sense.count_sizes(all_objects)
        boxes = (box for objects in all_objects for box in objects.boxes)
        counts.update(f"{_STATED_ID}{box.label_id} {box.label}" for box in boxes if box.label_id is not None)
        return counts

    def stated_ids(self, counts: Counter[str]) -> dict[str, int]:
        pairs = (key.removeprefix(_STATED_ID).split(" ", 1) for key in counts if key.startswith(_STATED_ID))
        return {name: number for number, name in sorted(((int(text), name) for text, name in pairs), reverse=True)}

    def check_tally(self, source: Input, counts: Counter[str], options: Options) -> None:
        box_sense.check_sizes(source.info, counts, options.boxes)

    def check_records(self, counts: Counter[str], inputs: Sequence[Input]) -> None:
        for number, source in enumerate(inputs):
            box_sense.check_placed(number, source.info, counts)

    def meaning(self, cell: Cell) -> object:
        """The ids of images and boxes are left out, because exporting the same annotations again may change them."""
        assert isinstance(cell, ObjectsCell)
        return [box.meaning for box in cell.objects.boxes]

    def class_names(self, cell: Cell) -> Sequence[str]:
        boxes = cell.objects.boxes if isinstance(cell, ObjectsCell) else []
        return [str(box.label) for box in boxes if box.label]

    def renamed(self, cell: Cell, class_map: ClassMap) -> Cell:
        for number, box in enumerate(cell.objects.boxes if isinstance(cell, ObjectsCell) else [], 1):
            old_name = str(box.label)
            box.label = class_map.new_name(old_name) if old_name else ""
            if old_name and not box.label:
                box.name = f"{box.name or f'box {number}'} ({old_name})"
                box.fault = box.fault or str(class_map.why_dropped(old_name))
        return cell

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        assert isinstance(cell, ObjectsCell) and record.geometry is not None
        objects, geometry = cell.objects, record.geometry
        if record.was_reshaped:
            raise ShardwrightError.of(
                "reshaped-with-boxes",
                "{--map-image} changed the size of an image, so its boxes would no longer fit it.",
                "Keep the size, and use {--resize} and {--fit}, which move boxes too.",
            )
        view = placing.annotated_view(geometry, record.exif_orientation, objects)
        if view.is_guess and objects.boxes and not objects.is_as_stored:
            record.notes.append(Note(_UNCLEAR_ORIENTATION, record.filename))
        if geometry.orientation != 1 and (view.is_proof or (view.is_guess and objects.boxes)):
            record.counts[box_sense.view_counter(record.input, view.is_proof, is_turned=view.orientation != 1)] = 1
        placed = []
        record.counts.update(clipped=0, reordered=0)
        for number, box in enumerate(objects.boxes, 1):
            if box.runs and not any(box.corners):
                pixels = runs.draw(box.runs, view.size)
                box = msgspec.structs.replace(box, corners=runs.extent(pixels), area=float(sum(box.runs.pairs[1::2])))
            try:
                placed.append(_place(box, objects, view, geometry, record))
            except _Unplaced as reason:
                label = f" ({box.label})" if box.label else ""
                record.left_out.append((DROPPED_BOXES, f"{box.name or f'box {number}'}{label}: {reason}"))
        record.counts.update(written=len(placed), empty_records=int(not placed))
        record.view, record.objects = view, msgspec.structs.replace(objects, boxes=[each.box for each in placed])
        self._add_features(placed, objects.source_id or 0, record)

    def _add_features(self, placed: Sequence[_Placed], source_id: int, record: RecordDraft) -> None:
        ids = [self.class_id(str(each.box.label)) for each in placed]
        values = {
            "value": [class_id + 1 for class_id in ids],
            "text": [self.column.classes[class_id].encode() for class_id in ids],
            **{edge: [each.corners[index] for each in placed] for index, edge in enumerate(EDGES)},
            "area": [each.area for each in placed],
            "is_crowd": [int(each.box.is_crowd) for each in placed],
            "difficult": [int(each.box.is_difficult) for each in placed],
            "source_id": [str(source_id).encode()],
            **self._point_values(record),
        }
        for role, field in self._features.items():
            record.features.append(example.feature(field.key, field.type, values[role]))
        record.class_ids[self.column.name] = ids

    def _point_values(self, record: RecordDraft) -> dict[str, Any]:
        """The features of the boxes' points, by role."""
        assert record.objects and record.view and record.geometry
        values: dict[str, Any] = {}
        placed = Placing(record.objects, record.view, record.geometry)
        for field in (KEYPOINTS_FIELD, CORNERS_FIELD):
            if field in self._point_fields:
                values |= field.features(placed, self.column)
            else:
                placed.topics += [field.left_out for box in record.objects.boxes if field.is_in(box)]
        record.notes += [Note(topic, record.filename) for topic in placed.topics]
        return values


def read_objects(value: object) -> Objects:
    if isinstance(value, Objects):
        return value
    if parsing.is_blank(value):
        return Objects([])
    try:
        return msgspec.json.decode(value, type=Objects) if isinstance(value, str) else msgspec.convert(value, Objects)
    except (msgspec.DecodeError, UnicodeError) as error:
        remedy = "To read a table's own coordinates, use {--boxes:FORMAT}."
        raise BadRow.of("not-objects", "it does not hold objects ({error})", remedy, error=error) from None


def _place(box: Box, objects: Objects, view: View, geometry: Geometry, record: RecordDraft) -> _Placed:
    if box.fault:
        raise _Unplaced(box.fault)
    width, height = (1, 1) if objects.is_relative else view.size
    left, top, right, bottom = box.corners
    whole = placing.in_whole((left / width, top / height, right / width, bottom / height), view, geometry)
    in_image = placing.clipped(whole, (0, 0, *geometry.upright))
    uncropped = placing.on_canvas(in_image, geometry)
    visible = placing.clipped(uncropped, geometry.content)
    # A tile sees each object of its scene that it holds, so the shares stay about the same.
    record.count(box_sense.placed_counter(record.input, placing.area_of(in_image) < 0.9 * placing.area_of(whole)))
    if not placing.area_of(whole):
        raise _Unplaced("it has no area")
    if not placing.area_of(in_image):
        raise _Unplaced("it lies outside the image")
    if not placing.area_of(visible):
        raise _Unplaced("it lies outside the crop")
    canvas_width, canvas_height = geometry.canvas
    fractions = (
        visible[0] / canvas_width,
        visible[1] / canvas_height,
        visible[2] / canvas_width,
        visible[3] / canvas_height,
    )
    if min(fractions[2] - fractions[0], fractions[3] - fractions[1]) < _THINNEST:
        raise _Unplaced("next to nothing of it is in the image")
    if box.corners[0] > box.corners[2] or box.corners[1] > box.corners[3]:
        record.counts["reordered"] += 1
        record.notes.append(
            Note(
                Message.note(
                    "boxes-reordered",
                    "{count:box has its|boxes have their} corners the wrong way round, and the corners are sorted",
                    "check the result in the report",
                ),
                record.filename,
            )
        )
    if max(whole[2] - whole[0], whole[3] - whole[1]) < 1:
        record.notes.append(Note(_UNDER_A_PIXEL, record.filename))
    if _differ(whole, in_image) or _differ(uncropped, visible):
        record.counts["clipped"] += 1
        record.notes.append(
            Note(
                Message.note(
                    "boxes-clipped",
                    "{count:box is|boxes are} clipped to the image, or to its crop",
                    "if that is unexpected, check the result in the report",
                ),
                record.filename,
            )
        )
    # An object's own area shrinks and grows with its box.
    fraction_of_box = box.area / placing.area_of(in_image) if box.area else 1
    return _Placed(box, fractions, placing.area_of(visible) * fraction_of_box)


def _differ(one: Corners, other: Corners) -> bool:
    return one != other and any(abs(a - b) > ROUNDING for a, b in zip(one, other, strict=True))


@dataclass(frozen=True)
class InstanceMasksEncoder(Encoder):
    """Its cell is a packed list of outlines. Those are large, so they travel through the work folder as a file."""

    column_type = InstanceMasksColumn

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[Message]) -> Self:
        return cls(InstanceMasksColumn(sample.name, dtype="uint8", shape=(None, None, None)))

    def parse(self, value: object, context: CellContext) -> Cell:
        return None if parsing.is_blank(value) else context.file_ref(value)

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        assert record.view and record.geometry and record.objects
        outlines = read_outlines(content) if isinstance(content, bytes) else []
        placed = Placing(record.objects, record.view, record.geometry, outlines)
        files = MASKS_FIELD.features(placed, self.column)["value"]
        record.features.append(example.feature(self.keys["value"], "bytes", files))
        width, height = record.geometry.canvas
        record.shapes[self.column.name] = ObservedShape((None, height, width))
