"""Reading the inputs into batches of rows."""

from collections.abc import Generator, Iterator
from itertools import chain, pairwise

from ...core.inputs import ReadTask, list_read_tasks, read_task
from ...core.job import Job, Scope
from ...core.notes import CountedNotes, Note
from ...core.rows import pack
from ..accounting.file_names import files_in, files_read
from ..elements import Batch, BatchId, FileNames, NumberedTask, first_batch_after
from .packing import Packer, RepeatCounter


def list_tasks(job: Job, _: object = None) -> Iterator[NumberedTask]:
    tasks: list[ReadTask | Scope] = [*list_read_tasks(job.inputs, job.joins), *job.scopes]
    for number, task in enumerate(tasks):
        yield NumberedTask(task, number, len(tasks))


def read_batches(job: Job, numbered: NumberedTask) -> Iterator[Batch]:
    """The last batch of a task may be empty, and those of a task that lists files have no rows."""
    task = numbered.task
    if isinstance(task, Scope):
        contents = ((pack([]), notes, files) for files, notes in files_in(job, task))
    else:
        contents = _packed_rows(job, task, opened=list(job.opened if numbered.number == 0 else ()))
    for number, (content, following) in enumerate(pairwise(chain(contents, [None]))):
        assert content is not None
        next_id = BatchId(numbered.number, number + 1)
        if following is None:
            next_id = first_batch_after(numbered.number, numbered.task_count)
        yield Batch(BatchId(numbered.number, number), next_id, *content)


def _packed_rows(
    job: Job, task: ReadTask, opened: list[str]
) -> Generator[tuple[bytes, CountedNotes, list[FileNames]], None, None]:
    packer, notes, repeats = Packer(job), CountedNotes(), RepeatCounter()
    are_listings = [each.info.is_listing for each in job.inputs]
    for input_number, item in read_task(job.inputs, job.joins, task):
        if isinstance(item, Note):
            notes.add(item)
            continue
        row = packer.add(input_number, item)
        opened += item.opened
        if not are_listings[input_number]:  # A folder names each file once.
            row.repeat = repeats.count(row.cells[0])
        if packer.is_full:
            packer.save_spill()
            yield pack(packer.rows), notes, files_read(job, opened)
            packer, notes, opened = Packer(job), CountedNotes(), []
    packer.save_spill()
    yield pack(packer.rows), notes, files_read(job, opened)
