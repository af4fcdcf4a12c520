"""Working out a delimited file's layout from its first lines."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ...records import splits
from ...records.text import quoted, tidy
from . import names
from .delimited import SPACE, Layout, Record, records

_DELIMITERS = "\t,;|"
_HEAD_LINES = 1000
_HEAD_CHARACTERS = 4_000_000
_NUMBER = re.compile(r"[-+]?\d[\d.,_]*")


class Unclear(Exception):
    """The layout cannot be told. The message says why, and what settles it."""


def _is_path(cell: str) -> bool:
    return (names.is_image(cell) or names.is_array_file(cell)) and "\t" not in cell and ";" not in cell


def _has_path(record: Record) -> bool:
    return any(map(_is_path, record[1]))


def _usual_width(rows: Sequence[Record]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows with it. Titles come first, so later rows win a tie."""
    width, count = Counter(len(cells) for _, cells, _ in reversed(rows)).most_common(1)[0]
    return width, count / len(rows)


def _delimiter(head: list[str]) -> str:
    scores: dict[str, tuple[bool, float]] = {}
    for delimiter in _DELIMITERS + SPACE:
        rows = list(records(head, delimiter, padded=True))
        width, share = _usual_width(rows) if rows else (0, 0)
        has_paths = sum(map(_has_path, rows)) * 3 >= len(rows)
        if delimiter == SPACE:
            # A space separates only after a path, or before a whole number, and only if nothing else does.
            fitting = sum(len(c) == 2 and (_is_path(c[0]) or c[1].lstrip("-").isdecimal()) for _, c, _ in rows)
            has_paths, share = sum(_is_path(c[0]) for _, c, _ in rows) * 3 >= len(rows), 0
            width = width if fitting * 2 >= len(rows) else 0
        if width > 1:
            scores[delimiter] = (has_paths, share)
    return max(scores, key=scores.__getitem__, default="")


def _is_data(row: Record, below: Sequence[Record]) -> bool:
    cells = [cell.strip() for cell in row[1]]
    if _has_path(row):
        return True
    if any(map(names.is_familiar, cells)):
        return False
    repeats = any(a and a == b.strip() for _, other, _ in below for a, b in zip(cells, other, strict=False))
    return repeats or any(_NUMBER.fullmatch(cell) for cell in cells)


def _first_row(rows: list[Record], width: int) -> int:
    """Where the table starts: at its header, if it has one."""
    data = next((number for number, row in enumerate(rows) if _has_path(row)), None)
    above = rows[: 20 if data is None else data]
    fitting = [
        number
        for number, (_, cells, _) in enumerate(above)
        if (len(cells) == width or any(map(names.is_familiar, cells)))
        and sum(bool(cell.strip()) for cell in cells) >= min(2, width - (not cells[0].strip()))
    ]
    # Of two rows that could be the header, the one with more familiar names is.
    best = max(fitting, key=lambda number: sum(map(names.is_familiar, rows[number][1])), default=None)
    if best is not None:
        return best if any(map(names.is_familiar, rows[best][1])) else fitting[0]
    familiar = (
        number for number, (_, cells, _) in enumerate(above) if len(cells) == width and names.is_familiar(cells[0])
    )
    return next(familiar, data or 0)


def _column(rows: Sequence[Record], place: int) -> list[str]:
    return [cells[place].strip() for _, cells, _ in rows if place < len(cells) and cells[place].strip()]


def _names_for_headerless(rows: Sequence[Record], width: int) -> list[str]:
    found = []
    for place in range(width):
        values = _column(rows, place)
        if not values:
            found.append("")
        elif all(value.lower() in (*splits.WELL_KNOWN, "unassigned") for value in values) and "split" not in found:
            found.append("split" if place == 0 or width > 2 else "label")
        else:
            found.append("image" if sum(map(_is_path, values)) * 2 > len(values) else "label")
    if "image" not in found and "label" in found:
        found[found.index("label")] = "image"
    if found.count("image") > 1 or found.count("label") > 1:
        raise Unclear(f"it has no header, and {width} columns. Name them, as in --header image,label,caption.")
    return found


def _names_from_header(cells: Sequence[str], rows: Sequence[Record]) -> list[str]:
    header: list[str] = []
    for place, name in enumerate(map(tidy, cells)):
        if re.fullmatch(r"(unnamed: \d+(\.\d+)?|#)?", name):
            values = _column(rows, place)
            is_index = not any(header[n] != "#" for n in range(place)) and all(map(str.isdecimal, values))
            name = "" if not values else "#" if is_index else f"column_{place + 1}"
        if name not in ("", "#") and name in header:
            raise Unclear(f"two columns are named {quoted(name)}. Rename one.")
        header.append(name)
    return header


def sniff(lines: Iterable[str], given_header: Sequence[str] = ()) -> Layout:
    head: list[str] = []
    size = 0
    for line in lines:
        head.append(line)
        size += len(line) if line.strip() else 0
        if size > _HEAD_CHARACTERS or (size and len(head) >= _HEAD_LINES):
            break
    stated = re.fullmatch(r'"?sep=([,;|\t])"?', head[0].strip("\r\n")) if head else None  # Excel's own hint
    if stated:
        head[0] = "\n"
    delimiter = stated[1] if stated else _delimiter(head)
    rows = list(records(head, delimiter))
    if not rows:
        raise Unclear("it has no rows.")
    width = _usual_width(rows)[0]
    start = _first_row(rows, width)
    first, below = rows[start], rows[start + 1 :]
    padded = len(first[1]) > 1 and all(cell.startswith(" ") for cell in first[1][1:])
    if padded:
        first, *below = [row for row in records(head, delimiter, padded) if row[0] >= first[0]]
        width = _usual_width([first, *below])[0]
    if given_header:
        header, has_header = list(given_header), [tidy(cell) for cell in first[1]] == list(given_header)
        if len(header) != width:
            raise Unclear(f"it has {width} columns, and --header names {len(header)}.")
    elif has_header := not _is_data(first, below):
        header = _names_from_header(first[1], below)
    else:
        header = _names_for_headerless([first, *below], width)
    if not set(header) - {"", "#"}:
        raise Unclear("it has no named column. Add a header, or use --header.")
    return Layout(delimiter, padded, first[0] + has_header, tuple(header), tuple(row[0] for row in rows[:start]))
