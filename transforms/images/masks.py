"""Masks: plain ids that follow their image."""

import numpy as np
from PIL import ImageFile

from ...common.errors import BadRow
from . import resample
from .decode import check_size, grey_step, load_as_stored, opened
from .geometry import Geometry, Pixels, pad, plan_geometry, to_upright, turned
from .kernel import EncodedImage, PictureSettings, encode


def store_mask(source: bytes | Pixels, image: Geometry | None, settings: PictureSettings, padding: int) -> EncodedImage:
    ids = _read(source, settings)
    if ids.min() < 0 or ids.max() > np.iinfo(settings.dtype).max:
        remedy = (
            "; declare the column as mask:uint16"
            if ids.min() >= 0 and ids.max() <= 65535
            else "; ids run from 0, and 255 is for ignored pixels"
        )
        raise BadRow(f"the mask holds ids from {ids.min()} to {ids.max()}, which {settings.dtype} cannot{remedy}")
    size = (ids.shape[1], ids.shape[0])
    if image and size != image.upright:
        if size != turned(image.upright, image.orientation):
            raise BadRow(f"the mask is {size[0]}x{size[1]}, and its image is {image.upright[0]}x{image.upright[1]}")
        ids, size = to_upright(ids, image.orientation), image.upright
    geometry = plan_geometry(size, 1, settings.resize)
    check_size(geometry.canvas, "resized, the mask would have")
    ids = pad(resample.nearest(ids.astype(settings.dtype), geometry.box, geometry.scaled), geometry.canvas, padding)
    return EncodedImage(encode(ids, "png"), "png", ids.shape, geometry)


def unlabelled_mask(image: Geometry, settings: PictureSettings, padding: int) -> EncodedImage:
    width, height = plan_geometry(image.upright, 1, settings.resize).canvas
    ids = np.full((height, width, 1), padding, settings.dtype)
    return EncodedImage(encode(ids, "png"), "png", ids.shape, image)


def _read(source: bytes | Pixels, settings: PictureSettings) -> Pixels:
    if isinstance(source, bytes):
        with opened(source) as image:
            values, orientation = load_as_stored(image, lambda: _samples(image, bool(settings.mask_colours)))
        values = to_upright(values, 1 if settings.ignore_exif else orientation)
    else:
        values = source[:, :, None] if source.ndim == 2 else source
    if values.ndim != 3 or values.shape[2] not in (1, 3) or not values.size:
        raise BadRow(f"an array of shape {list(values.shape)} is not a mask")
    if values.dtype.kind not in "biu" and (
        values.dtype.kind != "f" or not np.isfinite(values).all() or (values % 1).any()
    ):
        raise BadRow("the mask holds values that are not whole ids; declare the column as an image or an array")
    if values.shape[2] == 1:
        return values
    if settings.mask_colours:
        return _ids_of_colours(values, settings.mask_colours)
    if (values != values[:, :, :1]).any():
        raise BadRow(
            "the mask is in colour; give each colour's id with --mask-colors FILE or, if it is one-hot, save its argmax"
        )
    return values[:, :, :1]


def _samples(image: ImageFile.ImageFile, by_colour: bool) -> Pixels:
    if image.format in ("JPEG", "MPO"):
        raise BadRow("the mask is a JPEG, which blurs ids into new ones; use the lossless original")
    if image.mode[0] in "IF":
        return np.asarray(image)
    if image.mode in ("1", "L", "P") and not by_colour:
        step = grey_step(image) if image.mode == "L" else 1
        return np.asarray(np.asarray(image).astype(np.uint8) // step)
    if image.mode in ("LA", "RGBA") and not by_colour and image.getchannel("A").getextrema() != (255, 255):
        raise BadRow("the mask has transparent pixels, whose id is unclear; save it as plain grey ids")
    return np.asarray(image.convert("RGB"))


def _ids_of_colours(rgb: Pixels, table: tuple[tuple[int, int], ...]) -> Pixels:
    known, ids = np.array(table).T
    colours = rgb.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    indexes = np.minimum(np.searchsorted(known, colours), len(known) - 1)
    if (unknown := colours[known[indexes] != colours]).size:
        red, green, blue = int(unknown[0]).to_bytes(3, "big")
        raise BadRow(f"the mask holds the colour {red},{green},{blue}, which --mask-colors does not list")
    return np.asarray(ids[indexes][:, :, None])
