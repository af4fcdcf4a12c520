"""One shard's records through TensorFlow's own reader. It needs no Python, so it runs on any worker.

It keeps to one version by the same rule as `pinned.py`: what was read from the top counts only while no later version
is committed, and the rest is then read from the folder that the commit names.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from ..records import versions
from ..records.manifest import MANIFEST
from .pinned import PinnedVersion

_READ_BUFFER_BYTES = 1 << 20
_BYTES_FOR_A_CHECK = 4_000_000
_PRESERVED_FOLDER = r'(?s).*"preserved":\{[^{}]*"folder":"([^"]*)".*'
_OTHER_SHARD = "A shard is not the one that the manifest describes. Run `shardwright verify`."
_as_it_is: Callable[[Any], Any] = tf.autograph.experimental.do_not_convert


class ShardFile(NamedTuple):
    """Its fields are tensors."""

    name: Any
    records: Any
    bytes: Any
    first_record_hash: Any


def hash_of(content: Any) -> Any:
    return tf.strings.to_hash_bucket_fast(content, 2**62)


def read_shard(pinned: PinnedVersion, shard: ShardFile, compression: str) -> Any:
    def records_in(folder: Any) -> Any:
        path = tf.strings.join([folder, "/", shard.name])
        records = tf.data.TFRecordDataset(path, "GZIP" if compression == "gzip" else "", _READ_BUFFER_BYTES)
        records = _after_checking(records, records, shard.first_record_hash, _OTHER_SHARD)
        head = _head_of(tf.strings.join([folder, "/", MANIFEST]), len(pinned.manifest_head))
        return _after_checking(records, head, hash_of(pinned.manifest_head), pinned.gone_message)

    if pinned.folder != pinned.top:
        return records_in(pinned.folder)
    commit = _as_pattern(versions.commit_path(pinned.top, pinned.version.number + 1))
    size = tf.maximum(shard.records * _BYTES_FOR_A_CHECK // shard.bytes, 1)
    count = (shard.records + size - 1) // size

    def find_folder(_: Any) -> Any:
        commits = tf.io.matching_files(commit)
        content = tf.cond(tf.size(commits) > 0, lambda: tf.io.read_file(commits[0]), lambda: tf.constant(""))
        return tf.strings.join([pinned.top, "/", tf.strings.regex_replace(content, _PRESERVED_FOLDER, r"\1")])

    # The first reading counts only up to its first fault.
    # The second then finds the rest elsewhere, or meets the fault again and raises it.
    first = _numbered_without_faults(records_in(pinned.top).batch(size), count)
    first = first.take_while(_as_it_is(lambda *_: tf.size(tf.io.matching_files(commit)) == 0))
    second = tf.data.Dataset.range(1).map(_as_it_is(find_folder)).flat_map(_as_it_is(records_in))
    batches = _each_once(first.concatenate(second.batch(size).enumerate()))
    return batches.take(count).unbatch()


def _numbered_without_faults(elements: Any, count: Any) -> Any:
    """Numbers the first elements. A fault uses up a number, so it leaves a gap and cannot repeat for ever."""
    return tf.data.Dataset.zip(tf.data.Dataset.range(count), elements).ignore_errors()


def _as_pattern(path: str) -> str:
    return "".join(f"\\{char}" if char in "*?[]\\" else char for char in path)


def _each_once(numbered: Any) -> Any:
    """Leaves out each batch whose number is not the next."""

    def mark(expected: Any, batch: Any) -> Any:
        is_next = batch[0] == expected
        return expected + tf.cast(is_next, tf.int64), (is_next, batch[1])

    marked = numbered.scan(tf.constant(0, tf.int64), _as_it_is(mark))
    return marked.filter(_as_it_is(lambda is_next, _: is_next)).map(_as_it_is(lambda _, records: records))


def _after_checking(records: Any, found: Any, expected: Any, message: str) -> Any:
    """Gives the records only if `found` starts with what is expected."""

    def checked(value: Any) -> Any:
        with tf.control_dependencies([tf.debugging.Assert(hash_of(value) == expected, [message])]):
            return tf.identity(value)

    first = found.take(1).apply(tf.data.experimental.assert_cardinality(1))
    return first.map(_as_it_is(checked)).filter(_as_it_is(lambda _: False)).concatenate(records)


def _head_of(path: Any, length: int) -> Any:
    """A file's first bytes, or none if it cannot be read."""
    single_bytes = tf.data.FixedLengthRecordDataset(path, 1, buffer_size=length).take(length)
    head = single_bytes.batch(length).map(_as_it_is(tf.strings.reduce_join))
    return (
        _numbered_without_faults(head, 1)
        .map(_as_it_is(lambda _, found: found))
        .concatenate(tf.data.Dataset.from_tensors(""))
    )
