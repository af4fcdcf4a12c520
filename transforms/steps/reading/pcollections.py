"""Batching the rows of a user's PCollection, which has no order of its own.

Rows with the same first cell meet in one partition and are sorted there, so the dataset is the same in every run.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from ....common.errors import BadRow, UsageError
from ....common.messages import Message
from ....common.text import tidy
from ....records import splits
from ...core.cells import Cell, InlineArray, to_plain
from ...core.job import Job
from ...core.notes import CountedNotes
from ...core.python_values import cells_of, without_references
from ...core.references import ImageRef
from ...core.rows import Problem, Row, pack, unpack
from ...core.source import SourceRow
from ...inputs.stored_rows import as_input, with_stored_files
from ..elements import Batch, BatchId, BatchSummary, first_batch_after
from .check import checked
from .packing import BATCH_ROWS, Packer

PARTITIONS = 1024


def open_partitions(job: Job, _: object) -> Iterator[tuple[int, bytes]]:
    """Makes every partition give a batch, so that the survey can tell a lost partition from an empty one."""
    for partition in range(PARTITIONS):
        yield partition, pack([])


def partition_rows(job: Job, elements: Sequence[object]) -> Iterator[tuple[int, bytes]]:
    """The embedded images of all these elements go to one spill file."""
    packer = Packer(job)
    for element in elements:
        source_row, origin = _source_row(job, element)
        for each in job.inputs[0].finish(source_row):
            packer.add(0, each).origin = origin
    packer.save_spill()
    by_partition: dict[int, list[Row]] = {}
    for row in packer.rows:
        by_partition.setdefault(zlib.crc32(ascii(_comparable(row.cells[0])).encode()) % PARTITIONS, []).append(row)
    for partition, rows in by_partition.items():
        yield partition, pack(rows)


def _source_row(job: Job, element: object) -> tuple[SourceRow, str]:
    """Also gives the input that the row first came from, if `ReadInputs` read it."""
    element, earlier = with_stored_files(element, has_like=job.like is not None)
    try:
        cells = cells_of(element) if job.like is None else as_input(element, job.like)
    except BadRow as error:
        return SourceRow(None, {}, Problem.of(error)), ""
    except UsageError:
        what = "None" if element is None else f"of the type {type(element).__name__}"
        remedy = "To leave rows out, use beam.Filter. A row is a dict, a named tuple or a beam.Row."
        return SourceRow(
            None, {}, Problem(Message.error("not-a-row", "the element is {what}, and not a row", remedy, what=what))
        ), ""
    references = [value for value in cells.values() if isinstance(value, ImageRef)]
    problem = next((each.rejection for each in references if each.rejection), None)
    source = job.inputs[0]
    split = tidy(cells.pop("split")) if "split" in cells and "split" not in source.info.fields else None
    if split is not None and not splits.is_valid(split):
        problem, split = (
            problem
            or Problem(
                Message.error(
                    "split-name-invalid",
                    "its split is {split!r}, but {name_rule}",
                    split=split,
                    name_rule=splits.NAME_RULE,
                )
            ),
            None,
        )
    unknown = sorted(cells.keys() - set(source.info.fields))
    if unknown and not job.options.select and not job.options.map:
        remedy = "Add it to the schema or the sample, or choose the columns with select=."
        problem = problem or Problem(
            Message.error("new-key", "the key {unknown!r} is not a column", remedy, unknown=unknown[0])
        )
    position, origin = (references[0].position, references[0].source) if references else (None, "")
    return SourceRow(position, without_references(cells), problem, split or "", earlier=earlier), origin


def _comparable(cell: Cell) -> object:
    return cell.to_numpy().tolist() if isinstance(cell, InlineArray) else to_plain(cell)


def _sort_key(row: Row) -> str:
    hashes = [ref.digest for ref in row.files]
    return repr([*map(_comparable, row.cells), row.split, row.group, hashes, row.position, row.extra, row.problem])


def batch_partition(job: Job, group: tuple[int, Iterable[bytes]]) -> Iterator[BatchSummary]:
    partition, packed_rows = group
    rows = sorted((row for packed in packed_rows for row in unpack(packed, list[Row])), key=_sort_key)
    for previous, row in pairwise(rows):
        if _comparable(row.cells[0]) == _comparable(previous.cells[0]):
            row.repeat = previous.repeat + 1
    starts = range(0, max(len(rows), 1), BATCH_ROWS)
    for number, start in enumerate(starts):
        next_id = BatchId(partition, number + 1) if start != starts[-1] else first_batch_after(partition, PARTITIONS)
        batch = Batch(BatchId(partition, number), next_id, "", CountedNotes())
        yield checked(job, batch, rows[start : start + BATCH_ROWS])
