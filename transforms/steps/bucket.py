"""Batching the rows of a user's PCollection, which has no order of its own.

Rows with the same first cell meet in one bucket and are sorted there, so the dataset is the same in every run.
"""

import zlib
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ..core.cells import Cell, InlineArray, to_plain
from ..core.job import Job
from ..core.notes import CountedNotes
from ..core.rows import Row, pack, unpack
from ..core.source import SourceRow
from ..inputs.python_rows import cells_of
from .elements import Batch, BatchId, first_batch_after
from .packing import BATCH_ROWS, Packer

BUCKETS = 1024


def _sort_text(cell: Cell) -> object:
    return cell.to_numpy().tolist() if isinstance(cell, InlineArray) else to_plain(cell)


def open_buckets(job: Job, _: object) -> Iterator[tuple[int, bytes]]:
    """Makes every bucket give a batch, so that the survey can tell a lost bucket from an empty one."""
    for bucket in range(BUCKETS):
        yield bucket, pack([])


def bucket_row(job: Job, element: object) -> Iterator[tuple[int, bytes]]:
    packer = Packer(job)
    row = packer.add(0, job.inputs[0].rename(SourceRow(None, cells_of(element))))
    packer.save_spill()
    yield zlib.crc32(ascii(_sort_text(row.cells[0])).encode()) % BUCKETS, pack([row])


def batch_bucket(job: Job, group: tuple[int, Iterable[bytes]]) -> Iterator[Batch]:
    bucket, packed_rows = group
    rows = [row for packed in packed_rows for row in unpack(packed, list[Row])]
    rows.sort(key=lambda row: repr([*map(_sort_text, row.cells), row.split, row.group]))
    for previous, row in pairwise(rows):
        if _sort_text(row.cells[0]) == _sort_text(previous.cells[0]):
            row.repeat = previous.repeat + 1
    starts = range(0, max(len(rows), 1), BATCH_ROWS)
    for number, start in enumerate(starts):
        next_id = BatchId(bucket, number + 1) if start != starts[-1] else first_batch_after(bucket, BUCKETS)
        yield Batch(BatchId(bucket, number), next_id, pack(rows[start : start + BATCH_ROWS]), CountedNotes())
