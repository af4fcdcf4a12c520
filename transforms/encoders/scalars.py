"""Text, whole numbers and floats."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...common.errors import BadRow
from ...common.messages import Message
from ...common.paths import is_absolute_path, shortened, without_homes
from ...common.text import printable, quoted
from ...records import example
from ...records.columns.scalars import FloatColumn, IntColumn, TextColumn
from ..core import names, parsing
from ..core.cells import Cell
from ..core.encoder import CellContext, ColumnSample, Content, Encoder, RecordDraft
from ..core.options import Options


@dataclass(frozen=True)
class TextEncoder(Encoder):
    shortens_paths: bool = field(default=False, repr=False)  # A cell may say where a file was on the user's machine.

    column_type = TextColumn

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[Message]) -> Self:
        lists = [item.value for item in sample.values[:100] if _is_list_of_names(item.value)]
        if not sample.is_declared and len(lists) * 2 > len(sample.values[:100]):
            declaration = f"{printable(sample.name)}=multilabel"
            notes.append(
                Message.note(
                    "lists-as-text",
                    "{column!r} holds lists, and is stored as text",
                    "if they are labels, add {--column:{declaration}}",
                    column=sample.name,
                    declaration=declaration,
                )
            )
        texts = [item.value.strip() for item in sample.values if isinstance(item.value, str)]
        words = [text for text in texts if not parsing.DECIMAL.fullmatch(text)]
        if not sample.is_declared and words and len(words) * 2 < len(texts):
            notes.append(
                Message.note(
                    "numbers-as-text",
                    "{column!r} is stored as text, because it has {word!r} among its numbers",
                    "to store numbers, leave such cells blank",
                    column=sample.name,
                    word=words[0],
                )
            )
        if sample.is_declared:
            return cls(TextColumn(sample.name))
        if any(shortened(text) != text for text in texts):
            notes.append(
                Message.note(
                    "paths-shortened",
                    "{column!r} holds absolute paths, of which only the ends are stored",
                    "to keep them whole, add {--column:{column}=text}",
                    column=sample.name,
                )
            )
        return cls(TextColumn(sample.name), shortens_paths=True)

    def parse(self, value: object, context: CellContext) -> Cell:
        text = parsing.text(value)
        if not self.shortens_paths:
            return text
        return context.input.locator.stored_name(text) if is_absolute_path(text) else without_homes(text)

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        assert isinstance(cell, str)
        record.features.append(example.feature(self.keys["value"], "bytes", [cell.encode()]))


@dataclass(frozen=True)
class FloatEncoder(Encoder):
    is_declared: bool = field(repr=False)
    may_round: bool = field(default=False, repr=False)  # The user chose float32, or the dataset has it already.

    column_type = FloatColumn

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[Message]) -> Self:
        return cls(FloatColumn(sample.name), sample.is_declared, may_round=sample.is_declared or bool(sample.old))

    def parse(self, value: object, context: CellContext) -> Cell:
        if not parsing.is_missing_number(value):
            number = parsing.real(value, context.decimal_comma)
            if isinstance(number, float) and not self.may_round and parsing.loses_units_as_float32(number):
                text = "{number} is too large for float32 to keep it apart from its neighbours"
                remedy = "Use {--column:{name}=array:float64}, or {--column:{name}=float} to round it."
                raise BadRow.of("too-large-for-float32", text, remedy, number=number, name=self.column.name)
            return number
        if not context.may_be_unlabelled and names.like(names.CLASS, self.column.name):
            raise BadRow.of("no-label", "the value is missing, and only a test split may be unlabelled")
        return math.nan

    def remark(self, cell: Cell) -> Message | None:
        assert isinstance(cell, int | float)
        if math.isnan(cell):
            return Message.note(
                "blank-numbers",
                "{count:number is|numbers are} blank in {name!r}, and stored as NaN",
                "fill in the blanks, or mask NaN when you train",
                name=self.column.name,
            )
        if not self.is_declared and parsing.loses_digits_as_float32(cell):
            return Message.note(
                "numbers-rounded",
                "{count:number is|numbers are} rounded to float32 in {name!r}",
                "to keep every digit, add {--column:{name}=array:float64}",
                name=self.column.name,
            )
        return None

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        record.features.append(example.feature(self.keys["value"], "float", [cell]))


@dataclass(frozen=True)
class IntEncoder(Encoder):
    """Unless the column was declared, a later gap or fraction turns all of it into floats."""

    is_declared: bool = field(repr=False)

    column_type = IntColumn
    may_be_absent_from_test = False

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[Message]) -> Self:
        return cls(IntColumn(sample.name), sample.is_declared)

    def parse(self, value: object, context: CellContext) -> Cell:
        with suppress(BadRow):
            return parsing.integer(value)
        number = self.widened().parse(value, context)
        if self.is_declared or isinstance(number, int):
            remedy = "To allow gaps and fractions, use {--column:{name}=float}."
            raise BadRow.of(
                "not-a-whole-number",
                "{value} is not a whole number of 64 bits",
                remedy,
                value=quoted(value),
                name=self.column.name,
            )
        return number

    def needs_widening(self, cell: Cell) -> bool:
        return isinstance(cell, float)

    def widened(self) -> Encoder:
        return _WidenedIntEncoder(FloatColumn(self.column.name, self.column.key), is_declared=False)

    def remark(self, cell: Cell) -> Message | None:
        return self.widened().remark(cell) if isinstance(cell, float) else None

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        record.features.append(example.feature(self.keys["value"], "int64", [cell]))


@dataclass(frozen=True)
class _WidenedIntEncoder(FloatEncoder):
    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        if isinstance(cell, int) and float(np.float32(cell)) != cell:
            raise BadRow.of(
                "too-large-for-float32",
                "{cell} does not fit float32, which the column's gaps or fractions need",
                "Use {--column:{column}=array:float64}, or {--column:{column}=text}.",
                cell=cell,
                column=self.column.name,
            )
        super().encode(cell, content, record)


def _is_list_of_names(value: object) -> bool:
    items = parsing.literal(value.strip()) if isinstance(value, str) and parsing.is_list(value) else value
    return isinstance(items, list) and all(isinstance(item, str) for item in items)
