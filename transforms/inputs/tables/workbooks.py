"""Excel and OpenDocument sheets. A sheet gives the same rows as its export to CSV would."""

import datetime
import shlex
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from python_calamine import CalamineError, CalamineWorkbook

from ....common import limits, storage
from ....common.errors import ShardwrightError
from ....common.text import printable, quoted, some_of
from ....records import splits
from ...core import names
from ...core.source import Piece, Source, SourceInfo, SourceRow
from ..candidate import Candidate, InputFormat
from .csv_rows import CsvRow
from .headers import Heading, Unclear, find_heading, named_rows

EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods")
_ROWS_SAMPLED = 1000


@dataclass(frozen=True)
class SheetSource:
    info: SourceInfo
    path: str
    sheet: str
    heading: Heading

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow]:
        with _opened(self.path) as workbook:
            for _, row in named_rows(_rows(workbook, self.sheet), self.heading):
                yield row


def sheet_named_in(path: str) -> tuple[str, str] | None:
    """The workbook and the sheet of `labels.xlsx#Sheet2`."""
    book, _, sheet = path.rpartition("#")
    return (book, sheet) if book.lower().endswith(EXTENSIONS) and storage.stat(book) else None


@contextmanager
def _opened(path: str) -> Iterator[CalamineWorkbook]:
    try:
        with storage.open_read(path) as file:
            # A workbook is unpacked in memory, so a small file could otherwise fill it.
            is_zip = zipfile.is_zipfile(file)
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist()) if is_zip else file.seek(0, 2)
            if size > limits.FILE_BYTES:
                raise ShardwrightError(
                    f"{printable(path)} unpacks to more than the limit of {limits.FILE_BYTES:,} bytes. Save it as CSV."
                )
            file.seek(0)
            yield CalamineWorkbook.from_filelike(file)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ShardwrightError(
            f"{printable(path)} cannot be read as a workbook ({printable(str(error))}). Save it as CSV (UTF-8)."
        ) from None


def _rows(workbook: CalamineWorkbook, sheet: str) -> Iterator[CsvRow]:
    for number, values in enumerate(workbook.get_sheet_by_name(sheet).to_python(skip_empty_area=False), 1):
        cells = [_as_text(value) for value in values]
        if any(map(str.strip, cells)):
            yield CsvRow(number, cells)


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))  # A sheet stores every number as a float.
    return value.isoformat(" ") if isinstance(value, datetime.datetime) else str(value)


def _choose_sheet(candidate: Candidate, workbook: CalamineWorkbook) -> str:
    if candidate.member:
        if candidate.member not in workbook.sheet_names:
            raise ShardwrightError(
                f"{printable(candidate.path)} has no sheet {quoted(candidate.member)}. "
                f"Its sheets are {some_of(workbook.sheet_names, 20)}."
            )
        return candidate.member
    with_data = [name for name in workbook.sheet_names if any(_rows(workbook, name))]
    if len(with_data) > 1:
        example = shlex.quote(f"{candidate.name}#{with_data[0]}")
        raise ShardwrightError(
            f"{printable(candidate.name)} has several sheets with data: {some_of(with_data, 20)}. "
            f"Choose one after a #, as in {printable(example)}. Several can be inputs side by side."
        )
    return (with_data or workbook.sheet_names)[0]


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    (candidate,) = candidates
    with _opened(candidate.path) as workbook:
        sheet = _choose_sheet(candidate, workbook)
        rows = list(islice(_rows(workbook, sheet), _ROWS_SAMPLED))
    try:
        heading = find_heading(rows, candidate.options.header)
    except Unclear as error:
        raise error.about(candidate.name) from None
    info = SourceInfo(
        name=candidate.name,
        root=candidate.folder,
        fields=heading.fields,
        split=splits.named_in(candidate.member) or candidate.split,
        notes=tuple(heading.title_notes(names.base_name(candidate.name))),
        has_guessed_names=heading.has_guessed_names,
    )
    yield SheetSource(info, candidate.path, sheet, heading)


FORMAT = InputFormat("a workbook", lambda candidate: candidate.has_extension(*EXTENSIONS), _open)
