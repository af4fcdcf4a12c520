"""Parquet files, and tables and rows that come from Python."""

import io
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from ...records import storage
from ...records.errors import ShardwrightError, UsageError
from ...records.text import printable, quoted, tidy
from .base import About, Embedded, SourceRow

_BATCH_BYTES = 8_000_000
NPY_MAGIC = b"\x93NUMPY"


def _list_depth(kind: Any) -> tuple[int, Any]:
    depth = 0
    while hasattr(kind, "value_field"):
        depth, kind = depth + 1, kind.value_type
    return depth, kind


def _as_array(values: Any, dtype: Any) -> Any:
    try:
        return np.array(values, dtype) if values is not None and np.array(values).dtype != object else values
    except ValueError:  # uneven lists stay lists, and their row is named later
        return values


def _values(column: Any) -> list[Any]:
    if isinstance(column.type, pa.FixedShapeTensorType):
        return list(column.to_numpy_ndarray())
    if pa.types.is_temporal(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.string())
    depth, leaf = _list_depth(column.type)
    if depth and (pa.types.is_integer(leaf) or pa.types.is_floating(leaf) or pa.types.is_boolean(leaf)):
        if depth == 1 and not column.flatten().null_count:
            return [row.values.to_numpy(zero_copy_only=False) if row.is_valid else None for row in column]
        return [_as_array(values, leaf.to_pandas_dtype()) for values in column.to_pylist()]
    values = column.to_pylist()
    return values if pa.types.is_string(column.type) or pa.types.is_primitive(column.type) else list(map(plain, values))


def plain(value: Any) -> Any:
    """A Python value as a cell."""
    if isinstance(value, Mapping) and value.keys() in ({"bytes", "path"}, {"bytes"}):  # Hugging Face's images
        return value.get("path") if value["bytes"] is None else Embedded(value["bytes"], value.get("path") or "")
    if isinstance(value, Image.Image):
        file = io.BytesIO()
        value.save(file, "TIFF" if value.mode in ("CMYK", "F", "I", "LAB") else "PNG", exif=value.getexif())
        return Embedded(file.getvalue())
    if isinstance(value, bytes | bytearray):
        return Embedded(bytes(value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype.kind in "OU"):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def _rows(batch: Any, about: About, first: int, constant: Mapping[str, Any]) -> Iterator[SourceRow]:
    columns = {tidy(name): batch.column(name) for name in batch.schema.names}
    values = [_values(columns[name]) if name in columns else [constant[name]] * len(batch) for name in about.fields]
    for place, name in enumerate(about.fields):
        if classes := about.classes.get(name):
            values[place] = [classes[v] if v in range(len(classes)) else None if v == -1 else v for v in values[place]]
    for position, cells in enumerate(zip(*values, strict=True), first + 1):
        yield SourceRow(position, dict(zip(about.fields, cells, strict=True)))


def describe_table(schema: Any, name: str, root: str, split: str, select: tuple[str, ...]) -> About:
    fields = [tidy(name) for name in schema.names if not name.startswith("__index_level_")]
    if len(set(fields)) < len(fields):
        raise ShardwrightError(
            f"{printable(name)}: two columns have the same name, but for case or spaces. Rename one."
        )
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        labels = {key: feature for key, feature in features.items() if "names" in feature}
        classes = {tidy(key): tuple(map(str, feature["names"])) for key, feature in labels.items()}
    except (TypeError, KeyError, ValueError, AttributeError):
        classes = {}
    kinds = dict.fromkeys(classes, "class")
    kinds |= {tidy(column.name): "float" for column in schema if column.type == pa.float32()}
    # Bulky columns that were not selected are not even read. A plain one may still hold splits or groups.
    if select and "image" not in set(select) - set(fields):
        bulky = {tidy(column.name) for column in schema if column.type.num_fields or "binary" in str(column.type)}
        fields = [column for column in fields if column in select or column not in bulky] or fields
    return About(name, root, tuple(fields), split, kinds=kinds, classes=classes)


@contextmanager
def open_parquet(path: str) -> Iterator[Any]:
    try:
        # A page of images can be 100 MB, which Arrow would hold once more if it came through a Python file.
        with storage.open_read(path) as file, file if storage.is_remote(path) else pa.OSFile(os.fsencode(path)) as read:
            yield pq.ParquetFile(read, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise ShardwrightError(f"{printable(path)} cannot be read as Parquet: {printable(str(error))}") from None


@dataclass(frozen=True)
class ParquetSource:
    about: About
    path: str
    partition: Mapping[str, str | None] = field(default_factory=dict)  # the columns that its folders' names hold

    def pieces(self) -> Iterator[tuple[int, int]]:
        first = 0
        with open_parquet(self.path) as file:
            for group in range(file.num_row_groups):
                yield group, first
                first += file.metadata.row_group(group).num_rows

    def read(self, piece: tuple[int, int]) -> Iterator[SourceRow]:
        group, first = piece
        with open_parquet(self.path) as file:
            sizes = file.metadata.row_group(group)
            rows = min(max(_BATCH_BYTES * sizes.num_rows // max(sizes.total_byte_size, 1), 1), 256)
            wanted = [name for name in file.schema_arrow.names if tidy(name) in self.about.fields]
            for batch in file.iter_batches(rows, row_groups=[group], columns=wanted, use_threads=False):
                pa.default_memory_pool().release_unused()  # or it keeps several pages that it has done with
                yield from _rows(batch, self.about, first, self.partition)
                first += batch.num_rows


@dataclass(frozen=True)
class TableSource:
    """A table in the launcher's memory. It is saved as Parquet before workers read it."""

    about: About
    table: Any

    def pieces(self) -> Iterator[None]:
        yield None

    def read(self, piece: None) -> Iterator[SourceRow]:
        for first in range(0, self.table.num_rows, 256):
            batch = self.table.slice(first, 256).combine_chunks().to_batches()[0]
            yield from _rows(batch, self.about, first, {})

    def to_parquet(self) -> bytes:
        sink = pa.BufferOutputStream()
        rows = max(8 * _BATCH_BYTES * self.table.num_rows // max(self.table.nbytes, 1), 1)
        pq.write_table(self.table, sink, row_group_size=min(rows, 65536))
        return bytes(sink.getvalue())


def npy_bytes(array: Any) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def to_arrow(table: Any) -> Any:
    if isinstance(table, pa.Table):
        return table
    if not hasattr(table, "iloc"):
        raise UsageError(f"an input is a path, a pandas DataFrame or an Arrow table, not {type(table).__name__}.")
    if any(name is not None for name in table.index.names):
        table = table.reset_index()
    columns = []
    for name, series in table.items():
        values = series
        if series.dtype == object:
            cells = [None if absent else plain(value) for value, absent in zip(series, series.isna(), strict=True)]
            values = [
                cell.data if isinstance(cell, Embedded) else npy_bytes(cell) if getattr(cell, "ndim", 0) > 1 else cell
                for cell in cells
            ]
        try:
            columns.append(
                pa.array(values, from_pandas=series.dtype.kind not in "Of" or not isinstance(series.dtype, np.dtype))
            )
        except (pa.ArrowException, OverflowError) as error:
            raise ShardwrightError(f"the table's column {quoted(name)} mixes types ({error}). Give it one.") from None
    return pa.table(columns, names=[str(name) for name in table.columns])


@dataclass(frozen=True)
class ExampleSource:
    """A few rows like those of a user's PCollection, from which to infer its columns."""

    about: About
    rows: tuple[dict[str, Any], ...]

    def pieces(self) -> Iterator[None]:
        yield None

    def read(self, piece: None) -> Iterator[SourceRow]:
        yield from (SourceRow(None, dict(row)) for row in self.rows)


def cells_of(row: Any) -> dict[str, Any]:
    row = row._asdict() if hasattr(row, "_asdict") else row
    if not isinstance(row, Mapping):
        raise UsageError(f"a row is a dict, a named tuple or a beam.Row, not {type(row).__name__}.")
    return {tidy(name): plain(value) for name, value in row.items()}
