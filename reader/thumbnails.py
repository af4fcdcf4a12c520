"""Small pictures for the report."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

_SIDE = 200
_COLOURS = np.array(
    [
        (230, 25, 75),
        (60, 180, 75),
        (255, 225, 25),
        (0, 130, 200),
        (245, 130, 48),
        (145, 30, 180),
        (70, 240, 240),
        (240, 50, 230),
        (210, 245, 60),
        (250, 190, 212),
        (0, 128, 128),
    ]
)


def _small(pixels: Any) -> Image.Image:
    pixels = (pixels >> 8).astype(np.uint8) if pixels.dtype == np.uint16 else pixels
    image = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels).convert("RGBA")
    image.thumbnail((_SIDE, _SIDE))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _address(image: Image.Image) -> str:
    file = io.BytesIO()
    if max(image.size) < _SIDE / 2:  # the page enlarges these, and JPEG's blocks would show
        image.save(file, kind := "png")
    else:
        image.save(file, kind := "jpeg", quality=78)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def thumbnail(pixels: Any) -> str:
    return _address(_small(pixels))


def overlay(pixels: Any, mask: Any, ignored: int) -> str:
    """The image with each of the mask's ids in a colour. Id 0 is left clear, and the ignored one is dark."""
    image = _small(pixels)
    ids = np.asarray(Image.fromarray(mask[:, :, 0].astype(np.int32)).resize(image.size, Image.Resampling.NEAREST))
    tint = np.where((ids == ignored)[:, :, None], 0, _COLOURS[(ids - 1) % len(_COLOURS)])
    blended = np.where((ids == 0)[:, :, None], np.asarray(image), np.asarray(image) * 0.4 + tint * 0.6)
    return _address(Image.fromarray(blended.astype(np.uint8)))
