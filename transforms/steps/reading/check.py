"""Checking rows: each cell is read as its kind, and each file is found. Only decoding is left for later."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

import msgspec

from ....common import limits
from ....common.errors import BadRow, DroppedRow, ShardwrightError
from ....common.messages import Message
from ....records import splits
from ...core import files, names
from ...core.assign_splits import split_by_hash
from ...core.cells import WHOLE_FILE, Cell, FileRef, InlineArray, ObjectsCell, RawList, to_plain
from ...core.encoder import CellContext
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
from .keying import group_of, keys_of
from .tile_rows import cut_into_tiles


class RowChecker:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._has_split_column = cache(lambda number: job.takes_splits_from_column(job.inputs[number]))
        self._contexts: dict[tuple[int, str], list[CellContext]] = {}

    def check(self, rows: Sequence[Row]) -> None:
        """Changes the rows in place. A row keeps the first problem that it meets."""
        for row in rows:
            self._settle_own_split(row)
        for row in rows:
            self._parse_cells(row)
        named: list[tuple[Row, FileRef]] = []
        for row in rows:
            own_files = row.files
            self._settle_key_and_split(row, own_files)
            for ref in own_files:
                named.append((row, ref))
        inputs = self._job.inputs
        found = files.find_all((ref.path, inputs[row.input].locator) for row, ref in named if not ref.version)
        most_bytes = limits.SCENE_FILE_BYTES if self._job.options.tile else limits.FILE_BYTES
        for row, ref in named:
            problem = _complete(ref, found, most_bytes)
            row.problem = row.problem or problem

    def _settle_own_split(self, row: Row) -> None:
        if not self._has_split_column(row.input):
            row.split = self._job.inputs[row.input].split_of(row.split)
        elif row.problem or not splits.is_valid(row.split):
            row.problem = row.problem or Problem(
                Message.error(
                    "split-name-invalid",
                    "its split is {split!r}, but {name_rule}",
                    split=row.split,
                    name_rule=splits.NAME_RULE,
                )
            )
            row.split = ""

    def contexts(self, input_number: int, split: str) -> list[CellContext]:
        """One for each column."""
        if (input_number, split) not in self._contexts:
            source = self._job.inputs[input_number]
            self._contexts[input_number, split] = [
                CellContext(
                    input=source,
                    may_be_unlabelled=self._job.options.may_be_unlabelled(split),
                    is_joined_path=column.name in source.joined_paths,
                    is_folder_name=source.has_folder_names_in(column.name),
                    is_listed=source.info.is_listing and not source.function,
                    decimal_comma=column.name in source.decimal_commas,
                )
                for column in self._job.columns
            ]
        return self._contexts[input_number, split]

    def _parse_cells(self, row: Row) -> None:
        # The cells of a row that could not be read may be out of place, and must not add a class.
        is_garbled = row.problem is not None and not row.problem.missing
        parsed: list[Cell] = []
        for encoder, cell, context in zip(
            self._job.encoders, row.cells, self.contexts(row.input, row.split), strict=True
        ):
            column = encoder.column
            try:
                is_skipped = is_garbled and not column.holds_files
                parsed.append(
                    None if is_skipped else encoder.parse(cell if type(cell) is str else _value_of(cell), context)
                )
            except BadRow as error:
                parsed.append(None)
                file = cell if column.is_picture and isinstance(cell, str) else ""
                row.problem = row.problem or Problem.of(error, file, column.name)
                is_garbled = not row.problem.missing
        row.cells = parsed

    def _settle_key_and_split(self, row: Row, own_files: Sequence[FileRef]) -> None:
        options = self._job.options
        if own_files:
            row.key = own_files[0].digest or own_files[0].name
        elif row.problem and row.problem.file:
            row.key = row.problem.file
        else:
            source_name = names.base_name(self._job.inputs[row.input].info.name)
            row.key = f"{source_name}:{row.position or [to_plain(cell) for cell in row.cells]}"
        row.divided = bool(options.split) and splits.meaning(row.split) == "train"
        if row.divided:
            row.split = "train"
        if row.divided and options.group_column and not row.group and not row.problem:
            row.problem = Problem(
                Message.error(
                    "no-group",
                    "{keep_together}: the cell is blank, so the row has no group to keep together with",
                    keep_together=options.group_column,
                )
            )
        if row.divided and not options.stratify:
            row.split = split_by_hash(group_of(self._job, row) or row.key, options.split)
        if row.problem and not row.problem.file and own_files:
            row.problem = msgspec.structs.replace(row.problem, file=own_files[0].name)


def _value_of(cell: Cell) -> object:
    if isinstance(cell, RawList):
        return cell.items
    if isinstance(cell, ObjectsCell):
        return cell.objects
    return cell.to_numpy() if isinstance(cell, InlineArray) else cell


def _complete(ref: FileRef, found: dict[str, files.FoundFile | BadRow], most_bytes: int) -> Problem | None:
    """Gives a reference the path, size and version of its file."""
    if not ref.version:
        file = found[ref.path]
        if type(file) is not files.FoundFile:
            assert isinstance(file, BadRow)
            return Problem.of(file, ref.name)
        ref.path, ref.version = file.path, file.info.version
        if ref.length == WHOLE_FILE:
            ref.length = file.info.size
    if ref.length > most_bytes:
        return Problem(
            Message.error(
                "file-too-large",
                "the file has {length:,} bytes; the limit is {limit:,}",
                length=ref.length,
                limit=most_bytes,
            ),
            ref.name,
        )
    return None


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
    RowChecker(job).check(rows)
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
        files=[*batch.files, *files_named],
    )


def check_all_arrived(batches: Sequence[BatchSummary]) -> None:
    """Later stages are checked against the count of rows that is made here, so nothing may be lost before it."""
    arrived = [*(batch.id for batch in batches), NO_MORE_BATCHES]
    announced = [FIRST_BATCH, *(batch.next_id for batch in batches)]
    if arrived != announced:
        raise ShardwrightError("the runner lost or repeated work while reading the input. Run the command again.")
