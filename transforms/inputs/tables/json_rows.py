"""JSON Lines, and a JSON array of objects."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ....common import limits
from ....common.messages import Message
from ....common.text import quoted, tidy
from ...core import names
from ...core.rows import Problem
from ...core.source import Piece, Source, SourceInfo, SourceRow
from ..candidate import Candidate, InputFormat
from ..json_stream import TOO_DEEP, array_items
from ..text_files import TextFile
from .sections import is_within, pieces_of

_SAMPLE_ROWS = 1000
_EXPECTED_FORM = "A JSON table is one object a line, or an array of objects."


@dataclass(frozen=True)
class JsonSource:
    info: SourceInfo
    file: TextFile
    is_array: bool
    allows_new_keys: bool

    def pieces(self) -> Iterator[Piece]:
        return iter([Piece()]) if self.is_array else pieces_of(self.file, zip(self.file.lines()))

    def read(self, piece: Piece) -> Iterator[SourceRow]:
        known = set(self.info.fields)
        for row in _rows(self.file, self.is_array, piece):
            if not self.allows_new_keys and not known.issuperset(row.cells):
                new_key = quoted(min(row.cells.keys() - known))
                problem = Problem(
                    Message.error(
                        "new-key",
                        "the key {new_key} is not in the first rows",
                        "Choose the columns with {--select}, or give the first row every key.",
                        new_key=new_key,
                    )
                )
                row = row._replace(problem=problem)
            yield row


def _rows(file: TextFile, is_array: bool, piece: Piece) -> Iterator[SourceRow]:
    if is_array:
        for line, value in array_items(file):
            yield _row(line, value)
        return
    for line, text in enumerate(file.lines(piece.start, piece.line), piece.line):
        if not is_within(piece, line):
            return
        try:
            if not text.isspace():
                yield _row(line, json.loads(text))
        except RecursionError:
            yield SourceRow(line, {}, Problem(Message.error("too-deep", TOO_DEEP)))
        except ValueError as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else error
            yield SourceRow(
                line, {}, Problem(Message.error("line-not-json", "the line is not valid JSON: {cause}", cause=cause))
            )


def _row(line: int, value: object) -> SourceRow:
    if not isinstance(value, dict):
        return SourceRow(line, {}, Problem(Message.error("row-not-object", "the row is not a JSON object")))
    if _is_too_deep(value):
        return SourceRow(line, {}, Problem(Message.error("too-deep", TOO_DEEP)))
    cells = {tidy(key): cell for key, cell in value.items()}
    return SourceRow(
        line,
        cells,
        Problem(Message.error("keys-differ-in-case", "two keys differ only in case or spaces"))
        if len(cells) < len(value)
        else None,
    )


def _is_too_deep(row: dict[str, object]) -> bool:
    level: list[dict[str, object] | list[object]] = [row]
    for _ in range(limits.JSON_DEPTH):
        contents = (holder.values() if isinstance(holder, dict) else holder for holder in level)
        level = [item for items in contents for item in items if isinstance(item, list | dict)]
        if not level:
            return False
    return True


def _fields(file: TextFile, is_array: bool) -> tuple[str, ...]:
    rows = list(islice(_rows(file, is_array, Piece()), _SAMPLE_ROWS))
    if not rows:
        raise file.error("it has no rows. Check that it is the right file.")
    problems = [(row.position, row.problem.reason) for row in rows if row.problem]
    if len(problems) * 2 > len(rows):
        line, reason = problems[0]
        remedy = "Turn nested annotations into one object for each image."
        raise file.error(f"{reason}. {_EXPECTED_FORM} {remedy}", line)
    if len(rows) == 1 and not is_array and rows[0].cells:
        values = rows[0].cells.values()
        holds_columns = all(isinstance(value, dict | list) for value in values) or isinstance(
            rows[0].cells.get("images"), list
        )
        if holds_columns or any(map(names.is_image, rows[0].cells)):
            raise file.error(
                f"it is one object for all rows. {_EXPECTED_FORM} In pandas, use to_json(orient='records')."
            )
    return tuple(dict.fromkeys(name for row in rows for name in row.cells))


def _is_array(file: TextFile) -> bool:
    return re.match(r"\[([\[{\]]|$)", file.start()) is not None


def _recognises(candidate: Candidate) -> bool:
    if re.search(r"\.(nd)?jsonl?(\.gz)?$", candidate.path.lower()):
        return True
    return _is_array(candidate.text) or candidate.text.start().startswith(('{"', "{}"))


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    (candidate,) = candidates
    file, is_array = candidate.text, _is_array(candidate.text)
    info = SourceInfo(candidate.name, candidate.folder, _fields(file, is_array), candidate.split, notes=file.notes)
    yield JsonSource(info, file, is_array, allows_new_keys=bool(candidate.options.select))


FORMAT = InputFormat("a JSON table", _recognises, _open)
