"""What a quick look at an image shows: whether it is a photo, and whether it shows the same scene as another."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ....common import storage
from ....common.errors import BadRow
from ...images import tiff, tiff_pictures
from ...images.decode import opened

PHOTOS, FEW_VALUES, DEEP_GREY = "photos", "images with few values, like masks", "grey images of over 8 bits"
_MOST_BYTES, _MOST_PIXELS = 16_000_000, 5_000_000  # Larger images are judged by their headers.
_SIDE = 96
_FEW, _VERY_FEW = 32, 8


class Glimpse(NamedTuple):
    kind: str = ""  # It is empty for an image of one colour, and for one that cannot be read.
    outline: NDArray[np.float64] | None = None  # A few grey values, with a mean of 0 and a length of 1.


def glimpse(path: str) -> Glimpse:
    with suppress(BadRow, OSError, ValueError):
        data = storage.read(path, 0, _MOST_BYTES)
        if tiff.is_tiff(data):
            return _of_tiff(data)
        with opened(data) as image:
            image.draft(None, (4 * _SIDE, 4 * _SIDE))
            if image.width * image.height > _MOST_PIXELS:
                return _unopened(image.mode, len(data) / (image.width * image.height))
            return _of_image(image)
    return Glimpse()


def _of_tiff(data: bytes) -> Glimpse:
    with tiff.open_tiff(data) as file:
        width, height = tiff.size_of(tiff.images_in(file)[0].keyframe)
        if width * height > _MOST_PIXELS or len(data) == _MOST_BYTES:
            return _unopened(tiff_pictures.mode_of(data), len(data) / (width * height))
        pixels = tiff.read_values(file, True, _MOST_PIXELS).pixels
    if pixels.shape[2] > 2 and pixels.dtype != np.uint8:
        return Glimpse(PHOTOS)
    grey = pixels[:, :, :3].mean(axis=2, dtype=np.float32) if pixels.shape[2] > 2 else pixels[:, :, 0]
    return _of_image(
        Image.fromarray(grey.astype(np.uint8) if pixels.dtype == np.uint8 else np.nan_to_num(grey).astype(np.float32))
    )


def _unopened(mode: str, bytes_a_pixel: float) -> Glimpse:
    """A mask takes very little room, unless it is not compressed."""
    if mode in ("1", "P") or bytes_a_pixel < 0.02:
        return Glimpse(FEW_VALUES)
    return Glimpse(DEEP_GREY if mode[0] in "IF" else "" if mode == "L" else PHOTOS)


def _of_image(image: Image.Image) -> Glimpse:
    is_deep = image.mode[0] in "IF"
    small = image.resize((min(_SIDE, image.width), min(_SIDE, image.height)), Image.Resampling.NEAREST)
    grey = small.convert("F" if is_deep else "RGB").convert("F")
    values = np.asarray(grey)
    distinct = len(np.unique(values))
    if distinct < 2:
        return Glimpse()
    if image.format == "JPEG":  # It blurs the edges of a mask, which is still black or white nearly everywhere.
        has_few = bool(np.mean((values < 8) | (values > 247)) > 0.97)
    else:  # A photo of the sea has few values too, and they change from pixel to pixel.
        is_patchy = distinct <= _VERY_FEW or np.mean(np.diff(values) == 0) > 0.6
        has_few = distinct <= min(_FEW, values.size // 8) and bool(is_patchy)
    outline = np.asarray(grey.resize((12, 12), Image.Resampling.BOX), np.float64).ravel()
    outline -= outline.mean()
    return Glimpse(
        FEW_VALUES if has_few else DEEP_GREY if is_deep else PHOTOS, outline / (np.linalg.norm(outline) or 1)
    )


def show_the_same(ones: Sequence[Glimpse], others: Sequence[Glimpse], least_likeness: float = 0.6) -> bool:
    """Whether each image resembles its counterpart, and does so more than it resembles the rest.

    Exact copies do not count. They are duplicates, and no second view of a scene.
    """
    pairs = [(a.outline, b.outline) for a, b in zip(ones, others, strict=True)]
    usable = [(a, b) for a, b in pairs if a is not None and b is not None and (a != b).any()]
    if len(usable) < 2:
        return False
    likeness = np.array([one for one, _ in usable]) @ np.array([other for _, other in usable]).T
    own = np.trace(likeness) / len(usable)
    rest = (likeness.sum() - np.trace(likeness)) / (likeness.size - len(usable))
    return bool(own > least_likeness and 1 - own < 0.4 * (1 - rest))
