"""Checking rows: each cell is read as its kind, and each file is found. Only decoding is left for later."""

import difflib
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..records import limits, splits
from ..records.errors import BadRow, MissingFile
from ..records.text import quoted, tidy
from .job import Job
from .sources import cells, files, names
from .sources.base import Ref
from .sources.cells import Rule
from .sources.inputs import Input
from .splitting import split_by_hash

FILE_KINDS = ("image", "mask", "array")


class Row(NamedTuple):
    source: int  # the input's number
    position: int | None
    split: str
    key: str  # what the row is known by, wherever its folder moves
    repeat: int  # how many rows before it have the same key
    divided: bool  # --split chooses its split
    # By column: a Ref, an array's {"values"}, a label, labels, text or a number. None if absent or bad.
    cells: list[Any]
    problem: str = ""
    missing: bool = False
    file: str = ""  # the one that has the problem


def _known_label(name: str, rule: Rule, classes: dict[str, int], suggest: Callable[[str], str]) -> str:
    if classes and name not in classes:
        if cells.is_number(name) and int(name) < len(classes):
            return rule.column.classes[int(name)]
        raise BadRow(f"{quoted(name)} is not among the {len(classes):,} listed classes{suggest(name)}")
    if not classes and rule.numbered and not cells.is_number(name):
        raise BadRow(f"{quoted(name)} is not a whole number, as the first labels are; if it is a class, use --labels")
    return name


class _CellReader:
    """Reads one column's cells."""

    def __init__(self, rule: Rule, joined: bool) -> None:
        self._rule, self._joined = rule, joined
        self.name, self.kind = rule.column.name, rule.column.kind
        self._classes = {name: number for number, name in enumerate(rule.column.classes)}
        self._suggestions: dict[str, str] = {}

    def _suggest(self, name: str) -> str:
        if name not in self._suggestions and len(self._suggestions) < 20:  # a search of many classes is slow
            folded = {known.casefold(): known for known in self._classes}
            close = (
                [name.casefold()]
                if name.casefold() in folded
                else difflib.get_close_matches(name.casefold(), list(folded)[:5000], 1)
            )
            self._suggestions[name] = f"; did you mean {quoted(folded[close[0]])}?" if close else ""
        return self._suggestions.get(name, "")

    def read(self, value: Any, given: Input, unlabelled_ok: bool) -> Any:
        rule, kind = self._rule, self.kind
        if kind == "text":
            return cells.text(value)
        if kind == "multilabel":
            return [
                _known_label(name, rule, self._classes, self._suggest) for name in cells.labels(value, rule.separators)
            ]
        if cells.is_blank(value) and not (kind == "float" and isinstance(value, float)):
            if unlabelled_ok and kind in ("class", "mask", "float"):
                return math.nan if kind == "float" else None
            if self._joined:
                raise MissingFile("no file of --join matches the image")
            raise BadRow(
                {
                    "class": "it has none, and only a test split may be unlabelled",
                    "float": "the cell is blank; write nan if that is meant",
                }.get(kind, "the cell is blank")
            )
        if kind == "class":
            name = cells.label(value)
            is_marker = (
                name.lower() in cells.NO_LABEL if rule.numbered else name == "-1" and not rule.minus_one_is_a_class
            )
            if is_marker and unlabelled_ok and name not in self._classes:
                return None
            if rule.no_lists and any(mark in name for mark in " ;|,["):
                raise BadRow(f"{quoted(name)} looks like a list; use --column {self.name}=multilabel, or =class")
            return _known_label(name, rule, self._classes, self._suggest)
        if kind == "int":
            return cells.integer(value)
        if kind == "float":
            return cells.real(value, self.name in given.decimal_commas)
        if isinstance(value, dict):
            return Ref(**value)
        if kind == "array" and not (isinstance(value, str) and names.is_array_file(value)):
            array = cells.conform(cells.numbers(value, self.name in given.decimal_commas), rule)
            return {"values": array.ravel().tolist(), "shape": array.shape}
        if self._joined:
            return Ref(names.base_name(cells.text(value)), value, length=-1)
        # A listing's names are exact; a manifest's may have stray spaces or backslashes.
        name = cells.text(value) if given.source.about.is_listing else given.locator.name(cells.path(value))
        return Ref(name, given.locator.path(name), length=-1)


class RowChecker:
    def __init__(self, job: Job) -> None:
        self._job = job
        joined = {join.name for join in job.inputs.joins if join.by_name and not join.of_texts}
        self._readers = [_CellReader(rule, rule.column.name in joined) for rule in job.inputs.rules]
        self._file_places = file_places(job)
        self._split_from_column = [
            not given.split and job.inputs.split_column in given.fields for given in job.inputs.inputs
        ]

    def check(self, packed_rows: Sequence[list[Any]]) -> list[Row]:
        inputs = self._job.inputs.inputs
        rows = [self._read(*row) for row in packed_rows]
        found = files.find_all(
            (cell.path, inputs[row.source].locator)
            for row in rows
            for place in self._file_places
            if type(cell := row.cells[place]) is Ref and not cell.version
        )
        return [self._with_files(row, found) for row in rows]

    def _read(
        self, number: int, position: int | None, problem: str, missing: bool, repeat: int, values: list[Any]
    ) -> Row:
        given = self._job.inputs.inputs[number]
        *values, split_cell, group_cell = values
        split, file = given.split or given.source.about.split or "train", ""
        if self._split_from_column[number]:
            split = "" if problem or cells.is_blank(split_cell) else tidy(split_cell)
            if not splits.is_valid(split):
                split, problem = "", problem or f"its split is {quoted(split_cell or '')}, but {splits.NAME_RULE}"
        unlabelled_ok = splits.may_be_unlabelled(split)
        read = []
        for reader, value in zip(self._readers, values, strict=True):
            try:
                read.append(
                    None
                    if problem and not missing and reader.kind not in FILE_KINDS
                    else reader.read(value, given, unlabelled_ok)
                )
            except BadRow as error:
                read.append(None)
                if not problem:
                    problem, missing = f"{reader.name}: {error}", isinstance(error, MissingFile)
                    file = value if reader.kind in ("image", "mask") and isinstance(value, str) else ""
        first = next((cell for cell in read if type(cell) is Ref), None)
        key = (
            (first.digest or first.name) if first else f"{names.base_name(given.source.about.name)}:{position or read}"
        )
        ordering, group = self._job.ordering, ""
        if ordering.keep_together and split == "train":
            group = "" if cells.is_blank(group_cell) else str(group_cell).strip().removesuffix(".0")
            if not group and not problem:
                problem = f"{ordering.keep_together}: the cell is blank, so the row has no group to keep together with"
        divided = bool(ordering.shares) and split == "train"
        if divided and not ordering.stratify:
            split = split_by_hash(group or key, ordering.shares)
        file = file or (first.name if first and problem else "")
        return Row(number, position, split, key, repeat, divided, read, problem, missing, file)

    def _with_files(self, row: Row, found: dict[str, Any]) -> Row:
        for place in self._file_places:
            ref = row.cells[place]
            if type(ref) is not Ref:
                continue
            if not ref.version:
                result = found[ref.path]
                if isinstance(result, BadRow):
                    if not row.problem:
                        row = row._replace(problem=str(result), missing=isinstance(result, MissingFile), file=ref.name)
                    continue
                length = result[1].size if ref.length < 0 else ref.length
                ref = row.cells[place] = Ref(
                    ref.name, result[0], ref.offset, length, result[1].version, ref.dtype, ref.shape
                )
            if ref.length > limits.FILE_BYTES and not row.problem:
                row = row._replace(
                    problem=f"the file has {ref.length:,} bytes; the limit is {limits.FILE_BYTES:,}", file=ref.name
                )
        return row


def refs_of(row_cells: Sequence[Any], places: Sequence[int]) -> list[tuple[int, Ref]]:
    """The references among a row's cells, which unpacking has turned into lists."""
    return [(place, Ref(*row_cells[place])) for place in places if isinstance(row_cells[place], list | tuple)]


def file_places(job: Job) -> list[int]:
    return [place for place, column in enumerate(job.columns) if column.kind in FILE_KINDS]
