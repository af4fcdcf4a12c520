"""The values in a TIFF, as tifffile reads them. `tiff_pictures` turns them into colours."""

import io
import math
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...common import limits
from ...common.errors import BadRow
from ...records.geometry import Size, have_same_proportions
from . import samples, science, tiff_no_data, topics
from .decode import Decoded, check_size

_MAGICS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ORIENTATION_TAG = 274
_JPEG_COMPRESSIONS = (6, 7)
_VOLUME_AXES = {"Z": "slices", "T": "frames"}


def is_tiff(data: bytes) -> bool:
    return data.startswith(_MAGICS)


@contextmanager
def open_tiff(data: bytes) -> Iterator[Any]:
    """Gives a `TiffFile`. Whatever goes wrong with it inside the block makes a bad row."""
    import tifffile  # Importing it at the top would slow the start of every build.

    with science.reading("a TIFF"):
        try:
            file = tifffile.TiffFile(io.BytesIO(data))
        except (tifffile.TiffFileError, struct.error):
            raise _header_damaged() from None
        with file:
            if _pages_loop(file) or not file.series:
                raise _header_damaged()
            yield file


def _header_damaged() -> BadRow:
    return BadRow.of("header-damaged", "the file's header is truncated or damaged")


def _pages_loop(file: Any) -> bool:
    """Each page points to the next. If one points back, tifffile follows the circle for ever."""
    seen = set()
    for page in file.pages:
        if page.offset in seen:
            return True
        seen.add(page.offset)
    return False


def images_in(file: Any) -> list[Any]:
    """The series that hold pixels of their own. Masks, overviews and thumbnails are not among them."""
    series = [each for each in file.series if not each.keyframe.is_mask] or file.series
    whole = [each for each in series if not each.keyframe.is_reduced] or series
    width, height = max((size_of(each.keyframe) for each in whole), key=math.prod)
    return [each for each in whole if not _is_smaller_copy(size_of(each.keyframe), (width, height))]


def size_of(page: Any) -> Size:
    return page.imagewidth, page.imagelength


def _is_smaller_copy(size: Size, whole: Size) -> bool:
    return size[0] < whole[0] and have_same_proportions(size, whole)


def unnamed_shape(data: bytes) -> tuple[int, ...]:
    """The shape of a file that is only an array in pages, and does not say which side counts its bands."""
    with open_tiff(data) as file:
        series = images_in(file)[0]
        return tuple(series.shape) if series.axes == "QYX" else ()


def size_and_orientation(data: bytes, bands_first: bool, most_pixels: int) -> tuple[Size, int]:
    with open_tiff(data) as file:
        series = images_in(file)[0]
        return checked_size(series, bands_first, most_pixels), _orientation(series.keyframe)


def checked_size(series: Any, bands_first: bool, most_pixels: int) -> Size:
    height, width = (series.shape[axis] for axis in _order_of_axes(series, bands_first)[:2])
    check_size((width, height), limit=most_pixels)
    return width, height


def _orientation(page: Any) -> int:
    orientation = page.tags.valueof(_ORIENTATION_TAG)
    return int(orientation) if orientation in range(1, 9) else 1


def read_values(file: Any, bands_first: bool, most_pixels: int) -> Decoded:
    """Every sample of every page is a band."""
    images = images_in(file)
    page, size = images[0].keyframe, checked_size(images[0], bands_first, most_pixels)
    if any(checked_size(each, bands_first, most_pixels) != size or each.dtype != page.dtype for each in images):
        text = "the TIFF holds {count:,} images that differ in size or dtype"
        raise BadRow.of("tiff-images-differ", text, "Save each as a file of its own.", count=len(images))
    _check_is_whole(images, file.filehandle.size)
    declared = tiff_no_data.declared_value(page)
    arrays = []
    for series in images:
        if declared is not None:
            series.keyframe.nodata = declared  # tifffile fills absent tiles with it, but refuses some values itself.
        values = series.asarray(maxworkers=1, buffersize=16_000_000).transpose(_order_of_axes(series, bands_first))
        arrays.append(values.reshape(*values.shape[:2], -1))
    pixels = arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=2)
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8)
    has_data = tiff_no_data.read_mask(file, page, pixels)
    return Decoded(
        pixels,
        size,
        _orientation(page),
        lossy=page.compression in _JPEG_COMPRESSIONS,
        notes=(topics.SCALE_NOT_APPLIED,) if _has_scale(file) else (),
        bits=int(np.max(page.bitspersample)),
        no_data=tiff_no_data.value_in(pixels, declared),
        has_data=has_data,
    )


def _has_scale(file: Any) -> bool:
    identity = {"scale": 1, "offset": 0}
    stated = re.findall(r'role="(scale|offset)">([-+.e\d]+)<', str(file.gdal_metadata))
    return any(float(value) != identity[role] for role, value in stated)


def _order_of_axes(series: Any, bands_first: bool) -> list[int]:
    """The axis of the rows, that of the columns, and those of the bands."""
    axes = series.axes
    for axis, length in zip(axes, series.shape, strict=True):
        if axis in _VOLUME_AXES:
            raise samples.not_one_image(f"the TIFF has {length:,} {_VOLUME_AXES[axis]}")
    if len(axes.replace("S", "")) > 3:
        raise samples.not_one_image(f"the TIFF has the shape {list(series.shape)}")
    if axes == "QYX" and not bands_first:
        return [0, 1, 2]
    return [axes.index("Y"), axes.index("X"), *(index for index, axis in enumerate(axes) if axis not in "YX")]


def _check_is_whole(images: Sequence[Any], file_bytes: int) -> None:
    """tifffile would make room for whatever the header declares, and fill the pieces that it lacks with zeros."""
    declared = sum(max(math.prod(each.shape), math.prod(each.keyframe.chunks)) * each.dtype.itemsize for each in images)
    if declared > limits.DECODED_BYTES:
        text = "its bands have {declared:,} bytes; the limit is {limit:,}"
        raise BadRow.of("bands-too-large", text, declared=declared, limit=limits.DECODED_BYTES)
    for page in (page for series in images for page in series):
        if page is None:
            text = "some of its bands are in other files, as OME-TIFF allows"
            raise BadRow.of("tiff-bands-elsewhere", text, "Save all bands of an image in one file.")
        if len(page.dataoffsets) < math.prod(page.keyframe.chunked) or any(
            start + length > file_bytes for start, length in zip(page.dataoffsets, page.databytecounts, strict=True)
        ):
            raise BadRow.of("truncated", "the file is truncated")
