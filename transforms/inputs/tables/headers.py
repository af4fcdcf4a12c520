"""Finding where a table starts and what its columns are called, and then naming the cells of each row."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ....common.errors import Explained, ShardwrightError
from ....common.messages import Message
from ....common.text import quoted, tidy
from ....records import splits
from ...core import names
from ...core.notes import Note
from ...core.rows import Problem
from ...core.source import SourceRow
from .csv_rows import CsvRow

_BLANK = ""  # In a header, this stands for a column that has neither a name nor values.
_INDEX = "#"  # In a header, this stands for the nameless row numbers that pandas writes.
_MOST_TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+]?\d[\d.,_]*")


class Unclear(Explained):
    """The heading cannot be told. The message says why, and what settles it."""

    def about(self, path: str) -> ShardwrightError:
        return ShardwrightError(self.message.after(path))


class WrongHeaderWidth(ShardwrightError):
    """--header names too few columns, or too many."""


class _UnclearWidth(Unclear):
    def about(self, path: str) -> ShardwrightError:
        return WrongHeaderWidth(self.message.after(path))


@dataclass(frozen=True)
class Heading:
    first_line: int  # Of the data.
    header: tuple[str, ...]
    title_lines: tuple[int, ...] = ()
    has_guessed_names: bool = False

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(name for name in self.header if name not in (_BLANK, _INDEX))

    def title_notes(self, file_name: str) -> list[Note]:
        return [
            Note(
                Message.note(
                    "title-skipped",
                    "{count:line is|lines are} skipped as a title above the header",
                    "if such a line is a row, move it below the header",
                ),
                f"{file_name}:{line}",
            )
            for line in self.title_lines
        ]


def is_path(cell: str) -> bool:
    return names.is_data_file(cell) and "\t" not in cell and ";" not in cell


def has_path(row: CsvRow) -> bool:
    return any(map(is_path, row.cells))


def usual_width(rows: Sequence[CsvRow]) -> int:
    """The commonest number of cells. Titles come first, so later rows win a tie."""
    ((width, _),) = Counter(len(row.cells) for row in reversed(rows)).most_common(1)
    return width


def find_heading(rows: Sequence[CsvRow], stated_header: Sequence[str] = ()) -> Heading:
    if not rows:
        raise Unclear("it has no rows. Check that it is the right file.")
    start = first_table_row(rows)
    first, below = rows[start], rows[start + 1 :]
    width = usual_width(rows[start:])
    if stated_header:
        header = list(stated_header)
        has_header = [tidy(cell) for cell in first.cells] == header
        if len(header) != width:
            raise _UnclearWidth.of(
                "header-width", "it has {width} columns, and {--header} names {count}.", width=width, count=len(header)
            )
        if not has_header:
            _check_is_not_a_header(first, below, header)
    elif _is_data(first, below):
        header, has_header = _names_from_values(rows[start:], width), False
    else:
        header, has_header = _names_from_header(_with_file_column(first, below), below), True
    heading = Heading(
        first_line=first.line + 1 if has_header else first.line,
        header=tuple(header),
        title_lines=tuple(row.line for row in rows[:start]),
        has_guessed_names=not has_header and not stated_header,
    )
    if not heading.fields:
        raise Unclear.of("no-named-column", "it has no named column.", "Add a header, or use {--header}.")
    return heading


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
        names_all_but_the_file = first_with_path == index + 1 and _lacks_file_column(row, rows[index + 1 :])
        if is_filled and (len(row.cells) == width or familiar_names[index] or names_all_but_the_file):
            possible_headers.append(index)
    if possible_headers:
        return max(possible_headers, key=familiar_names.__getitem__)
    for index, row in enumerate(above):
        if len(row.cells) == width and names.is_familiar(row.cells[0]):
            return index
    return first_with_path or 0


def _lacks_file_column(header: CsvRow, below: Sequence[CsvRow]) -> bool:
    """R and CelebA write a header that has no name for the first column."""
    if not below or len(header.cells) < 2:
        return False
    is_one_short = len(header.cells) + 1 == usual_width(below) and all(map(str.strip, below[0].cells))
    return is_one_short and is_path(below[0].cells[0]) and not names.like(names.PATH, tidy(header.cells[0]))


def _with_file_column(header: CsvRow, below: Sequence[CsvRow]) -> list[str]:
    return ["image", *header.cells] if _lacks_file_column(header, below) else header.cells


def _check_is_not_a_header(first: CsvRow, below: Sequence[CsvRow], stated_header: Sequence[str]) -> None:
    own_names = [tidy(cell) for cell in first.cells]
    recurs = any(cell.strip() in _values(below, index) for index, cell in enumerate(first.cells))
    names_images = any(names.like(names.PATH, name) or names.like(names.ID, name) for name in own_names)
    if len(own_names) == len(stated_header) and names_images and not has_path(first) and not recurs:
        renames = [f"{old}={new}" for old, new in zip(own_names, stated_header, strict=True) if old != new]
        raise Unclear.of(
            "header-present",
            "line {line} is a header, which {--header} would turn into a row.",
            "Replace {--header} with {--rename:*renames}",
            line=first.line,
            renames=renames,
        )


def _is_data(row: CsvRow, below: Sequence[CsvRow]) -> bool:
    cells = [cell.strip() for cell in row.cells]
    if has_path(row):
        return True
    if any(map(names.is_familiar, cells)):
        return False
    if below and all("/" in cell for cell in [cells[0], *_values(below, 0)]):
        return True  # It is a path with no extension.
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
        raise Unclear.of(
            "header-needed",
            "it has no header, and {width} columns.",
            "Name them, as in {--header:image,label,caption}.",
            width=width,
        )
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


def named_rows(rows: Iterable[CsvRow], heading: Heading) -> Iterator[tuple[CsvRow, SourceRow]]:
    """Each row of data, beside the same row with its cells named."""
    width = len(heading.header)
    index_by_name = {name: index for index, name in enumerate(heading.header) if name not in (_BLANK, _INDEX)}
    blank_indexes = [index for index, name in enumerate(heading.header) if name == _BLANK]
    last_name, last_index = list(index_by_name.items())[-1]
    for row in rows:
        if row.line < heading.first_line:
            continue
        cells, problem = row.cells, row.problem
        if len(cells) != width or blank_indexes:
            spare_cells = [cells[index] for index in blank_indexes if index < len(cells)] + cells[width:]
            if len(cells) <= last_index or any(map(str.strip, spare_cells)):
                misfit = "the row has {cells} cells, which do not fit the {columns} columns"
                problem = problem or Message.error("cell-count", misfit, cells=len(cells), columns=len(index_by_name))
                cells = cells + [""] * (width - len(cells))
        named: dict[str, object] = {name: cells[index] for name, index in index_by_name.items()}
        if cells[last_index].lower() == last_name and all(tidy(cell) == name for name, cell in named.items()):
            problem = Message.error("header-repeated", "the row repeats the header")
        yield row, SourceRow(row.line, named, Problem(problem) if problem else None)
