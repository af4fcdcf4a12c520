"""The files in which two datasets differ, from their catalogues.

Records are paired by 64-bit hashes, so that memory stays small. Only those that differ are read a second time.
"""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from ..common import storage
from ..common.errors import UsageError
from ..common.text import printable
from ..records import catalogue
from ..records.manifest import Shard, catalogue_name
from ..records.versions import StoredVersion
from .entries import entries_from_records, has_whole_catalogue
from .pinned import PinnedVersion

CHANGES = ("added", "removed", "relabelled", "edited", "moved")
_COLUMNS = ("filename", "content", "cells", "labels")
# Records are paired by the first of these in which they agree. An image is known by its content, or else by its name.
_AGREEMENTS = (
    ("filename", "content", "values", "split"),
    ("filename", "content", "values"),
    ("filename", "content"),
    ("content", "values"),
    ("content",),
    ("filename", "split"),
    ("filename",),
)
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # Any large odd number spreads the bits of a hash.
_LINES_AT_ONCE = 10_000
Hashes = dict[str, NDArray[np.uint64]]
Places = NDArray[np.intp]


class FileState(NamedTuple):
    file: str
    labels: list[str]
    split: str


class Difference(NamedTuple):
    """`change` is the first that applies of edited, relabelled and moved, which is to another name or split."""

    change: str
    old: FileState | None
    new: FileState | None


class _Side:
    """One dataset's records, in their order."""

    def __init__(self, stored: StoredVersion, by_pixels: bool) -> None:
        self._manifest, self._pinned, self._by_pixels = stored.manifest, PinnedVersion(stored), by_pixels
        self._shards = [(name, shard) for name, split in stored.manifest.splits.items() for shard in split.shards]
        self._from_records: dict[str, Any] = {}  # Decoding is slow, so it is done once.

    def _table(self, shard: Shard, columns: Sequence[str]) -> Any:
        if self._by_pixels:
            if shard.path not in self._from_records:
                entries = list(entries_from_records(self._pinned, self._manifest, shard))
                values = {name: [getattr(entry, name) for entry in entries] for name in _COLUMNS}
                self._from_records[shard.path] = catalogue.as_table(values)
            return self._from_records[shard.path]

        def read(folder: str) -> Any:
            path = storage.join(folder, catalogue_name(shard.path))
            try:
                table = catalogue.read_table(path, *columns)
            except catalogue.DamagedCatalogue:
                table = None
            self._pinned.check_manifest(folder)
            if table is None or len(table) != shard.records:
                raise self._pinned.fault(shard, f"its catalogue, {path}, is damaged")
            return table

        return self._pinned.retrying(read)

    def hashes(self) -> Hashes:
        total, first = self._manifest.rows.written, 0
        hashes = {name: np.empty(total, np.uint64) for name in _AGREEMENTS[0]}
        for split, shard in self._shards:
            table, places = self._table(shard, _COLUMNS), slice(first, first + shard.records)
            hashes["filename"][places] = _hashed(table["filename"])
            hashes["content"][places] = _hashed(table["content"])
            labels = pc.binary_join(table["labels"], "\n")
            hashes["values"][places] = _hashed(pc.binary_join_element_wise(table["cells"], labels, "\n"))
            hashes["split"][places] = xxhash.xxh3_64_intdigest(split.encode())
            first += shard.records
        return hashes

    def states(self, places: Places) -> Any:
        """An Arrow table of `FileState`s for these records, in the same order."""
        ascending, tables, first = np.sort(places), [], 0
        for split, shard in self._shards:
            start, stop = np.searchsorted(ascending, [first, first + shard.records])
            if start < stop:
                table = self._table(shard, ("filename", "labels")).select(["filename", "labels"])
                table = table.take(ascending[start:stop] - first)
                tables.append(table.append_column("split", pa.repeat(split, stop - start)))
            first += shard.records
        return pa.concat_tables(tables).take(np.searchsorted(ascending, places))

    def each_state(self, places: Places) -> Iterator[FileState]:
        if not len(places):
            return
        for batch in self.states(places).to_batches(_LINES_AT_ONCE):
            yield from map(FileState, *(column.to_pylist() for column in batch.columns))


def _hashed(texts: Any) -> NDArray[np.uint64]:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, texts.cast(pa.binary()).to_pylist()), np.uint64, len(texts))


def _keys(hashes: Hashes, names: Sequence[str], places: Places) -> NDArray[np.uint64]:
    """A key for each of these records. Those that agree are numbered, so that each has at most one partner."""
    keys = np.zeros(len(places), np.uint64)
    for name in names:
        keys = (keys + hashes[name][places]) * _MIXER
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    keys[order] += (np.arange(len(keys)) - np.searchsorted(ordered, ordered)).astype(np.uint64)
    return keys


class Differences:
    """`counts` has the number of records for each of `CHANGES`, and iterating gives them in that order."""

    def __init__(self, old: StoredVersion, new: StoredVersion) -> None:
        for each in (old, new):
            if each.manifest.schema[0].is_whole_record:
                raise UsageError(
                    f"{printable(each.top)} holds records that `reshard` copied without a schema. "
                    "First import them with `shardwright build`."
                )
        by_pixels = not all(has_whole_catalogue(each.folder, each.manifest) for each in (old, new))
        self._old, self._new = _Side(old, by_pixels), _Side(new, by_pixels)
        self._places = _pair(self._old.hashes(), self._new.hashes())
        self.counts = {change: max(map(len, self._places[change])) for change in CHANGES}

    def __iter__(self) -> Iterator[Difference]:
        for change in CHANGES:
            old, new = self._places[change]
            for states in zip_longest(self._old.each_state(old), self._new.each_state(new)):
                yield Difference(change, *states)


def _pair(old: Hashes, new: Hashes) -> dict[str, tuple[Places, Places]]:
    """For each change, the places of its records in the old dataset and in the new."""
    old_left, new_left = np.arange(len(old["split"])), np.arange(len(new["split"]))
    old_pairs, new_pairs = [], []
    for names in _AGREEMENTS:
        keys = _keys(old, names, old_left), _keys(new, names, new_left)
        _, in_old, in_new = np.intersect1d(*keys, assume_unique=True, return_indices=True)
        if names != _AGREEMENTS[0]:
            old_pairs.append(old_left[in_old])
            new_pairs.append(new_left[in_new])
        old_left, new_left = np.delete(old_left, in_old), np.delete(new_left, in_new)
    in_old, in_new = np.concatenate(old_pairs), np.concatenate(new_pairs)
    is_edited = old["content"][in_old] != new["content"][in_new]
    is_relabelled = ~is_edited & (old["values"][in_old] != new["values"][in_new])
    chosen = {"edited": is_edited, "relabelled": is_relabelled, "moved": ~is_edited & ~is_relabelled}
    nothing = old_left[:0]
    pairs = {change: (in_old[mask], in_new[mask]) for change, mask in chosen.items()}
    return pairs | {"added": (nothing, new_left), "removed": (old_left, nothing)}
