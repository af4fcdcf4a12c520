"""Which records each host of `to_tf` reads in an epoch."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..common.errors import UsageError
from .permutation import permuted


class Run(NamedTuple):
    """One host's records in one shard."""

    shard: int
    skip: int
    take: int


class Hosts(NamedTuple):
    """The records stand in a line, and this host takes one stretch of it."""

    number: int  # Of hosts.
    start: int
    records: int

    @classmethod
    def of(cls, shard: tuple[int, int], total: int, are_equal: bool) -> "Hosts":
        host, hosts = shard
        if not 0 <= host < hosts <= total:
            raise UsageError(
                f"shard is {shard}, but must be (index, count) with 0 <= index < count <= {total:,} records."
            )
        start, stop = total * host // hosts, total * (host + 1) // hosts
        return cls(hosts, start, total // hosts if are_equal else stop - start)

    def runs(self, sizes: Sequence[int], epoch: int | None = None, seed: int = 0) -> Iterator[Run]:
        """With an `epoch`, the stretches move on by one host each time, and after a full round the shards are mixed."""
        order, start, total = list(range(len(sizes))), self.start, sum(sizes)
        if epoch is not None:
            rounds, turn = divmod(epoch, self.number)
            order = permuted(np.array(order), len(order), "hosts", seed, rounds).tolist()
            start += total * turn // self.number
        first = 0
        for shard in order * 2:  # A stretch may run past the end of the line, and go on at its start.
            skip, end = max(start - first, 0), min(start + self.records - first, sizes[shard])
            if skip < end:
                yield Run(shard, skip, end - skip)
            first += sizes[shard]
