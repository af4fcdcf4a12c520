"""Recognising masks by their names, and how those follow from the names of their images."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...core import names

_SEPARATOR = re.compile(r"[_.\- ]")
_MASK_NAME = re.compile(rf"(?:{names.MASK_WORDS})[_\- ].*|.*[_.\- ](?:{names.MASK_WORDS})", re.IGNORECASE | re.DOTALL)


class Globs(NamedTuple):
    """Two patterns for file names, in which the * stands for the same text."""

    image: str
    mask: str

    @property
    def have_the_same_stem(self) -> bool:
        return names.without_extension(self.image) == names.without_extension(self.mask)

    @property
    def image_is_plain(self) -> bool:
        return names.without_extension(self.image) == "*"


def is_named_like_a_mask(name: str) -> bool:
    return _MASK_NAME.fullmatch(names.without_extension(name)) is not None


def pairing_globs(image_path: str, mask_paths: Sequence[str]) -> Globs | None:
    """How one image's name leads to that of a mask, as `a_left.png` does to `a_labels.png`."""
    image = names.base_name(image_path)
    stem = names.without_extension(image)
    masks = [names.base_name(path) for path in mask_paths]
    words = _SEPARATOR.split(stem)
    # What they share is the whole stem, or the stem without its last word, or without its first.
    shared_texts = [stem]
    if len(words) > 1:
        shared_texts += [stem[: -len(words[-1]) - 1], stem[len(words[0]) + 1 :]]
    for shared in filter(None, shared_texts):
        around = re.compile(rf"([^\W\d_]+[_\- ])?{re.escape(shared)}([_.\- ](?:\D|(?<=[a-z])\d(?=\.))*)")
        patterns = {f"{match[1] or ''}*{match[2]}" for match in map(around.fullmatch, masks) if match}
        if patterns:
            best = min(patterns, key=lambda glob: (not re.search("label|mask", glob.lower()), len(glob), glob))
            return Globs(image.replace(shared, "*", 1), best)
    return None
