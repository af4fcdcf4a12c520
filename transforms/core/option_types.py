"""Reading options' values, as the command line or Python spells them. Each raises ValueError with the remedy."""

import codecs
import csv
import io
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from ...common.text import tidy
from ...records import splits
from ...records.schema import KINDS, parse_kind

T = TypeVar("T")
SPLIT = "split"  # --column NAME=split names the column that holds the splits, which is not stored.
DECLARABLE = (*(name for name, known in KINDS.items() if not known.column_type.is_whole_record), SPLIT)


def switch(value: Any) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ValueError("it is true or false")
    return str(value).lower() == "true"


def whole(least: int, most: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if not re.fullmatch(r"-?[0-9]{1,20}", str(value)) or not least <= int(value) <= most:
            raise ValueError(f"it takes a whole number from {least:,} to {most:,}")
        return int(value)

    return read


def one_of(*choices: T) -> Callable[[Any], T]:
    def read(value: Any) -> T:
        for choice in choices:
            if str(choice) == str(value).lower():
                return choice
        raise ValueError(
            f"it takes one of {', '.join(repr(choice) if choice in (',', '.') else str(choice) for choice in choices)}"
        )

    return read


def path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError("it takes a path")
    return str(os.fspath(value))


def size(value: Any) -> tuple[int, int]:
    written = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    if not (match := re.fullmatch(r"([1-9][0-9]{0,4})(?:[xX]([1-9][0-9]{0,4}))?", written)):
        raise ValueError("it takes a size in pixels, as in 224 or 640x480 (width by height)")
    return int(match[1]), int(match[2] or match[1])


class TileSize(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return "x".join(map(str, dict.fromkeys(self)))


def window(value: Any) -> tuple[float, float]:
    try:
        low, high = map(float, value.split(",") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 < high - low < math.inf:
        raise ValueError("it takes the value that becomes black and the higher one that becomes white, as in -160,240")
    return low, high


def bands(value: Any) -> str | tuple[int, ...]:
    if isinstance(value, str) and value == "all":
        return value
    numbers = [value] if isinstance(value, int) else value.split(",") if isinstance(value, str) else list(value)
    if not numbers or not all(re.fullmatch(r" ?[1-9][0-9]{0,4}", str(number)) for number in numbers):
        raise ValueError("it takes all, or the numbers of bands counted from 1, as in 4,3,2")
    return tuple(map(int, numbers))


class MaxBad(NamedTuple):
    rows: int = 0
    percent: float | None = None

    def allows(self, rows_read: int) -> int:
        return self.rows if self.percent is None else int(rows_read * self.percent / 100 + 1e-9)

    def __str__(self) -> str:
        return f"{self.rows:,}" if self.percent is None else f"{self.percent:g}%"


def max_bad(value: Any) -> MaxBad:
    if re.fullmatch(r"[0-9]{1,18}", str(value)):
        return MaxBad(rows=int(value))
    if re.fullmatch(r"([0-9]{1,3}|[0-9]{0,3}\.[0-9]+)%", str(value)) and float(value[:-1]) <= 100:
        return MaxBad(percent=float(value[:-1]))
    raise ValueError("it takes a number of rows, or a percentage such as 0.5%")


def column_names(value: Any) -> tuple[str, ...]:
    found = tuple(map(tidy, value.split(",") if isinstance(value, str) else value))
    if not all(found) or len(set(found)) < len(found):
        raise ValueError("it takes distinct names, with commas between them")
    return found


def class_names(value: Any) -> tuple[str, ...]:
    """A name that holds a comma is written in quotes, as in a CSV file."""
    written = next(csv.reader([value], skipinitialspace=True), []) if isinstance(value, str) else _all(value)
    found = tuple(str(name).strip() for name in written)
    if not found or not all(found) or len(set(found)) < len(found):
        raise ValueError("it takes distinct names, with commas between them")
    return found


def class_map(value: Any) -> str:
    """A path, or a dict as JSON text, so that a command can spell it too."""
    if isinstance(value, str) and value.startswith("{") and value.endswith("}"):
        value = json.loads(value)
    if not isinstance(value, Mapping):
        return path(value)
    renames = {str(old).strip(): "" if new is None else str(new).strip() for old, new in value.items()}
    return json.dumps(renames, ensure_ascii=False) if renames else ""


def kind(value: Any) -> str:
    written = str(value).lower()
    if written != SPLIT and parse_kind(written) is None:
        with_dtypes = ", ".join(name for name, known in KINDS.items() if known.column_type.declarable_dtypes)
        raise ValueError(
            f"a kind is one of {', '.join(DECLARABLE)}; {with_dtypes} may add a dtype, as in array:float64"
        )
    return written


def text_encoding(value: Any) -> str:
    try:
        b" ".decode(value, "ignore")  # some codecs are not text encodings
        return codecs.lookup(value).name
    except (LookupError, TypeError):
        raise ValueError("it takes an encoding's name, such as utf-8, cp1251 or shift_jis") from None


def keyed(read: Callable[[Any], T]) -> Callable[[Any], dict[str, T]]:
    """Values with a `NAME=` before them, by name. One without is under the empty name."""

    def read_all(value: Any) -> dict[str, T]:
        if isinstance(value, Mapping):
            pairs = list(value.items())
        elif isinstance(value, list) and len(value) > 1 and all(isinstance(item, int) for item in value):
            pairs = [("", value)]  # From Python, [640, 480] is one size.
        else:
            pairs = [_name_and_value(item) for item in (value if isinstance(value, list) else [value])]
        found = {tidy(name): read(item) for name, item in pairs}
        if len(found) < len(pairs):
            raise ValueError("it is given twice for the same thing")
        return found

    return read_all


def column_values(read: Callable[[Any], T]) -> Callable[[Any], dict[str, T]]:
    """Values with a column's name before them. The name may hold any character, as `km/h` does."""

    def read_all(value: Any) -> dict[str, T]:
        items = (
            value.items() if isinstance(value, Mapping) else (str(item).rpartition("=")[::2] for item in _all(value))
        )
        pairs = [(tidy(name), read(item)) for name, item in items]
        if not all(name for name, _ in pairs):
            raise ValueError("it needs a column's name first, as in NAME=VALUE")
        if len(dict(pairs)) < len(pairs):
            raise ValueError("it is given twice for the same thing")
        return dict(pairs)

    return read_all


def column_name(value: Any) -> str:
    if not tidy(value):
        raise ValueError("it needs a name after the =")
    return tidy(value)


def column_choice(value: Any) -> str:
    """`A,B,C` or `A:C`, or from Python a list of names."""
    return column_name(value if isinstance(value, str) else ",".join(value))


def folders_by_split(value: Any) -> dict[str, tuple[str, ...]]:
    pairs = value.items() if isinstance(value, Mapping) else map(_name_and_value, _all(value))
    found: dict[str, tuple[str, ...]] = {}
    for split, some in pairs:
        found[tidy(split)] = (*found.get(tidy(split), ()), *map(path, _all(some)))
    return found


def prefixes(value: Any) -> tuple[str, ...]:
    """The longest comes first, so that their order makes no difference."""
    return tuple(sorted({path(each).replace("\\", "/") for each in _all(value)}, key=lambda each: (-len(each), each)))


def joins(value: Any) -> tuple[str, ...]:
    """Each as `[SPLIT=][NAME=]PATH`. Planning takes them apart, because that depends on the input's splits."""
    if isinstance(value, Mapping):
        return tuple(f"{name}={path(item)}" for name, item in value.items())
    return tuple(map(path, _all(value)))


def _all(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def as_written(value: object) -> list[str]:
    """A value as the command line spells it, once for each time that its flag is given."""
    if isinstance(value, MaxBad | TileSize):
        return [str(value).replace(",", "")]
    if isinstance(value, dict):
        items = [(name, item) for name, some in value.items() for item in _written_items(some)]
        return [f"{name}={item}" if name else item for name, item in items]
    if isinstance(value, tuple):
        line = io.StringIO()
        csv.writer(line).writerow(f"{item[0]}={item[1]}" if isinstance(item, tuple) else item for item in value)
        return [line.getvalue().removesuffix("\r\n")]
    return [str(value)]


def _written_items(value: object) -> list[str]:
    if not isinstance(value, tuple):
        return [str(value)]
    is_size = isinstance(value[0], int)
    return ["x".join(map(str, dict.fromkeys(value)))] if is_size else list(value)


def _name_and_value(item: Any) -> tuple[str, Any]:
    match = re.fullmatch(r"([^=/]+)=(.*)", item, re.DOTALL) if isinstance(item, str) else None
    return (match[1], match[2]) if match else ("", item)


def _share(value: Any) -> float:
    written = str(value)
    return float(written.removesuffix("%")) / 100 if written.endswith("%") else float(written)


def shares(value: Any) -> tuple[tuple[str, float], ...]:
    pairs = value.items() if isinstance(value, Mapping) else (item.split("=") for item in str(value).split(","))
    try:
        found = tuple((tidy(name), _share(share)) for name, share in pairs)
    except ValueError:
        raise ValueError("it takes names and shares, as in train=0.8,validation=0.2") from None
    for number, (name, _) in enumerate(found):
        if not splits.is_valid(name):
            raise ValueError(splits.NAME_RULE)
        if splits.find(name, dict(found[:number])):
            raise ValueError(f"it names {name} twice")
    if not all(share > 0 for _, share in found) or not math.isclose(sum(share for _, share in found), 1, abs_tol=1e-6):
        raise ValueError("its shares must be above 0 and add up to 1")
    # The same shares in another order must give the same splits.
    return tuple(sorted(found, key=lambda pair: (pair[0] != "train", pair[0])))
