"""--boxes: a table with a row for each box, or with lists of boxes in each row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ....common.errors import BadRow
from ....common.messages import Message
from ....common.text import quoted
from ....records import box_formats
from ...core import parsing
from ...core.inputs import name_in
from ...core.notes import Note
from ...core.objects import BOXES, MASKS, Wanted
from ...core.rows import Problem
from ...core.source import Piece, SourceRow
from ..reshape import WrappingSource
from . import rows
from .image_rows import Cells, ImageRows, rows_by_image
from .rows import ImageAnnotation
from .segmentations import read_segmentation
from .table_columns import BoxColumns


@dataclass(frozen=True)
class BoxTableSource(WrappingSource):
    columns: BoxColumns
    holder: str  # The column that holds all objects of a row, as Hugging Face's `objects` does.
    key: str  # The column of images, where each box has a row of its own.
    size_columns: tuple[str, str]
    class_names: tuple[str, ...]  # What the table says that its class numbers mean.
    wanted: Wanted
    decimal_comma: bool  # A comma marks decimals even in a number such as 1,234.

    def pieces(self) -> Iterator[Piece]:
        return iter([Piece()]) if self.key else self.inner.pieces()

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        if self.key:
            for each in rows_by_image(self.inner, self.key):
                yield from self._row_of_image(each) if isinstance(each, ImageRows) else [each]
            return
        for item in self.inner.read(piece):
            if isinstance(item, Note) or item.problem:
                yield item
            else:
                yield from self._row_with_lists(item)

    def _row_with_lists(self, row: SourceRow) -> Iterator[SourceRow | Note]:
        found = self._annotation(row.cells)
        found.objects.is_upright = bool(self.holder)  # Hugging Face decodes images upright.
        try:
            for number, cells in enumerate(objects_in(row.cells, self.holder, self.columns), 1):
                self.add_box(cells, f"box {number}", found)
        except BadRow as error:
            found.problem = Problem.of(error)
        yield from found.items(
            row.position, {name: row.cells.get(name) for name in self._own_fields}, f"row {row.position}"
        )

    def _row_of_image(self, image: ImageRows) -> Iterator[SourceRow | Note]:
        first_position, first_cells = image.rows[0]
        found = self._annotation(first_cells)
        for position, cells in image.rows:
            self.add_box(cells, f"row {position}", found)
        found.problem = found.problem or image.difference([name for name in self._own_fields if name != self.key])
        yield from found.items(first_position, image.own_cells(self._own_fields), name_in(first_cells[self.key]))

    @property
    def _own_fields(self) -> list[str]:
        return [name for name in self.info.fields if name not in (BOXES, MASKS)]

    def _annotation(self, cells: Cells) -> ImageAnnotation:
        found = ImageAnnotation(self.wanted)
        found.objects.is_relative = box_formats.is_relative(self.columns.box_format)
        found.objects.declared_size = rows.declared_size(*map(cells.get, self.size_columns))
        return found

    def add_box(self, cells: Cells, name: str, found: ImageAnnotation) -> None:
        columns = self.columns
        values = [self._coordinate(cells.get(column), found) for column in columns.coordinates]
        if all(value == [] or parsing.is_missing_number(value) for value in values):
            return  # The image has no objects.
        box = rows.read_box("", values if len(values) > 1 else values[0], columns.box_format, name)
        try:
            box.label = self._class_of(cells.get(columns.label)) if columns.label else rows.ONLY_CLASS
        except BadRow as error:
            box.fault = str(error)
        box.is_crowd = rows.is_set(cells.get(columns.is_crowd))
        box.is_difficult = rows.is_set(cells.get(columns.is_difficult))
        box.area = None if found.objects.is_relative else max(rows.as_number(cells.get(columns.area)) or 0, 0) or None
        keypoints = as_list(cells.get(columns.keypoints))
        of_corners = [as_list(cells.get(each)) for each in columns.corners]
        corners = of_corners[0] if len(of_corners) == 1 else of_corners
        if columns.coordinates[0] in columns.corners:
            box.corners = (0, 0, 0, 0)  # Those were only the first two corners, and all four give the extent.
        found.add_points(box, *(None if parsing.is_missing_number(each) else each for each in (keypoints, corners)))
        if not box.oriented:
            rows.refuse_angle(box, cells)
        segmentation = as_list(cells.get(columns.segmentation))
        found.add(box, read_segmentation(segmentation, box, found.topics) if self.wanted.masks else None)
        if segmentation and not self.wanted.masks:
            found.topics.append(rows.OUTLINES_LEFT_OUT)

    def _coordinate(self, value: object, found: ImageAnnotation) -> object:
        if not isinstance(value, str) or not parsing.LIKE_THOUSANDS.fullmatch(value.strip()):
            return as_list(value)
        if not self.decimal_comma:
            text = "the comma in {value!r} may mark decimals or thousands"
            remedy = "For decimals use {--decimal:,}; for thousands, take the commas out."
            found.problem = found.problem or Problem(Message.error("comma-unclear", text, remedy, value=value))
        return parsing.real(value, decimal_comma=True)

    def _class_of(self, value: object) -> str:
        label = "" if parsing.is_blank(value) else parsing.label(value)
        return (
            self.class_names[int(label)] if parsing.is_number(label) and int(label) < len(self.class_names) else label
        )


def as_list(value: object) -> object:
    """A cell that holds a list or a dict, as that. Anything else stays as it is."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if not isinstance(value, str) or rows.as_number(value) is not None or parsing.is_missing_number(value):
        return value
    try:
        return parsing.numbers(value).tolist()
    except BadRow:
        parsed = parsing.literal(value.strip())
        return list(parsed) if isinstance(parsed, tuple) else value if parsed is None else parsed


def objects_in(cells: Cells, holder: str, columns: BoxColumns) -> list[Cells]:
    """The objects of a row, which has either a list of dicts or lists side by side."""
    held = as_list(cells.get(holder)) if holder else cells
    if parsing.is_blank(held):
        return []
    if isinstance(held, list) and all(isinstance(each, dict) for each in held):
        return held
    if not isinstance(held, Mapping):
        raise BadRow.of("not-objects", "{held} is not a list of objects", held=quoted(held))
    lists = {name: [] if parsing.is_blank(held.get(name)) else as_list(held[name]) for name in columns.all}
    count = len(first) if isinstance(first := lists[columns.coordinates[0]], list) else -1
    for name, value in lists.items():
        may_be_absent = value == [] and name != columns.label and name not in columns.coordinates
        if not isinstance(value, list) or (len(value) != count and not may_be_absent):
            raise BadRow.of("object-lists-differ", "{name!r} does not have one value for each box", name=name)
    return [
        {name: value[n] for name, value in lists.items() if isinstance(value, list) and value} for n in range(count)
    ]
