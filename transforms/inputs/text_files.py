"""Text files, gzipped or not, in the encodings that people save them in."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import charset_normalizer

from ...common import compression, limits, storage
from ...common.errors import ShardwrightError
from ...common.messages import Message
from ...common.text import looks_western
from ..core import names
from ..core.notes import Note
from . import unread_formats

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_ARCHIVE = re.compile(rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd")
_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_32"]
_ENCODINGS_WITH_ZEROS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_WORD_WITH_ACCENT = re.compile(r"[A-Za-z]{0,20}[^\0-\x7f]{1,20}[A-Za-z]{0,20}")


class UnreadableFile(ShardwrightError):
    cause: Message  # It names the file without its folder, for where one file spoils only one row.


@dataclass(frozen=True)
class TextFile:
    path: str
    encoding: str = "utf-8"
    notes: tuple[Note, ...] = ()  # It says so if the encoding is a guess.

    def error(self, problem: str | Message, line: int | None = None) -> UnreadableFile:
        message, where = Message.of(problem), f"{self.path}:{line}" if line else self.path
        error = UnreadableFile(message.after(where))
        error.cause = message.after(names.base_name(where))
        return error

    @contextmanager
    def open_bytes(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        try:
            with storage.open_read(self.path) as file:
                head = file.peek(4)
                if head.startswith(_WORKBOOK_MAGIC):
                    raise self.error("this is a workbook or a zip archive. Save it as CSV (UTF-8), or unpack it.")
                if _OTHER_ARCHIVE.match(head):
                    raise self.error("it is packed in a format that is not read. Unpack it, or use zip, tar or gzip.")
                yield gzip.GzipFile(fileobj=file) if head.startswith(compression.GZIP_MAGIC) else file
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise self.error("the gzip stream is truncated or damaged. Copy or download it again.") from None

    @contextmanager
    def _open_text(self, offset: int = 0) -> Iterator[io.TextIOWrapper]:
        is_utf8 = self.encoding in ("utf-8", "utf-8-sig")
        encoding, errors = (self.encoding, "strict")
        if is_utf8:
            # A stray byte in UTF-8 stays in its row, which is then a bad one.
            encoding, errors = "utf-8" if offset else "utf-8-sig", "surrogateescape"
        try:
            with self.open_bytes() as file:
                if offset:
                    file.seek(offset)
                yield io.TextIOWrapper(file, encoding, errors, newline="")
        except UnicodeError as error:
            raise self.error(
                Message.error(
                    "text-undecodable",
                    "it cannot be read as text ({error}).",
                    "Name its encoding with {--text-encoding}.",
                    error=error,
                )
            ) from None

    def segments(self, longest: int, offset: int = 0) -> Iterator[str]:
        """Each line with its ending, which is LF, CRLF or CR. A line over `longest` characters comes in pieces."""
        blank_characters = 0
        with self._open_text(offset) as text:
            while segment := text.readline(longest):
                blank_characters = blank_characters + len(segment) if segment.isspace() else 0
                if blank_characters > limits.BLANK_CHARACTERS:
                    raise self.error(f"it holds more than {limits.BLANK_CHARACTERS:,} blank characters in a row.")
                yield segment

    def blocks(self, characters: int = 1 << 16) -> Iterator[str]:
        """The text in pieces, for a format whose lines do not matter."""
        with self._open_text() as text:
            yield from iter(lambda: text.read(characters), "")

    def lines(self, offset: int = 0, first_number: int = 1) -> Iterator[str]:
        for number, line in enumerate(self.segments(limits.CELL_BYTES + 1, offset), first_number):
            if len(line) > limits.CELL_BYTES:
                raise self.error(f"the line is longer than the limit of {limits.CELL_BYTES:,} characters.", number)
            yield line

    def start(self) -> str:
        """The first few characters that are not blank."""
        segments = ("".join(segment.split()) for segment in self.segments(100) if not segment.isspace())
        return "".join(islice(segments, 2))

    def list_lines(self) -> Iterator[str]:
        """The values of a file that has one on each line. Blank lines count, except for those at the end."""
        blank_lines = 0
        for line in self.lines():
            if line.isspace():
                blank_lines += 1
            else:
                yield from [""] * blank_lines
                yield line.rstrip("\r\n")
                blank_lines = 0


def open_text(path: str, stated_encoding: str | None) -> TextFile:
    """Settles a file's encoding. A byte-order mark overrules the stated one, which may be meant for another file."""
    file = TextFile(path)
    start = _start_of(file)
    if start.isascii() and b"\0" not in start:  # Most annotation files are, and there may be a million.
        return TextFile(path, stated_encoding or "utf-8")
    # Labels are not prose, so no reading is refused for looking odd.
    has_many_zeros = start.count(0) * 10 > len(start)  # One stray zero does not make UTF-16.
    encodings = _ENCODINGS_WITH_ZEROS if has_many_zeros else _ENCODINGS
    matches = charset_normalizer.from_bytes(start, cp_isolation=encodings, threshold=100, preemptive_behaviour=False)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if stated_encoding and not (match and match.bom):
        return TextFile(path, stated_encoding)
    if match is None or "\0" in str(match) or (match.encoding == "cp1252" and not looks_western(str(match))):
        raise file.error(
            unread_formats.explain(start)
            or Message.error(
                "not-text",
                "it is not text in Unicode or Windows-1252, nor any other format that is read (see docs/inputs.md).",
                "If it is text, save it as UTF-8 or name its encoding, as in {--text-encoding:cp1251}.",
            )
        )
    if match.encoding == "cp1252" and (word := _WORD_WITH_ACCENT.search(str(match))):
        return TextFile(
            path,
            "cp1252",
            (
                Note(
                    Message.note(
                        "windows-1252",
                        "{count:file is|files are} read as Windows-1252",
                        "if the word shown is wrong, name the encoding with {--text-encoding}",
                    ),
                    f"{word[0]} in {names.base_name(path)}",
                ),
            ),
        )
    return TextFile(path, match.encoding.replace("_", "-"))


def _start_of(file: TextFile) -> bytes:
    """It does not end in the middle of a character of UTF-8."""
    with file.open_bytes() as stream:
        start = stream.read(limits.ENCODING_SEARCH_BYTES)
    is_cut = len(start) == limits.ENCODING_SEARCH_BYTES and b"\0" not in start
    return start.rstrip(bytes(range(128, 256))) if is_cut else start


def existing_path(written_path: str, option: str) -> str:
    path = storage.input_path(written_path)
    if storage.stat(path) is None:
        raise ShardwrightError.of(
            "option-file-missing",
            "{option}: {path} does not exist",
            "Check the path.",
            option=Message.option(option),
            path=written_path,
        )
    return path
