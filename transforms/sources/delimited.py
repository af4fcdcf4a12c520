"""CSV, TSV and Caffe lists, as records that know their line."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...records import limits
from ...records.text import tidy
from . import names
from .base import About, Note, SourceRow
from .text_files import TextFile

SPACE = " "  # Caffe's `path label`, where the path may hold spaces
_EXTENSION = "(?:" + "|".join(re.escape(extension) for extension in names.IMAGE_EXTENSIONS) + ")"
_PATH_END = re.compile(rf"{_EXTENSION}(?=\s)", re.IGNORECASE)
_ROW_START = re.compile(rf'(?:[^\s,;|"]*[,;|\t])?"?[^\s,;|"]*{_EXTENSION}"?[,;|\t]', re.IGNORECASE)
WESTERN = "files read as Windows-1252, not being UTF-8 (see --text-encoding)"
Record = tuple[int, list[str], str]  # line, cells, problem


def _split_at_space(line: str) -> list[str]:
    cells = line.strip().rsplit(None, 1)
    if len(cells) == 2 and not names.is_image(cells[0]) and (end := _PATH_END.search(line)):
        return [line[: end.end()].strip(), line[end.end() :].strip()]
    return [line.strip()] if names.is_image(line) and not _PATH_END.search(line.strip()) else cells


def records(lines: Iterable[str], delimiter: str, padded: bool = False) -> Iterator[Record]:
    """Every record that is not blank. An empty delimiter means one column; `padded`, a space after each delimiter."""
    numbered = enumerate(lines, 1)
    returned: deque[tuple[int, str]] = deque()
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_BYTES))

    def continued(taken: list[tuple[int, str]]) -> Iterator[str]:
        yield taken[0][1]
        size = 0
        while size < limits.CELL_BYTES and (more := returned.popleft() if returned else next(numbered, None)):
            taken.append(more)
            size += len(more[1])
            if _ROW_START.match(more[1]):
                return  # a stray quote is about to swallow the next row
            yield more[1]

    while current := returned.popleft() if returned else next(numbered, None):
        number, line = current
        problem = ""
        if delimiter == SPACE:
            cells = _split_at_space(line)
        else:
            cells = line.rstrip("\r\n").split(delimiter or "\n")
            if padded:
                cells = [cell.lstrip(" ") for cell in cells]
        if '"' in line and delimiter != SPACE:
            taken = [current]
            try:
                cells = next(
                    csv.reader(continued(taken), delimiter=delimiter or "\0", strict=True, skipinitialspace=padded)
                )
                if len(taken) > 1 and (ending := taken[-1][1][len(taken[-1][1].rstrip("\r\n")) :] or line[-2:]) in (
                    "\r\n",
                    "\r",
                ):
                    cells = [cell.replace(ending, "\n") for cell in cells]
            except csv.Error:
                returned.extendleft(reversed(taken[1:]))
                # Many TSV files quote nothing, so there a quote is just a character.
                problem = "" if delimiter == "\t" else 'a quote is not closed, or not doubled ("") inside a quoted cell'
        if cells and (cells[0].strip() or any(cell.strip() for cell in cells)):
            yield number, cells, problem


@dataclass(frozen=True)
class Layout:
    delimiter: str
    padded: bool
    first_line: int  # of the data
    header: tuple[str, ...]  # "" for a column that is always blank, "#" for a nameless index
    titles: tuple[int, ...] = ()  # lines above the header


@dataclass(frozen=True)
class DelimitedSource:
    about: About
    path: str
    encoding: str | None
    layout: Layout

    def pieces(self) -> Iterator[None]:
        yield None  # one reader, so that line numbers hold

    def read(self, piece: None) -> Iterator[SourceRow | Note]:
        file, layout, short_name = TextFile(self.path, self.encoding), self.layout, names.base_name(self.path)
        header, width = layout.header, len(layout.header)
        kept = [(name, place) for place, name in enumerate(header) if name not in ("", "#")]
        blank = [place for place, name in enumerate(header) if not name]
        needed = kept[-1][1] + 1
        for line in layout.titles:
            yield Note("lines skipped as a title above the header", f"{short_name}:{line}")
        for line, cells, problem in records(file.lines(), layout.delimiter, layout.padded):
            if line < layout.first_line:
                continue
            if len(cells) != width or blank:
                spare = [cells[place] for place in blank if place < len(cells)] + cells[width:]
                if len(cells) < needed or any(cell.strip() for cell in spare):
                    problem = problem or f"the row has {len(cells)} cells, which do not fit the {len(kept)} columns"
                    cells = cells + [""] * (width - len(cells))
            if cells[needed - 1].lower() == header[needed - 1] and all(tidy(cells[p]) == n for n, p in kept):
                problem = "the row repeats the header"
            yield SourceRow(line, {name: cells[place] for name, place in kept}, problem)
        if file.guessed_western:
            yield Note(WESTERN, short_name)
