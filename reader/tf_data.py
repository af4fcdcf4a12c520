"""A dataset as tf.data. Only this module and `tf_shards.py` import TensorFlow."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from ..common import storage
from ..common.errors import UsageError
from ..common.text import quoted, some_of
from ..records.columns import Column
from ..records.columns.base import Field
from ..records.manifest import Shard
from ..records.schema import supervised_pair
from .pinned import PinnedVersion
from .shards import read_all

try:
    import tensorflow as tf
except ImportError:
    raise UsageError("to_tf needs TensorFlow: pip install 'shardwright[tensorflow]'") from None

from .tf_shards import ShardFile, hash_of, read_shard

_TYPES = {"bytes": tf.string, "int64": tf.int64, "float": tf.float32}
_OPEN_SHARDS = 16  # fixed, so that a seed gives the same order on any machine


class _Run(NamedTuple):
    """One host's records in one shard, as Python values or as tensors."""

    name: Any
    number: Any
    records: Any
    bytes: Any
    skip: Any
    take: Any
    first_record_hash: Any = 0


def _tensorflow_can_read(path: str) -> bool:
    """Its own readers are faster, but it has none for S3, and its GCS reader knows of no emulator."""
    scheme = path.partition("://")[0]
    if scheme == "gs" and "STORAGE_EMULATOR_HOST" not in os.environ and scheme in tf.io.gfile.get_registered_schemes():
        from ..common.storage.gcs import tensorflow_has_credentials

        return tensorflow_has_credentials()
    return not storage.is_remote(path)


def _first_record_hashes(pinned: PinnedVersion, shards: Sequence[Shard]) -> list[Any]:
    """Hashes by which a replaced shard is noticed. TensorFlow could reach its ending only by reading all of it."""
    with ThreadPoolExecutor(_OPEN_SHARDS) as pool:
        return [hash_of(payload) for payload in pool.map(lambda shard: next(read_all(pinned, shard)), shards)]


def read_records(
    pinned: PinnedVersion, shards: Sequence[Shard], compression: str, of_hosts: tuple[int, int], buffer: int, seed: int
) -> Any:
    """One host's serialised records. `of_hosts` is its number and the number of hosts. A `buffer` of 0 keeps order."""
    host, hosts = of_hosts
    total = sum(shard.records for shard in shards)
    if not 0 <= host < hosts <= total:
        raise UsageError(
            f"shard is {of_hosts}, but must be (index, count) with 0 <= index < count <= {total:,} records."
        )
    start, stop = total * host // hosts, total * (host + 1) // hosts
    runs, first = [], 0
    for number, shard in enumerate(shards):
        skip, end = max(start - first, 0), min(stop - first, shard.records)
        if skip < end:
            runs.append(_Run(shard.path, number, shard.records, shard.bytes, skip, end - skip))
        first += shard.records
    is_read_by_tensorflow = _tensorflow_can_read(pinned.folder)
    if is_read_by_tensorflow:
        hashes = _first_record_hashes(pinned, [shards[run.number] for run in runs])
        runs = [run._replace(first_record_hash=each) for run, each in zip(runs, hashes, strict=True)]

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def read(run: _Run) -> Any:
        if is_read_by_tensorflow:
            records = read_shard(
                pinned, ShardFile(run.name, run.records, run.bytes, run.first_record_hash), compression
            )
        else:
            records = tf.data.Dataset.from_generator(
                lambda number: read_all(pinned, shards[number]),
                args=(run.number,),
                output_signature=tf.TensorSpec((), tf.string),
            )
        # A shard that loses records after the sizes were checked must not just shorten the epoch.
        records = records.apply(tf.data.experimental.assert_cardinality(run.records))
        return records if hosts == 1 else records.skip(run.skip).take(run.take)

    names, *numbers = zip(*runs, strict=True)
    columns = _Run(tf.constant(names), *(tf.convert_to_tensor(some, tf.int64) for some in numbers))
    all_runs = tf.data.Dataset.from_tensor_slices(columns)
    if buffer:
        mixed = all_runs.shuffle(len(runs), seed).interleave(
            read, min(len(runs), _OPEN_SHARDS), num_parallel_calls=tf.data.AUTOTUNE
        )
        records = mixed.shuffle(min(buffer, stop - start), seed)
    else:
        records = all_runs.interleave(read, cycle_length=1, num_parallel_calls=1)  # It reads the next shards ahead.
    # tf.distribute would deal the files out to its workers, unevenly, and divide a host's records again.
    options = tf.data.Options()
    policy = tf.data.experimental.AutoShardPolicy
    options.experimental_distribute.auto_shard_policy = policy.OFF if hosts > 1 else policy.DATA
    return records.apply(tf.data.experimental.assert_cardinality(stop - start)).with_options(options)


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
