"""The rows of the inputs as plain dicts, for a user's own transforms."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import msgspec
import numpy as np

from ....common.errors import BadRow, MissingFile
from ....common.messages import Message
from ...core import files, names
from ...core.cells import WHOLE_FILE, Embedded, FileRef, InlineArray, to_plain
from ...core.encoder import CellContext, Encoder
from ...core.inputs import list_read_tasks, read_task
from ...core.job import Job, Scope
from ...core.notes import CountedNotes, Note, as_stored
from ...core.objects import Objects
from ...core.references import ImageRef
from ...core.rows import Problem
from ...core.source import SourceRow
from ...core.split_cells import split_in_cell
from .. import progress
from ..accounting.file_names import files_in, files_read
from ..accounting.file_totals import Remainder, notes_on
from ..elements import FileNames, NumberedTask
from .read import numbered_tasks
from .row_checker import RowChecker

_ROWS_AT_ONCE = 256  # Their files are looked up together.
_LOG = logging.getLogger("shardwright")


@dataclass(frozen=True)
class TaskNotes:
    task: int
    notes: CountedNotes


def list_plain_tasks(job: Job, _: object = None) -> Iterator[NumberedTask]:
    return numbered_tasks(job, list_read_tasks(job.inputs, job.joins))


def read_plain_rows(job: Job, numbered: NumberedTask) -> Iterator[dict[str, object] | FileNames | TaskNotes]:
    """Gives the rows, and among them what `log_notes` needs."""
    if isinstance(numbered.task, Scope):
        for listed, notes in files_in(job, numbered.task):
            yield from listed
            yield TaskNotes(numbered.number, notes)
        return
    yield from files_read(job, job.opened if numbered.number == 0 else ())
    notes, checker = CountedNotes(), RowChecker(job)
    items = read_task(job.inputs, job.joins, numbered.task)
    while some := list(islice(items, _ROWS_AT_ONCE)):
        rows = []
        for input_number, item in some:
            if isinstance(item, Note):
                notes.add(item)
            else:
                rows.append((input_number, item, _parsed(job, checker, input_number, item)))
        found = files.find_all(
            (cell.path, job.inputs[input_number].locator)
            for input_number, _, cells in rows
            for cell in cells.values()
            if isinstance(cell, FileRef) and not cell.version
        )
        for input_number, row, cells in rows:
            yield _with_references(job, input_number, row, cells, found)
        paths = [file.path for file in found.values() if isinstance(file, files.FoundFile)]
        yield from files_read(job, chain(paths, *(row.opened for _, row, _ in rows)))
        progress.count(rows_read=len(rows), rows_unreadable=sum(row.problem is not None for _, row, _ in rows))
    yield TaskNotes(numbered.number, notes)


def log_notes(job: Job, elements: Iterable[Remainder | TaskNotes]) -> Iterator[None]:
    everything = list(elements)
    notes = CountedNotes()
    for of_task in sorted((each for each in everything if isinstance(each, TaskNotes)), key=lambda each: each.task):
        notes.merge(of_task.notes)
    log([*notes.messages(), *notes_on([each for each in everything if isinstance(each, Remainder)])])
    return iter(())


def log(notes: Iterable[Message]) -> None:
    """Each is logged as `build` would return it. Python shows nothing below a warning unless it is asked to."""
    for note in notes:
        _LOG.warning("%s", as_stored(note).plain(for_python=True))


def _parsed(job: Job, checker: RowChecker, input_number: int, row: SourceRow) -> dict[str, object]:
    source = job.inputs[input_number]
    split = source.split_of(row.split)
    if job.takes_splits_from_column(source):
        split = split_in_cell(job.split_column, row.cells.get(job.split_column))
    contexts: Sequence[CellContext] = checker.contexts(input_number, split)
    cells = {
        encoder.column.name: _value(encoder, row.cells.get(encoder.column.name), context)
        for encoder, context in zip(job.encoders, contexts, strict=True)
    }
    if job.overview.splits != ("train",) or job.split_column or split != "train":
        cells["split"] = split
    return cells


def _value(encoder: Encoder, value: object, context: CellContext) -> object:
    """A value that does not fit its column stays as it was read, for the user to mend or for WriteDataset to name."""
    if encoder.column.holds_files and isinstance(value, Embedded | np.ndarray):
        return value
    try:
        cell = encoder.parse(value.tolist() if isinstance(value, np.ndarray) else value, context)
    except (BadRow, TypeError):
        return value.to_plain() if isinstance(value, Objects) else value
    if isinstance(cell, InlineArray):
        return cell.to_numpy().copy()
    return cell if isinstance(cell, FileRef) else to_plain(cell)


def _with_references(
    job: Job, input_number: int, row: SourceRow, cells: dict[str, object], found: dict[str, files.FoundFile | BadRow]
) -> dict[str, object]:
    source_name = job.inputs[input_number].info.name
    row_name = f"{names.base_name(source_name)}:{row.position}"
    for encoder in job.encoders:
        column = encoder.column
        value, rejection = cells[column.name], None
        if column is job.encoders[0].column:
            rejection = row.problem
        if isinstance(value, FileRef):
            file = None if value.version else found[value.path]
            if isinstance(file, files.FoundFile):
                length = file.info.size if value.length == WHOLE_FILE else value.length
                value = msgspec.structs.replace(value, path=file.path, length=length, version=file.info.version)
            elif file and not isinstance(file, MissingFile):
                rejection = rejection or Problem.of(file, value.name)
            cells[column.name] = ImageRef(value.name, value, source_name, row.position, rejection, encoder.decoded)
        elif isinstance(value, Embedded):
            name = value.name or row_name
            cells[column.name] = ImageRef(
                name, Embedded(value.data, name), source_name, row.position, rejection, encoder.decoded
            )
        elif rejection:
            cells[column.name] = ImageRef(rejection.file, None, source_name, row.position, rejection)
    return cells
