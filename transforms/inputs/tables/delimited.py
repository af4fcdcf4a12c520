"""CSV, TSV and Caffe lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ....common import storage
from ....common.messages import Message
from ...core import names
from ...core.notes import Note
from ...core.source import Piece, Source, SourceInfo, SourceRow
from ..candidate import Candidate, InputFormat
from ..text_files import TextFile
from .csv_rows import SPACE, Dialect, lines_by_row, read_rows
from .headers import Heading, Unclear, find_heading, named_rows
from .sections import is_within, pieces_of
from .sniff import first_lines, sniff_dialect
from .space_rows import is_comment

_COMMENTS = Message.note(
    "comments-skipped",
    "{count:line is|lines are} skipped as a comment",
    "if such a line is a row, put its first cell in quotes",
)


@dataclass(frozen=True)
class DelimitedSource:
    info: SourceInfo
    file: TextFile
    dialect: Dialect
    heading: Heading

    def pieces(self) -> Iterator[Piece]:
        return pieces_of(self.file, lines_by_row(self.file.lines(), self.dialect))

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        if self.dialect.delimiter == SPACE:
            for number, line in enumerate(self.file.lines(piece.start, piece.line), piece.line):
                if not is_within(piece, number):
                    break
                if is_comment(line):
                    yield Note(_COMMENTS, f"{names.base_name(self.file.path)}:{number}")
        rows = read_rows(self.file.lines(piece.start, piece.line), self.dialect, piece.line)
        for csv_row, row in named_rows(rows, self.heading):
            if not is_within(piece, csv_row.line):
                return
            if csv_row.note:
                yield Note(csv_row.note, f"{names.base_name(self.file.path)}:{csv_row.line}")
            yield row


def _exists(table: Candidate, name: str) -> bool:
    roots = [table.folder, *(root for roots in table.options.image_root.values() for root in roots)]
    return any(storage.stat(storage.join(storage.input_path(root), name)) for root in roots)


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    (candidate,) = candidates
    file, short_name = candidate.text, names.base_name(candidate.path)
    head = first_lines(file.lines())
    try:
        dialect, rows = sniff_dialect(head, candidate.options.header, partial(_exists, candidate))
        heading = find_heading(rows, candidate.options.header)
    except Unclear as error:
        raise error.about(file.path) from None
    notes = [*file.notes, *heading.title_notes(short_name)]
    info = SourceInfo(
        candidate.name,
        candidate.folder,
        heading.fields,
        candidate.split,
        delimiter=dialect.delimiter,
        has_guessed_names=heading.has_guessed_names,
        notes=tuple(notes),
    )
    yield DelimitedSource(info, file, dialect, heading)


FORMAT = InputFormat("a table", lambda candidate: True, _open)
