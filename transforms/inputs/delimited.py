"""CSV, TSV and Caffe lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..core import names
from ..core.notes import Note
from ..core.source import Piece, Source, SourceInfo, SourceRow
from .candidate import Candidate, InputFormat
from .csv_rows import CsvRow, Dialect, read_rows
from .headers import Layout, Unclear, find_layout, named_rows
from .sniff import first_lines, sniff_dialect
from .text_files import TextFile

_QUOTING_NOTES = {
    "backslash": 'files in which a quote is written as \\"',
    "none": "files whose quotes are kept as text, because they do not enclose cells",
}


@dataclass(frozen=True)
class DelimitedSource:
    info: SourceInfo
    file: TextFile
    dialect: Dialect
    layout: Layout

    def pieces(self) -> Iterator[Piece]:
        yield Piece()  # There is one reader, so that line numbers hold.

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for csv_row, row in named_rows(read_rows(self.file.lines(), self.dialect), self.layout):
            if csv_row.line_count > 1 and self._may_hide_a_row(csv_row):
                yield Note(
                    "quoted cells that run over a line that looks like a row; check them for a stray quote",
                    f"{names.base_name(self.file.path)}:{csv_row.line}",
                )
            yield row

    def _may_hide_a_row(self, row: CsvRow) -> bool:
        later_lines = (line for cell in row.cells for line in cell.split("\n")[1:])
        return any(names.is_image(word) for line in later_lines for word in line.split(self.dialect.delimiter or "\n"))


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    (candidate,) = candidates
    file, short_name = candidate.text, names.base_name(candidate.path)
    head = first_lines(file.lines())
    try:
        dialect, rows = sniff_dialect(head)
        layout = find_layout(rows, candidate.options.header)
    except Unclear as error:
        raise file.error(str(error)) from None
    notes = [*file.notes, *layout.title_notes(short_name)]
    if dialect.quoting in _QUOTING_NOTES:
        notes.append(Note(_QUOTING_NOTES[dialect.quoting], short_name))
    info = SourceInfo(
        candidate.name,
        candidate.folder,
        layout.fields,
        candidate.split,
        delimiter=dialect.delimiter,
        notes=tuple(notes),
    )
    yield DelimitedSource(info, file, dialect, layout)


FORMAT = InputFormat(lambda candidate: True, _open)
