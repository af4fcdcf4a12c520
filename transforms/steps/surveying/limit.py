"""--limit: choosing the rows of a trial."""

import heapq
from collections.abc import Iterable

from ...core.assign_splits import order_hash
from ...core.job import Job
from ...core.rows import Row


def choose_rows(job: Job, rows: Iterable[Row], limit: int) -> list[Row]:
    """The first rows of each split in the order of the shuffle, so that a folder's trial has more than one class."""
    options = job.options
    heaps: dict[str, list[tuple[int, int, Row]]] = {}
    for number, row in enumerate(rows):
        if row.problem and (row.problem.dropped or (row.problem.missing and options.skip_missing)):
            continue
        key = row.files[0].name if row.tiling else row.key
        rank = number if options.no_shuffle else order_hash(options.seed, row.repeat, key)
        # A heap gives up its smallest item, so the ranks are negated.
        heap = heaps.setdefault(row.split, [])
        heapq.heappush(heap, (-rank, number, row))
        if len(heap) > limit:
            heapq.heappop(heap)
    chosen = [item for heap in heaps.values() for item in heap]
    return [row for _, _, row in sorted(chosen, key=lambda item: item[1])]
