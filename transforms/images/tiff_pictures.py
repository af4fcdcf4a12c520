"""A TIFF as a grey or colour picture, or as a mask."""

import math
from typing import Any

import numpy as np
from PIL import Image

from ...common.errors import BadRow
from ...common.text import count_of
from ...records.geometry import Pixels
from . import colour, samples, tiff
from .decode import Decoded
from .windows import in_window

# The photometric interpretations, as a TIFF numbers them.
_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE, _CMYK, _YCBCR, _LAB = 0, 1, 2, 3, 5, 6, 8
_COLOUR_SAMPLES = {_WHITE_IS_ZERO: 1, _GREY: 1, _RGB: 3, _PALETTE: 1, _CMYK: 4, _YCBCR: 3, _LAB: 3}
_PREMULTIPLIED_ALPHA, _ALPHA = 1, 2
_PILLOW_MODES = {_CMYK: "CMYK", _YCBCR: "YCbCr", _LAB: "LAB"}


def decode_picture(data: bytes, srgb: bool, most_pixels: int) -> Decoded:
    with tiff.open_tiff(data) as file:
        page = _only_page(file, most_pixels)
        image = tiff.read_values(file, True, most_pixels)
        profile = page.iccprofile if srgb else None
        pixels = _colours(image, page)
        if page.photometric in _PILLOW_MODES and not (page.photometric == _YCBCR and image.lossy):
            pixels = _through_pillow(pixels, _PILLOW_MODES[page.photometric], profile)
        elif profile and pixels.dtype in (np.uint8, np.uint16):
            pixels = _through_pillow(pixels, "L" if pixels.shape[2] < 3 else "RGB", profile)
        if page.photometric == _PALETTE or image.bits < 8:
            image = image._replace(bits=8, no_data=None)
        return image._replace(
            pixels=pixels, white_is_zero=page.photometric == _WHITE_IS_ZERO, alpha_may_be_a_band=bool(page.extrasamples)
        )


def decode_mask(data: bytes, by_colour: bool, most_pixels: int) -> Decoded:
    """The file's own values or, with `by_colour`, the colours that it shows. A GeoTIFF's mask is kept in `has_data`."""
    with tiff.open_tiff(data) as file:
        page = _only_page(file, most_pixels)
        has_colours = page.samplesperpixel > 1 or (by_colour and page.dtype in (bool, np.uint8))
        if not has_colours:
            return tiff.read_values(file, True, most_pixels)
    image = decode_picture(data, False, most_pixels)
    has_alpha = image.pixels.shape[2] in (2, 4)
    return image._replace(pixels=colour.to_channels(image.pixels, 4 if has_alpha else 3))


def mode_of(data: bytes) -> str:
    """What Pillow would call its kind of pixels."""
    with tiff.open_tiff(data) as file:
        page = tiff.images_in(file)[0].keyframe
        if page.samplesperpixel > 2:
            return "RGB"
        if page.dtype.kind == "f":
            return "F"
        return "L" if page.dtype.itemsize == 1 else "I"


def _only_page(file: Any, most_pixels: int) -> Any:
    """Refuses a file that holds more than one picture can show."""
    images = tiff.images_in(file)
    page = images[0].keyframe
    tiff.checked_size(images[0], True, most_pixels)
    pages = sum(math.prod(each.shape) // math.prod(each.keyframe.shape) for each in images)
    if pages > 1:
        text = "the TIFF has {pages:,} pages, and a picture holds only one"
        raise BadRow.of("tiff-pages", text, samples.AS_BANDS, pages=pages)
    has_alpha = page.extrasamples[:1] in ((_PREMULTIPLIED_ALPHA,), (_ALPHA,))
    if page.samplesperpixel != _COLOUR_SAMPLES.get(page.photometric, 0) + has_alpha or page.dtype.kind == "c":
        raise BadRow.of(
            "tiff-bands",
            "the TIFF has {bands} of {dtype}, which are not grey, RGB, RGBA or CMYK",
            samples.AS_BANDS,
            bands=count_of(page.samplesperpixel, "band"),
            dtype=page.dtype.name,
        )
    return page


def _colours(image: Decoded, page: Any) -> Pixels:
    pixels = image.pixels
    if page.photometric == _PALETTE:
        palette = page.colormap.T
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)  # Some writers use only 8 bits.
        return np.dstack([palette[pixels[:, :, 0]], colour.to_depth(pixels[:, :, 1:], "uint8")])
    if image.bits < 8:
        return in_window(pixels, (0, 2**image.bits - 1), "uint8")
    if page.extrasamples[:1] == (_PREMULTIPLIED_ALPHA,) and pixels.dtype.kind == "u":
        opaque = np.iinfo(pixels.dtype).max
        shown = pixels[:, :, :-1] * (opaque / np.maximum(pixels[:, :, -1:], 1))
        pixels[:, :, :-1] = np.minimum(np.rint(shown), opaque)
    return pixels


def _through_pillow(pixels: Pixels, mode: str, profile: bytes | None) -> Pixels:
    """Converts to 8-bit RGB, and keeps any alpha."""
    if pixels.dtype not in (np.uint8, np.uint16) or (mode == "LAB" and pixels.dtype != np.uint8):
        text = "the TIFF's colours are {mode} in {dtype}, which is not converted to RGB"
        raise BadRow.of("tiff-colours", text, samples.AS_BANDS, mode=mode, dtype=pixels.dtype.name)
    pixels, count = colour.to_depth(pixels, "uint8"), Image.getmodebands(mode)
    image = Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels[:, :, :count].tobytes())
    shown = colour.to_srgb(image, profile) if profile else image.convert("RGB")
    return np.dstack([np.asarray(shown), pixels[:, :, count:]])
