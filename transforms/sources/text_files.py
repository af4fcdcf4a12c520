"""Text files in the encodings that people save them in, gzipped or not, as streams of lines."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from ...records import compression, limits, storage
from ...records.errors import ShardwrightError
from ...records.text import printable

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Western text has accents among plain letters. Other scripts' encodings have runs of high bytes, or these bytes.
_NOT_WESTERN = re.compile(
    rb"[\x80-\xff]{4}|[\x81-\x83\x8d\x8f\x90\x9d]|(?<![A-Za-z\x80-\xff])[\xa1-\xff]{2,}(?![A-Za-z\x80-\xff])"
)
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class TextFile:
    def __init__(self, path: str, encoding: str | None = None) -> None:
        self.path = path
        self.encoding = encoding
        self.guessed_western = False

    def error(self, problem: str, line: int | None = None) -> ShardwrightError:
        return ShardwrightError(f"{printable(self.path)}{f':{line}' if line else ''}: {problem}")

    def lines(self) -> Iterator[str]:
        """Each line with its ending: LF, CRLF or CR."""
        pending, count = "", 0
        for text in self.texts():
            found = io.StringIO(pending + text, newline="").readlines()
            pending = found.pop() if found and not found[-1].endswith("\n") else ""
            yield from found
            count += len(found)
            if len(pending) > limits.CELL_BYTES:
                raise self.error(f"the line is longer than the limit of {limits.CELL_BYTES:,} characters.", count + 1)
        if pending:
            yield pending

    def texts(self) -> Iterator[str]:
        stored = storage.blocks(self.path)
        head = next(stored, b"")
        if head.startswith(_WORKBOOK_MAGIC):
            raise self.error("this is an Excel workbook or a zip archive. Save it as CSV (UTF-8), or unpack it.")
        kind = "gzip" if head.startswith(compression.GZIP_MAGIC) else "none"
        blank = 0
        try:
            for text in self._decode(filter(None, compression.inflate(chain([head], stored), kind))):
                blank = blank + len(text) if text.isspace() else 0
                if blank > limits.BLANK_CHARACTERS:
                    raise self.error(f"it holds more than {limits.BLANK_CHARACTERS:,} blank characters in a row.")
                yield text
        except compression.DamagedStream as error:
            raise self.error(f"{error}. Copy or download it again.") from None
        except UnicodeError as error:
            raise self.error(f"it cannot be read as text ({error}). Name its encoding with --text-encoding.") from None

    def _decode(self, blocks: Iterable[bytes]) -> Iterator[str]:
        decoder = None
        for number, block in enumerate(blocks):
            if decoder is None:
                encoding = (self._declared(block) if number == 0 else None) or self._guess(block)
                # A stray byte in UTF-8 stays in its row, which is then a bad one.
                errors = "surrogateescape" if encoding and encoding.startswith("utf-8") else "strict"
                decoder = codecs.getincrementaldecoder(encoding)(errors) if encoding else None
            yield decoder.decode(block) if decoder else block.decode("ascii")
        if decoder:
            yield decoder.decode(b"", final=True)

    def _declared(self, head: bytes) -> str | None:
        if marked := next((encoding for mark, encoding in _BOMS.items() if head.startswith(mark)), self.encoding):
            return marked
        even, odd = head[0:4096:2].count(0), head[1:4096:2].count(0)
        if max(even, odd) > 4 * min(even, odd) + len(head[:4096]) // 16:
            return "utf-16-be" if even > odd else "utf-16-le"
        if even + odd > len(head[:4096]) // 256 + 1:
            raise self.error("it is not text, Parquet, .npy, .npz or an image. See docs/inputs.md for what is read.")
        return None

    def _guess(self, block: bytes) -> str | None:
        """None while all is ASCII, which every candidate reads alike."""
        if block.isascii():
            return None
        text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(block)
        invalid = len(re.findall("[\udc80-\udcff]", text))
        if invalid * 2 <= len(text) - len(text.encode("ascii", "ignore")):
            return "utf-8"
        if _NOT_WESTERN.search(block):
            raise self.error(
                "it is neither UTF-8 nor, by its look, Windows-1252. Save it as UTF-8, or name its encoding, "
                "as in --text-encoding shift_jis."
            )
        self.guessed_western = True
        return "cp1252"


def list_lines(path: str, encoding: str | None) -> Iterator[str]:
    """A file of one value a line. Blank lines count, but for those at the end."""
    blanks = 0
    for line in TextFile(path, encoding).lines():
        if line.strip():
            yield from [""] * blanks
            yield line.rstrip("\r\n")
        blanks = 0 if line.strip() else blanks + 1
