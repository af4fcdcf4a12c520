"""Reading the inputs into batches of rows."""

from collections.abc import Iterator

from ..core.inputs import ReadTask, list_read_tasks, read_task
from ..core.job import Job
from ..core.notes import CountedNotes, Note
from ..core.rows import pack
from .elements import Batch, BatchId, NumberedTask, first_batch_after
from .packing import Packer, RepeatCounter


def list_tasks(job: Job, _: object = None) -> Iterator[NumberedTask]:
    tasks = list_read_tasks(job.inputs, job.joins)
    for number, task in enumerate(tasks):
        yield NumberedTask(task, number, len(tasks))


def fill_packers(job: Job, task: ReadTask) -> Iterator[tuple[Packer, CountedNotes]]:
    """A task's rows and notes, batch by batch. Every packer is full but for the last, which may be empty."""
    packer, notes, repeats = Packer(job), CountedNotes(), RepeatCounter()
    are_listings = [each.info.is_listing for each in job.inputs]
    for input_number, item in read_task(job.inputs, job.joins, task):
        if isinstance(item, Note):
            notes.add(item)
            continue
        row = packer.add(input_number, item)
        if not are_listings[input_number]:  # A folder names each file once.
            row.repeat = repeats.count(row.cells[0])
        if packer.is_full:
            yield packer, notes
            packer, notes = Packer(job), CountedNotes()
    yield packer, notes


def read_batches(job: Job, numbered: NumberedTask) -> Iterator[Batch]:
    for number, (packer, notes) in enumerate(fill_packers(job, numbered.task)):
        if packer.is_full:
            next_id = BatchId(numbered.number, number + 1)
        else:
            next_id = first_batch_after(numbered.number, numbered.task_count)
        packer.save_spill()
        yield Batch(BatchId(numbered.number, number), next_id, pack(packer.rows), notes)
