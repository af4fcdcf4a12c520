"""JSON Lines, and a JSON array of objects, both streamed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ...records import limits
from ...records.text import quoted, tidy
from . import names
from .base import About, Note, SourceRow
from .delimited import WESTERN
from .text_files import TextFile

_SAMPLE_ROWS = 1000
_BLANK = re.compile(r"\s*")
_FORMAT = "A JSON manifest is one object a line, or an array of objects."
_TOO_DEEP = f"the row is nested more than {limits.JSON_DEPTH} deep"


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in inner for item in items if isinstance(item, list | dict)]
        if not level:
            return False
    return True


def _row(position: int, value: Any) -> SourceRow:
    if not isinstance(value, dict):
        return SourceRow(position, {}, problem="the row is not a JSON object")
    if _too_deep(value):
        return SourceRow(position, {}, problem=_TOO_DEEP)
    cells = {tidy(key): cell for key, cell in value.items()}
    return SourceRow(
        position, cells, problem="" if len(cells) == len(value) else "two keys differ only in case or spaces"
    )


def _lines(file: TextFile) -> Iterator[SourceRow]:
    for number, line in enumerate(file.lines(), 1):
        try:
            if line.strip():
                yield _row(number, json.loads(line))
        except RecursionError:
            yield SourceRow(number, {}, problem=_TOO_DEEP)
        except ValueError as error:
            yield SourceRow(number, {}, problem=f"the line is not valid JSON: {getattr(error, 'msg', error)}")


def _array(file: TextFile) -> Iterator[SourceRow]:
    texts, decoder = file.texts(), json.JSONDecoder()
    text, at, line = "", 0, 1

    def advance(to: int) -> None:
        nonlocal at, line
        line, at = line + text.count("\n", at, to), to

    def extend() -> bool:
        nonlocal text, at
        more = next(texts, None)
        text, at = text[at:] + (more or ""), 0
        return more is not None

    def peek() -> str:
        while True:
            advance(_BLANK.match(text, at).end())  # type: ignore[union-attr]
            if at < len(text) or not extend():
                return text[at : at + 1]

    mark = peek()
    while mark in ("[", ","):
        advance(at + 1)
        if (mark := peek()) == "]":
            break
        while True:
            try:
                value, end = decoder.raw_decode(text, at)
                break
            except RecursionError:
                raise file.error(f"{_TOO_DEEP}.", line) from None
            except ValueError as error:
                if len(text) - at > limits.CELL_BYTES or not extend():
                    cause = f"not valid JSON ({getattr(error, 'msg', error)})"
                    raise file.error(f"the row is {cause}, or over {limits.CELL_BYTES:,} characters.", line) from None
        yield _row(line, value)
        advance(end)
        mark = peek().replace("[", "?")
    advance(at + 1)
    if mark != "]" or peek():
        raise file.error("the JSON array is cut short, lacks a comma, or has more after its end.", line)


@dataclass(frozen=True)
class JsonSource:
    about: About
    path: str
    encoding: str | None
    is_array: bool
    allows_new_keys: bool

    def pieces(self) -> Iterator[None]:
        yield None

    def read(self, piece: None) -> Iterator[SourceRow | Note]:
        file, known = TextFile(self.path, self.encoding), set(self.about.fields)
        for row in (_array if self.is_array else _lines)(file):
            if not self.allows_new_keys and not known.issuperset(row.cells):
                new = quoted(min(row.cells.keys() - known))
                row = row._replace(problem=f"the key {new} is not in the first rows; choose columns with --select")
            yield row
        if file.guessed_western:
            yield Note(WESTERN, names.base_name(self.path))


def json_fields(file: TextFile, is_array: bool) -> tuple[str, ...]:
    rows = list(islice((_array if is_array else _lines)(file), _SAMPLE_ROWS))
    if not rows:
        raise file.error("it has no rows.")
    if sum(bool(row.problem) for row in rows) * 2 > len(rows):
        bad = next(row for row in rows if row.problem)
        raise file.error(
            f"{bad.problem}. {_FORMAT} Turn nested annotations, such as COCO's, into one object for each image.",
            bad.position,
        )
    if len(rows) == 1 and not is_array and rows[0].cells:
        values = rows[0].cells.values()
        if all(isinstance(value, dict | list) for value in values) or any(map(names.is_image, rows[0].cells)):
            raise file.error(f"it is one object for all rows. {_FORMAT} In pandas, use to_json(orient='records').")
    return tuple(dict.fromkeys(name for row in rows for name in row.cells))
