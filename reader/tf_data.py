"""From serialised records to rows, in tf.data. Only the modules that start with `tf_` import TensorFlow."""

from collections.abc import Sequence
from typing import Any

from ..common.errors import UsageError
from ..common.text import quoted, some_of
from ..records.columns import Column
from ..records.columns.base import Field
from ..records.schema import supervised_pair

try:
    import tensorflow as tf
except ImportError:
    raise UsageError("to_tf needs TensorFlow: pip install 'shardwright[tensorflow]'") from None


_TYPES = {"bytes": tf.string, "int64": tf.int64, "float": tf.float32}


def _structure(columns: Sequence[Column], row_columns: Sequence[Column], as_supervised: Any) -> Any:
    """The shape of a row, with a column's name wherever its value goes."""
    names = [column.name for column in row_columns]
    if not as_supervised:
        return {name: name for name in names}
    if as_supervised is True:
        if (pair := supervised_pair(columns)) is None:
            raise UsageError(
                f"as_supervised=True cannot choose among {some_of(names, 20)}. Pass (inputs, target) by name."
            )
        as_supervised = pair[0].name, pair[1].as_target
    if isinstance(as_supervised, str) or len(as_supervised) != 2:
        raise UsageError("as_supervised must be True, or (inputs, target) by name.")
    structure = tuple(tuple(part) if isinstance(part, list) else part for part in as_supervised)
    if unknown := [name for name in tf.nest.flatten(structure) if name not in names]:
        raise UsageError(f"as_supervised names {quoted(unknown[0])}, and the columns are {some_of(names, 20)}.")
    return structure


def to_rows(
    records: Any,
    columns: Sequence[Column],
    row_columns: Sequence[Column],
    batch_size: int | None,
    pad: bool,
    drop_remainder: bool,
    as_supervised: Any,
) -> Any:
    structure = _structure(columns, row_columns, as_supervised)
    used = {column.name: column for column in row_columns if column.name in tf.nest.flatten(structure)}
    varying = [column for column in used.values() if None in column.shape]
    if batch_size is not None and batch_size < 1:
        raise UsageError(f"batch_size is {batch_size}, but it must be at least 1, or None for single rows.")
    needs_asking = [column for column in varying if not column.is_always_padded]
    if needs_asking and not pad and (batch_size or 1) > 1:
        raise UsageError(
            f"{quoted(needs_asking[0].name)} varies in size, so its rows cannot share a batch. Pass pad=True, "
            "resize in a map before you batch, or build the dataset again with a `resize`."
        )
    fields = {
        name: {role: column.fields_to_read()[role] for role in column.tf_roles()} for name, column in used.items()
    }
    spec = {field.key: _feature_spec(field) for by_role in fields.values() for field in by_role.values()}

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def parse(record: Any) -> Any:
        parsed = {columns[0].key: record} if columns[0].is_whole_record else tf.io.parse_single_example(record, spec)
        row = {
            name: column.decode_tf({role: parsed[field.key] for role, field in fields[name].items()})
            for name, column in used.items()
        }
        return tf.nest.map_structure(row.get, structure)

    def fill_of(name: str, tensor_spec: Any) -> Any:
        padding = used[name].padding
        return tf.zeros((), tensor_spec.dtype) if padding is None else tf.constant(padding, tensor_spec.dtype)

    rows = records.map(parse, num_parallel_calls=tf.data.AUTOTUNE)
    if batch_size and varying and (pad or not needs_asking):
        fills = tf.nest.map_structure(fill_of, structure, rows.element_spec)
        rows = rows.padded_batch(batch_size, padding_values=fills, drop_remainder=drop_remainder)
    elif batch_size:
        rows = rows.batch(batch_size, drop_remainder=drop_remainder)
    return rows.prefetch(tf.data.AUTOTUNE)


def _feature_spec(field: Field) -> Any:
    if field.single:
        return tf.io.FixedLenFeature((), _TYPES[field.type])
    return tf.io.FixedLenSequenceFeature((), _TYPES[field.type], allow_missing=True)
