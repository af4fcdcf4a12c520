"""--limit: choosing the rows of a trial."""

import heapq
from collections.abc import Iterable

import numpy as np

from ....common.tables import Table
from ...core.assign_splits import order_hash
from ...core.job import Job
from ...core.keys import Key, Keys, rows_of


def choose_rows(job: Job, batches: Iterable[Keys], limit: int) -> Keys:
    """The first rows of each split in the order of the shuffle, so that a folder's trial has more than one class."""
    options = job.options
    heaps: dict[str, list[tuple[int, int, Key]]] = {}
    for keys in batches:
        for key, row in zip(keys.lines(), rows_of(keys), strict=True):
            if row.problem and (row.problem.dropped or (row.problem.missing and options.skip_missing)):
                continue
            name = row.files[0].name if row.tiling else row.key
            rank = key.number if options.no_shuffle else order_hash(options.seed, row.repeat, name)
            # A heap gives up its smallest item, so the ranks are negated.
            heap = heaps.setdefault(key.split, [])
            heapq.heappush(heap, (-rank, key.number, key))
            if len(heap) > limit:
                heapq.heappop(heap)
    chosen = sorted((key for heap in heaps.values() for _, _, key in heap), key=lambda key: key.number)
    return Table.of(Key, chosen).replaced(number=np.arange(len(chosen)))
