"""From a record to a row of NumPy values, by the schema."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..common.text import quoted
from ..records import example
from ..records.columns.base import Column, WrongRecord


def features_of(payload: bytes, columns: Sequence[Column] = ()) -> dict[str, example.Feature]:
    if columns and columns[0].is_whole_record:
        return {columns[0].key: example.Feature("bytes", [payload])}
    parsed = example.parse(payload)
    if parsed is None:
        raise WrongRecord("the record is not a tf.train.Example")
    return parsed.features


def decode_row(columns: Sequence[Column], features: Mapping[str, example.Feature]) -> dict[str, Any]:
    row = {}
    for column in columns:
        try:
            row[column.name] = column.decode(column.stored_values(features))
        except (ValueError, OSError, SyntaxError) as error:  # Pillow raises all three for a damaged file.
            raise WrongRecord(f"{quoted(column.name)} cannot be decoded: {error}") from None
    return row
