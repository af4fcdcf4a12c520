"""Working out a delimited file's dialect from its first lines."""

import re
from collections.abc import Iterable

from .csv_rows import SPACE, CsvRow, Dialect, read_rows
from .headers import Unclear, first_table_row, has_path, is_path, usual_width

_DELIMITERS = "\t,;|"
_HEAD_LINES = 1000
_HEAD_CHARACTERS = 4_000_000


def first_lines(lines: Iterable[str]) -> list[str]:
    head: list[str] = []
    characters = 0
    for line in lines:
        head.append(line)
        if not line.isspace():
            characters += len(line)
        if characters > _HEAD_CHARACTERS or (characters and len(head) >= _HEAD_LINES):
            break
    return head


def sniff_dialect(head: list[str]) -> tuple[Dialect, list[CsvRow]]:
    """The dialect, and the first rows as it reads them."""
    excel_hint = re.fullmatch(r'"?sep=([,;|\t])"?', head[0].strip("\r\n")) if head else None
    if excel_hint:
        head = ["\n", *head[1:]]
    dialect = Dialect(excel_hint[1] if excel_hint else _delimiter(head))
    rows = list(read_rows(head, dialect))
    if not rows:
        raise Unclear("it has no rows.")
    first_cells = rows[first_table_row(rows)].cells
    if len(first_cells) > 1 and all(cell.startswith(" ") for cell in first_cells[1:]):
        dialect = dialect._replace(padded=True)
    return dialect, list(read_rows(head, dialect))


def _delimiter(head: list[str]) -> str:
    """The best is one that leaves paths in cells of their own, and then the one that gives the most even rows."""
    scores: dict[str, tuple[bool, float]] = {}
    for delimiter in _DELIMITERS:
        rows = list(read_rows(head, Dialect(delimiter, padded=True)))
        if rows and usual_width(rows) > 1:
            has_paths = sum(map(has_path, rows)) * 3 >= len(rows)
            scores[delimiter] = (has_paths, 1 - _uneven_rows(rows) / len(rows))
    # A space separates only after a path or before a whole number, and only if nothing else does as well.
    rows = list(read_rows(head, Dialect(SPACE)))
    pairs = [row.cells for row in rows if len(row.cells) == 2]
    fitting = sum(is_path(first) or second.lstrip("-").isdecimal() for first, second in pairs)
    if rows and usual_width(rows) > 1 and fitting * 2 >= len(rows):
        scores[SPACE] = (sum(is_path(row.cells[0]) for row in rows) * 3 >= len(rows), 0)
    return max(scores, key=scores.__getitem__, default="")


def _uneven_rows(rows: list[CsvRow]) -> int:
    width = usual_width(rows)
    return sum(len(row.cells) != width for row in rows)
