"""Lines of delimited text as rows of cells that know their line."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, Self

from ....common import limits
from ....common.messages import Message
from ....common.overrides import Override
from ...core import names
from .space_rows import SpacedColumns, is_comment

SPACE = " "
_UNCLOSED_QUOTE = Message.error("quote-unclosed", 'a quote is not closed, or not doubled ("") inside a quoted cell')
_QUOTE_AROUND_ROWS = Message.error(
    "quote-around-rows",
    "a quoted cell runs over a line that looks like a row of its own",
    "Remove the quote if it is stray. If the cell really has several lines, save the table as JSON Lines or Parquet.",
)
_ESCAPED_QUOTES = Message.note(
    "quotes-escaped",
    '{count:row writes|rows write} a quote as \\", which is read as a quote',
    "if the backslash is text, save the table as JSON Lines",
)
_QUOTES_AS_TEXT = Message.note(
    "quotes-as-text",
    "{count:row has|rows have} quotes that do not enclose a cell, and those are kept as text",
    "if they should enclose one, mend the row",
)
_ID = re.compile(r"(?=\D*\d)[\w./-]+")
_long_cells = Override(csv.field_size_limit, csv.field_size_limit, limits.CELL_BYTES)


class Dialect(NamedTuple):
    delimiter: str  # It is empty for a file of one column.
    padded: bool = False  # A space follows each delimiter.
    spaced: SpacedColumns = SpacedColumns()  # It counts only where the delimiter is a space.


class CsvRow(NamedTuple):
    line: int
    cells: list[str]
    problem: Message | None = None
    note: Message | None = None  # What was guessed about its quotes.


class _Lines:
    """Feeds csv.reader, and can give it the lines of a broken row a second time."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._fresh = iter(lines)
        self._returned: deque[str] = deque()
        self.taken: list[str] = []

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        line = self._returned.popleft() if self._returned else next(self._fresh)
        self.taken.append(line)
        return line

    def give_back(self, kept: int) -> None:
        """All lines that were taken will come again, except for the first `kept`."""
        self._returned.extendleft(reversed(self.taken[kept:]))
        del self.taken[kept:]


def read_rows(lines: Iterable[str], dialect: Dialect, first_line: int = 1) -> Iterator[CsvRow]:
    """Every row that is not blank."""
    if dialect.delimiter == SPACE:
        rows = _space_separated_rows(lines, dialect.spaced, first_line)
    else:
        rows = _delimited_rows(lines, dialect, first_line)
    return (row for row in rows if any(map(str.strip, row.cells)))


def _reader(
    lines: Iterable[str], dialect: Dialect, *, with_quotes: bool = True, escape: str | None = None
) -> Iterator[list[str]]:
    return csv.reader(
        lines,
        delimiter=dialect.delimiter or "\0",
        skipinitialspace=dialect.padded,
        quoting=csv.QUOTE_MINIMAL if with_quotes else csv.QUOTE_NONE,
        escapechar=escape,
        strict=True,
    )


def _delimited_rows(lines: Iterable[str], dialect: Dialect, line: int) -> Iterator[CsvRow]:
    feed = _Lines(lines)
    reader = _reader(feed, dialect)
    with _long_cells:
        while row := _next_row(line, feed, reader, dialect):
            yield row
            line += len(feed.taken)
            feed.taken.clear()


def lines_by_row(lines: Iterable[str], dialect: Dialect) -> Iterator[list[str]]:
    """The lines that `read_rows` takes for each row, blank ones included. Only those with a quote need parsing."""
    feed = _Lines(lines)
    reader = _reader(feed, dialect)
    with _long_cells:
        for first in feed:
            if '"' in first and dialect.delimiter != SPACE:
                feed.give_back(kept=0)
                _next_row(0, feed, reader, dialect)
            yield feed.taken
            feed.taken = []


def _next_row(line: int, feed: _Lines, reader: Iterator[list[str]], dialect: Dialect) -> CsvRow | None:
    """Returns None at the end."""
    problem = _UNCLOSED_QUOTE
    try:
        cells = next(reader)
        if row := CsvRow(line, cells) if len(feed.taken) == 1 else _long_row(line, cells, feed.taken, dialect):
            return row
        problem = _QUOTE_AROUND_ROWS
    except StopIteration:
        return None
    except csv.Error:
        pass
    # A stray quote must not swallow the rows after it, so its own line is read alone.
    feed.give_back(kept=1)
    return _row_with_odd_quotes(line, feed.taken[0], dialect, problem)


def _long_row(line: int, cells: list[str], lines: list[str], dialect: Dialect) -> CsvRow | None:
    """A row whose quoted cell runs over several lines. Returns None if those are more likely rows of their own."""
    later_rows = _reader(lines[1:], dialect, with_quotes=False)
    if any(_is_like_a_row(row, cells) for row in later_rows):
        return None
    return CsvRow(line, _with_plain_line_breaks(cells, lines))


def _is_like_a_row(row: list[str], cells: list[str]) -> bool:
    """Whether a line has the cells of a row, with an image or with an id like that of the row around it."""
    if len(row) != len(cells):
        return False
    is_id = len(row) > 1 and _ID.fullmatch(row[0]) and _ID.fullmatch(cells[0]) and abs(len(row[0]) - len(cells[0])) < 2
    return bool(is_id) or any(map(names.is_image, row))


def _row_with_odd_quotes(line: int, text: str, dialect: Dialect, problem: Message) -> CsvRow:
    if '\\"' in text and not re.search(r'\\[^"]', text):
        with suppress(csv.Error):
            return CsvRow(line, next(_reader([text], dialect, escape="\\")), note=_ESCAPED_QUOTES)
    cells = next(_reader([text], dialect, with_quotes=False))
    # In a cell such as `"Stop" says the sign`, the quotes are plainly part of the text.
    quoted = [cell.strip() for cell in cells if cell.lstrip().startswith('"')]
    are_text = all(cell.count('"') % 2 == 0 and not cell.endswith('"') for cell in quoted)
    if are_text or dialect.delimiter == "\t":
        return CsvRow(line, cells, note=_QUOTES_AS_TEXT)
    return CsvRow(line, cells, problem=problem)


def _with_plain_line_breaks(cells: list[str], lines: list[str]) -> list[str]:
    """A file that was converted to CRLF or CR has those inside its quoted cells too, where its author wrote LF."""
    last_ended = lines[-1] if lines[-1].endswith(("\r", "\n")) else lines[0]
    ending = last_ended[len(last_ended.rstrip("\r\n")) :]
    return [cell.replace(ending, "\n") for cell in cells]


def _space_separated_rows(lines: Iterable[str], columns: SpacedColumns, first_line: int) -> Iterator[CsvRow]:
    for number, line in enumerate(lines, first_line):
        if not is_comment(line):
            yield CsvRow(number, columns.split(line))
