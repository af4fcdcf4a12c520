"""CSV, TSV and Caffe lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..core import names
from ..core.notes import Note
from ..core.source import Piece, Source, SourceInfo, SourceRow
from .candidate import Candidate, InputFormat
from .csv_rows import Dialect, read_rows
from .headers import Layout, Unclear, find_layout, named_rows
from .sniff import first_lines, sniff_dialect
from .text_files import TextFile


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
            if csv_row.note:
                yield Note(csv_row.note, f"{names.base_name(self.file.path)}:{csv_row.line}")
            yield row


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
