"""Checking rows: each cell is read as its kind, and each file is found. Only decoding is left for later."""

from collections.abc import Sequence
from functools import cache

import msgspec

from ....common import limits
from ....common.errors import BadRow
from ....common.messages import Message
from ....records import splits
from ...core import files, names
from ...core.assign_splits import split_by_hash
from ...core.cells import WHOLE_FILE, Cell, FileRef, InlineArray, ObjectsCell, RawList, to_plain
from ...core.encoder import CellContext
from ...core.job import Job
from ...core.rows import Problem, Row
from .keying import group_of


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
