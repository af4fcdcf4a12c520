"""Arrays: written in a cell, held in a table, or in a .npy file of their own."""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...common.errors import BadRow, ShardwrightError
from ...common.messages import Message
from ...common.text import printable
from ...records import example
from ...records.catalogue import Entry
from ...records.columns.array import ArrayColumn
from ...records.columns.base import StoredValues
from ..core import parsing
from ..core.cells import Array, Cell, FileRef, InlineArray, is_in_array_file
from ..core.encoder import CellContext, ColumnSample, Content, Encoder, ObservedShape, RecordDraft
from ..core.options import Options
from .samples import sampled_contents

_CELLS_SAMPLED = 200


@dataclass(frozen=True)
class ArrayEncoder(Encoder):
    usual_shape: tuple[int, ...]
    may_round: bool  # The user chose the dtype, so wider floats may be rounded to it.

    column_type = ArrayColumn
    may_be_absent_from_test = False
    can_reuse = True

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[Message]) -> Self:
        if sample.kind.shape is not None or not (sample.values or sample.has_rows):
            return cls._from_declaration(sample, notes)
        arrays, have_own_dtype = _sampled_arrays(sample)
        filled = [array for array in arrays if array.size] or arrays
        if sample.kind.dtype:
            dtype = sample.kind.dtype
        elif have_own_dtype:
            dtype = np.result_type(*{array.dtype for array in filled}).name
        else:
            dtype = _dtype_for_text(filled)
            numbers = [number for array in filled for number in array.ravel()[:50].tolist()]
            if dtype == "float32" and sample.old and sample.old.dtype in ("float32", "float64"):
                dtype = sample.old.dtype
            elif dtype == "float32" and any(map(parsing.loses_units_as_float32, numbers)):
                dtype = "float64"
            if dtype == "float32" and any(map(parsing.loses_digits_as_float32, numbers)):
                declaration = f"{printable(sample.name)}={sample.kind._replace(dtype='float64')}"
                notes.append(
                    Message.note(
                        "array-rounded",
                        "{column!r} is rounded to float32",
                        "to keep every digit, add {--column:{declaration}}",
                        column=sample.name,
                        declaration=declaration,
                    )
                )
        ((usual_shape, _),) = Counter(array.shape for array in filled).most_common(1)
        if sample.kind.ragged and not usual_shape:
            usual_shape = max((array.shape for array in filled), key=len) or (1,)
        if options.resize and len(usual_shape) > 1 and not sample.is_first and not sample.is_declared:
            notes.append(
                Message.note(
                    "array-not-resized",
                    "{--resize} leaves the array {column!r} as it is",
                    "if it is a picture, add {--column:{column}=image} or {--column:{column}=mask}",
                    column=sample.name,
                )
            )
        shape = (None,) * len(usual_shape) if sample.kind.ragged else usual_shape
        return cls(ArrayColumn(sample.name, dtype=dtype, shape=shape), usual_shape, may_round=bool(sample.kind.dtype))

    @classmethod
    def _from_declaration(cls, sample: ColumnSample, notes: list[Message]) -> Self:
        shape = (None,) if sample.kind.shape is None else sample.kind.shape
        if not sample.kind.dtype:
            notes.append(
                Message.note(
                    "array-as-float32",
                    "{column!r} is stored as float32",
                    "for another dtype, name it, as in {--column:{column}=array:int64}",
                    column=sample.name,
                )
            )
        column = ArrayColumn(sample.name, dtype=sample.kind.dtype or "float32", shape=shape)
        return cls(column, usual_shape=tuple(side or 1 for side in shape), may_round=True)

    def parse(self, value: object, context: CellContext) -> Cell:
        if self.column.shape == () and self.column.dtype.startswith("float") and parsing.is_missing_number(value):
            return InlineArray.of(np.array(np.nan, self.column.dtype))
        if is_in_array_file(value) or parsing.is_blank(value):
            return context.file_ref(value)
        return InlineArray.of(self._conform(parsing.numbers(value, context.decimal_comma)))

    def remark(self, cell: Cell) -> Message | None:
        if isinstance(cell, InlineArray) and cell.shape == () and np.isnan(cell.to_numpy()):
            return Message.note(
                "blank-numbers",
                "{count:number is|numbers are} blank in {name!r}, and stored as NaN",
                "fill in the blanks, or mask NaN when you train",
                name=self.column.name,
            )
        return None

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        array = cell.to_numpy() if isinstance(cell, InlineArray) else self._from_file(content)
        field = self.column.fields()["value"]
        if field.type == "bytes":
            values = [array.astype(array.dtype.newbyteorder("<")).tobytes()]
        else:
            values = array.ravel().tolist()
        record.features.append(example.feature(field.key, field.type, values))
        record.features.append(example.feature(self.keys["shape"], "int64", array.shape))
        record.shapes[self.column.name] = ObservedShape(array.shape)

    def reuse(self, cell: FileRef, stored: StoredValues, entry: Entry, record: RecordDraft) -> None:
        self.encode(cell, self.column.decode(stored), record)

    def _from_file(self, content: Content | None) -> Array:
        if not isinstance(content, np.ndarray):
            raise BadRow.of("not-an-array", "the file is not a .npy array")
        is_wider_float = content.dtype.kind == "f" and content.itemsize > np.dtype(self.column.dtype).itemsize
        if is_wider_float and not self.may_round:
            raise BadRow.of(
                "array-dtype-differs",
                "it is {name}, and the column is {dtype}",
                "Choose one dtype with {--column:{column}=array:DTYPE}.",
                name=content.dtype.name,
                dtype=self.column.dtype,
                column=self.column.name,
            )
        return self._conform(content)

    def _conform(self, array: Array) -> Array:
        """The array in the column's shape and dtype."""
        shape = self.column.shape
        if array.size == 0 and array.ndim < len(shape):
            array = array.reshape(0, *self.usual_shape[1:])
        elif array.ndim == 0 and shape in ((None,), (1,)):
            array = array.reshape(1)
        if array.ndim != len(shape):
            raise self._wrong_shape(array, "To state a shape, declare a kind such as array:float32[3,?].")
        if any(wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)):
            raise self._wrong_shape(array, "If that may vary, use {--column:{name}=ragged}.")
        if array.dtype.kind not in "biufc":
            raise BadRow.of("array-not-numbers", "the array does not hold numbers")
        with warnings.catch_warnings(action="ignore"):
            converted = array.astype(self.column.dtype, copy=False)
        if not _holds_the_same(converted, array):
            remedy = "Use {--column:{name}=array:{own}}."
            raise BadRow.of(
                "array-does-not-fit",
                "its values do not fit {dtype}",
                remedy,
                dtype=self.column.dtype,
                name=self.column.name,
                own=array.dtype.name,
            )
        return converted

    def _wrong_shape(self, array: Array, remedy: str) -> BadRow:
        text = "its shape is {shape}, where the column has {usual}"
        shape, usual = str(list(array.shape)), str(list(self.usual_shape))
        return BadRow.of("shape-differs", text, remedy, shape=shape, usual=usual, name=self.column.name)


def _holds_the_same(converted: Array, original: Array) -> bool:
    if converted is original:
        return True
    if converted.dtype.kind == "f" and original.dtype.kind == "f":
        # Floats may be rounded, but none may overflow.
        return bool((np.isfinite(converted) == np.isfinite(original)).all())
    # NumPy compares an integer with a float as two floats, which would hide rounding. So the way back is checked too.
    with warnings.catch_warnings(action="ignore"):
        restored = converted.astype(original.dtype)
    return np.array_equal(converted, original, equal_nan=True) and np.array_equal(restored, original, equal_nan=True)


def _dtype_for_text(arrays: list[Array]) -> str:
    if any(array.dtype.kind == "f" for array in arrays):
        return "float32"
    return "uint64" if any(array.dtype == np.uint64 for array in arrays) else "int64"


def _sampled_arrays(sample: ColumnSample) -> tuple[list[Array], bool]:
    """The first arrays, and whether they came with a dtype, which numbers written as text do not."""
    in_files = [item for item in sample.values if is_in_array_file(item.value)]
    arrays = [content for content in sampled_contents(in_files) if isinstance(content, np.ndarray)]
    problem = "none of its first cells holds an array or names a .npy file that exists"
    if not in_files:
        for item in sample.values[:_CELLS_SAMPLED]:
            try:
                arrays.append(parsing.numbers(item.value, sample.name in item.input.decimal_commas))
            except BadRow as error:
                problem = str(error)
    if not arrays or any(array.dtype.kind in "US" for array in arrays):
        raise ShardwrightError.of(
            "column-not-arrays",
            "the column {column!r} cannot be read as arrays: {problem}.",
            "Mend it, check {--image-root}, or leave it out with {--select}.",
            column=sample.name,
            problem=problem,
        )
    return arrays, bool(in_files) or isinstance(sample.values[0].value, np.ndarray)
