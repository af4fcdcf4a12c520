"""Channels, bit depth and colour profiles."""

import io
from typing import Any

import numpy as np
from PIL import Image

from ...common.errors import BadRow
from ...records.geometry import Pixels

_LUMA = np.array([0.299, 0.587, 0.114])
_NEARLY_WHITE = 0.96


def to_depth(pixels: Pixels, dtype: str) -> Pixels:
    if pixels.dtype == dtype:
        return pixels
    if dtype == "uint16":
        return pixels.astype(np.uint16) * np.uint16(257)
    return ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)


def on_white(pixels: Pixels) -> Pixels:
    white = np.iinfo(pixels.dtype).max
    colour, alpha = pixels[:, :, :-1], pixels[:, :, -1:].astype(np.uint16 if white == 255 else np.uint32)
    return np.asarray((colour * alpha + white * (white - alpha) + white // 2) // white, pixels.dtype)


def check_can_be_blended(pixels: Pixels, alpha_may_be_a_band: bool) -> None:
    """Refuses an image whose last channel holds what blending it on white would destroy."""
    opaque = np.iinfo(pixels.dtype).max
    colour, alpha = pixels[:, :, :-1], pixels[:, :, -1]
    if alpha.min() == opaque:
        return
    if alpha_may_be_a_band and np.count_nonzero((alpha > 0) & (alpha < opaque)) * 2 > alpha.size:
        raise BadRow.of(
            "alpha-like-a-band",
            "its last band is marked as alpha, but most of it is half transparent, as a band such as infrared would be",
            "To store it as a band, add {--bands:all}. If it is alpha, add {--channels:4}.",
        )
    nearly_white = _NEARLY_WHITE * opaque
    # A few rows and columns nearly always show some colour, which spares looking at the rest.
    for step in (8, 1):
        if (colour[::step, ::step][alpha[::step, ::step] > 0] < nearly_white).any():
            return
    if alpha.min() != alpha.max():
        text = "it is white on a transparent ground, so it would be blank on white"
        raise BadRow.of("blank-on-white", text, "To keep its transparency, add {--channels:4}.")


def to_channels(pixels: Pixels, channels: int) -> Pixels:
    """From grey, grey with alpha, RGB or RGBA."""
    has_alpha = pixels.shape[2] in (2, 4)
    if pixels.shape[2] == channels:
        return pixels
    if channels == 4:
        alpha = pixels[:, :, -1:] if has_alpha else np.full_like(pixels[:, :, :1], np.iinfo(pixels.dtype).max)
        return np.dstack([to_channels(pixels[:, :, :-1] if has_alpha else pixels, 3), alpha])
    if has_alpha:
        return to_channels(on_white(pixels), channels)
    if channels == 3:
        return np.repeat(pixels, 3, axis=2)
    if pixels.dtype == np.uint8:
        return np.asarray(Image.fromarray(pixels).convert("L"))[:, :, None]
    return np.asarray(np.rint(pixels @ _LUMA), np.uint16)[:, :, None]


def to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    try:
        source: Any = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = {"GRAY": "L", "CMYK": "CMYK"}.get(source.profile.xcolor_space.strip(), "RGB")
        converted = ImageCms.profileToProfile(
            image.convert(mode), source, ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except (OSError, ImageCms.PyCMSError) as error:
        raise BadRow.of(
            "icc-unusable",
            "its ICC profile cannot be applied ({error}); build without {--srgb} to ignore it",
            error=error,
        ) from None
    assert converted is not None
    if image.has_transparency_data:
        converted.putalpha(image.convert("RGBA").getchannel("A"))
    return converted
