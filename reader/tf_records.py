"""One host's serialised records, as tf.data of a known length."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any

import numpy as np
import tensorflow as tf

from ..common import storage
from ..records.manifest import Shard
from .hosts import Hosts
from .payloads import Payloads
from .permutation import Numbers, permuted
from .pinned import PinnedVersion
from .shards import read_all
from .tf_shards import ShardFile, hash_of, read_shard

_OPEN_SHARDS = 16  # It is fixed, so that a seed gives the same order on any machine.
_RECORD = tf.TensorSpec((), tf.string)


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


def of_shards(payloads: Payloads, hosts: Hosts, buffer: int, seed: int) -> Any:
    """A `buffer` of 0 keeps the order."""
    sizes = [shard.records for shard in payloads.shards]
    if buffer and hosts.number > 1:
        # The hosts must agree on the dealing, and TensorFlow's shuffle depends on a global seed that may differ.
        epochs = count()
        signature = (tf.TensorSpec((), tf.int64),) * 3
        runs = tf.data.Dataset.from_generator(
            lambda: map(tuple, hosts.runs(sizes, next(epochs), seed)), output_signature=signature
        )
        read = _run_reader(payloads, range(len(sizes)), is_whole=False)
    else:
        fixed = list(hosts.runs(sizes))
        runs = tf.data.Dataset.from_tensor_slices(tuple(np.array(fixed, np.int64).T))
        read = _run_reader(payloads, [run.shard for run in fixed], is_whole=hosts.number == 1)
    if buffer:
        open_shards = min(len(sizes), _OPEN_SHARDS)
        mixed = runs.shuffle(len(sizes) + 1, seed).interleave(read, open_shards, num_parallel_calls=tf.data.AUTOTUNE)
        return _finished(mixed.shuffle(min(buffer, hosts.records), seed), hosts)
    return _finished(runs.interleave(read, cycle_length=1, num_parallel_calls=1), hosts)  # It reads ahead.


def _run_reader(payloads: Payloads, needed: Sequence[int], is_whole: bool) -> Callable[..., Any]:
    """A function from a run, as three tensors, to its records."""
    pinned, shards = payloads.pinned, payloads.shards

    def through_python(number: Any, skip: Any, take: Any) -> Any:
        def read(number: int, skip: int, take: int) -> Iterator[bytes]:
            return payloads.of_shard(shards[number], int(skip), int(skip + take))

        return tf.data.Dataset.from_generator(read, args=(number, skip, take), output_signature=_RECORD)

    if payloads.cache or not _tensorflow_can_read(pinned.folder):
        return tf.autograph.experimental.do_not_convert(through_python)  # type: ignore[no-any-return]
    hashes = np.zeros(len(shards), np.int64)
    hashes[list(needed)] = _first_record_hashes(pinned, [shards[number] for number in needed])
    files = ShardFile(
        tf.constant([shard.path for shard in shards]),
        tf.constant([shard.records for shard in shards], tf.int64),
        tf.constant([shard.bytes for shard in shards], tf.int64),
        tf.constant(hashes),
    )

    def through_tensorflow(number: Any, skip: Any, take: Any) -> Any:
        file = ShardFile(*(column[number] for column in files))
        records = read_shard(pinned, file, "gzip" if shards[0].path.endswith(".gz") else "none")
        # A shard that loses records after the sizes were checked must not just shorten the epoch.
        records = records.apply(tf.data.experimental.assert_cardinality(file.records))
        return records if is_whole else records.skip(skip).take(take)

    return tf.autograph.experimental.do_not_convert(through_tensorflow)  # type: ignore[no-any-return]


def of_selection(payloads: Payloads, selected: Numbers, hosts: Hosts, shuffle: bool, seed: int) -> Any:
    """Each record is fetched by itself, so the shuffle is a full one."""
    epochs = count()

    def read() -> Iterator[bytes]:
        places = np.arange(hosts.start, hosts.start + hosts.records)
        indexes = permuted(places, len(selected), seed, next(epochs)) if shuffle else places
        return (stored.payload for stored in payloads.each_of(selected[indexes]))

    return _finished(tf.data.Dataset.from_generator(read, output_signature=_RECORD), hosts)


def _finished(records: Any, hosts: Hosts) -> Any:
    # tf.distribute would deal the files out to its workers, unevenly, and divide a host's records again.
    options = tf.data.Options()
    policy = tf.data.experimental.AutoShardPolicy
    options.experimental_distribute.auto_shard_policy = policy.OFF if hosts.number > 1 else policy.DATA
    return records.apply(tf.data.experimental.assert_cardinality(hosts.records)).with_options(options)
