"""Text, whole numbers and floats."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...common.errors import BadRow
from ...common.text import printable, quoted
from ...records import example
from ...records.columns.scalars import FloatColumn, IntColumn, TextColumn
from ..core import parsing
from ..core.cells import Cell
from ..core.encoder import CellContext, ColumnSample, Content, Encoder, RecordDraft
from ..core.options import Options

_VALUES_CHECKED_FOR_ROUNDING = 100


@dataclass(frozen=True)
class TextEncoder(Encoder):
    column_type = TextColumn

    def parse(self, value: object, context: CellContext) -> Cell:
        return parsing.text(value)

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        assert isinstance(cell, str)
        record.features.append(example.feature(self.keys["value"], "bytes", [cell.encode()]))


@dataclass(frozen=True)
class IntEncoder(Encoder):
    column_type = IntColumn
    may_be_absent_from_test = False

    def parse(self, value: object, context: CellContext) -> Cell:
        if parsing.is_blank(value):
            raise context.blank_cell()
        return parsing.integer(value)

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        record.features.append(example.feature(self.keys["value"], "int64", [cell]))


@dataclass(frozen=True)
class FloatEncoder(Encoder):
    column_type = FloatColumn

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[str]) -> Self:
        first_values = sample.values[:_VALUES_CHECKED_FOR_ROUNDING]
        if not sample.is_declared and any(_loses_digits(item.value) for item in first_values):
            notes.append(
                f"{quoted(sample.name)} is rounded to float32; "
                f"--column {printable(sample.name)}=array:float64 keeps every digit"
            )
        return cls(FloatColumn(sample.name))

    def parse(self, value: object, context: CellContext) -> Cell:
        if parsing.is_blank(value) and not isinstance(value, float):
            if context.may_be_unlabelled:
                return math.nan
            raise context.blank_cell("the cell is blank; write nan if that is meant")
        return parsing.real(value, context.decimal_comma)

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        record.features.append(example.feature(self.keys["value"], "float", [cell]))


def _loses_digits(value: object) -> bool:
    try:
        number = parsing.real(value, decimal_comma="," in str(value))
    except BadRow:
        return False
    rounded = np.float32(number)
    # 0.1 is not a float32 either, but it prints the same once it is one.
    return number not in (float(rounded), float(str(rounded)))
