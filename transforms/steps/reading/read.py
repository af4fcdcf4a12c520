"""Reading the inputs into batches of checked rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

from ....common import storage
from ...core.inputs import ReadTask, list_read_tasks, read_task
from ...core.job import Job, Scope
from ...core.notes import CountedNotes, Note
from ...core.rows import Row
from ...core.source import SourceRow
from ..accounting.file_names import files_in, files_read
from ..elements import Batch, BatchId, BatchSummary, FileNames, JoinTask, NumberedTask, first_batch_after
from ..running import check_paths_are_seen
from .check import checked
from .join_shuffle import LEFTOVERS, joined_rows, needs_name_shuffle
from .packing import Packer, RepeatCounter

# With fewer tasks, as for one long file, each hands its batches on, so that all workers share in looking up files.
_TASKS_THAT_KEEP_WORKERS_BUSY = 8


class _Content(NamedTuple):
    rows: list[Row]
    notes: CountedNotes
    files: list[FileNames]


def list_tasks(job: Job, _: object = None) -> Iterator[NumberedTask | JoinTask]:
    check_paths_are_seen(job)
    if not needs_name_shuffle(job):
        yield from numbered_tasks(job, list_read_tasks(job.inputs, job.joins))
        return
    yield from numbered_tasks(job, [*list_read_tasks(job.inputs, ()), LEFTOVERS])
    for join_number, join in enumerate(job.joins):
        yield from (JoinTask(join_number, piece, number) for number, piece in enumerate(join.pieces()))


def numbered_tasks(job: Job, read_tasks: Sequence[ReadTask]) -> Iterator[NumberedTask]:
    tasks: list[ReadTask | Scope] = [*read_tasks, *job.scopes]
    return (NumberedTask(task, number, len(tasks)) for number, task in enumerate(tasks))


def read_batches(job: Job, numbered: NumberedTask) -> Iterator[Batch | BatchSummary]:
    """The last batch of a task may be empty, and those of a task that lists files have no rows."""
    check_paths_are_seen(job)
    with storage.remembering_listings(job.output):
        yield from _read_batches(job, numbered)


def _read_batches(job: Job, numbered: NumberedTask) -> Iterator[Batch | BatchSummary]:
    task = numbered.task
    contents: Iterable[_Content]
    if isinstance(task, Scope):
        contents = (_Content([], notes, files) for files, notes in files_in(job, task))
    else:
        items = (
            joined_rows(job, task, numbered.joined)
            if needs_name_shuffle(job)
            else read_task(job.inputs, job.joins, task)
        )
        contents = _packed_rows(job, items, opened=list(job.opened if numbered.number == 0 else ()))
    checks_its_own = numbered.task_count >= _TASKS_THAT_KEEP_WORKERS_BUSY and not job.options.tile
    for number, (content, following) in enumerate(pairwise(chain(contents, [None]))):
        assert content is not None
        next_id = BatchId(numbered.number, number + 1)
        if following is None:
            next_id = first_batch_after(numbered.number, numbered.task_count)
        batch = Batch(BatchId(numbered.number, number), next_id, "", content.notes, content.files)
        if checks_its_own or following is None:
            yield checked(job, batch, content.rows)
        else:
            yield replace(batch, name=job.work.save_rows(content.rows))


def _packed_rows(job: Job, items: Iterable[tuple[int, SourceRow | Note]], opened: list[str]) -> Iterator[_Content]:
    packer, notes, repeats = Packer(job), CountedNotes(), RepeatCounter()
    are_listings = [each.info.is_listing for each in job.inputs]
    for input_number, item in items:
        if isinstance(item, Note):
            notes.add(item)
            continue
        row = packer.add(input_number, item)
        opened += item.opened
        if not are_listings[input_number]:  # A folder names each file once.
            row.repeat = repeats.count(row.cells[0], row.position)
        if packer.is_full:
            packer.save_spill()
            yield _Content(packer.rows, notes, files_read(job, opened))
            packer, notes, opened = Packer(job), CountedNotes(), []
    packer.save_spill()
    yield _Content(packer.rows, notes, files_read(job, opened))
