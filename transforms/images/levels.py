"""From the values that a file or an array holds to the levels of an 8-bit or a 16-bit image."""

import numpy as np

from ...common.errors import BadRow
from ...records.columns.raster import is_data
from ...records.geometry import Pixels
from . import samples, topics
from .decode import Decoded
from .windows import NeedsWindow, Window, in_window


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
    pixels = image.pixels
    if window and pixels.dtype == np.uint8 and image.bits <= 8 and (window[0] < 0 or window[1] > 255):
        return image._replace(notes=(*image.notes, topics.NOT_WINDOWED))
    if window:
        return _windowed(image, window, dtype)
    if pixels.dtype in (np.uint8, np.uint16):
        return image
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise BadRow.of("float-not-finite", "the float image holds NaN or infinity", samples.AS_BANDS)
    if pixels.dtype.kind != "f" or pixels.min() < 0 or pixels.max() > 1:
        raise NeedsWindow.for_values(pixels, samples.AS_BANDS)
    return image._replace(pixels=np.rint(pixels * np.float32(65535)).astype(np.uint16))


def _windowed(image: Decoded, window: Window, dtype: str) -> Decoded:
    if not image.is_exact:
        text = "its values of {bits} bits cannot be read exactly from its format, so {--window} cannot map them"
        raise BadRow.of("window-inexact", text, "Convert such files to PNG or TIFF.", bits=image.bits)
    pixels, notes = image.pixels, image.notes
    mapped = in_window(pixels, window, dtype)
    if pixels.shape[2] in (2, 4):  # Alpha is no measurement, so it keeps its own range.
        opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        mapped[:, :, -1] = in_window(pixels[:, :, -1], (0, opaque), dtype)
    if (pixels.dtype.kind == "f" or image.no_data is not None) and not (found := is_data(pixels, image.no_data)).all():
        mapped *= found
        notes = (*notes, topics.NO_DATA_IS_BLACK)
    return image._replace(pixels=mapped, no_data=None, keeps_as="", notes=notes, bits=8 * mapped.itemsize)
