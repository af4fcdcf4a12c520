"""Working out a delimited file's dialect from its first lines."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

from ...core import names, parsing
from .csv_rows import SPACE, CsvRow, Dialect, read_rows
from .headers import first_table_row, has_path, is_path, usual_width
from .space_rows import SpacedColumns, is_comment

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


def sniff_dialect(
    head: list[str], stated_header: Sequence[str] = (), file_exists: Callable[[str], bool] = bool
) -> tuple[Dialect, list[CsvRow]]:
    """The dialect, and the first rows as it reads them. `file_exists` takes a path as the file writes it."""
    excel_hint = re.fullmatch(r'"?sep=([,;|\t])"?', head[0].strip("\r\n")) if head else None
    if excel_hint:
        head = ["\n", *head[1:]]
    spaced = _spaced_columns(head, stated_header, file_exists)
    dialect = Dialect(excel_hint[1] if excel_hint else _delimiter(head, spaced), spaced=spaced or SpacedColumns())
    rows = list(read_rows(head, dialect))
    if not rows:
        return dialect, rows
    first_cells = rows[first_table_row(rows)].cells
    if len(first_cells) > 1 and all(cell.startswith(" ") for cell in first_cells[1:]):
        dialect = dialect._replace(padded=True)
    return dialect, list(read_rows(head, dialect))


def _delimiter(head: list[str], spaced: SpacedColumns | None) -> str:
    """The best is one that leaves paths in cells of their own, and then the one that gives the most even rows."""
    scores: dict[str, tuple[bool, float]] = {}
    for delimiter in _DELIMITERS:
        rows = list(read_rows(head, Dialect(delimiter, padded=True)))
        if rows and usual_width(rows) > 1:
            has_paths = sum(map(has_path, rows)) * 3 >= len(rows)
            scores[delimiter] = (has_paths, 1 - _uneven_rows(rows) / len(rows))
    if spaced:
        # A space separates only if nothing else does as well.
        rows = list(read_rows(head, Dialect(SPACE, spaced=spaced)))
        scores[SPACE] = (sum(map(has_path, rows)) * 3 >= len(rows), 0)
    return max(scores, key=scores.__getitem__, default="")


def _spaced_columns(
    head: list[str], stated_header: Sequence[str], file_exists: Callable[[str], bool]
) -> SpacedColumns | None:
    """The columns that spaces would part, if the lines look as if they do."""
    lines = [line.strip() for line in head if line.strip() and not is_comment(line)]
    rows = [CsvRow(0, line.split()) for line in lines]
    if not rows or not any(len(row.cells) > 1 for row in rows):
        return None
    with_paths = [row for row in rows if has_path(row)]
    # A path that holds spaces starts earlier than its last word, so the earliest of those is the best guess.
    path_index = min((next(i for i, cell in enumerate(row.cells) if is_path(cell)) for row in with_paths), default=0)
    if len(stated_header) > 1:
        named = (index for index, name in enumerate(stated_header) if names.like(names.PATH, name))
        ends_in_text = len(stated_header) == 2 or names.like(names.TEXT, stated_header[-1])
        path_index = next(named, min(path_index, len(stated_header) - 1))
        return SpacedColumns(len(stated_header), path_index, ends_in_text, _start_with_ids(rows))
    if not with_paths:
        return _spaced_ids(rows)
    first = with_paths[0].cells
    if path_index and not file_exists(first[path_index]):
        path_index = 0
    width = usual_width(with_paths)
    above = rows[: rows.index(with_paths[0])]
    has_header = width > 2 and above and len(above[-1].cells) in (width - 1, width)
    is_even = sum(len(row.cells) == width for row in with_paths) * 10 > 9 * len(with_paths)
    if path_index or (is_even and (has_header or _are_columns(lines, with_paths))):
        return SpacedColumns(width, path_index, ends_in_text=False)
    have_labels = sum(not is_path(row.cells[-1]) or sum(map(is_path, row.cells)) > 1 for row in with_paths)
    return SpacedColumns() if have_labels * 2 >= len(with_paths) and len(with_paths) * 2 >= len(rows) else None


def _are_columns(lines: list[str], rows: list[CsvRow]) -> bool:
    """Whether the words after each path are several values, and not one label or a list of classes."""
    are_aligned = sum(bool(re.search(r"\S\s+\S+ {2,}\S", line)) for line in lines) * 2 > len(lines)
    columns = list(zip(*(row.cells[1:] for row in rows if is_path(row.cells[0])), strict=False))
    are_numbers = [all(map(parsing.DECIMAL.fullmatch, column)) for column in columns]
    # A name may end in a number, as `class 1` does, but it hardly starts with a fraction.
    starts_with_fraction = any(are_numbers[:1]) and any("." in cell for cell in columns[0])
    return len(columns) > 1 and not all(are_numbers) and (are_aligned or starts_with_fraction)


def _spaced_ids(rows: list[CsvRow]) -> SpacedColumns | None:
    """Without an extension to go by, a space separates only before whole numbers."""
    numbers_at_end = [len(list(takewhile(_is_whole, reversed(row.cells[1:])))) for row in rows]
    if sum(map(bool, numbers_at_end)) * 2 < len(rows):
        return None
    width = usual_width(rows)
    is_even = sum(count == width - 1 for count in numbers_at_end) * 2 > len(rows)
    return (
        SpacedColumns(width, 0, ends_in_text=False)
        if is_even
        else SpacedColumns(path_is_one_word=_start_with_ids(rows))
    )


def _start_with_ids(rows: list[CsvRow]) -> bool:
    first_words = {row.cells[0] for row in rows}
    return len(first_words) == len(rows) and all(re.search(r"\d", word) for word in first_words)


def _is_whole(cell: str) -> bool:
    return cell.removeprefix("-").isdecimal()


def _uneven_rows(rows: list[CsvRow]) -> int:
    width = usual_width(rows)
    return sum(len(row.cells) != width for row in rows)
