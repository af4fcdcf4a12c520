"""--dry-run: checking every row as a build would, and encoding a few, all in memory."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ..records.errors import BadRow
from ..records.framing import OVERHEAD
from ..records.schema import LABEL_KINDS
from ..records.text import shorten
from ..transforms.job import Job
from ..transforms.read import Notes, Packer, add_notes
from ..transforms.record import RecordMaker
from ..transforms.rows import Row, RowChecker, file_places, refs_of
from ..transforms.scratch import unpack
from ..transforms.sources import files
from ..transforms.sources.base import Note, Ref

_SHOWN = 5
_ENCODED = 64


@dataclass
class Preview:
    rows: Counter[str] = field(default_factory=Counter)  # by split
    first_rows: list[list[str]] = field(default_factory=list)
    bad: int = 0  # as far as can be told without decoding
    first_bad: list[tuple[str, str, str]] = field(default_factory=list)
    notes: Notes = field(default_factory=dict)
    encoded: int = 0
    estimated_bytes: int = 0
    spilled_bytes: int = 0


def _checked(job: Job, notes: Notes) -> Iterator[tuple[Row, bytes]]:
    """Each row, with the bytes that its batch would have spilled to scratch."""
    checker, packer = RowChecker(job), Packer(job)

    def flush() -> Iterator[tuple[Row, bytes]]:
        spilled = packer.spilled
        yield from ((row, spilled) for row in checker.check(unpack(packer.take(save=False).rows)))

    for number, row in (found for task in job.inputs.tasks() for found in job.inputs.rows(task)):
        if isinstance(row, Note):
            add_notes(notes, row.topic, 1, [row.example])
        else:
            packer.add(number, row)
        if packer.is_full:
            yield from flush()
    yield from flush()


def _record_size(job: Job, row: Row, spilled: bytes) -> int:
    columns = [
        replace(column, classes=tuple(cell if isinstance(cell, list) else [cell or ""]))
        if column.kind in LABEL_KINDS
        else column
        for column, cell in zip(job.columns, row.cells, strict=True)
    ]
    loaded = {
        place: (
            ref,
            spilled[ref.offset : ref.offset + ref.length] if ref.spilled else files.read(ref),
        )
        for place, ref in refs_of(row.cells, file_places(job))
    }
    return len(RecordMaker(job, columns).make(row.cells, loaded)[0]) + OVERHEAD


def _shown(cell: Any) -> str:
    value = cell.name if isinstance(cell, Ref) else cell["values"][:20] if isinstance(cell, dict) else cell
    return "" if value is None else shorten(str(value), 48)


def preview(job: Job) -> Preview:
    found, good = Preview(), 0
    sizes: dict[int, int] = {}
    stride = 1  # doubles as rows go by, so that those encoded stay evenly spread
    for row, spilled in _checked(job, found.notes):
        found.rows[row.split] += 1
        found.spilled_bytes += sum(cell.length for cell in row.cells if isinstance(cell, Ref) and cell.spilled)
        if not row.problem and good % stride == 0:
            try:
                sizes[good] = _record_size(job, row, spilled)
            except BadRow as error:
                row = row._replace(problem=str(error), file=getattr(error, "file", ""))
            if len(sizes) > _ENCODED:
                stride *= 2
                sizes = {number: size for number, size in sizes.items() if number % stride == 0}
        if row.problem:
            found.bad += 1
            source = job.inputs.inputs[row.source].source.about.name
            found.first_bad += [(f"{source}:{row.position}" if row.position else source, row.file, row.problem)] * (
                found.bad <= _SHOWN
            )
        else:
            good += 1
            found.first_rows += [list(map(_shown, row.cells))] if good <= _SHOWN else []
    found.encoded, found.estimated_bytes = len(sizes), sum(sizes.values()) * good // max(len(sizes), 1)
    return found
