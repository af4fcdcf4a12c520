"""Numbers, and users' text, as they appear in messages."""

import difflib
import heapq
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse, islice
from typing import Any
from unicodedata import category

_DIRECTION_MARKS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
# Western words have their accents among plain letters. Text in another script, or in UTF-8, that is read in a Western
# code page has whole words of them, or pairs such as Ã©.
_NOT_WESTERN = re.compile(
    r"(?<![A-Za-z\x80-\uffff])(?=[^\0-\x7f]*[À-ÿ])[^\0-\x7f]{2,}+(?![A-Za-z])|[À-ÿ]{4}|[ÂÃ][^\0-\x7fÀ-ÿ]|â€|[\u0370-\u03ff\u2500-\u25ff]"
)
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


def looks_western(text: str) -> bool:
    return not any(map(_NOT_WESTERN.search, filterfalse(str.isascii, text.splitlines())))


def printable(text: str) -> str:
    """Spells out control characters, line breaks and undecodable bytes, so that a name stays only a name."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if category(char) in ("Cc", "Cs", "Zl", "Zp") or char in _DIRECTION_MARKS else char
        for char in text
    )


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def quoted(value: object) -> str:
    return shorten(repr(value))


def count_of(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some_of(names: Iterable[str], most: int = 6) -> str:
    shown = [printable(shorten(name)) for name in islice(names, most + 1)]
    if len(shown) > most:
        shown[most] = "..."
    return ", ".join(shown)


def byte_count(value: Any) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([kmgt]i?)?b?", str(value).lower())
    if not match or not (count := int(float(match[1]) * _UNITS[match[2] or ""])):
        raise ValueError("it takes a size such as 128MB or 1GiB")
    return count


def human_size(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"


def tidy(name: object) -> str:
    """A column's or split's name, whatever its case and stray spaces."""
    return " ".join(str(name).replace("\ufeff", "").split()).lower()


def spread(values: Sequence[int], show: Callable[[int], str] = "{:,}".format) -> str:
    """The least and the greatest, or one of them if they read alike."""
    return " to ".join(dict.fromkeys([show(min(values)), show(max(values))]))


def nearest_name(name: str, known: Iterable[str]) -> str:
    """Shared triples of letters narrow the choice first, since difflib is too slow for a million names."""
    triples = {name[start : start + 3].casefold() for start in range(len(name))}
    likely = heapq.nlargest(50, known, key=lambda each: sum(map(each.casefold().__contains__, triples)))
    with_its_end = (each for each in likely if each.endswith(f"/{name}") or name.endswith(f"/{each}"))
    return next(with_its_end, "") or next(iter(difflib.get_close_matches(name, likely, 1, cutoff=0)), "")
