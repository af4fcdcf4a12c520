"""The items of a JSON array, streamed, each with the line that it starts on."""

import re
from collections.abc import Iterator
from decimal import Decimal

import ijson

from ...common import limits
from .text_files import TextFile

TOO_DEEP = f"the row is nested more than {limits.JSON_DEPTH} deep"
_SEGMENT_CHARACTERS = 1 << 16
_DEEPEST_PARSED = 500

# Python's json module writes NaN, Infinity and lone surrogates, and ijson reads none of them. Each goes through the
# parser as an unlikely number, which is also plain text where it stands inside a string.
_NAN, _INFINITY, _NOT_UTF8 = "7e-77777771", "7e+77777772", "7e-77777773"
_UNREADABLE = re.compile(
    r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<not_utf8>\\u[dD][89a-fA-F]\w\w|[\ud800-\udfff])|NaN|Infinity"
)


def _disguise(match: re.Match[str]) -> str:
    return _NOT_UTF8 if match["not_utf8"] else {"NaN": _NAN, "Infinity": _INFINITY}.get(match[0], match[0])


def _restore(value: object) -> object:
    if isinstance(value, Decimal):
        return float("nan") if value == Decimal(_NAN) else float(value)
    if isinstance(value, str) and "7777777" in value:
        return value.replace(_NAN, "NaN").replace(_INFINITY, "Infinity").replace(_NOT_UTF8, "\ud800")
    return value


def _chunks(file: TextFile) -> Iterator[tuple[int, str]]:
    """The text with its line numbers. A long line is cut only between words, so that `_disguise` sees them whole."""
    line, held, previous = 1, "", ""
    for segment in file.segments(_SEGMENT_CHARACTERS):
        if previous.endswith(("\n", "\r")) and not (previous.endswith("\r") and segment == "\n"):
            line += 1
        previous = segment
        cut = max(segment.rfind(mark) for mark in ", \n\r") + 1
        if cut or len(held) > limits.CELL_BYTES:
            yield line, held + segment[:cut]
            held = ""
        held += segment[cut:]
    yield line, held


def _without_last_comma(chunks: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Arrays that were written by hand or in a loop often have a comma after their last item."""
    held_line, held = 1, ""
    for line, text in chunks:
        if text.strip(", \t\r\n]") or len(held) > _SEGMENT_CHARACTERS:
            yield held_line, held
            held_line, held = line, ""
        held += text
    before_bracket = held.rstrip().removesuffix("]").rstrip()
    has_last_comma = held.rstrip().endswith("]") and before_bracket.endswith(",")
    yield held_line, f"{before_bracket[:-1]}]" if has_last_comma else held


def array_items(file: TextFile) -> Iterator[tuple[int, object]]:
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events)
    builder = ijson.ObjectBuilder()
    depth = 0  # The array itself is at depth 1.
    line = item_line = 1
    item_characters = 0
    try:
        for line, text in _without_last_comma(_chunks(file)):
            item_characters += len(text)
            if text:  # An empty chunk would tell the parser that the file has ended.
                parser.send(_UNREADABLE.sub(_disguise, text).encode())
            for event, value in events:
                if depth == 1:
                    builder, item_line, item_characters = ijson.ObjectBuilder(), line, 0
                was_inside_item = depth > 1
                if event in ("start_map", "start_array"):
                    depth += 1
                elif event in ("end_map", "end_array"):
                    depth -= 1
                if depth > _DEEPEST_PARSED:
                    raise file.error(f"{TOO_DEEP}.", item_line)
                is_outer_bracket = not was_inside_item and depth <= 1 and event in ("start_array", "end_array")
                if not is_outer_bracket:
                    builder.event(event, _restore(value))
                    if depth == 1:
                        yield item_line, builder.value
            events.clear()
            if item_characters > limits.CELL_BYTES:
                raise file.error(f"the row is over {limits.CELL_BYTES:,} characters.", item_line)
        parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError):
        raise file.error("the JSON array is cut short here, or has a wrong comma, quote or character.", line) from None
