"""Every band of a TIFF, with its own values. Pillow reads only those that make a colour."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...common import limits
from ...common.errors import BadRow
from ...records.columns.raster import NO_DATA_TAG
from ...records.geometry import Size
from . import samples, science, topics
from .decode import Decoded, check_size

_ORIENTATION_TAG = 274
_JPEG_COMPRESSIONS = (6, 7)
_VOLUME_AXES = {"Z": "slices", "T": "frames"}


@contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    with science.reading("the bands of a TIFF"):
        import imagecodecs  # noqa: F401  Without it, tifffile would call most compressed files unreadable.
        import tifffile

        with tifffile.TiffFile(io.BytesIO(data)) as file:
            if _pages_loop(file) or not file.series:
                raise BadRow.of("header-damaged", "the file's header is truncated or damaged")
            yield file


def _pages_loop(file: Any) -> bool:
    """Each page points to the next. If one points back, tifffile follows the circle for ever."""
    seen = set()
    for page in file.pages:
        if page.offset in seen:
            return True
        seen.add(page.offset)
    return False


def unnamed_shape(data: bytes) -> tuple[int, ...]:
    """The shape of a file that is only an array in pages, and does not say which side counts its bands."""
    with _opened(data) as file:
        return tuple(file.series[0].shape) if file.series[0].axes == "QYX" else ()


def size_and_orientation(data: bytes, bands_first: bool, most_pixels: int) -> tuple[Size, int]:
    with _opened(data) as file:
        return _size_and_orientation(file.series[0], bands_first, most_pixels)


def _size_and_orientation(series: Any, bands_first: bool, most_pixels: int) -> tuple[Size, int]:
    height, width = (series.shape[axis] for axis in _order_of_axes(series, bands_first)[:2])
    check_size((width, height), limit=most_pixels)
    orientation = series.keyframe.tags.valueof(_ORIENTATION_TAG)
    return (width, height), int(orientation) if orientation in range(1, 9) else 1


def decode_tiff(data: bytes, bands_first: bool, most_pixels: int) -> Decoded:
    with _opened(data) as file:
        series, page = file.series[0], file.series[0].keyframe
        (width, height), orientation = _size_and_orientation(series, bands_first, most_pixels)
        _check_is_whole(series, len(data))
        pixels = series.asarray(maxworkers=1, buffersize=16_000_000)
        pixels = np.atleast_3d(pixels.transpose(_order_of_axes(series, bands_first)))
        return Decoded(
            pixels,
            (width, height),
            orientation,
            lossy=page.compression in _JPEG_COMPRESSIONS,
            notes=(topics.FIRST_PAGE_ONLY,) if any(map(_is_another_image, file.series[1:])) else (),
            no_data=samples.no_data(page.tags.valueof(NO_DATA_TAG), pixels.dtype),
        )


def _order_of_axes(series: Any, bands_first: bool) -> list[int]:
    """The axis of the rows, that of the columns and, if there is one, that of the bands."""
    axes = series.axes
    for axis, length in zip(axes, series.shape, strict=True):
        if axis in _VOLUME_AXES:
            raise samples.not_one_image(f"the TIFF has {length:,} {_VOLUME_AXES[axis]}")
    if len(axes) > 3:
        raise samples.not_one_image(f"the TIFF has the shape {list(series.shape)}")
    if axes == "QYX" and not bands_first:
        return [0, 1, 2]
    return [axes.index("Y"), axes.index("X"), *(index for index, axis in enumerate(axes) if axis not in "YX")]


def _check_is_whole(series: Any, file_bytes: int) -> None:
    """tifffile would make room for whatever the header declares, and fill the pieces that it lacks with zeros."""
    page = series.keyframe
    declared = max(math.prod(series.shape), math.prod(page.chunks)) * series.dtype.itemsize
    if declared > limits.DECODED_BYTES:
        text = "its bands have {declared:,} bytes; the limit is {limit:,}"
        raise BadRow.of("bands-too-large", text, declared=declared, limit=limits.DECODED_BYTES)
    if len(page.dataoffsets) < math.prod(page.chunked) or any(
        start + length > file_bytes for start, length in zip(page.dataoffsets, page.databytecounts, strict=True)
    ):
        raise BadRow.of("truncated", "the file is truncated")


def _is_another_image(series: Any) -> bool:
    return not series.keyframe.is_reduced and not series.keyframe.is_mask
