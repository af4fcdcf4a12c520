"""Dividing a large text table among workers, at the starts of rows."""

import codecs
from collections.abc import Iterable, Iterator, Sequence

from ....common import compression, storage
from ...core.source import SECTION_LINES, Piece, section_of
from ..text_files import TextFile

_ENCODINGS = ("utf-8", "utf-8-sig", "cp1252")  # In these, a line can be read without those before it.


def pieces_of(file: TextFile, lines_by_row: Iterable[Sequence[str]]) -> Iterator[Piece]:
    """A piece has the rows that start in one section. Its `stop` is the first line after that, or 0 for no end."""
    head = storage.read(file.path, 0, len(codecs.BOM_UTF8))
    if file.encoding not in _ENCODINGS or head.startswith(compression.GZIP_MAGIC) or storage.is_in_archive(file.path):
        yield Piece()
        return
    encoding = file.encoding.removesuffix("-sig")
    offset, line, stop = len(head) * (head == codecs.BOM_UTF8), 1, SECTION_LINES + 1
    yield Piece(stop=stop)  # Planning needs only this one, and so does not wait for the file to be read.
    for lines in lines_by_row:
        if line >= stop:
            stop = (section_of(line) + 1) * SECTION_LINES + 1
            yield Piece(start=offset, stop=stop, line=line)
        for text in lines:
            offset += len(text) if text.isascii() else len(text.encode(encoding, "surrogateescape"))
        line += len(lines)


def is_within(piece: Piece, line: int) -> bool:
    return not piece.stop or line < piece.stop
