"""Finding where a table starts and what its columns are called, and then naming the cells of each row."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...common.text import quoted, tidy
from ...records import splits
from ..core import names
from ..core.notes import Note
from ..core.rows import Problem
from ..core.source import SourceRow
from .csv_rows import CsvRow

_BLANK = ""  # In a header, this stands for a column that has neither a name nor values.
_INDEX = "#"  # And this stands for the nameless row numbers that pandas writes.
_MOST_TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+]?\d[\d.,_]*")


class Unclear(Exception):
    """The layout cannot be told. The message says why, and what settles it."""


@dataclass(frozen=True)
class Layout:
    first_line: int  # Of the data.
    header: tuple[str, ...]
    title_lines: tuple[int, ...] = ()

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(name for name in self.header if name not in (_BLANK, _INDEX))

    def title_notes(self, file_name: str) -> list[Note]:
        return [Note("lines skipped as a title above the header", f"{file_name}:{line}") for line in self.title_lines]


def is_path(cell: str) -> bool:
    return (names.is_image(cell) or names.is_array_file(cell)) and "\t" not in cell and ";" not in cell


def has_path(row: CsvRow) -> bool:
    return any(map(is_path, row.cells))


def usual_width(rows: Sequence[CsvRow]) -> int:
    """The commonest number of cells. Titles come first, so later rows win a tie."""
    ((width, _),) = Counter(len(row.cells) for row in reversed(rows)).most_common(1)
    return width


def find_layout(rows: Sequence[CsvRow], stated_header: Sequence[str] = ()) -> Layout:
    start = first_table_row(rows)
    first, below = rows[start], rows[start + 1 :]
    width = usual_width(rows[start:])
    if stated_header:
        header = list(stated_header)
        has_header = [tidy(cell) for cell in first.cells] == header
        if len(header) != width:
            raise Unclear(f"it has {width} columns, and --header names {len(header)}.")
    else:
        has_header = not _is_data(first, below)
        header = _names_from_header(first.cells, below) if has_header else _names_from_values(rows[start:], width)
    first_line = first.line + 1 if has_header else first.line
    layout = Layout(first_line, tuple(header), tuple(row.line for row in rows[:start]))
    if not layout.fields:
        raise Unclear("it has no named column. Add a header, or use --header.")
    return layout


def first_table_row(rows: Sequence[CsvRow]) -> int:
    """The index of the table's header or, if it has none, of its first row. Any rows before it are titles."""
    width = usual_width(rows)
    first_with_path = next((index for index, row in enumerate(rows) if has_path(row)), None)
    above = rows[: _MOST_TITLE_ROWS if first_with_path is None else first_with_path]
    familiar_names = [sum(map(names.is_familiar, row.cells)) for row in above]
    possible_headers = []
    for index, row in enumerate(above):
        # A title fills one cell. A header fills at least two, though its index column may be nameless.
        cells_needed = min(2, width if row.cells[0].strip() else width - 1)
        is_filled = sum(bool(cell.strip()) for cell in row.cells) >= cells_needed
        if is_filled and (len(row.cells) == width or familiar_names[index]):
            possible_headers.append(index)
    if possible_headers:
        return max(possible_headers, key=familiar_names.__getitem__)
    for index, row in enumerate(above):
        if len(row.cells) == width and names.is_familiar(row.cells[0]):
            return index
    return first_with_path or 0


def _is_data(row: CsvRow, below: Sequence[CsvRow]) -> bool:
    cells = [cell.strip() for cell in row.cells]
    if has_path(row):
        return True
    if any(map(names.is_familiar, cells)):
        return False
    recurs_below = any(cell and cell in _values(below, index) for index, cell in enumerate(cells))
    return recurs_below or any(_NUMBER.fullmatch(cell) for cell in cells)


def _values(rows: Sequence[CsvRow], column_index: int) -> list[str]:
    cells = (row.cells[column_index].strip() for row in rows if column_index < len(row.cells))
    return [cell for cell in cells if cell]


def _names_from_values(rows: Sequence[CsvRow], width: int) -> list[str]:
    header: list[str] = []
    for index in range(width):
        values = _values(rows, index)
        if not values:
            header.append(_BLANK)
        elif all(value.lower() in (*splits.WELL_KNOWN, "unassigned") for value in values) and "split" not in header:
            header.append("split" if index == 0 or width > 2 else "label")
        else:
            header.append("image" if sum(map(is_path, values)) * 2 > len(values) else "label")
    if "image" not in header and "label" in header:
        header[header.index("label")] = "image"
    if header.count("image") > 1 or header.count("label") > 1:
        raise Unclear(f"it has no header, and {width} columns. Name them, as in --header image,label,caption.")
    return header


def _names_from_header(cells: Sequence[str], rows: Sequence[CsvRow]) -> list[str]:
    header: list[str] = []
    seen: set[str] = set()
    for index, name in enumerate(map(tidy, cells)):
        if re.fullmatch(r"(unnamed: \d+(\.\d+)?|#)?", name):
            values = _values(rows, index)
            if not values:
                name = _BLANK
            elif seen <= {_INDEX} and all(map(str.isdecimal, values)):
                name = _INDEX
            else:
                name = f"column_{index + 1}"
        if name in seen and name not in (_BLANK, _INDEX):
            raise Unclear(f"two columns are named {quoted(name)}. Rename one.")
        header.append(name)
        seen.add(name)
    return header


def named_rows(rows: Iterable[CsvRow], layout: Layout) -> Iterator[tuple[CsvRow, SourceRow]]:
    """Each row of data, beside the same row with its cells named."""
    width = len(layout.header)
    index_by_name = {name: index for index, name in enumerate(layout.header) if name not in (_BLANK, _INDEX)}
    blank_indexes = [index for index, name in enumerate(layout.header) if name == _BLANK]
    last_name, last_index = list(index_by_name.items())[-1]
    for row in rows:
        if row.line < layout.first_line:
            continue
        cells, problem = row.cells, row.problem
        if len(cells) != width or blank_indexes:
            spare_cells = [cells[index] for index in blank_indexes if index < len(cells)] + cells[width:]
            if len(cells) <= last_index or any(map(str.strip, spare_cells)):
                problem = (
                    problem or f"the row has {len(cells)} cells, which do not fit the {len(index_by_name)} columns"
                )
                cells = cells + [""] * (width - len(cells))
        named: dict[str, object] = {name: cells[index] for name, index in index_by_name.items()}
        if cells[last_index].lower() == last_name and all(tidy(cell) == name for name, cell in named.items()):
            problem = "the row repeats the header"
        yield row, SourceRow(row.line, named, Problem(problem) if problem else None)
