"""rejected.csv: each bad row, where it came from, and why."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from ..common import storage
from ..common.text import printable, shorten

HEADER = b"source,row,split,file,reason\r\n"


class Reject(NamedTuple):
    source: str
    row: int | None  # a text file's line, else a row number from 1; none in a folder
    split: str
    file: str
    reason: str

    @property
    def where(self) -> str:
        return self.source if self.row is None else f"{self.source}:{self.row}"


def inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    text = printable(shorten(text, 4096))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def lines(table: Iterable[Iterable[object]]) -> bytes:
    """Rejects, or the rows of any other list that we write, as CSV."""
    rows = [[inert(cell) if isinstance(cell, str) else cell for cell in row] for row in table]
    text = io.StringIO()
    plain, quote_all = csv.writer(text), csv.writer(text, quoting=csv.QUOTE_ALL)
    for row in rows:
        # Where the list separator is a semicolon, a spreadsheet would start a cell at an unquoted one.
        (quote_all if ";" in str(row) else plain).writerow(row)
    return text.getvalue().encode()


def all_rows(path: str, width: int) -> Iterator[list[str]]:
    """Of any list that we write, without its header."""
    with io.TextIOWrapper(storage.open_read(path), "utf-8", errors="replace", newline="") as text:
        yield from (row for row in islice(csv.reader(text), 1, None) if len(row) == width)


def read(path: str, most: int) -> list[Reject]:
    rows = islice(all_rows(path, len(Reject._fields)), most)
    return [Reject(source, int(row) if row.isdecimal() else None, *rest) for source, row, *rest in rows]
