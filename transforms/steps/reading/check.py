"""From the rows of a batch to their keys, and to the summary that the survey takes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from ....common.errors import DroppedRow, ShardwrightError
from ....records import splits
from ...core import names
from ...core.cells import FileRef
from ...core.job import Job
from ...core.keys import Keys, cost_by_split, rows_by_split
from ...core.notes import CountedNotes, Note
from ...core.rows import Problem, Row, content_hash, digest_of, serialise
from .. import progress
from ..accounting.file_names import files_read
from ..accounting.image_ids import own_ids
from ..accounting.split_names import SplitNames
from ..accounting.tallies import tally
from ..elements import FIRST_BATCH, NO_MORE_BATCHES, Batch, BatchSummary
from .correcting import check_corrected
from .keying import keys_of
from .tile_rows import cut_into_tiles


def add_remarks(job: Job, rows: Sequence[Row], notes: CountedNotes) -> set[str]:
    """Counts what the columns have to say of the good rows, and returns the columns that need widening."""
    widened = set()
    for column_index, encoder in enumerate(job.encoders):
        if not encoder.column.is_number and not encoder.column.has_fractions:
            continue
        for row in rows:
            if row.problem:
                continue
            cell = row.cells[column_index]
            if encoder.needs_widening(cell):
                widened.add(encoder.column.name)
            if topic := encoder.remark(cell):
                source = names.base_name(job.inputs[row.input].info.name)
                notes.add(Note(topic, f"{source}:{row.position}" if row.position else row.key))
    return widened


def _fingerprint(rows: Sequence[Row], keys: Keys) -> str:
    """The hash of a row has all that decides its record, and this adds what decides where that goes."""
    placing = [
        (row.input, row.position, row.repeat, row.split, row.group, row.key, row.problem, row.origin, row.is_extra)
        for row in rows
    ]
    return content_hash(serialise([keys.values("row_hash"), placing]))


def _rows_fingerprint(rows: Sequence[Row]) -> str:
    """It leaves out the paths and times of files, which a copy changes."""
    cells = [(cell.name, cell.length) if type(cell) is FileRef else cell for row in rows for cell in row.cells]
    return digest_of([cells, [row.split for row in rows]])


def _labels_seen(job: Job, rows: Sequence[Row]) -> dict[tuple[str, int], set[str]]:
    seen: dict[tuple[str, int], set[str]] = {}
    for column_index, encoder in enumerate(job.encoders):
        if encoder.column.has_classes and (not encoder.column.classes or encoder.column.name in job.class_maps):
            for number in {row.input for row in rows}:
                cells = [row.cells[column_index] for row in rows if row.input == number]
                seen[encoder.column.name, number] = set(chain.from_iterable(map(encoder.class_names, cells)))
    return seen


def _classes_used(job: Job, rows: Sequence[Row]) -> dict[tuple[str, bool], set[str]]:
    used: dict[tuple[str, bool], set[str]] = {}
    training_splits = {split for split in {row.split for row in rows} if splits.meaning(split) == "train"}
    for is_train in (True, False):
        some = [row for row in rows if (row.divided or row.split in training_splits) == is_train]
        for index, encoder in enumerate(job.encoders):
            if some and encoder.column.has_classes:
                used[encoder.column.name, is_train] = {
                    name for row in some for name in encoder.class_names(row.cells[index])
                }
    return used


def _rename_classes(job: Job, rows: Sequence[Row]) -> None:
    for column_index, encoder in enumerate(job.encoders):
        if class_map := job.class_maps.get(encoder.column.name):
            for row in rows:
                try:
                    row.cells[column_index] = encoder.renamed(row.cells[column_index], class_map)
                except DroppedRow as error:
                    # Nothing else that is wrong with the row matters, since it is not wanted.
                    file = row.files[0].name if row.files else ""
                    row.cells[column_index], row.problem = None, Problem.of(error, file)


def check_batch(job: Job, batch: Batch | BatchSummary) -> Iterator[BatchSummary]:
    """Most batches were checked by the worker that read them, and only pass through."""
    yield batch if isinstance(batch, BatchSummary) else checked(job, batch, job.work.load_rows(batch.name))


def checked(job: Job, batch: Batch, rows: list[Row]) -> BatchSummary:
    split_names = SplitNames.of(job, rows)
    corrected = check_corrected(job, rows)
    labels = _labels_seen(job, rows)
    _rename_classes(job, rows)
    notes = CountedNotes()
    notes.merge(batch.notes)
    widened_columns = add_remarks(job, rows, notes)
    tallies = tally(job, rows)
    files_named = files_read(
        job, [cell.path for row in rows for cell in row.cells if type(cell) is FileRef and cell.version]
    )
    rows = cut_into_tiles(job, rows, notes)
    progress.count(rows_found=len(rows))
    keys = keys_of(job, rows)
    name = job.work.save_keys(keys)
    return BatchSummary(
        id=batch.id,
        next_id=batch.next_id,
        name=name,
        fingerprint=_fingerprint(rows, keys),
        rows=rows_by_split(keys),
        rows_by_input=Counter(row.input for row in rows),
        rows_fingerprint=_rows_fingerprint(rows),
        widened_columns=widened_columns,
        cost=cost_by_split(keys),
        items=sum(row.items for row in rows),
        tallies=tallies,
        source_ids=own_ids(job, rows),
        undivided_splits={row.split for row in rows if not row.divided},
        labels=labels,
        classes_used=_classes_used(job, rows),
        origins={row.origin for row in rows} if job.upstream else set(),
        split_names=split_names,
        notes=notes,
        corrected=corrected,
        files=[*batch.files, *files_named],
    )


def check_all_arrived(batches: Sequence[BatchSummary]) -> None:
    """Later stages are checked against the count of rows that is made here, so nothing may be lost before it."""
    arrived = [*(batch.id for batch in batches), NO_MORE_BATCHES]
    announced = [FIRST_BATCH, *(batch.next_id for batch in batches)]
    if arrived != announced:
        raise ShardwrightError("the runner lost or repeated work while reading the input. Run the command again.")
