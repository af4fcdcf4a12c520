"""Inferring a column's kind from its name, then from its first values. docs/inputs.md states the rule."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...records import splits
from ...records.errors import BadRow, ShardwrightError
from ...records.text import printable, quoted, tidy
from . import cells, names
from .base import Embedded, Ref
from .tables import NPY_MAGIC

_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_LEADING_ZERO = re.compile(r"0[0-9]|\+[0-9]{7}")


def ambiguous(name: str, problem: str, *kinds: str) -> ShardwrightError:
    flags = " or ".join(f"--column {printable(name)}={kind}" for kind in kinds)
    return ShardwrightError(f"the column {quoted(name)} {problem}. Say which with {flags}.")


def _most(values: Sequence[Any], test: Callable[[Any], object], share: float = 0.5) -> bool:
    return sum(bool(test(value)) for value in values) > share * len(values)


def _is_picture(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype == np.uint8 and (value.ndim == 2 or (value.ndim == 3 and value.shape[2] in (1, 3, 4)))
    if isinstance(value, Embedded):
        return not value.data.startswith(NPY_MAGIC) or bool(
            re.search(rb"'\|u1'.*\(\d+, \d+(, [134])?\)", value.data[:128])
        )
    return isinstance(value, str) and names.is_image(value)


def picture_columns(sample: dict[str, list[Any]], declared: dict[str, str]) -> list[str]:
    """The columns that hold images or masks, the main image first."""
    sure = [name for name in sample if declared.get(name, "").startswith(("image", "mask"))]
    open_columns = {name: values for name, values in sample.items() if name not in declared and values}
    found = [name for name, values in open_columns.items() if _most(values, _is_picture)]
    # Beside an embedded image, a file's name only says where it once was; a web address always does.
    has_embedded = any(isinstance(open_columns[name][0], Embedded) for name in found)
    found = [
        name
        for name in found
        if not isinstance(first := open_columns[name][0], str) or not (has_embedded or re.match("https?://", first))
    ] or ([] if sure else found)
    chosen = [name for name in sample if name in sure or name in found]
    if all(declared.get(name, "").startswith("mask") or names.like(names.MASK, name) for name in chosen):
        has_arrays = any(kind.startswith(("array", "ragged")) for kind in declared.values()) or any(
            _most(values[:50], lambda v: _is_plainly_an_array(v) and not _is_list(v))
            for values in open_columns.values()
        )
        for pattern in () if has_arrays else (names.PATH, names.ID):
            if ids := [name for name in open_columns if names.like(pattern, name) and name not in chosen]:
                return [ids[0], *chosen]  # names with no extension, as on Kaggle
    return sorted(chosen, key=lambda name: (name != "image", is_mask(name, declared)))


def is_mask(name: str, declared: dict[str, str]) -> bool:
    if name in declared:
        return declared[name].startswith("mask")
    return names.like(names.MASK, name) or names.like(names.CLASS, name) or name == "labels"


def is_split_column(name: str, values: Sequence[Any]) -> bool:
    if names.like(names.SPLIT, name):
        return True
    named_otherwise = any(names.like(pattern, name) for pattern in (names.CLASS, names.MULTILABEL, names.TEXT))
    return not named_otherwise and _most(values, lambda v: isinstance(v, str) and tidy(v) in splits.WELL_KNOWN, 0.9)


def uses_decimal_commas(name: str, values: Sequence[Any], delimiter: str, stated: str | None) -> bool:
    written = [value.strip() for value in values if isinstance(value, str)]
    with_comma = [value for value in written if cells.WITH_COMMA.fullmatch(value)]
    if stated or not with_comma:
        return stated == ","
    if not _most(written, lambda v: cells.WITH_COMMA.fullmatch(v) or cells.DECIMAL.fullmatch(v), 0.9):
        return False
    if delimiter != ";" and all(map(_THOUSANDS.fullmatch, with_comma)):
        raise ShardwrightError(
            f"the column {quoted(name)} holds {quoted(with_comma[0])}, where the comma may mark decimals or thousands. "
            "For decimals use --decimal ','; for thousands, take the commas out, or use --column "
            f"{printable(name)}=text."
        )
    return True


def check_points(name: str, values: Sequence[Any], delimiter: str, stated: str | None) -> None:
    """Where commas mark decimals, points mark thousands."""
    with_point = [value.strip() for value in values if isinstance(value, str) and "." in value]
    suspect = with_point and all(_THOUSANDS.fullmatch(value.replace(".", ",")) for value in with_point)
    if suspect and (stated == "," or (not stated and delimiter in (";", "\t") and len(with_point) < len(values))):
        raise ShardwrightError(
            f"the column {quoted(name)} holds {quoted(with_point[0])}, where the point may mark decimals or thousands. "
            "For decimals use --decimal .; for thousands, take the points out."
        )


def _is_whole(value: Any) -> bool:
    return (
        isinstance(value, int)
        or (isinstance(value, str) and cells.WHOLE.fullmatch(value.strip()) is not None)
        or (isinstance(value, float) and value.is_integer())
    )


def _size(whole: Any) -> int:
    return int(whole.strip().partition(".")[0] if isinstance(whole, str) else whole)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, str):
        return bool(cells.DECIMAL.fullmatch(value.strip()) or cells.WITH_COMMA.fullmatch(value.strip()))
    return isinstance(value, int | float)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | np.ndarray) or (
        isinstance(value, str) and bool(re.fullmatch(r"\s*\[.*\]\s*", value, re.S))
    )


def _is_array(value: Any) -> bool:
    if isinstance(value, Ref | Embedded | np.ndarray) or (isinstance(value, str) and names.is_array_file(value)):
        return True
    if isinstance(value, str) and re.fullmatch(r"\s*\[[-+\d\s.,e\[\]]*\.\.\.[-+\d\s.,e\[\]]*\]\s*", value):
        return True  # printed by NumPy, which leaves out the middle
    with suppress(BadRow):
        return (
            not _is_numeric(value)
            and not isinstance(value, dict)
            and cells.numbers(value).ndim > 0
            and (not isinstance(value, str) or not re.search(r"\d,\d{3}(?![\d.])|^\s*0\d", value) or _is_list(value))
        )
    return False


def _is_plainly_an_array(value: Any) -> bool:
    """Not just numbers with spaces between them, which may be words."""
    return _is_array(value) and (not isinstance(value, str) or _is_list(value) or names.is_array_file(value))


def _holds_arrays(values: Sequence[Any]) -> bool:
    return _most(values[:50], _is_array)


def _label_lists_kind(values: Sequence[Any]) -> str:
    """Lists under a label's name: ids or names, or else a vector such as one-hot or soft labels."""
    arrays = []
    for value in values[:200]:
        with suppress(BadRow):
            arrays.append(cells.numbers(value))
    repeats = any(array.ndim == 1 and len(set(array.tolist())) < array.size for array in arrays)
    one_hot = (
        len({a.shape for a in arrays}) == 1 and arrays[0].size > 1 and all(np.isin(a, (0, 1)).all() for a in arrays)
    )
    is_vector = (
        repeats or one_hot or any(array.ndim > 1 or (array.dtype.kind == "f" and array.size) for array in arrays)
    )
    return "array" if is_vector else "multilabel"


def _label_kind(name: str, values: Sequence[Any], plural: bool) -> str:
    if any(isinstance(v, Ref | Embedded) or (isinstance(v, str) and names.is_array_file(v)) for v in values):
        return "array"
    spaced_numbers = not plural and _most(values, lambda v: isinstance(v, str) and " " in v.strip() and _is_array(v))
    if spaced_numbers or _most(values, _is_list, 0.2):
        return _label_lists_kind(values)
    written = [value.strip() for value in values if isinstance(value, str)]
    numeric = [value for value in values if _is_numeric(value) and str(value).strip().lower() not in cells.NO_LABEL]
    has_fractions = _most(values, _is_numeric, 0.9) and not all(map(_is_whole, numeric))
    if has_fractions and not (plural and any("," in value for value in written)):
        return "float"
    if listed := next((value for value in written if re.search("[;|,]" if plural else "[;|]", value)), None):
        if plural:
            return "multilabel"
        raise ambiguous(name, f"holds {quoted(listed)}, which may be one class or several", "class", "multilabel")
    spaced = [value for value in written if " " in value]
    if name.endswith("tags") or (plural and spaced and _words_recur(written)):
        return "multilabel"
    if plural and spaced:
        raise ambiguous(name, f"holds {quoted(spaced[0])}, which may be one class or several", "class", "multilabel")
    return "class"


def _words_recur(written: Sequence[str]) -> bool:
    """Tags turn up in several combinations. The words of class names, such as "golden retriever", seldom do."""
    uses = Counter(word for value in set(written) for word in set(value.split()))
    return sum(count > 1 for count in uses.values()) * 2 >= len(uses)


def kind_of(name: str, values: Sequence[Any], only_other: bool) -> str:
    """The kind of a column that holds neither pictures nor splits. `values` has no blanks."""
    if names.like(names.TEXT, name) and not _most(values[:50], _is_plainly_an_array):
        return "text"
    plural = names.like(names.MULTILABEL, name)
    if plural or names.like(names.CLASS, name):
        return _label_kind(name, values, plural)
    if not values:
        return "text"
    if _holds_arrays(values):
        return "array"
    is_id = names.like(names.ID, name) and name != "name"
    if _most(values, _is_numeric, 0.9):
        numeric = list(filter(_is_numeric, values))
        if not all(map(_is_whole, numeric)):
            return (
                "text" if any(isinstance(v, str) and v.strip().isdigit() and len(v) > 19 for v in numeric) else "float"
            )
        small = all(0 <= _size(value) < 10_000 for value in numeric)
        if only_other and small and not is_id and not names.like(names.QUANTITY, name):
            return "class"
        if any(isinstance(v, str) and _LEADING_ZERO.match(v.strip()) for v in numeric):
            return "text"
        if not is_id and all(isinstance(v, float) or "." in str(v) for v in numeric):
            return "float"
        return "int" if all(abs(_size(value)) < 2**63 for value in numeric) else "text"
    if all(isinstance(value, list) for value in values) and not any(isinstance(v[0], dict | list) for v in values if v):
        return "multilabel" if only_other else "text"
    is_name = _most(
        values, lambda value: isinstance(value, str) and len(value.split()) <= 4 and not names.is_image(value), 0.9
    )
    return "class" if only_other and is_name and not is_id else "text"


def separators_of(values: Sequence[Any]) -> str:
    """What parts the labels in a multi-label column's cells."""
    written = [value.strip() for value in values if isinstance(value, str) and not _is_list(value)]
    marks = ";|" + "," * (not any(re.search("[;|]", value) for value in written))
    listed = [
        value for value in values if _is_list(value) or (isinstance(value, str) and re.search(f"[{marks}]", value))
    ]
    known: set[str] = set()
    for value in listed:
        with suppress(BadRow):
            known.update(cells.labels(value.tolist() if isinstance(value, np.ndarray) else value, marks))
    spaced = [value for value in written if " " in value and not re.search(f"[{marks}]", value)]
    # Beside other separators, a space parts labels only if every word is a label elsewhere.
    words_are_labels = bool(spaced) and all(
        word in known or word in written for value in spaced for word in value.split()
    )
    return marks + " \t" * (not listed or (words_are_labels and not any(" " in name for name in known)))
