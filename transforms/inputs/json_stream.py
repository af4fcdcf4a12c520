"""Reading a JSON file that need not fit in memory, one value at a time."""

import io
import json
import re
from collections.abc import Iterator
from itertools import islice

from ...common import limits
from ...common.errors import ShardwrightError
from .text_files import TextFile

TOO_DEEP = f"the row is nested more than {limits.JSON_DEPTH} deep"
BLOCK_CHARACTERS = 1 << 16
_LONGEST_TOKEN = 16  # A word or an escape that the end of the buffer cuts off starts within this many characters of it.
_NOT_BLANK = re.compile(r"[^ \t\n]")
_DECODER = json.JSONDecoder()


class JsonStream:
    """Python's own decoder reads each value, so NaN, huge integers and lone surrogates are read as it wrote them."""

    def __init__(self, file: TextFile, most_blocks: int | None = None) -> None:
        self._file = file
        self._blocks = islice(file.blocks(BLOCK_CHARACTERS), most_blocks)
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._text = ""
        self._at = self._counted_to = 0
        self._dropped = 0  # The characters before those that are held.
        self._line = 1

    def line(self) -> int:
        self._line += self._text.count("\n", self._counted_to, self._at)
        self._counted_to = self._at
        return self._line

    def peek(self) -> str:
        """The next character that is not blank. It is empty at the end of the file."""
        blanks = 0
        while not (found := _NOT_BLANK.search(self._text, self._at)):
            blanks += len(self._text) - self._at
            self._at = len(self._text)
            if blanks > limits.BLANK_CHARACTERS:
                raise self._file.error(f"it holds more than {limits.BLANK_CHARACTERS:,} blank characters in a row.")
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def value(self) -> object:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                # A number at the end of the buffer may go on in the next block.
                if end + _LONGEST_TOKEN < len(self._text) or not self._read_more():
                    self._at = end
                    return value
            except json.JSONDecodeError as error:
                may_be_cut = error.pos + _LONGEST_TOKEN > len(self._text) or error.msg.startswith("Unterminated")
                if not may_be_cut or not self._read_more():
                    self._at = error.pos
                    raise self.damaged() from None
            except RecursionError:
                raise self._file.error(f"{TOO_DEEP}.", self.line()) from None
            except ValueError:  # Python refuses an integer of thousands of digits.
                raise self.damaged() from None

    def items(self) -> Iterator[None]:
        """Stops before each item of the array that starts here. The caller reads the item."""
        return self._elements("[", "]")

    def members(self) -> Iterator[str]:
        """Stops after each key of the object that starts here. The caller reads its value."""
        for _ in self._elements("{", "}"):
            key = self.value()
            self._take(":")
            yield str(key)

    def position(self) -> int:
        """In characters from the file's start."""
        return self._dropped + self._at

    def skip(self) -> None:
        """Passes a value, holding only one of its items at a time."""
        if self.peek() not in ("[", "{"):
            self.value()
            return
        for _ in self.items() if self.peek() == "[" else self.members():
            self.value()

    def skip_to(self, position: int) -> None:
        """Passes text that an earlier stream has found sound, without parsing it."""
        while position > self._dropped + len(self._text):
            self._at = len(self._text)
            if not self._read_more():
                raise self.damaged()
        self._at = position - self._dropped

    def damaged(self) -> ShardwrightError:
        problem = "the JSON is cut short here, or has a wrong comma, quote or character. Copy or export it again."
        return self._file.error(problem, self.line())

    def _elements(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        # A file that was written by hand or in a loop often has a comma after its last item, so that is allowed.
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._take(",")
        self._at += 1

    def _take(self, character: str) -> None:
        if self.peek() != character:
            raise self.damaged()
        self._at += 1

    def _read_more(self) -> bool:
        """Doubles what is held, so that a long value is decoded only a few times."""
        held = self._text[self._at :]
        if len(held) > limits.CELL_BYTES:
            raise self._file.error(f"the row is over {limits.CELL_BYTES:,} characters.", self.line())
        more = "".join(islice(self._blocks, len(held) // BLOCK_CHARACTERS + 1))
        if not more:
            return False
        self.line()
        self._dropped += self._at
        self._text, self._at, self._counted_to = held + self._newlines.decode(more), 0, 0
        return True


def array_items(file: TextFile) -> Iterator[tuple[int, object]]:
    """The items of a file that is one array, each with the line that it starts on."""
    stream = JsonStream(file)
    for _ in stream.items():
        yield stream.line(), stream.value()
    if stream.peek():
        raise stream.damaged()
