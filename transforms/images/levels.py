"""From the values that a file or an array holds to the levels of an 8-bit or a 16-bit image."""

import numpy as np

from ...common.errors import BadRow
from ...records.columns.raster import is_data
from ...records.geometry import Pixels
from . import samples, topics
from .decode import Decoded
from .windows import NeedsWindow, Window, in_window

_FEW_LEVELS = 64  # Of the 256 that 8 bits have.
_STEP = 257  # One level of 8 bits, in 16.


def from_array(array: Pixels) -> Decoded:
    pixels = array[:, :, None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise BadRow.of(
            "array-shape-not-image",
            "an array of shape {shape} is not an image, which is [H,W] or [H,W,C] with up to 4 channels",
            samples.AS_BANDS if pixels.ndim == 3 and pixels.size else "",
            shape=list(array.shape),
        )
    if pixels.dtype.kind not in "iuf":
        raise BadRow.of("array-dtype-not-image", "an array of {dtype} is not an image", dtype=array.dtype)
    return Decoded(pixels.astype(pixels.dtype.name, copy=False), (pixels.shape[1], pixels.shape[0]))


def with_levels(image: Decoded, window: Window | None, dtype: str) -> Decoded:
    """The image as uint8 or uint16. Only a window gives it `dtype` for certain."""
    if window and image.pixels.dtype == np.uint8 and image.bits <= 8 and not fits_8_bits(window):
        image, window = image._replace(notes=(*image.notes, topics.NOT_WINDOWED)), None
    has_data = image.has_data
    if window and (image.pixels.dtype.kind == "f" or image.no_data is not None):
        has_value = is_data(image.pixels, image.no_data)
        has_data = has_value if has_data is None else has_value & has_data
    image = _windowed(image, window, dtype) if window else _in_own_range(image, dtype)
    pixels, notes = image.pixels, image.notes
    if image.white_is_zero:
        pixels[:, :, 0] = np.iinfo(pixels.dtype).max - pixels[:, :, 0]
    if has_data is not None and not has_data.all():
        pixels *= has_data
        notes = (*notes, topics.NO_DATA_IS_BLACK)
    return image._replace(notes=notes, has_data=None, white_is_zero=False)


def fits_8_bits(window: Window) -> bool:
    """Any other window is meant for deeper images, and would wash out those of 8 bits."""
    return window[0] >= 0 and window[1] <= 255


def _in_own_range(image: Decoded, dtype: str) -> Decoded:
    pixels = image.pixels
    if pixels.dtype == np.uint16 and dtype == "uint8":
        if 8 < image.bits < 16 and image.is_exact:
            return image._replace(pixels=in_window(pixels, (0, 2**image.bits - 1), dtype))
        _check_survives_8_bits(pixels[:, :, :-1] if pixels.shape[2] in (2, 4) else pixels)
    if pixels.dtype in (np.uint8, np.uint16):
        return image
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise BadRow.of("float-not-finite", "the float image holds NaN or infinity", samples.AS_BANDS)
    if pixels.dtype.kind != "f" or pixels.min() < 0 or pixels.max() > 1:
        raise NeedsWindow.for_values(pixels, samples.AS_BANDS)
    return image._replace(pixels=np.rint(pixels * np.float32(65535)).astype(np.uint16))


def _check_survives_8_bits(pixels: Pixels) -> None:
    """Scanners and cameras put 10 to 14 bits into files of 16, whose whole range would then make them nearly black."""
    is_used = np.zeros(2**16, bool)
    for row in pixels:  # NumPy would otherwise copy the whole image as 64-bit indexes.
        is_used[row] = True
    levels = np.flatnonzero(is_used)
    if not (levels % _STEP).any():
        return  # It has only 8 bits of its own.
    remaining = len(np.unique((levels + _STEP // 2) // _STEP))
    is_dark = levels[-1] < _FEW_LEVELS * _STEP
    if is_dark or (remaining <= _FEW_LEVELS and remaining * 4 <= len(levels)):
        raise NeedsWindow.for_values(pixels, "To keep every value, add {--bit-depth:16}.")


def _windowed(image: Decoded, window: Window, dtype: str) -> Decoded:
    if not image.is_exact:
        text = "its values of {bits} bits cannot be read exactly from its format, so {--window} cannot map them"
        raise BadRow.of("window-inexact", text, "Convert such files to PNG or TIFF.", bits=image.bits)
    pixels = image.pixels
    mapped = in_window(pixels, window, dtype)
    if pixels.shape[2] in (2, 4):  # Alpha is no measurement, so it keeps its own range.
        opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        mapped[:, :, -1] = in_window(pixels[:, :, -1], (0, opaque), dtype)
    return image._replace(pixels=mapped, no_data=None, keeps_as="", bits=8 * mapped.itemsize)
