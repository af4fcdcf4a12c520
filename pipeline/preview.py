"""--dry-run: checking every row as a build would, and encoding a few, all in memory."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from ..common.errors import BadRow
from ..common.text import shorten
from ..records.manifest import Changes
from ..records.rejected import Reject
from ..transforms.core import files
from ..transforms.core.cells import Cell, FileRef, InlineArray, ObjectsCell, to_plain
from ..transforms.core.inputs import list_read_tasks
from ..transforms.core.job import Job
from ..transforms.core.notes import CountedNotes
from ..transforms.core.rows import OldRecord, Problem, Row
from ..transforms.steps.check import RowChecker, add_remarks
from ..transforms.steps.entries import Describer, changes_of, name_of, total_changes
from ..transforms.steps.history import OldDataset, all_records, find_old_dataset
from ..transforms.steps.matching import identify, match_rows
from ..transforms.steps.read import fill_packers
from ..transforms.steps.record import make_record

_ROWS_SHOWN = 5
_ROWS_ENCODED = 64


@dataclass
class Preview:
    rows: Counter[str] = field(default_factory=Counter)  # By split.
    first_rows: list[list[str]] = field(default_factory=list)
    dropped: int = 0
    bad: int = 0  # As far as can be told without decoding every image.
    first_bad: list[Reject] = field(default_factory=list)
    notes: CountedNotes = field(default_factory=CountedNotes)
    encoded: int = 0
    estimated_bytes: int = 0
    spilled_bytes: int = 0
    changes: Changes | None = None  # What --update would do.


def preview(job: Job) -> Preview:
    found = Preview()
    good_rows = 0
    sizes: dict[int, int] = {}  # By the row's number among the good ones.
    stride = 1  # It doubles as rows go by, so that the encoded ones stay evenly spread.
    old = find_old_dataset(job)
    update = _UpdatePreview(job, old) if old else None
    for row, spilled in _checked_rows(job, found):
        found.rows[row.split] += 1
        if not row.problem and good_rows % stride == 0:
            try:
                sizes[good_rows] = _record_size(job, row, spilled)
            except BadRow as error:
                row.problem = Problem.of(error)
            if len(sizes) > _ROWS_ENCODED:
                stride *= 2
                sizes = {number: size for number, size in sizes.items() if number % stride == 0}
        if row.problem and row.problem.dropped:
            found.dropped += 1
        elif row.problem:
            found.bad += 1
            if found.bad <= _ROWS_SHOWN:
                source = job.inputs[row.input].info.name
                found.first_bad.append(
                    Reject(source, row.position, row.split, row.problem.file, row.problem.with_remedy)
                )
        else:
            good_rows += 1
            if update:
                update.add(row, spilled)
            if good_rows <= _ROWS_SHOWN:
                found.first_rows.append([_shown(cell) for cell in row.cells])
    found.encoded = len(sizes)
    found.changes = update.changes() if update else None
    if limit := job.options.limit:
        found.rows = Counter({split: min(count, limit) for split, count in found.rows.items()})
        good_rows = min(good_rows, found.rows.total())
    found.estimated_bytes = sum(sizes.values()) * good_rows // max(len(sizes), 1)
    return found


def _checked_rows(job: Job, found: Preview) -> Iterator[tuple[Row, bytearray]]:
    """Each row, with the bytes that its batch would have spilled to the work folder."""
    checker = RowChecker(job)
    for task in list_read_tasks(job.inputs, job.joins):
        for packer, notes in fill_packers(job, task):
            found.notes.merge(notes)
            found.spilled_bytes += len(packer.spilled)
            checker.check(packer.rows)
            add_remarks(job, packer.rows, found.notes)
            for row in packer.rows:
                yield row, packer.spilled


class _UpdatePreview:
    """Compares the rows with the old records, as an update does."""

    def __init__(self, job: Job, old: OldDataset) -> None:
        self._job, self._by_pixels = job, old.by_pixels
        self._rows: list[Row] = []
        self._old_by_name: dict[str, list[OldRecord]] = {}
        for record in all_records(job, old):
            self._old_by_name.setdefault(record.entry.filename, []).append(record)

    def add(self, row: Row, spilled: bytearray) -> None:
        namesakes = self._old_by_name.get(name_of(row), [])
        row.match = identify(self._job, row, namesakes, self._by_pixels, partial(_content_of, spilled))
        self._rows.append(row)

    def changes(self) -> Changes:
        old_records = [record for records in self._old_by_name.values() for record in records]
        match_rows(self._job, self._rows, old_records)
        describer = Describer(self._job)
        counts: Counter[str] = Counter()
        kept = [(row, row.match) for row in self._rows if row.match and not row.problem]
        for row, match in kept:
            counts.update(changes_of(row, describer.entry(row, match.contents)))
            counts["reused"] += bool(describer.reusable_columns(row))
        return total_changes(counts, len(kept), len(old_records))


def _content_of(spilled: bytearray, ref: FileRef) -> bytes:
    return bytes(spilled[ref.offset : ref.offset + ref.length]) if ref.spilled else files.read(ref)


def _record_size(job: Job, row: Row, spilled: bytearray) -> int:
    # There is no label map yet, and the ids hardly change a record's size.
    encoders = [
        encoder.widened()
        if encoder.needs_widening(cell)
        else encoder.with_classes(list(dict.fromkeys(encoder.class_names(cell))))
        for encoder, cell in zip(job.encoders, row.cells, strict=True)
    ]
    frame, _ = make_record(job, encoders, row, (_content_of(spilled, ref) for ref in row.files))
    return len(frame)


def _shown(cell: Cell) -> str:
    if isinstance(cell, ObjectsCell):
        return shorten(", ".join(str(box.label) for box in cell.objects.boxes), 48)
    value = cell.to_numpy().ravel()[:20].tolist() if isinstance(cell, InlineArray) else to_plain(cell)
    return "" if value is None else shorten(str(value), 48)
