"""Which pixels of a GeoTIFF are no measurement. GDAL marks them by a value, by a mask page, or in LERC's own mask."""

import math
from itertools import chain
from typing import Any

import numpy as np

from ...common.errors import BadRow
from ...records.columns.raster import NO_DATA_TAG
from ...records.geometry import Pixels
from .decode import Decoded

_LERC = 34887
_END_OF_RANGE = 1e-5  # Tools write the lowest float with as few as six digits.


def declared_value(page: Any) -> float | None:
    """The value in the page's tag, rounded to its dtype. It is None if that dtype cannot hold it."""
    try:
        value = float(str(page.tags.valueof(NO_DATA_TAG)).replace(",", "."))
    except ValueError:
        return None
    if page.dtype.kind == "f":
        largest = float(np.finfo(page.dtype).max)
        if math.isclose(abs(value), largest, rel_tol=_END_OF_RANGE):
            value = min(max(value, -largest), largest)
        return float(page.dtype.type(value))
    if page.dtype.kind in "iu" and value.is_integer() and np.iinfo(page.dtype).min <= value <= np.iinfo(page.dtype).max:
        return value
    return None


def value_in(pixels: Pixels, declared: float | None) -> float | None:
    """The value that the pixels really hold for no data. Near the end of the floats, the tag may only come close."""
    if declared is None or not math.isfinite(declared):
        return None
    if pixels.dtype.kind != "f":
        return declared
    end = math.copysign(float(np.finfo(pixels.dtype).max), declared)
    if not math.isclose(declared, end, rel_tol=_END_OF_RANGE):
        return declared
    near_the_end = np.abs(pixels / end - 1) < _END_OF_RANGE
    if not near_the_end.any():
        return declared
    found = pixels.flat[near_the_end.argmax()]
    pixels[near_the_end] = found  # An absent tile was filled with the tag's value, and one value must stand for all.
    return float(found)


def read_mask(file: Any, page: Any, pixels: Pixels) -> Pixels | None:
    """True where there is data, for all bands or for each. It is None unless the file has a mask that hides some."""
    has_data = _lerc_mask(file, page, pixels) if page.compression == _LERC else None
    for other in (series.keyframe for series in file.series):
        is_own_mask = other.is_mask and (other.imagelength, other.imagewidth) == (page.imagelength, page.imagewidth)
        if is_own_mask and other is not page:
            shown: Pixels = other.asarray(maxworkers=1).reshape(page.imagelength, page.imagewidth, 1) != 0
            has_data = shown if has_data is None else has_data & shown
    return None if has_data is None or has_data.all() else has_data


def _lerc_mask(file: Any, page: Any, pixels: Pixels) -> Pixels:
    """GDAL stores NaN as a gap in this mask, which tifffile drops. It also mends `pixels`, where that is needed."""
    import imagecodecs

    has_data = np.ones(pixels.shape, bool)
    for data, index in file.filehandle.read_segments(page.dataoffsets, page.databytecounts):
        values, mask = imagecodecs.lerc_decode(data, masks=True) if data else (None, None)
        if values is None or mask is None:
            continue
        _, (band, _, top, left, _), (*_, bands) = page.decode(None, index)
        height, width = mask.shape[-2:]
        region = np.s_[top : top + height, left : left + width, band : band + bands]
        inside = np.s_[: pixels.shape[0] - top, : pixels.shape[1] - left]
        has_data[region] = np.moveaxis(mask.reshape(-1, height, width), 0, 2)[inside]
        if values.shape == (bands, height, width) and mask.ndim == 3:
            # Bands with gaps of their own lie one after another, and tifffile takes them for interleaved.
            pixels[region] = np.moveaxis(values, 0, 2)[inside]
    return has_data


def marked_by_value(image: Decoded, may_be_floats: bool) -> Decoded:
    """A record has no mask, so the masked pixels get a value that no measurement has."""
    if image.has_data is None:
        return image
    pixels, no_data = image.pixels, image.no_data
    if no_data is None and may_be_floats:
        pixels = pixels.astype(np.promote_types(pixels.dtype, np.float32))
    if no_data is None and pixels.dtype.kind != "f":
        no_data = _unused_value(pixels[np.broadcast_to(image.has_data, pixels.shape)])
    np.copyto(pixels, np.asarray(math.nan if no_data is None else no_data, pixels.dtype), where=~image.has_data)
    return image._replace(pixels=pixels, no_data=no_data, has_data=None)


def _unused_value(values: Pixels) -> float:
    bounds, used = np.iinfo(values.dtype), set(np.unique(values).tolist())
    # Records keep the value as a float, which does not hold the largest whole numbers exactly.
    for value in chain([0], range(min(bounds.max, 2**53), bounds.min, -1)):
        if value not in used:
            return float(value)
    raise BadRow.of(
        "no-value-for-no-data",
        "a mask hides some of its pixels, and the others use every value that could stand for those",
        "Add {--window:{least},{most}}, which keeps 0 for no data, or leave out {--bands}.",
        least=bounds.min,
        most=bounds.max,
    )
