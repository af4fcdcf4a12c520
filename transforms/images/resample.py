"""Scaling a region of a picture."""

import threading

import numpy as np
from PIL import Image

from ...records.geometry import Pixels, Region, Size

try:
    import cykooz_resizer as simd
except ImportError:  # it has no wheel for Linux on Arm
    simd = None
else:
    _CATMULL_ROM = simd.ResizeAlg.convolution(simd.FilterType.catmull_rom)  # the same curve as Pillow's bicubic

_this_thread = threading.local()


def smooth(pixels: Pixels, box: Region, size: Size) -> Pixels:
    """Antialiased bicubic scaling."""
    left, top = max(box[0], 0), max(box[1], 0)
    if box[2:] == size and left % 1 == top % 1 == 0:
        return pixels[int(top) : int(top) + size[1], int(left) : int(left) + size[0]]
    return (_with_simd if simd else _with_pillow)(pixels, _within((left, top, *box[2:]), pixels), size)


def _within(box: Region, pixels: Pixels) -> Region:
    """Rounding must not push a box over the edge."""
    return box[0], box[1], min(box[2], pixels.shape[1] - box[0]), min(box[3], pixels.shape[0] - box[1])


def _with_simd(pixels: Pixels, box: Region, size: Size) -> Pixels:
    # The resizer copies what it is given, so it gets only the box and as much around it as the filter reaches.
    reach = 2 * max(box[2] / size[0], box[3] / size[1], 1) + 2
    left, top = max(int(box[0] - reach), 0), max(int(box[1] - reach), 0)
    pixels = pixels[top : int(box[1] + box[3] + reach), left : int(box[0] + box[2] + reach)]
    height, width, channels = pixels.shape
    box = _within((box[0] - left, box[1] - top, *box[2:]), pixels)
    if not hasattr(_this_thread, "resizer"):  # a new one would allocate its working buffer again
        _this_thread.resizer = simd.Resizer()
    layout = simd.PixelType[f"U{pixels.itemsize * 8}" + (f"x{channels}" if channels > 1 else "")]
    options = simd.ResizeOptions(_CATMULL_ROM, use_alpha=channels == 4, crop_box=simd.CropBox(*box))
    scaled = simd.ImageData(*size, layout)
    _this_thread.resizer.resize(simd.ImageData(width, height, layout, pixels.tobytes()), scaled, options)
    return np.frombuffer(scaled.get_buffer(), pixels.dtype).reshape(size[1], size[0], channels)


def _with_pillow(pixels: Pixels, box: Region, size: Size) -> Pixels:
    def scale(values: Pixels) -> Pixels:
        corners = (box[0], box[1], box[0] + box[2], box[1] + box[3])
        return np.asarray(Image.fromarray(values).resize(size, Image.Resampling.BICUBIC, corners))

    if pixels.dtype == np.uint8 and pixels.shape[2] > 1:
        return scale(pixels)
    return np.dstack([scale(pixels[:, :, channel]) for channel in range(pixels.shape[2])])


def nearest_indexes(whole: Size, box: Region, size: Size) -> tuple[Pixels, Pixels]:
    """For each column and each row of the result, the one of the whole picture that it repeats."""
    columns, rows = (
        np.minimum(start + (np.arange(count) + 0.5) * length / count, last - 1).astype(np.intp)
        for start, length, count, last in zip(box[:2], box[2:], size, whole, strict=True)
    )
    return columns, rows


def nearest(pixels: Pixels, box: Region, size: Size) -> Pixels:
    """Scaling that makes no new values."""
    columns, rows = nearest_indexes((pixels.shape[1], pixels.shape[0]), box, size)
    return np.asarray(pixels[rows][:, columns])


def linear(values: Pixels, box: Region, size: Size) -> Pixels:
    """Antialiased bilinear scaling of one band, as float64. Unlike bicubic, it never leaves the range of its input."""
    rows_scaled = _linear_rows(values, box[1], box[3], size[1])
    return _linear_rows(np.ascontiguousarray(rows_scaled.T), box[0], box[2], size[0]).T


def _linear_rows(values: Pixels, start: float, length: float, count: int) -> Pixels:
    """A matrix product would be quicker, but its last bits would depend on the processor."""
    step = length / count
    reach = max(step, 1)
    centres = start + (np.arange(count) + 0.5) * step
    rows = np.floor(centres - reach + 0.5).astype(np.intp) + np.arange(int(2 * reach) + 1)[:, None]
    weights = np.maximum(1 - np.abs(rows + 0.5 - centres) / reach, 0) * ((rows >= 0) & (rows < len(values)))
    scaled = np.zeros((count, values.shape[1]))
    for some_rows, their_weights in zip(rows, weights / weights.sum(axis=0), strict=True):
        scaled += values.take(some_rows, axis=0, mode="clip") * their_weights[:, None]
    return scaled
