"""One split of a dataset, as a sequence of rows."""

import operator
import os
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any, overload

from ..common import storage
from ..common.errors import ShardwrightError, UsageError
from ..common.text import printable, quoted, some_of
from ..records import manifest, splits
from ..records.columns.base import WrongRecord
from ..records.manifest import WORK_FOLDER, Manifest, Shard
from . import shards
from .freshness import Freshness
from .rows import decode_row, features_of

Row = dict[str, Any]


def load_manifest(folder: str) -> Manifest:
    if found := manifest.load(folder):
        return found
    if storage.is_folder(storage.join(folder, WORK_FOLDER)):
        raise ShardwrightError(f"the build of {printable(folder)} is unfinished. Run its command again.")
    raise ShardwrightError(
        f"{printable(folder)} has no manifest.json. Name the folder that `shardwright build` wrote; "
        "for other TFRecords, `shardwright info` prints a parse function."
    )


def open_dataset(path: str | os.PathLike[str], split: str | None = None) -> "Dataset":
    """Opens a split, which may be left out when there is only one. `val`, `valid` and `validation` find each other."""
    folder = storage.absolute(path)
    found = load_manifest(folder)
    name = None
    if split:
        name = splits.find(split, found.splits)
    elif len(found.splits) == 1:
        (name,) = found.splits
    if name is None:
        problem = f"has no split {quoted(split)}" if split else "has several splits"
        raise UsageError(f"{printable(folder)} {problem}. Pass split= one of: {some_of(found.splits, 20)}.")
    return Dataset(folder, found, name)


class Dataset:
    """Rows as dicts of NumPy values. It holds no open file, so it pickles, and is safe across fork and threads."""

    def __init__(self, folder: str, found: Manifest, split: str) -> None:
        self._folder, self._columns, self._compression = folder, found.schema, found.compression
        self._shards = found.splits[split].shards
        self._firsts = [0, *accumulate(shard.records for shard in self._shards)]
        self._freshness = Freshness.of(folder, found.fingerprint)
        self.split = split

    def __repr__(self) -> str:
        return f"Dataset({self._folder!r}, split={self.split!r}, records={len(self)})"

    def __len__(self) -> int:
        return self._firsts[-1]

    @property
    def columns(self) -> dict[str, str]:
        """Each column's kind, by name."""
        return {column.name: column.kind for column in self._columns}

    @property
    def class_names(self) -> list[str]:
        """The classes of the first label column, in order of id."""
        return next((list(column.classes) for column in self._columns if column.has_classes), [])

    def classes_of(self, column: str) -> list[str]:
        """The classes of any label column."""
        labelled = {found.name: found.classes for found in self._columns if found.has_classes}
        if column not in labelled:
            raise UsageError(f"{quoted(column)} is not a label column. Those are: {some_of(labelled) or 'none'}.")
        return list(labelled[column])

    @overload
    def __getitem__(self, key: slice) -> list[Row]: ...
    @overload
    def __getitem__(self, key: int) -> Row: ...
    def __getitem__(self, key: int | slice) -> Row | list[Row]:
        if isinstance(key, slice):
            wanted = range(len(self))[key]
            if self._compression == "none" or not wanted:
                return [self[number] for number in wanted]
            ascending = wanted if wanted.step > 0 else wanted[::-1]  # one pass, not one for each row
            payloads = islice(self._payloads(ascending[0], ascending[-1] + 1), 0, None, ascending.step)
            return [self._decode(*found) for found in payloads][:: 1 if wanted.step > 0 else -1]
        number = operator.index(key)
        if not -len(self) <= number < len(self):
            raise IndexError(f"there is no record {number:,}: {self.split} has records 0 to {len(self) - 1:,}")
        return self._decode(*self._payload(number % len(self)))

    def __iter__(self) -> Iterator[Row]:
        return (self._decode(*found) for found in self._payloads(0, len(self)))

    def to_tf(
        self,
        batch_size: int | None = None,
        *,
        shuffle: bool = False,
        seed: int = 0,
        shuffle_buffer: int = 10_000,
        pad: bool = False,
        drop_remainder: bool = False,
        as_supervised: bool | tuple[Any, Any] = False,
        shard: tuple[int, int] = (0, 1),
    ) -> Any:
        """The same rows as a `tf.data.Dataset` of known length.

        `shuffle` gives each epoch a new order, and the same orders for the same `seed`. `pad` lets rows of mixed sizes
        share a batch. `as_supervised` gives (inputs, target): True where the columns leave no doubt, or else their
        names. `shard=(index, count)` gives one of `count` hosts its own run of the records.
        """
        from . import tf_data

        self._freshness.check_manifest()
        for listed in self._shards:
            self._freshness.check_size(listed)
            self._freshness.check_ending(listed)
        buffer = shuffle_buffer if shuffle else 0
        records = tf_data.read_records(self._freshness, self._shards, self._compression, shard, buffer, seed)
        return tf_data.to_rows(records, self._columns, batch_size, pad, drop_remainder, as_supervised)

    def _decode(self, shard: Shard, record: int, payload: bytes) -> Row:
        try:
            return decode_row(self._columns, features_of(payload))
        except WrongRecord as error:
            raise self._freshness.fault(shard, str(error), record) from None

    def _payload(self, number: int) -> tuple[Shard, int, bytes]:
        if self._compression != "none":
            return next(self._payloads(number, number + 1))
        shard_index = bisect_right(self._firsts, number) - 1
        shard, record = self._shards[shard_index], number - self._firsts[shard_index]
        return shard, record, shards.read_one(self._freshness, shard, record)

    def _payloads(self, start: int, stop: int) -> Iterator[tuple[Shard, int, bytes]]:
        for shard, first in zip(self._shards, self._firsts, strict=False):
            if first >= stop or first + shard.records <= start:
                continue
            for record, payload in enumerate(shards.read_all(self._freshness, shard)):
                if first + record >= stop:
                    return
                if first + record >= start:
                    yield shard, record, payload
