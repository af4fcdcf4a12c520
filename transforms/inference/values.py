"""What a single sampled value looks like."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from ...common.errors import BadRow
from ..core import names, parsing
from ..core.cells import is_in_array_file

T = TypeVar("T")


def most(values: Sequence[T], test: Callable[[T], object], fraction: float = 0.5) -> bool:
    return sum(bool(test(value)) for value in values) > fraction * len(values)


def texts_among(values: Sequence[object]) -> list[str]:
    return [value.strip() for value in values if isinstance(value, str)]


def whole_number(value: object) -> int | None:
    if isinstance(value, str):
        return int(value.strip().partition(".")[0]) if parsing.WHOLE.fullmatch(value.strip()) else None
    return int(value) if isinstance(value, int) or (isinstance(value, float) and value.is_integer()) else None


def is_numeric(value: object) -> bool:
    if isinstance(value, str):
        return bool(parsing.DECIMAL.fullmatch(value.strip()) or parsing.WITH_COMMA.fullmatch(value.strip()))
    return isinstance(value, int | float)


def is_array(value: object) -> bool:
    if is_in_array_file(value) or isinstance(value, np.ndarray):
        return True
    if is_numeric(value) or isinstance(value, dict):
        return False
    if isinstance(value, str):
        if parsing.is_list(value):
            if "..." in value and re.fullmatch(r"[-+\d\s.,e\[\]]*", value):
                return True  # NumPy printed it, and left out the middle.
        elif re.search(r"\d,\d{3}(?![\d.])|^\s*0\d", value):
            return False  # It is a number with thousands marked, or a code with a leading zero.
    try:
        return parsing.numbers(value).ndim > 0
    except BadRow:
        return False


def is_plainly_an_array(value: object) -> bool:
    """Not just numbers with spaces between them, which may be words."""
    return is_array(value) and (not isinstance(value, str) or parsing.is_list(value) or names.is_array_file(value))
