"""A dataset as tf.data. Only this module imports TensorFlow."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from ..common import storage
from ..common.errors import ShardwrightError, UsageError
from ..common.text import printable, quoted, some_of
from ..records import framing, shard_check
from ..records.columns import Column
from ..records.columns.base import Field
from ..records.schema import supervised_pair

try:
    import tensorflow as tf
except ImportError:
    raise UsageError("to_tf needs TensorFlow: pip install 'shardwright[tensorflow]'") from None

_TYPES = {"bytes": tf.string, "int64": tf.int64, "float": tf.float32}
_OPEN_SHARDS = 16  # fixed, so that a seed gives the same order on any machine
_READ_BUFFER_BYTES = 1 << 20


def _our_payloads(path: bytes) -> Iterator[bytes]:
    for item in framing.scan(shard_check.uncompressed(storage.blocks(path.decode()))[1]):
        if isinstance(item, framing.Damage):
            raise ShardwrightError(printable(str(shard_check.Fault(path.decode(), item.cause, None, item.offset))))
        yield item.payload


def _tensorflow_can_read(path: str) -> bool:
    """Its own readers are faster, but it has none for S3, and its GCS reader knows of no emulator."""
    scheme = path.partition("://")[0]
    is_native = (
        scheme == "gs" and "STORAGE_EMULATOR_HOST" not in os.environ and scheme in tf.io.gfile.get_registered_schemes()
    )
    return is_native or not storage.is_remote(path)


def read_records(
    files: Sequence[tuple[str, int]], compression: str, shard: tuple[int, int], buffer: int, seed: int
) -> Any:
    """One host's serialised records. `files` are paths with their counts; a `buffer` of 0 keeps the order."""
    host, hosts = shard
    total = sum(count for _, count in files)
    if not 0 <= host < hosts <= total:
        raise UsageError(f"shard is {shard}, but it is (index, count) with 0 <= index < count <= {total:,} records.")
    start, stop = total * host // hosts, total * (host + 1) // hosts
    runs, first = [], 0
    for path, count in files:
        skip, end = max(start - first, 0), min(stop - first, count)
        if skip < end:
            runs.append((path, count, skip, end - skip))
        first += count

    def read(path: Any, count: Any, skip: Any, take: Any) -> Any:
        if _tensorflow_can_read(files[0][0]):
            records = tf.data.TFRecordDataset(path, "GZIP" if compression == "gzip" else "", _READ_BUFFER_BYTES)
        else:
            records = tf.data.Dataset.from_generator(
                _our_payloads, args=(path,), output_signature=tf.TensorSpec((), tf.string)
            )
        # A shard that loses records after the sizes were checked must not just shorten the epoch.
        records = records.apply(tf.data.experimental.assert_cardinality(count))
        return records if hosts == 1 else records.skip(skip).take(take)

    paths, *numbers = zip(*runs, strict=True)
    shards = tf.data.Dataset.from_tensor_slices((list(paths), *(tf.constant(some, tf.int64) for some in numbers)))
    if buffer:
        mixed = shards.shuffle(len(runs), seed).interleave(
            read, min(len(runs), _OPEN_SHARDS), num_parallel_calls=tf.data.AUTOTUNE
        )
        records = mixed.shuffle(min(buffer, stop - start), seed)
    else:
        records = shards.interleave(read, cycle_length=1, num_parallel_calls=1)  # reads the next shards ahead
    return records.apply(tf.data.experimental.assert_cardinality(stop - start))


def _structure(columns: Sequence[Column], as_supervised: Any) -> Any:
    """The shape of a row, with a column's name wherever its value goes."""
    names = [column.name for column in columns]
    if not as_supervised:
        return {name: name for name in names}
    if as_supervised is True:
        if (pair := supervised_pair(columns)) is None:
            raise UsageError(
                f"as_supervised=True cannot choose among {some_of(names, 20)}. Pass (inputs, target) by name."
            )
        return pair[0].name, pair[1].name
    if isinstance(as_supervised, str) or len(as_supervised) != 2:
        raise UsageError("as_supervised is True, or (inputs, target) by name.")
    structure = tuple(tuple(part) if isinstance(part, list) else part for part in as_supervised)
    if unknown := [name for name in tf.nest.flatten(structure) if name not in names]:
        raise UsageError(f"as_supervised names {quoted(unknown[0])}, and the columns are {some_of(names, 20)}.")
    return structure


def to_rows(
    records: Any, columns: Sequence[Column], batch_size: int | None, pad: bool, drop_remainder: bool, as_supervised: Any
) -> Any:
    structure = _structure(columns, as_supervised)
    used = {column.name: column for column in columns if column.name in tf.nest.flatten(structure)}
    varying = [column for column in used.values() if None in column.shape]
    if batch_size is not None and batch_size < 1:
        raise UsageError(f"batch_size is {batch_size}, but it is at least 1, or None for single rows.")
    if varying and not pad and (batch_size or 1) > 1:
        raise UsageError(
            f"{quoted(varying[0].name)} varies in size, so its rows cannot share a batch. Pass pad=True, "
            "resize in a map before you batch, or build the dataset with --resize."
        )
    fields = {name: {role: column.fields()[role] for role in column.tf_roles()} for name, column in used.items()}
    spec = {field.key: _feature_spec(field) for by_role in fields.values() for field in by_role.values()}

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def parse(record: Any) -> Any:
        parsed = tf.io.parse_single_example(record, spec)
        row = {
            name: column.decode_tf({role: parsed[field.key] for role, field in fields[name].items()})
            for name, column in used.items()
        }
        return tf.nest.map_structure(row.get, structure)

    def fill_of(name: str, tensor_spec: Any) -> Any:
        padding = used[name].padding
        return tf.zeros((), tensor_spec.dtype) if padding is None else tf.constant(padding, tensor_spec.dtype)

    rows = records.map(parse, num_parallel_calls=tf.data.AUTOTUNE)
    if batch_size and varying and pad:
        fills = tf.nest.map_structure(fill_of, structure, rows.element_spec)
        rows = rows.padded_batch(batch_size, padding_values=fills, drop_remainder=drop_remainder)
    elif batch_size:
        rows = rows.batch(batch_size, drop_remainder=drop_remainder)
    return rows.prefetch(tf.data.AUTOTUNE)


def _feature_spec(field: Field) -> Any:
    if field.single:
        return tf.io.FixedLenFeature((), _TYPES[field.type])
    return tf.io.FixedLenSequenceFeature((), _TYPES[field.type], allow_missing=True)
