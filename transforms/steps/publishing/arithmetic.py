"""Where shards begin and end. Pure functions of the parts' totals."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise


def bounds_by_count(records: int, shards: int) -> list[int]:
    """The number of each shard's first record, and then the total. Shards differ by at most one record."""
    return [records * number // shards for number in range(shards + 1)]


def bounds_by_bytes(
    counts: Sequence[int], sizes: Sequence[int], lengths_of: Callable[[int], Sequence[int]], shards: int
) -> list[int]:
    """Each shard is within one largest record of the mean. `lengths_of` is asked only for the parts that are cut."""
    first_records, first_bytes = [0, *accumulate(counts)], [0, *accumulate(sizes)]
    records, bounds = first_records[-1], [0]
    loaded_part = None
    starts: list[int] = []  # The offset of each record in that part.
    for number in range(1, shards):
        target = -(-first_bytes[-1] * number // shards)
        part = min(bisect_right(first_bytes, target), len(counts)) - 1
        if part != loaded_part:
            starts = list(accumulate(lengths_of(part), initial=first_bytes[part]))
            loaded_part = part
        bound = first_records[part] + bisect_left(starts, target)
        # A record larger than the mean would leave a shard empty.
        bounds.append(min(max(bound, bounds[-1] + 1), records - (shards - number)))
    return [*bounds, records]


def ranges(counts: Sequence[int], bounds: Sequence[int]) -> list[list[tuple[int, int, int]]]:
    """For each shard, its runs of records as (part, start, stop)."""
    firsts = [0, *accumulate(counts)]
    return [
        [
            (part, max(start - firsts[part], 0), min(stop - firsts[part], counts[part]))
            for part in range(bisect_right(firsts, start) - 1, bisect_left(firsts, stop))
            if counts[part]
        ]
        for start, stop in pairwise(bounds)
    ]
