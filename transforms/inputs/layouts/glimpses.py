"""What a quick look at an image shows: whether it is a photo, and whether it shows the same scene as another."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ....common import storage
from ....common.errors import BadRow
from ...images.decode import opened

PHOTOS, FEW_VALUES, DEEP_GREY = "photos", "images with few values, like masks", "grey images of over 8 bits"
_MOST_BYTES, _MOST_PIXELS = 16_000_000, 5_000_000  # Larger images are judged by their headers.
_SIDE = 96
_FEW = 32


class Glimpse(NamedTuple):
    kind: str = ""  # It is empty for an image of one colour, and for one that cannot be read.
    outline: NDArray[np.float64] | None = None  # A few grey values, with a mean of 0 and a length of 1.


def glimpse(path: str) -> Glimpse:
    with suppress(BadRow, OSError, ValueError), opened(storage.read(path, 0, _MOST_BYTES)) as image:
        image.draft(None, (4 * _SIDE, 4 * _SIDE))
        is_deep = image.mode[0] in "IF"
        if image.width * image.height > _MOST_PIXELS:
            return Glimpse(DEEP_GREY if is_deep else FEW_VALUES if image.mode in ("1", "P") else "")
        small = image.resize((min(_SIDE, image.width), min(_SIDE, image.height)), Image.Resampling.NEAREST)
        grey = small.convert("F" if is_deep else "RGB").convert("F")
        values = np.asarray(grey)
        distinct = len(np.unique(values))
        if distinct < 2:
            return Glimpse()
        # JPEG blurs the edges of a mask, which is still black or white nearly everywhere.
        is_black_and_white = image.format == "JPEG" and np.mean((values < 8) | (values > 247)) > 0.97
        has_few = is_black_and_white or distinct <= min(_FEW, values.size // 8)
        outline = np.asarray(grey.resize((12, 12), Image.Resampling.BOX), np.float64).ravel()
        outline -= outline.mean()
        return Glimpse(
            FEW_VALUES if has_few else DEEP_GREY if is_deep else PHOTOS, outline / (np.linalg.norm(outline) or 1)
        )
    return Glimpse()


def show_the_same(ones: Sequence[Glimpse], others: Sequence[Glimpse]) -> bool:
    """Whether each image resembles its counterpart, and does so more than it resembles the rest."""
    pairs = [(a.outline, b.outline) for a, b in zip(ones, others, strict=True)]
    usable = [pair for pair in pairs if pair[0] is not None and pair[1] is not None]
    if len(usable) < 2:
        return False
    likeness = np.array([one for one, _ in usable]) @ np.array([other for _, other in usable]).T
    own = np.trace(likeness) / len(usable)
    rest = (likeness.sum() - np.trace(likeness)) / (likeness.size - len(usable))
    return bool(own > 0.6 and 1 - own < 0.4 * (1 - rest))
