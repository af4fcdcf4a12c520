"""Arrow's columns as rows, for Parquet files and for tables in memory. Arrow has no type annotations."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ....common.errors import ShardwrightError
from ....common.text import printable, tidy
from ....records.columns.labels import ClassColumn
from ....records.columns.scalars import FloatColumn
from ....records.schema import Kind
from ...core.python_values import plain_value
from ...core.source import SourceInfo, SourceRow

BATCH_BYTES = 8_000_000
BATCH_ROWS = 256


def describe_table(schema: Any, name: str, root: str, split: str, select: tuple[str, ...]) -> SourceInfo:
    fields = [tidy(column) for column in schema.names if not column.startswith("__index_level_")]
    if len(set(fields)) < len(fields):
        raise ShardwrightError(
            f"{printable(name)}: two columns have the same name, but for case or spaces. Rename one."
        )
    classes, inner_classes = _hugging_face_classes(schema)
    kinds = dict.fromkeys(classes, Kind(ClassColumn))
    kinds |= {tidy(column.name): Kind(FloatColumn) for column in schema if column.type == pa.float32()}
    # Bulky columns that were not selected are not even read. A plain one may still hold splits or groups.
    selects_image_by_alias = "image" in select and "image" not in fields
    if select and not selects_image_by_alias:
        bulky = {tidy(column.name) for column in schema if column.type.num_fields or "binary" in str(column.type)}
        fields = [column for column in fields if column in select or column not in bulky] or fields
    return SourceInfo(name, root, tuple(fields), split, kinds=kinds, classes=classes, inner_classes=inner_classes)


def _hugging_face_classes(schema: Any) -> tuple[dict[str, tuple[str, ...]], dict[str, tuple[str, ...]]]:
    """The classes of label columns, and those that lie deeper inside a column, as they do in `objects`."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        found = {key: class_names for key, feature in features.items() if (class_names := _names_in(feature))}
        own = {tidy(key): found.pop(key) for key in list(found) if "names" in features[key]}
        return own, {tidy(key): class_names for key, class_names in found.items()}
    except (TypeError, KeyError, ValueError, AttributeError, RecursionError):
        return {}, {}


def _names_in(feature: object) -> tuple[str, ...]:
    if isinstance(feature, dict) and isinstance(feature.get("names"), list):
        return tuple(map(str, feature["names"]))
    parts = feature.values() if isinstance(feature, dict) else feature if isinstance(feature, list) else ()
    return next(filter(None, map(_names_in, parts)), ())


def batch_rows(batch: Any, info: SourceInfo, rows_before: int, constants: Mapping[str, object]) -> Iterator[SourceRow]:
    """`constants` has the columns that are not in the batch, and are the same in every row."""
    arrow_columns = {tidy(name): batch.column(name) for name in batch.schema.names}
    columns = []
    for name in info.fields:
        values = _values(arrow_columns[name]) if name in arrow_columns else [constants[name]] * len(batch)
        if classes := info.classes.get(name):
            values = [_class_name(value, classes) for value in values]
        columns.append(values)
    for position, cells in enumerate(zip(*columns, strict=True), rows_before + 1):
        yield SourceRow(position, dict(zip(info.fields, cells, strict=True)))


def _class_name(value: object, classes: tuple[str, ...]) -> object:
    if not isinstance(value, int) or not -1 <= value < len(classes):
        return value
    return None if value == -1 else classes[value]


def _values(column: Any) -> list[object]:
    if isinstance(column.type, pa.FixedShapeTensorType):
        return list(column.to_numpy_ndarray())
    if pa.types.is_temporal(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.string())
    depth, leaf_type = 0, column.type
    while hasattr(leaf_type, "value_field"):
        depth, leaf_type = depth + 1, leaf_type.value_type
    if depth and (pa.types.is_integer(leaf_type) or pa.types.is_floating(leaf_type) or pa.types.is_boolean(leaf_type)):
        if depth == 1 and not column.flatten().null_count:
            return [row.values.to_numpy(zero_copy_only=False) if row.is_valid else None for row in column]
        return [_as_array(values, leaf_type.to_pandas_dtype()) for values in column.to_pylist()]
    values: list[object] = column.to_pylist()
    if pa.types.is_string(column.type) or pa.types.is_primitive(column.type):
        return values
    return list(map(plain_value, values))


def _as_array(values: object, dtype: type[np.generic]) -> object:
    """Lists with gaps or of uneven lengths stay lists, and their row is named later."""
    try:
        has_gaps = np.array(values).dtype == object
    except ValueError:
        return values
    return values if has_gaps else np.array(values, dtype)
