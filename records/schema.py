"""A dataset's columns taken together, and the names of their kinds."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple, Self

import msgspec

from ..common.text import quoted
from .columns import COLUMN_TYPES, Column
from .columns.base import Shape
from .columns.points import with_points
from .skeleton import Skeleton

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Kind(NamedTuple):
    """A column's kind, as --column states it or as it was inferred."""

    column_type: type[Column]
    dtype: str = ""  # It is empty unless the user or the input's format chose one.
    ragged: bool = False
    shape: Shape | None = None  # It is set only where the user stated it.

    def __str__(self) -> str:
        name = self.column_type.ragged_kind if self.ragged else self.column_type.kind
        return f"{name}:{self.dtype}" if self.dtype else name


KINDS = {column_type.kind: Kind(column_type) for column_type in COLUMN_TYPES}
KINDS |= {each.ragged_kind: Kind(each, ragged=True) for each in COLUMN_TYPES if each.ragged_kind}


def parse_kind(text: str) -> Kind | None:
    """Reads `image`, `array:float64` or `array:uint8[3,?]`. Returns None for anything that is not a kind."""
    match = re.fullmatch(r"(?P<name>\w+)(:(?P<dtype>\w+))?(\[(?P<sides>((\d{1,9}|\?)(, ?|(?=\])))*)\])?", text)
    kind = KINDS.get(match["name"]) if match else None
    if kind and kind.column_type.is_whole_record:
        return None
    if match is None or kind is None or (match["dtype"] and match["dtype"] not in kind.column_type.declarable_dtypes):
        return None
    if match["sides"] is None:
        return kind._replace(dtype=match["dtype"] or "")
    shape = tuple(None if side == "?" else int(side) for side in re.findall(r"\d+|\?", match["sides"]))
    return kind._replace(dtype=match["dtype"] or "", shape=shape) if kind.column_type.ragged_kind else None


class ColumnEntry(msgspec.Struct):
    """A column as JSON holds it."""

    name: str
    kind: str
    key: str
    dtype: str
    shape: tuple[Count | None, ...]
    formats: tuple[str, ...]
    classes: tuple[str, ...]
    id_names: tuple[str, ...] = ()
    skeleton: Skeleton | None = None
    has_corners: bool = False

    @classmethod
    def of(cls, column: Column) -> Self:
        return msgspec.convert(column.to_json(), cls)

    def to_column(self) -> Column:
        """Raises ValueError if no such column can exist."""
        kind = KINDS.get(self.kind)
        if kind is None or kind.ragged:
            raise ValueError(f"{quoted(self.kind)} is not a kind of column")
        column = kind.column_type(
            self.name, self.key, self.dtype, self.shape, self.formats, self.classes, self.id_names
        )
        if column.has_objects:
            column = with_points(column, self.skeleton, self.has_corners)
        if problem := column.manifest_problem():
            raise ValueError(problem)
        return column


def with_keys(columns: Iterable[Column]) -> list[Column]:
    """Gives each column its Example key: Model Garden's if that is still free, and otherwise its own name."""
    keyed: list[Column] = []
    for column in columns:
        is_free = column.main_key and all(earlier.key != column.main_key for earlier in keyed)
        keyed.append(replace(column, key=column.main_key if is_free else column.name))
    return keyed


def common_shape(one: Shape, other: Shape) -> Shape:
    return tuple(side if side == other_side else None for side, other_side in zip(one, other, strict=True))


def reader_columns(columns: Iterable[Column], box_format: str = "xyxy") -> list[Column]:
    """One for each key of a reader's row."""
    return [part for column in columns for part in column.read_as(box_format)]


def main_input(columns: Sequence[Column]) -> Column:
    """The first image or, without one, the first array."""
    return min(columns, key=lambda column: (column.input_rank is None, column.input_rank))


def main_classes(columns: Sequence[Column]) -> tuple[str, ...]:
    """The classes of the first label column in order of id or, without one, the names of a mask's ids."""
    named = min(columns, key=lambda column: (not column.has_classes, not column.id_names))
    return named.classes or named.id_names


def supervised_pair(columns: Sequence[Column]) -> tuple[Column, Column] | None:
    """The input and the target, where the columns leave no doubt."""
    first = main_input(columns)
    others = [column for column in columns if column is not first]
    targets = [column for column in others if column.is_target] or others
    return (first, targets[0]) if len(targets) == 1 else None
