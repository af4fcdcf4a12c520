"""Which keys a reader's rows have, as `open_dataset` was asked for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..common.errors import UsageError
from ..common.text import quoted, some_of
from ..records.columns import Column
from ..records.columns.base import Field, StoredValues
from ..records.columns.scalars import TextColumn
from ..records.schema import reader_columns


def row_columns(
    schema: Sequence[Column], wanted: Sequence[str] | None, box_format: str, filenames: bool, decode: bool
) -> list[Column]:
    columns = reader_columns(schema, box_format)
    if wanted is not None:
        by_name = {column.name: column for column in columns}
        wanted = (
            [wanted] if isinstance(wanted, str) else [name for name in wanted if not (filenames and name == "filename")]
        )
        if unknown := [name for name in wanted if name not in by_name]:
            raise UsageError(f"columns= names {quoted(unknown[0])}, and the columns are {some_of(by_name, 20)}.")
        columns = [column for column in columns if column.name in wanted]
    if not decode:
        columns = [_undecoded(column) if column.is_picture or column.follows_objects else column for column in columns]
    if filenames:
        columns.append(_filename_column(schema))
    return columns


def _filename_column(schema: Sequence[Column]) -> Column:
    """The first picture's name, as a column of text."""
    picture = next((column for column in schema if column.is_picture), None)
    if picture is None:
        raise UsageError("filenames=True needs a column of images, and this dataset has none.")
    if any(column.name == "filename" for column in schema):
        raise UsageError("the dataset has a column called 'filename' already. Leave out filenames=True.")
    return TextColumn("filename", key=picture.fields()["filename"].key)


def _undecoded(column: Column) -> Column:
    return _StoredBytes(column.name, column.value_key, shape=() if column.is_picture else (None,))


@dataclass(frozen=True)
class _StoredBytes(Column):
    """A picture's file or, for instance masks, a list of files."""

    is_always_padded = True

    def fields(self) -> dict[str, Field]:
        return {"value": Field(self.key, "bytes", single=not self.shape)}

    def decode(self, stored: StoredValues) -> Any:
        return list(stored["value"]) if self.shape else stored["value"]

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        return {}
