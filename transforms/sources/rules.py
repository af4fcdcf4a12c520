"""From a column's kind and first values to its dtype, its shape and the rule for its cells."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple, cast

import numpy as np

from ...records.errors import BadRow, ShardwrightError
from ...records.schema import Column, Kind
from ...records.text import printable, quoted
from ..images.decode import opened
from . import cells, files, kinds, names
from .base import Embedded, Ref
from .cells import Rule
from .inputs import Input, name_in

_FILES_OPENED = 8


class Sampled(NamedTuple):
    given: Input
    split: str
    value: Any


def _contents(sample: Sequence[Sampled]) -> Iterator[Any]:
    """What the first few cells refer to: arrays, or the bytes of image files."""
    for _, group in groupby(sample, key=lambda item: id(item.given)):
        items = list(group)
        written = (name_in(item.value) for item in items if isinstance(item.value, str | int))
        found = files.first_existing(written, items[0].given.locator, _FILES_OPENED)
        for value in found or [item.value for item in items[:_FILES_OPENED]]:
            with suppress(BadRow):
                if isinstance(value, Ref):
                    yield files.content(value, files.read(value))
                elif isinstance(value, Embedded):
                    yield files.content(Ref("", ""), value.data)
                elif isinstance(value, np.ndarray):
                    yield value


def _modes(sample: Sequence[Sampled]) -> Iterator[str]:
    """Pillow's mode of each of the first pictures, or for an array what amounts to one."""
    for content in _contents(sample):
        with suppress(BadRow):
            if isinstance(content, bytes):
                with opened(content) as image:
                    mode = image.mode
                yield mode
            else:
                wide = (
                    content.size and content.dtype.kind in "iuf" and (content.dtype == np.uint16 or content.max() > 255)
                )
                yield "RGB" if content.ndim == 3 and content.shape[2] > 1 else "I" if wide else "L"


def _picture_rule(name: str, kind: str, dtype: str, sample: Sequence[Sampled], must_be_clear: bool) -> Rule:
    if kind == "mask":
        dtype = dtype or ("uint16" if any(mode.startswith("I") for mode in _modes(sample)) else "uint8")
        return Rule(Column(name, "mask", dtype=dtype, shape=(None, None, 1)))
    if (
        must_be_clear
        and (modes := list(_modes(sample)))
        and all(mode[0] in "1LPIF" and mode != "LAB" for mode in modes)
    ):
        problem = "holds one-channel images, which --resize blends if they are pictures and must not if they are masks"
        raise kinds.ambiguous(name, problem, "mask", "image")
    holds_arrays = sample and not (
        isinstance(sample[0].value, str | int) and not names.is_array_file(str(sample[0].value))
    )
    first = next(_contents(sample), None) if holds_arrays else None
    channels = 3 if not isinstance(first, np.ndarray) else 1 if first.ndim != 3 else first.shape[2]
    return Rule(Column(name, "image", dtype="uint8", shape=(None, None, channels if channels in (1, 3, 4) else 3)))


def _array_rule(name: str, ragged: bool, dtype: str, sample: Sequence[Sampled]) -> Rule:
    in_files = [
        item for item in sample if isinstance(item.value, Ref | Embedded) or names.is_array_file(str(item.value)[-9:])
    ]
    arrays = [content for content in _contents(in_files) if isinstance(content, np.ndarray)]
    problem = "none of its first cells holds an array or names a .npy file that exists"
    for item in [] if in_files else sample[:200]:
        try:
            arrays.append(cells.numbers(item.value, name in item.given.decimal_commas))
        except BadRow as error:
            problem = str(error)
    if not arrays or any(array.dtype.kind in "US" for array in arrays):
        raise ShardwrightError(
            f"the column {quoted(name)} cannot be read as arrays: {printable(problem)}. "
            "Mend it, check --image-root, or leave it out with --select."
        )
    filled, chosen = [array for array in arrays if array.size] or arrays, bool(dtype)
    if not dtype and (in_files or isinstance(sample[0].value, np.ndarray)):
        dtype = np.result_type(*{array.dtype for array in filled}).name
    elif not dtype:
        dtype = "float32" if any(array.dtype.kind == "f" for array in filled) else "int64"
    shape = Counter(array.shape for array in filled).most_common(1)[0][0]
    if ragged and not shape:
        shape = max((array.shape for array in filled), key=len) or (1,)
    return Rule(
        Column(name, "array", dtype=dtype, shape=(None,) * len(shape) if ragged else shape),
        usual_shape=shape,
        may_round=chosen,
    )


def _label_rule(name: str, kind: str, sample: Sequence[Sampled], declared: bool) -> Rule:
    values = [item.value.tolist() if isinstance(item.value, np.ndarray) else item.value for item in sample]
    separators = kinds.separators_of(values) if kind == "multilabel" else ""
    seen: set[tuple[str, bool]] = set()
    for item, value in zip(sample, values, strict=True):
        with suppress(BadRow, TypeError):
            found = cells.labels(value, separators) if separators else [cells.label(value)]
            seen.update((label, item.split in ("", "train", "training")) for label in found)
    minus_one = ("-1", True) in seen
    listed = any(item.given.source.about.is_listing and name in item.given.fields for item in sample)
    others = {label.lower() for label, _ in seen if not cells.is_number(label)}
    numbered = (
        len(others) < len({label for label, _ in seen}) and others <= set(cells.NO_LABEL) and not (listed or minus_one)
    )
    classes = next((own for item in sample if (own := item.given.source.about.classes.get(name))), ())
    return Rule(
        Column(name, cast(Kind, kind), classes=classes),
        separators=separators,
        numbered=numbered and not classes,
        minus_one_is_a_class=minus_one,
        no_lists=not declared and names.like(names.MULTILABEL, name),
    )


def _loses_digits(value: Any) -> bool:
    with suppress(BadRow):
        number = cells.real(value, decimal_comma="," in str(value))
        return number != float(np.float32(number)) and float(str(np.float32(number))) != number
    return False


def rule_for(
    name: str, spec: str, sample: Sequence[Sampled], *, declared: bool, must_be_clear: bool, notes: list[str]
) -> Rule:
    """`spec` is a kind, perhaps with a dtype. `must_be_clear`: --resize could make this column wrong unnoticed."""
    kind, _, dtype = spec.partition(":")
    if kind in ("image", "mask"):
        return _picture_rule(name, kind, dtype, sample, must_be_clear)
    inner = (key for item in sample[:20] if isinstance(item.value, dict) for key in item.value)
    if must_be_clear and (name == "x" or any(names.like(names.COORDINATES, str(key)) for key in [name, *inner])):
        raise ShardwrightError(
            f"the column {quoted(name)} looks like coordinates, which --resize does not transform. To store them "
            f"as they are, use --column {printable(name)}={kind}; otherwise leave out the column or --resize."
        )
    if kind in ("array", "ragged"):
        rule = _array_rule(name, kind == "ragged", dtype, sample)
        if must_be_clear and len(rule.usual_shape) > 1:
            notes.append(
                f"--resize leaves the array {quoted(name)} as it is; if it is a picture, declare it an image or a mask"
            )
        return rule
    if kind in ("class", "multilabel"):
        return _label_rule(name, kind, sample, declared)
    if kind == "float" and not declared and any(_loses_digits(item.value) for item in sample[:100]):
        notes.append(
            f"{quoted(name)} is rounded to float32; --column {printable(name)}=array:float64 keeps every digit"
        )
    return Rule(Column(name, cast(Kind, kind)))
