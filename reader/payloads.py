"""The stored records of some shards, by their numbers, from the cache or from wherever the dataset lies."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from ..common import storage
from ..records.manifest import Shard
from . import shards
from .permutation import Numbers
from .pinned import PinnedVersion
from .random_access import RandomAccess

if TYPE_CHECKING:
    from .cache import ShardCache

_REQUESTS_AT_ONCE, _RECORDS_AT_ONCE = 64, 256


class Batch(list[int]):
    """Indexes from the sampler. In an order by blocks, it tells the cache which shards the next batches need."""

    shards_ahead: tuple[int, ...] = ()


class Stored(NamedTuple):
    shard: Shard
    record: int  # Its number in that shard.
    payload: bytes


class Payloads:
    def __init__(
        self, pinned: PinnedVersion, listed: Sequence[Shard], has_catalogue: bool, cache: "ShardCache | None"
    ) -> None:
        self.pinned, self.shards, self.cache = pinned, listed, cache
        self.firsts = [0, *accumulate(shard.records for shard in listed)]
        self._random_access = RandomAccess(pinned, has_catalogue)

    def at(self, numbers: Sequence[int], shards_ahead: Sequence[int] = ()) -> list[Stored]:
        """From a bucket, they are fetched side by side."""
        shard_indexes = [bisect_right(self.firsts, number) - 1 for number in numbers]
        places = [(self.shards[i], number - self.firsts[i]) for i, number in zip(shard_indexes, numbers, strict=True)]
        found: Sequence[bytes | None] = [None] * len(places)
        if self.cache:
            wanted, ahead = ([self.shards[index] for index in set(some)] for some in (shard_indexes, shards_ahead))
            self.cache.fetch(wanted, ahead)
            found = [self.cache.read(*place) for place in places]
        rest = iter(self._uncached([place for place, payload in zip(places, found, strict=True) if payload is None]))
        return [
            Stored(*place, next(rest) if payload is None else payload)
            for place, payload in zip(places, found, strict=True)
        ]

    def _uncached(self, places: Sequence[tuple[Shard, int]]) -> list[bytes]:
        if places and places[0][0].path.endswith(".gz"):
            return self._in_one_pass(places)
        if len(places) < 2 or not storage.is_remote(self.pinned.folder):
            return [self._random_access.read(*place) for place in places]
        # The threads end with the call, because a pool that was kept would not survive a fork.
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            return list(pool.map(lambda place: self._random_access.read(*place), places))

    def _in_one_pass(self, places: Sequence[tuple[Shard, int]]) -> list[bytes]:
        """A gzip shard can only be read from its start."""
        wanted: dict[Shard, dict[int, bytes]] = {}
        for shard, record in places:
            wanted.setdefault(shard, {})[record] = b""
        for shard, by_record in wanted.items():
            for record, payload in enumerate(shards.read_some(self.pinned, shard, 0, max(by_record) + 1)):
                if record in by_record:
                    by_record[record] = payload
        return [wanted[shard][record] for shard, record in places]

    def each_of(self, numbers: Numbers) -> Iterator[Stored]:
        for start in range(0, len(numbers), _RECORDS_AT_ONCE):
            yield from self.at(numbers[start : start + _RECORDS_AT_ONCE].tolist())

    def between(self, start: int, stop: int) -> Iterator[Stored]:
        for shard, first in zip(self.shards, self.firsts, strict=False):
            if first < stop and first + shard.records > start:
                own_start, own_stop = max(start - first, 0), min(stop - first, shard.records)
                payloads = self.of_shard(shard, own_start, own_stop)
                yield from (Stored(shard, record, payload) for record, payload in enumerate(payloads, own_start))

    def of_shard(self, shard: Shard, start: int, stop: int) -> Iterator[bytes]:
        if self.cache:
            self.cache.fetch([shard])
            while start < stop and (payload := self.cache.read(shard, start)) is not None:
                yield payload
                start += 1
        if start < stop:
            yield from shards.read_some(self.pinned, shard, start, stop)
