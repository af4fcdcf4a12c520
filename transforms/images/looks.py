"""An image's look: 256 bits, most of which survive resizing, recompression, and changes of colour or brightness.

Each bit is the sign of one of the lowest 16x16 terms of the cosine transform, without the constant row and column.
Looks are kept in the catalogue, so the method is part of the format.
"""

from functools import lru_cache

import numpy as np

from ...records.geometry import Pixels, Size, to_upright
from .decode import Checked, Decoded

BLANK = "blank"  # It takes the place of the look of an image that has too little in it to be told from others.
LOOK_BYTES = 32
_TERMS = 16
_SAMPLES = 128  # Along each side.
_SMALLEST_SIDE_DECODED = 80

# All factors are whole numbers, and all sums are exact, so that every machine gives the same bits.
_LUMA = np.array([5.0, 9.0, 2.0])
_SCALE = 1024
_COSINES = np.rint(_SCALE * np.cos(np.outer(np.arange(1, _TERMS + 1), np.arange(_SAMPLES) + 0.5) * np.pi / _SAMPLES))
_FAINTEST_TERM = 0.002 * _LUMA.sum() * (_SCALE * _SAMPLES / 2) ** 2  # It is a wave of 0.002 grey levels.
# Mirroring an image flips these bits, which are those of the odd horizontal terms.
MIRROR = np.packbits(np.tile([1, 0], _TERMS * _TERMS // 2))


@lru_cache(maxsize=1024)
def _sampled(length: int, shrink: int, is_upright: bool) -> tuple[Pixels, Pixels]:
    """The pixels to take along one side, and their factors. A small image has pixels that count several times."""
    places = ((np.arange(_SAMPLES) + 0.5) * length / shrink / _SAMPLES).astype(np.intp)
    if not is_upright:
        return places, _COSINES
    distinct, starts = np.unique(places, return_index=True)
    return distinct, np.add.reduceat(_COSINES, starts, axis=1)


def look_of(image: Decoded) -> str:
    """In hex. It is that of the whole upright image, before any crop or padding."""
    width, height = image.size
    rows, down = _sampled(height, image.shrink, image.orientation == 1)
    columns, across = _sampled(width, image.shrink, image.orientation == 1)
    samples = image.pixels.take(rows, 0).take(columns, 1)
    values = samples.astype(np.float64)
    grey = values[:, :, :3] @ _LUMA if values.shape[2] >= 3 else values[:, :, 0] * _LUMA.sum()
    if values.shape[2] in (2, 4):
        white = np.iinfo(samples.dtype).max
        grey[values[:, :, -1] * 2 < white] = white * _LUMA.sum()
    grey = to_upright(grey, image.orientation)
    terms = down @ (grey - grey[0, 0]) @ across.T
    if np.count_nonzero(np.abs(terms) < _FAINTEST_TERM) * 3 > terms.size:
        return BLANK
    return np.packbits(terms > 0).tobytes().hex()


class OnlyTheLook:
    def shrink(self, size: Size, orientation: int) -> int:
        return next((factor for factor in (8, 4, 2) if min(size) >= factor * _SMALLEST_SIDE_DECODED), 1)

    def keeps(self, file: Checked) -> bool:
        return False
