"""--dry-run: the build's own steps as far as the order of the rows, in a temporary folder, and a few encoded rows."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..common import storage
from ..common.errors import BadRow, ShardwrightError
from ..common.messages import Message
from ..common.text import count_of, shorten
from ..records.manifest import Changes, Rows
from ..records.rejected import Reject
from ..transforms import chain
from ..transforms.core.cells import Cell, InlineArray, ObjectsCell, to_plain
from ..transforms.core.job import Job
from ..transforms.core.keys import Keys, rows_of
from ..transforms.core.notes import CountedNotes
from ..transforms.core.rows import OldRecord, Problem, Row
from ..transforms.core.work_folder import WorkFolder
from ..transforms.core.work_items import Survey
from ..transforms.inputs.candidate import Candidate
from ..transforms.inputs.layouts.opening import describe_folder
from ..transforms.links import run_here
from ..transforms.steps.accounting import tolerance
from ..transforms.steps.encoding.order import surveyed_keys
from ..transforms.steps.encoding.unchanged import are_kept
from ..transforms.steps.publishing.draft import closing_notes
from ..transforms.steps.recording.entries import Describer, changes_of, total_changes
from ..transforms.steps.recording.one_record import make_record
from ..transforms.steps.recording.scenes import Scenes, drop_if_empty

_ROWS_SHOWN, _FOLDERS_SHOWN = 5, 3
_ROWS_ENCODED = 64
_SPILLED_BYTES_KEPT = 200_000_000


@dataclass
class Preview:
    rows: Counter[str] = field(default_factory=Counter)  # By split.
    first_rows: list[list[str]] = field(default_factory=list)
    dropped: int = 0
    kept: int = 0  # The records that --append would keep.
    bad: int = 0  # As far as can be told without decoding every image.
    missing: int = 0  # Those of the bad rows whose file is absent.
    counts: Counter[str] = field(default_factory=Counter)  # The counters of the encoded rows.
    first_bad: list[Reject] = field(default_factory=list)
    notes: list[Message] = field(default_factory=list)
    encoded: int = 0
    estimated_bytes: int = 0
    spilled_bytes: int = 0
    changes: Changes | None = None  # What --update would do.
    shapes: dict[str, str] = field(default_factory=dict)  # By folder, the patterns of its files.


@dataclass(frozen=True)
class _TemporaryWorkFolder(WorkFolder):
    """A dry run's work folder. To save room it keeps only the first embedded images, unless all are compared."""

    keeps_every_spill: bool = False
    spilled: Counter[str] = field(default_factory=Counter)

    def save_spill(self, name: str, data: bytes) -> None:
        if self.keeps_every_spill or self.spilled["bytes"] < _SPILLED_BYTES_KEPT:
            super().save_spill(name, data)
        self.spilled["bytes"] += len(data)


def preview(job: Job) -> Preview:
    with tempfile.TemporaryDirectory() as folder:
        work = _TemporaryWorkFolder(folder, keeps_every_spill=job.needs_matching)
        job = replace(job, other_work_folder=work)
        groups = run_here(job, [*chain.read_rows(job), *chain.survey_rows(job)])
        survey = work.find_survey(groups[0].fingerprint)
        assert survey is not None
        tables = (surveyed_keys(job, survey, group) for group in groups)
        return replace(_look_at(job, survey, tables), spilled_bytes=work.spilled["bytes"], shapes=_shapes(job))


def _shapes(job: Job) -> dict[str, str]:
    scopes = [scope for scope in job.scopes if not scope.pattern][:_FOLDERS_SHOWN]
    folders = (Candidate(each.name, each.root, True, job.options, job.output) for each in scopes)
    return {folder.name: shape for folder in folders if (shape := describe_folder(folder))}


def check_would_succeed(job: Job, found: Preview) -> None:
    """Raises ShardwrightError if what the dry run saw is enough to stop the build."""
    read, rejected = found.rows.total(), found.bad + found.dropped
    rows = Rows(read, read - rejected, rejected, found.missing, found.dropped, found.kept)
    if not rows.written:
        raise ShardwrightError("the build would fail, because every row is bad or dropped. Mend the cause shown above.")
    if not tolerance.is_tolerated(job, rows):
        raise ShardwrightError.of(
            "too-many-bad",
            "the build would fail: at least {bad} bad, and {--max-bad} is {allowed}.",
            "Mend the rows that are shown above, or allow them with {--max-bad} or {--skip-missing}.",
            bad=count_of(found.bad, "row is", "rows are"),
            allowed=job.options.max_bad,
        )
    for encoder in job.encoders:
        encoder.check_records(found.counts, job.inputs)


def _look_at(job: Job, survey: Survey, tables: Iterable[Keys]) -> Preview:
    found, encoders, describer = Preview(), job.settled_encoders(survey), Describer(job)
    sizes: list[int] = []
    scenes = Scenes()
    image_notes, changes = CountedNotes(), Counter[str]()
    class_counts: dict[str, dict[str, list[int]]] = defaultdict(
        lambda: {name: [0] * len(classes) for name, classes in survey.classes.items()}
    )
    stride = -(-(survey.rows - survey.kept) // _ROWS_ENCODED)

    def rows() -> Iterator[Row]:
        """Counts the records that --append would keep, and gives the others."""
        for keys in tables:
            is_kept = are_kept(keys)
            for old in keys.where(is_kept).inner("old", OldRecord).lines():
                found.rows[old.split] += 1
                changes["reused"] += 1
                found.kept += 1
                for encoder in encoders:
                    for name in filter(encoder.class_ids.__contains__, old.entry.labels):
                        class_counts[old.split][encoder.column.name][encoder.class_id(name)] += 1
            of_rows = keys.where(~is_kept)
            yield from rows_of(of_rows.take(np.argsort(of_rows.numbers("number"))))

    for number, row in enumerate(rows()):
        found.rows["" if row.divided and row.problem and row.problem.dropped else row.split] += 1
        is_due = len(sizes) * stride <= number
        if (
            not row.problem
            and (is_due or row.tiling)
            and all(storage.stat(ref.path) for ref in row.files if ref.spilled)
        ):
            try:
                drop_if_empty(job, encoders, row, scenes)
                if is_due:
                    frame, record = make_record(job, encoders, row, scenes)
                    sizes.append(len(frame))
                    found.counts.update(record.counts)
                    image_notes.merge(CountedNotes.of(record.notes))
            except BadRow as error:
                row.problem = Problem.of(error)
        if row.problem:
            _count_reject(job, row, row.problem, found)
            continue
        if len(found.first_rows) < _ROWS_SHOWN:
            found.first_rows.append([_shown(cell) for cell in row.cells])
        for encoder, cell in zip(encoders, row.cells, strict=True):
            for name in encoder.class_names(cell):
                class_counts[row.split][encoder.column.name][encoder.class_id(name)] += 1
        if row.match and survey.old_records is not None:
            changes.update(changes_of(row, describer.entry(row, row.match.contents)))
            changes["reused"] += bool(describer.reusable_columns(row))
    good_rows = found.rows.total() - found.bad - found.dropped
    columns = [encoder.column for encoder in encoders]
    by_split = {split: class_counts[split] for split in survey.splits}
    found.notes = [
        *survey.notes,
        *image_notes.messages(),
        *closing_notes(job, survey, columns, by_split, changes, good_rows),
    ]
    found.encoded, found.estimated_bytes = len(sizes), sum(sizes) * good_rows // max(len(sizes), 1)
    if survey.old_records is not None:
        found.changes = total_changes(changes, good_rows, survey.old_records)
    return found


def _count_reject(job: Job, row: Row, problem: Problem, found: Preview) -> None:
    if problem.dropped:
        found.dropped += 1
        return
    found.bad += 1
    found.missing += problem.missing
    if found.bad <= _ROWS_SHOWN:
        source = job.inputs[row.input].info.name
        found.first_bad.append(Reject(source, row.position, row.split, problem.file, str(problem.reason)))


def _shown(cell: Cell) -> str:
    if isinstance(cell, ObjectsCell):
        return shorten(", ".join(str(box.label) for box in cell.objects.boxes), 48)
    value = cell.to_numpy().ravel()[:20].tolist() if isinstance(cell, InlineArray) else to_plain(cell)
    return "" if value is None else shorten(str(value), 48)
