"""A dataset as tf.data. Only this module imports TensorFlow."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from ..records import framing, shard_check, storage
from ..records.errors import ShardwrightError, UsageError
from ..records.schema import PICTURE_KINDS, Column, supervised_pair
from ..records.text import printable, quoted, some_of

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
        runs += [(path, count, skip, end - skip)] * (skip < end)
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


def _roles(column: Column) -> list[str]:
    """The features that decoding needs."""
    if None in column.shape and (column.kind == "array" or "raw" in column.formats):
        return ["value", "shape"] if column.kind == "array" else ["value", "height", "width"]
    return ["value"]


def _decode(column: Column, stored: dict[str, Any]) -> Any:
    value = stored["value"]
    if column.kind == "multilabel":
        return tf.scatter_nd(value[:, None], tf.ones_like(value, tf.float32), [len(column.classes)])
    if column.kind in PICTURE_KINDS and "raw" not in column.formats:
        if "jpeg" in column.formats:  # it reads PNG too. Its default DCT is a rougher one than every other decoder's.
            pixels = tf.io.decode_jpeg(value, column.shape[2], dct_method="INTEGER_ACCURATE")
        else:
            pixels = tf.io.decode_png(value, column.shape[2], tf.as_dtype(column.dtype))
        return tf.ensure_shape(pixels, column.shape)
    if column.kind not in (*PICTURE_KINDS, "array"):
        return value
    if value.dtype == tf.string:
        signed = {"uint32": "int32", "uint64": "int64"}.get(column.dtype)  # decode_raw has neither
        value = tf.io.decode_raw(value, tf.as_dtype(signed or column.dtype))
        value = tf.bitcast(value, tf.as_dtype(column.dtype)) if signed else value
    shape = (
        [stored["height"], stored["width"], column.shape[2]]
        if "height" in stored
        else stored.get("shape", column.shape)
    )
    return tf.ensure_shape(tf.reshape(value, shape), column.shape)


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
    fields = {name: {role: column.fields()[role] for role in _roles(column)} for name, column in used.items()}
    spec = {
        field.key: tf.io.FixedLenFeature((), _TYPES[field.type])
        if field.single
        else tf.io.FixedLenSequenceFeature((), _TYPES[field.type], allow_missing=True)
        for by_role in fields.values()
        for field in by_role.values()
    }

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def parse(record: Any) -> Any:
        parsed = tf.io.parse_single_example(record, spec)
        row = {
            name: _decode(column, {role: parsed[f.key] for role, f in fields[name].items()})
            for name, column in used.items()
        }
        return tf.nest.map_structure(row.get, structure)

    rows = records.map(parse, num_parallel_calls=tf.data.AUTOTUNE)
    if batch_size and varying and pad:
        fills = tf.nest.map_structure(
            lambda name, held: (
                tf.zeros((), held.dtype) if used[name].kind != "mask" else tf.constant(used[name].padding, held.dtype)
            ),
            structure,
            rows.element_spec,
        )
        rows = rows.padded_batch(batch_size, padding_values=fills, drop_remainder=drop_remainder)
    elif batch_size:
        rows = rows.batch(batch_size, drop_remainder=drop_remainder)
    return rows.prefetch(tf.data.AUTOTUNE)
