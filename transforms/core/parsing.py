"""Reading one cell as its column's kind. A cell that does not fit makes a bad row, never another value."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable, Sequence

import numpy as np

from ...common import limits
from ...common.errors import BadRow
from ...common.text import quoted
from .cells import Array

WHOLE = re.compile(r"[-+]?[0-9]{1,19}(\.0*)?")
DECIMAL = re.compile(r"[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf(inity)?)", re.IGNORECASE)
WITH_COMMA = re.compile(r"[-+]?[0-9]*,[0-9]+(e[-+]?[0-9]+)?", re.IGNORECASE)
LIKE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")  # The comma may mark either.
_MISSING_NUMBER = ("na", "n/a", "#n/a", "nan", "null", "none", "?")
# How pandas, R, Excel and SQL write a gap. `None` and `Na` are not here, because they may well be classes.
GAPS_AMONG_NAMES = frozenset(("NA", "N/A", "n/a", "#N/A", "<NA>", "nan", "NaN", "NAN", "null", "NULL"))
NO_LABEL = ("-1", *_MISSING_NUMBER)  # Among whole numbers, these are not names.
LARGEST_EXACT_FLOAT32 = 2**24  # A float32 holds every whole number up to this one.
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_LONGEST_LITERAL = 100_000  # Python's own parser is not safe on long input


def is_blank(value: object) -> bool:
    return (
        value is None
        or (isinstance(value, str) and not value.strip())
        or (isinstance(value, float) and math.isnan(value))
    )


def is_missing_number(value: object) -> bool:
    return is_blank(value) or (isinstance(value, str) and value.strip().lower() in _MISSING_NUMBER)


def flag(value: object, column: str) -> bool:
    """A cell of a one-hot column."""
    written = "0" if is_blank(value) else label(value).lower()
    if written not in ("0", "1", "false", "true"):
        raise BadRow.of(
            "not-a-flag",
            "{column!r} is {value}, which is neither 0 nor 1",
            "{--combine} takes columns of 0 and 1. Change the other values, or leave those columns as numbers.",
            column=column,
            value=quoted(value),
        )
    return written in ("1", "true")


def loses_digits_as_float32(number: float) -> bool:
    rounded = np.float32(number)
    # 0.1 is not a float32 either, but it prints the same once it is one.
    return not math.isnan(number) and number not in (float(rounded), float(str(rounded)))


def loses_units_as_float32(number: float) -> bool:
    """Whether it is so large that a float32 cannot tell it from the next whole number, as a timestamp is."""
    return abs(number) > LARGEST_EXACT_FLOAT32 and loses_digits_as_float32(number)


def merge_as_float32(numbers: Iterable[float]) -> bool:
    distinct = {number for number in numbers if abs(number) <= _LARGEST_FLOAT32}
    return any(map(loses_units_as_float32, distinct)) or len(set(map(np.float32, distinct))) < len(distinct)


def is_number(label: str) -> bool:
    return label.isascii() and label.isdigit() and len(label) < 20


def count_rows(texts: Sequence[str]) -> bool:
    """Whether these are 1, 2, 3 and so on, or the same from 0, for long enough to be no accident."""
    return len(texts) > 3 and any(list(texts) == list(map(str, range(first, first + len(texts)))) for first in (0, 1))


def is_list(value: object) -> bool:
    """Whether a value is a list, or text that is written like one."""
    if isinstance(value, str):
        return value.lstrip().startswith("[") and value.rstrip().endswith("]")
    return isinstance(value, list | np.ndarray)


def text(value: object) -> str:
    if value is None:
        return ""
    written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if not written.isascii():
        try:
            written.encode()
        except UnicodeEncodeError:
            raise BadRow.of(
                "not-utf8", "{written!r} is not valid UTF-8 ({--text-encoding} names another encoding)", written=written
            ) from None
    if len(written) > limits.CELL_BYTES:
        raise BadRow.of(
            "cell-too-long", "the cell is longer than the limit of {limit:,} characters", limit=limits.CELL_BYTES
        )
    return written


def path(value: object) -> str:
    if isinstance(value, list | dict | bool):
        raise BadRow.of("not-a-file-name", "{value} is not a file's name", value=quoted(value))
    return label(value) if isinstance(value, int | float) else text(value).strip().replace("\\", "/")


def label(value: object) -> str:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, list | dict):
        raise BadRow.of(
            "not-one-label",
            "{value} is not one label",
            "Declare the column with {--column:NAME=multilabel}.",
            value=quoted(value),
        )
    if isinstance(value, bool):
        return str(value)
    name = text(value).strip()
    # pandas writes 1 as 1.0 in a column that has a gap.
    return name.partition(".")[0] if name.endswith(".0") and WHOLE.fullmatch(name) else name


def literal(value: str) -> object:
    """A list as JSON or Python writes it, or None."""
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        pass
    if len(value) > _LONGEST_LITERAL:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            # NumPy prints no commas, and Python would join such strings into one.
            return ast.literal_eval(re.sub(r"(?<=[^\s\[,(]['\"])\s+(?=['\"][^\s\],)])", ",", value))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def labels(value: object, separators: str) -> list[str]:
    items: Sequence[object]
    if isinstance(value, str) and value.lstrip().startswith("["):
        items = _list_in(value.strip())
    elif isinstance(value, str):
        items = re.split(f"[{re.escape(separators)}]", value)
    else:
        items = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(label(item) for item in items if not is_blank(item)))


def _list_in(written: str) -> Sequence[object]:
    items = literal(written)
    if isinstance(items, list):
        return items
    if re.fullmatch(r"\[[\d\s]+\]", written):  # NumPy prints no commas.
        return written[1:-1].split()
    raise BadRow.of("not-a-list", "{written!r} is not a list like ['a', 'b']", written=written)


def integer(value: object) -> int:
    if isinstance(value, str) and WHOLE.fullmatch(value.strip()):
        value = int(value.strip().partition(".")[0])
    if (isinstance(value, int) or (isinstance(value, float) and value.is_integer())) and -(2**63) <= value < 2**63:
        return int(value)
    raise BadRow.of("not-a-whole-number", "{value} is not a whole number of 64 bits", value=quoted(value))


def _number(value: str, decimal_comma: bool) -> int | float:
    written = value.strip()
    if decimal_comma and "." in written:
        raise BadRow.of(
            "decimal-point",
            "{value} has a point, where the column has decimal commas",
            "Use one decimal mark.",
            value=quoted(value),
        )
    if decimal_comma and WITH_COMMA.fullmatch(written):
        written = written.replace(",", ".")
    if not DECIMAL.fullmatch(written):
        raise BadRow.of("not-a-number", "{value} is not a number", value=quoted(value))
    if re.fullmatch(r"[-+]?[0-9]{1,20}", written):
        return int(written)
    if math.isinf(float(written)) and "inf" not in written.lower():
        raise BadRow.of("number-too-large", "{value} is too large a number", value=quoted(value))
    return float(written)


def real(value: object, decimal_comma: bool) -> float:
    number = _number(value, decimal_comma) if isinstance(value, str) else value
    if not isinstance(number, int | float):
        raise BadRow.of("not-a-number", "{value} is not a number", value=quoted(value))
    if _LARGEST_FLOAT32 < abs(number) < math.inf:
        raise BadRow.of(
            "too-large-for-float32",
            "{value} is too large for float32",
            "Use {--column:NAME=array:float64}.",
            value=quoted(value),
        )
    return number


def numbers(value: object, decimal_comma: bool = False) -> Array:
    """A cell's numbers as an array, of whatever dtype holds them."""
    if isinstance(value, str):
        written = value.strip().replace("(", "[").replace(")", "]")
        if not written.startswith("["):
            words = re.split(r"[\s;|]+" if decimal_comma else r"[\s;|,]+", written)
            found = [_number(word, decimal_comma) for word in words]
            value = found if len(found) > 1 else found[0]
        elif "..." in written:
            raise BadRow.of(
                "list-cut-short", "the list was cut short with '...' when it was saved; write it again with tolist()"
            )
        else:
            with_commas = written if "," in written else re.sub(r"(?<=[\w.\]])\s+(?=[-+\w.\[])", ",", written)
            value = literal(re.sub(r"\bnan\b", "NaN", re.sub(r"(?<=\d)\.(?!\d)", ".0", with_commas)))
    try:
        array = np.asarray(value)
    except ValueError:
        raise BadRow.of("lists-differ", "the lists inside the cell differ in length") from None
    if array.dtype.kind not in "biufc":
        raise BadRow.of("not-numbers", "the cell is not a list of numbers")
    if array.dtype.kind == "f" and not isinstance(value, np.ndarray) and (np.abs(array) >= 2**53).any():
        return _without_rounding(np.array(value, object), array)
    return array


def _without_rounding(exact: Array, as_floats: Array) -> Array:
    """NumPy makes floats of whole numbers as soon as one is beyond int64, or stands beside a float."""
    items = exact.ravel().tolist()
    if all(isinstance(item, int) and item >= 0 for item in items):
        return exact.astype(np.uint64)
    if any(isinstance(item, int) and float(item) != item for item in items):
        raise BadRow.of("no-exact-dtype", "no one dtype holds all of the cell's numbers exactly")
    return as_floats
