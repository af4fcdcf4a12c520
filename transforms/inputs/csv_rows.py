"""Lines of delimited text as rows of cells that know their line."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, Self

from ...common import limits
from ...common.overrides import Override
from ..core import names

SPACE = " "  # Caffe's `path label`, where the path may hold spaces.
_EXTENSION = "|".join(re.escape(extension) for extension in names.IMAGE_EXTENSIONS)
_PATH_END = re.compile(rf"(?:{_EXTENSION})(?=\s)", re.IGNORECASE)
_UNCLOSED_QUOTE = 'a quote is not closed, or not doubled ("") inside a quoted cell'
_long_cells = Override(csv.field_size_limit, csv.field_size_limit, limits.CELL_BYTES)

Quoting = Literal["doubled", "backslash", "none"]  # How a quote inside a quoted cell is written, if cells are quoted.


class Dialect(NamedTuple):
    delimiter: str  # It is empty for a file of one column.
    padded: bool = False  # A space follows each delimiter.
    quoting: Quoting = "doubled"


class CsvRow(NamedTuple):
    line: int
    cells: list[str]
    problem: str = ""
    has_stray_quote: bool = False
    line_count: int = 1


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

    def keep_only_the_first(self) -> None:
        self._returned.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def read_rows(lines: Iterable[str], dialect: Dialect) -> Iterator[CsvRow]:
    """Every row that is not blank."""
    rows = _space_separated_rows(lines) if dialect.delimiter == SPACE else _delimited_rows(lines, dialect)
    return (row for row in rows if any(map(str.strip, row.cells)))


def _reader(lines: Iterable[str], dialect: Dialect) -> Iterator[list[str]]:
    return csv.reader(
        lines,
        delimiter=dialect.delimiter or "\0",
        skipinitialspace=dialect.padded,
        quoting=csv.QUOTE_NONE if dialect.quoting == "none" else csv.QUOTE_MINIMAL,
        escapechar="\\" if dialect.quoting == "backslash" else None,
        strict=True,
    )


def _delimited_rows(lines: Iterable[str], dialect: Dialect) -> Iterator[CsvRow]:
    feed = _Lines(lines)
    reader = _reader(feed, dialect)
    line = 1
    with _long_cells:
        while True:
            problem, has_stray_quote = "", False
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error:
                # A stray quote must not swallow the rows after it, so only its own line is the bad row.
                has_stray_quote = True
                feed.keep_only_the_first()
                cells = next(_reader(feed.taken, dialect._replace(quoting="none")))
                if dialect.delimiter != "\t":  # Many TSV files quote nothing, so there a quote is just a character.
                    problem = _UNCLOSED_QUOTE
            if len(feed.taken) > 1:
                cells = _with_plain_line_breaks(cells, feed.taken)
            yield CsvRow(line, cells, problem, has_stray_quote, len(feed.taken))
            line += len(feed.taken)
            feed.taken.clear()


def _with_plain_line_breaks(cells: list[str], lines: list[str]) -> list[str]:
    """A file that was converted to CRLF or CR has those inside its quoted cells too, where its author wrote LF."""
    last_ended = lines[-1] if lines[-1].endswith(("\r", "\n")) else lines[0]
    ending = last_ended[len(last_ended.rstrip("\r\n")) :]
    return [cell.replace(ending, "\n") for cell in cells]


def _space_separated_rows(lines: Iterable[str]) -> Iterator[CsvRow]:
    for number, line in enumerate(lines, 1):
        yield CsvRow(number, _split_at_space(line))


def _split_at_space(line: str) -> list[str]:
    cells = line.strip().rsplit(None, 1)
    if len(cells) == 2 and not names.is_image(cells[0]) and (end := _PATH_END.search(line)):
        return [line[: end.end()].strip(), line[end.end() :].strip()]
    return [line.strip()] if names.is_image(line) and not _PATH_END.search(line.strip()) else cells
