"""From a source's rows to typed rows, in batches of bounded size."""

import json
import math
import mmap
import zlib
from contextlib import suppress

import numpy as np

from ....common.errors import BadRow
from ....common.messages import Message
from ...core import names, npy, parsing
from ...core.cells import Array, Cell, Embedded, FileRef, InlineArray, ObjectsCell, RawList
from ...core.job import Job
from ...core.objects import Objects
from ...core.rows import Problem, Row, digest
from ...core.source import SECTION_LINES, SourceRow, section_of
from ...core.split_cells import split_in_cell

BATCH_ROWS = 4096
_BATCH_SCENES = 32  # Each becomes many rows.
_BATCH_CHARACTERS = 4_000_000
_CHARACTERS_A_BOX = 100
_BATCH_SPILL_BYTES = 24_000_000
_LARGEST_INLINE_ARRAY_BYTES = 64
_REPEAT_SLOTS = 1 << 22


class RepeatCounter:
    """Counts how often each first cell has come up.

    Rows that repeat an image would otherwise hash alike, and stay side by side in the shuffle. The table has a fixed
    size, so memory stays flat, and a collision only reorders a row. Each section of a table counts from a number of
    its own, so the result is the same whether one worker reads them or many.
    """

    def __init__(self) -> None:
        self._counts: memoryview | None = None
        self._section = 0

    def count(self, first_cell: Cell, position: int | None) -> int:
        """How many earlier rows had this cell."""
        name = first_cell.digest if isinstance(first_cell, FileRef) else first_cell
        if not isinstance(name, str | int) or name == "":
            return 0
        section = section_of(position) if position else self._section
        if self._counts is None or section != self._section:
            self._section = section
            # Mapped memory is cleared only where it is used, which matters when there are many small files.
            self._counts = memoryview(mmap.mmap(-1, 4 * _REPEAT_SLOTS)).cast("I")
        slot = zlib.crc32(str(name).strip().replace("\\", "/").encode(errors="replace")) % _REPEAT_SLOTS
        self._counts[slot] += 1
        return section * SECTION_LINES + self._counts[slot] - 1


class Packer:
    """Collects one batch. Embedded images and large arrays go to one spill file, and leave a reference in the row."""

    def __init__(self, job: Job) -> None:
        self.rows: list[Row] = []
        self.spilled = bytearray()
        self._job = job
        self._group_column = job.options.group_column or job.person_column
        self._needs_other_cells = job.split_column or self._group_column or job.options.map_image or job.original
        self._spilled_refs: list[FileRef] = []
        self._characters = 0

    @property
    def is_full(self) -> bool:
        return (
            len(self.rows) >= (_BATCH_SCENES if self._job.options.tile else BATCH_ROWS)
            or self._characters > _BATCH_CHARACTERS
            or len(self.spilled) > _BATCH_SPILL_BYTES
        )

    def add(self, input_number: int, source_row: SourceRow) -> Row:
        row = Row(input_number, source_row.position, [], source_row.problem, source_row.repeat, source_row.split)
        row.is_extra, row.earlier = source_row.repeat > 0, source_row.earlier
        for encoder in self._job.encoders:
            column = encoder.column
            value = source_row.cells.get(column.name)
            if type(value) is str and not encoder.item_listing:  # This is all that most text files need.
                self._characters += len(value)
                row.cells.append(value)
                continue
            row.items += encoder.count_items(value)
            try:
                row.cells.append(self._cell(value, column.holds_files, row))
            except (TypeError, ValueError):
                row.cells.append(None)
                row.problem = row.problem or Problem(
                    Message.error(
                        "value-not-storable",
                        "{column}: the value cannot be stored as its column's kind",
                        column=column.name,
                    )
                )
        self.rows.append(row)
        if self._needs_other_cells:
            self._add_other_cells(row, source_row)
        return row

    def _add_other_cells(self, row: Row, source_row: SourceRow) -> None:
        if self._job.split_column and self._job.split_column in source_row.cells:
            split = source_row.cells.get(self._job.split_column)
            row.split = split_in_cell(self._job.split_column, split)
        if self._group_column:
            row.group = group_name(source_row.cells.get(self._group_column))
        if self._job.options.map_image:
            row.extra = self._unstored_cells(row.input, source_row)
        elif self._job.original and self._job.gives_entries:
            row.extra = {names.COPIED_ENTRY: source_row.cells[names.COPIED_ENTRY]}

    def _unstored_cells(self, input_number: int, row: SourceRow) -> dict[str, object]:
        """Each is what it would be in a stored column, and files are left out."""
        stored = {column.name for column in self._job.columns}
        cells: dict[str, object] = {}
        for name, value in row.cells.items():
            if name in stored or isinstance(value, FileRef | Embedded):
                continue
            if isinstance(value, str) and name in self._job.unstored_numbers:
                with suppress(BadRow):
                    decimal_comma = name in self._job.inputs[input_number].decimal_commas
                    value = math.nan if parsing.is_missing_number(value) else parsing.real(value, decimal_comma)
            with suppress(TypeError, ValueError):
                cells[name] = json.loads(json.dumps(value.tolist() if isinstance(value, np.ndarray) else value))
        return cells

    def save_spill(self) -> None:
        """Writes the spill file, and points the rows at it."""
        if self._spilled_refs:
            name = digest("".join(ref.version for ref in self._spilled_refs).encode())
            self._job.work.save_spill(name, bytes(self.spilled))
            for ref in self._spilled_refs:
                ref.path = self._job.work.spill_path(name)

    def _cell(self, value: object, holds_files: bool, row: Row) -> Cell:
        """Raises TypeError or ValueError for a value that the column could never hold."""
        if isinstance(value, str):
            self._characters += len(value)
            return str(value)
        if value is None or type(value) in (int, float, bool):
            return value  # type: ignore[return-value]
        if isinstance(value, Objects):
            self._characters += sum(
                _CHARACTERS_A_BOX + 5 * len(box.keypoints or (box.runs.pairs if box.runs else ()))
                for box in value.boxes
            )
            return ObjectsCell(value)
        if isinstance(value, InlineArray):
            self._characters += len(value.data)
            return value
        if isinstance(value, FileRef | Embedded):
            if not holds_files:
                raise TypeError("a file is in a column that holds none")
            return value if isinstance(value, FileRef) else self._spill(value, row)
        if isinstance(value, np.ndarray):
            if not holds_files:
                return self._cell(value.tolist(), holds_files, row)
            is_small = value.nbytes <= _LARGEST_INLINE_ARRAY_BYTES and value.ndim < 2 and value.dtype.kind in "biuf"
            return InlineArray.of(value) if is_small else self._spill(value, row)
        written = json.dumps(value, ensure_ascii=False)
        self._characters += len(written)
        # Going through JSON turns tuples, enums and other subclasses into the plain types.
        plain: Cell | list[object] | dict[str, object] = json.loads(written)
        if isinstance(plain, list):
            return RawList(plain)
        return written if isinstance(plain, dict) else plain

    def _spill(self, value: Embedded | Array, row: Row) -> FileRef:
        data = value.data if isinstance(value, Embedded) else npy.to_bytes(value)
        content_hash = digest(data)
        name = f"{names.base_name(self._job.inputs[row.input].info.name)}:{row.position or content_hash}"
        ref = FileRef(name, "", len(self.spilled), len(data), version=content_hash, spilled=True)
        if isinstance(value, Embedded):
            ref.name = value.name or name
            ref.digest = content_hash
        self._spilled_refs.append(ref)
        self.spilled += data
        return ref


def group_name(value: object) -> str:
    if isinstance(value, np.ndarray):
        return str(value.tolist())
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    # pandas writes 1 as 1.0 in a column that has a gap.
    return "" if parsing.is_blank(value) else str(value).strip().removesuffix(".0")
