"""Choosing the kind of a column without pictures, from its name and then its values. docs/inputs.md states the rule."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ...common.errors import BadRow, ShardwrightError, ambiguous_column
from ...common.text import tidy
from ...records import splits
from ...records.columns import Column
from ...records.columns.array import ArrayColumn
from ...records.columns.labels import ClassColumn, MultilabelColumn
from ...records.columns.scalars import FloatColumn, IntColumn, TextColumn
from ...records.schema import Kind
from ..core import names, parsing
from ..core.cells import is_in_array_file
from .values import is_array, is_numeric, is_plainly_an_array, most, texts_among, whole_number

ARRAY, CLASS, MULTILABEL = Kind(ArrayColumn), Kind(ClassColumn), Kind(MultilabelColumn)
TEXT, INT, FLOAT = Kind(TextColumn), Kind(IntColumn), Kind(FloatColumn)
FLOAT64 = Kind(ArrayColumn, "float64")
_LEADING_ZERO = re.compile(r"0[0-9]|\+[0-9]{7}")
_LARGEST_GUESSED_CLASS = 9_999


def is_split_column(name: str, values: Sequence[object]) -> bool:
    if names.like(names.SPLIT, name):
        return True
    if any(names.like(pattern, name) for pattern in (names.CLASS, names.MULTILABEL, names.TEXT)):
        return False
    if most(values, lambda value: isinstance(value, str) and tidy(value) in splits.WELL_KNOWN, 0.9):
        return True
    # Some names only mention a split, as PublicTest does. Ids such as train_17 mention one too.
    distinct = set(texts_among(values))
    has_a_plain_one = any(tidy(text) in splits.WELL_KNOWN for text in distinct)
    return has_a_plain_one and all(splits.named_in(text) and re.fullmatch(r"[A-Za-z_-]+", text) for text in distinct)


def kind_of(name: str, values: Sequence[object], is_only_other: bool, has_blanks: bool) -> Kind:
    """`values` has no blanks. `is_only_other` says that every other column holds pictures or arrays."""
    if names.like(names.TEXT, name) and not most(values[:50], is_plainly_an_array):
        return TEXT
    if names.like(names.MULTILABEL, name) or names.like(names.CLASS, name):
        return _label_kind(name, values)
    if not values:
        return TEXT
    if most(values[:50], is_array):
        return ARRAY
    is_id = names.like(names.ID, name) and name != "name"
    present = [value for value in values if not parsing.is_missing_number(value)]
    if present and most(present, is_numeric, 0.9):
        may_be_class = is_only_other and not is_id and not names.like(names.QUANTITY, name)
        kind = _number_kind(list(filter(is_numeric, present)), is_id, may_be_class)
        return (
            _with_room_for_gaps(present, is_id) if kind == INT and (has_blanks or len(present) < len(values)) else kind
        )
    if not present and most(values, is_numeric):
        return FLOAT
    if all(map(_is_flat_list, values)):
        return MULTILABEL if is_only_other else TEXT
    return CLASS if is_only_other and not is_id and most(values, _could_be_a_class_name, 0.9) else TEXT


def plain_kind(name: str, values: Sequence[object]) -> Kind:
    """For a column that is not stored. Any doubt about it leaves it as it was read."""
    with suppress(ShardwrightError):
        return kind_of(name, values, is_only_other=False, has_blanks=False)
    return TEXT


def precise_enough(kind: Kind, values: Sequence[object], old: Column | None) -> Kind:
    """A column of floats gets 64 bits where 32 would merge its values. In an update, it keeps those that it has."""
    if old and old.has_fractions and not old.shape:
        return FLOAT64 if old.dtype == "float64" else kind
    if kind != FLOAT:
        return kind
    numbers = set()
    for value in values:
        with suppress(BadRow):
            numbers.add(parsing.real(value, decimal_comma="," in str(value)))
    return FLOAT64 if parsing.merge_as_float32(numbers) else kind


def _with_room_for_gaps(values: Sequence[object], is_id: bool) -> Kind:
    """The kind for whole numbers with gaps, which only a float can mark. It must hold each of them exactly."""
    largest = max(abs(whole_number(value) or 0) for value in values)
    if largest <= parsing.LARGEST_EXACT_FLOAT32:
        return FLOAT
    return TEXT if is_id or largest > 2**53 else FLOAT64


def _is_flat_list(value: object) -> bool:
    return isinstance(value, list) and not (value and isinstance(value[0], dict | list))


def _could_be_a_class_name(value: object) -> bool:
    return isinstance(value, str) and len(value.split()) <= 4 and not names.is_image(value)


def _number_kind(values: Sequence[object], is_id: bool, may_be_class: bool) -> Kind:
    texts = texts_among(values)
    wholes = [number for number in map(whole_number, values) if number is not None]
    if len(wholes) < len(values):
        has_long_ids = any(text.isdigit() and len(text) > 19 for text in texts)
        return TEXT if has_long_ids else FLOAT
    if may_be_class and all(0 <= number <= _LARGEST_GUESSED_CLASS for number in wholes):
        return CLASS
    if any(map(_LEADING_ZERO.match, texts)):
        return TEXT
    if not is_id and all(isinstance(value, float) or "." in str(value) for value in values):
        return FLOAT
    return INT if all(abs(number) < 2**63 for number in wholes) else TEXT


def _label_kind(name: str, values: Sequence[object]) -> Kind:
    """The kind of a column that is named like labels."""
    is_plural = names.like(names.MULTILABEL, name)
    if any(map(is_in_array_file, values)):
        return ARRAY
    are_spaced_numbers = most(values, lambda value: isinstance(value, str) and " " in value.strip() and is_array(value))
    if (are_spaced_numbers and not is_plural) or most(values, parsing.is_list, 0.2):
        return ARRAY if _are_vectors(values) else MULTILABEL
    texts = texts_among(values)
    numbers = [value for value in values if is_numeric(value) and str(value).strip().lower() not in parsing.NO_LABEL]
    present = [value for value in values if not parsing.is_missing_number(value)]
    has_fractions = most(present, is_numeric, 0.9) and any(whole_number(number) is None for number in numbers)
    if has_fractions and not (is_plural and any("," in text for text in texts)):
        return FLOAT
    if is_plural:
        if name.endswith("tags") or any(re.search("[;|,]", text) for text in texts):
            return MULTILABEL
        doubtful = [text for text in texts if " " in text]
        if doubtful and _words_recur(texts):
            return MULTILABEL
    else:
        doubtful = [text for text in texts if re.search("[;|]", text)]
    if doubtful:
        problem = "holds {example!r}, which may be one class or several"
        raise ambiguous_column(name, problem, (str(CLASS), str(MULTILABEL)), doubtful[0])
    return CLASS


def _are_vectors(values: Sequence[object]) -> bool:
    """Whether lists under a label's name are one-hot or soft labels, and not the ids or names of classes."""
    arrays = []
    for value in values[:200]:
        with suppress(BadRow):
            arrays.append(parsing.numbers(value))
    if any(array.ndim > 1 or (array.dtype.kind == "f" and array.size) for array in arrays):
        return True
    if any(array.ndim == 1 and len(set(array.tolist())) < array.size for array in arrays):
        return True  # No row names a class twice.
    have_one_length = len({array.shape for array in arrays}) == 1 and arrays[0].size > 1
    return have_one_length and all(np.isin(array, (0, 1)).all() for array in arrays)


def _words_recur(texts: Sequence[str]) -> bool:
    """Tags turn up in several combinations. The words of class names, such as "golden retriever", seldom do."""
    uses = Counter(word for text in set(texts) for word in set(text.split()))
    return sum(count > 1 for count in uses.values()) * 2 >= len(uses)
