"""Masks: plain ids that follow their image."""

from collections.abc import Callable

import numpy as np
from PIL import ImageFile

from ...common.errors import BadRow
from ...common.messages import Message
from ...records.geometry import Geometry, Pixels, Size, have_same_proportions, pad, plan_geometry, to_upright, turned
from . import resample, samples, tiff, tiff_pictures, topics
from .decode import Decoded, check_png, check_size, grey_step, opened, orientation_of, page_notes
from .kernel import EncodedImage, PictureSettings, encode

_JPEG_FORMATS = ("JPEG", "MPO")
# What a mask can hold besides 0. White is 255, or 65535 in 16 bits, which is also the id of padding.
ONLY_WHITE, ONLY_ONES, ONLY_IDS, IDS_AND_WHITE = "only white", "only ones", "only ids", "ids and white"


def load_mask(source: bytes | Pixels, image: Geometry | None, settings: PictureSettings, padding: int) -> Decoded:
    """The mask's ids, turned upright and scaled so that they lie on its image."""
    ids, notes = _read(source, settings)
    content = content_of(ids, padding)
    if content == ONLY_WHITE and settings.white_is_one:
        ids, notes = (ids == padding).view(np.uint8), (*notes, topics.WHITE_IS_ONE)
    if ids.min() == -1 and ids.max() <= padding:
        ids, notes = np.where(ids < 0, np.uint16(padding), ids), (*notes, topics.MINUS_ONE_IS_PADDING)
    if ids.min() < 0 or ids.max() > np.iinfo(settings.dtype).max:
        remedy = "Make the ids run from 0, with 255 for the pixels to ignore."
        if ids.min() >= 0 and ids.max() <= 65535:
            remedy = "Declare the column with {--column:NAME=mask:uint16}."
        raise BadRow.of(
            "mask-ids-out-of-range",
            "the mask holds ids from {least} to {most}, which {dtype} cannot",
            remedy,
            least=ids.min(),
            most=ids.max(),
            dtype=settings.dtype,
        )
    if image and ids.shape[1::-1] != image.upright:
        if ids.shape[1::-1] != turned(image.upright, image.orientation):
            notes = (*notes, topics.MASK_SCALED)
        ids = _onto_image(ids, image)
    return Decoded(ids, (ids.shape[1], ids.shape[0]), notes=notes, mask_content=content)


def read_ids(source: bytes | Pixels, settings: PictureSettings) -> Pixels:
    return _read(source, settings)[0]


def content_of(ids: Pixels, white: int) -> str:
    """It is empty for a mask that is all 0."""
    if (largest := ids.max()) != white:
        return ONLY_ONES if largest == 1 else ONLY_IDS if ids.any() else ""
    return ONLY_WHITE if np.count_nonzero(ids) == np.count_nonzero(ids == white) else IDS_AND_WHITE


def _onto_image(ids: Pixels, image: Geometry) -> Pixels:
    """The mask may show the image before or after its EXIF rotation, and at any scale."""
    size = (ids.shape[1], ids.shape[0])
    stored_size = turned(image.upright, image.orientation)
    if size == stored_size or not have_same_proportions(size, image.upright):
        if not have_same_proportions(size, stored_size):
            raise BadRow.of(
                "mask-size-differs",
                "the mask is {width}x{height}, and its image is {other_width}x{other_height}",
                width=size[0],
                height=size[1],
                other_width=image.upright[0],
                other_height=image.upright[1],
            )
        ids = to_upright(ids, image.orientation)
    return resample.nearest(ids, (0, 0, ids.shape[1], ids.shape[0]), image.upright)


def store_mask(
    mask: Decoded, settings: PictureSettings, padding: int, renumbered: Callable[[Pixels], Pixels] = np.asarray
) -> EncodedImage:
    ids, notes = mask.pixels, mask.notes
    geometry = plan_geometry(mask.size, 1, settings.resize)
    check_size(geometry.canvas, "resized, the mask would have")
    ids = renumbered(resample.nearest(ids.astype(settings.dtype), geometry.box, geometry.scaled))
    ids = pad(ids, geometry.canvas, padding)
    return EncodedImage(encode(ids, "png", is_mask=True), "png", ids.shape, geometry, notes)


def unlabelled_mask(size: Size, settings: PictureSettings, padding: int) -> EncodedImage:
    geometry = plan_geometry(size, 1, settings.resize)
    width, height = geometry.canvas
    ids = np.full((height, width, 1), padding, settings.dtype)
    return EncodedImage(encode(ids, "png", is_mask=True), "png", ids.shape, geometry)


def _read(source: bytes | Pixels, settings: PictureSettings) -> tuple[Pixels, tuple[Message, ...]]:
    """The ids, and the topics of any notes."""
    if not isinstance(source, bytes):
        return _plain_ids(source[:, :, None] if source.ndim == 2 else source, settings), ()
    by_colour = bool(settings.mask_colours)
    if tiff.is_tiff(source):
        mask = tiff_pictures.decode_mask(source, by_colour, settings.most_pixels)
    else:
        mask = _decode_with_pillow(source, by_colour, settings.most_pixels)
    values, notes = mask.pixels, mask.notes
    if values.shape[2] == 4:
        if not by_colour and values[:, :, 3].min() != np.iinfo(values.dtype).max:
            text = "the mask has transparent pixels, whose id is unclear; save it as plain grey ids"
            raise BadRow.of("mask-transparent", text)
        values = values[:, :, :3]
    if mask.lossy and not by_colour:
        remedy = (
            "Use the lossless original, or give {--mask-colors} a file of the colours, such as the lines 0,0,0 and "
            "255,255,255: each pixel then takes the nearest."
        )
        raise BadRow.of("mask-is-jpeg", "the mask is a JPEG, which blurs ids into new ones", remedy)
    if mask.lossy:
        values, notes = _nearest_colours(values, settings.mask_colours), (topics.NEAREST_COLOURS,)
    ids = _plain_ids(values, settings)
    if mask.has_data is not None:
        ids = np.where(mask.has_data, ids.astype(np.int64), -1)
    return to_upright(ids, 1 if settings.ignore_exif else mask.orientation), notes


def _decode_with_pillow(data: bytes, by_colour: bool, most_pixels: int) -> Decoded:
    check_png(data, most_pixels)
    with opened(data, most_pixels) as image:
        _check_ids_are_read_exactly(image, data)
        values = np.atleast_3d(_samples(image, by_colour))
        return Decoded(
            values, image.size, orientation_of(image), lossy=image.format in _JPEG_FORMATS, notes=page_notes(image)
        )


def _check_ids_are_read_exactly(image: ImageFile.ImageFile, data: bytes) -> None:
    if not samples.are_read_exactly(image, data):
        raise BadRow.of(
            "mask-ids-inexact",
            "the ids of this {format} file cannot be read exactly",
            "Save the masks as grey PNG.",
            format=image.format,
        )


def _plain_ids(values: Pixels, settings: PictureSettings) -> Pixels:
    if values.ndim != 3 or values.shape[2] not in (1, 3) or not values.size:
        raise BadRow.of("array-not-mask", "an array of shape {shape} is not a mask", shape=list(values.shape))
    if values.dtype.kind not in "biu" and (
        values.dtype.kind != "f" or not np.isfinite(values).all() or (values % 1).any()
    ):
        raise BadRow.of(
            "mask-not-whole", "the mask holds values that are not whole ids; declare the column as an image or an array"
        )
    if values.shape[2] == 1:
        return values
    if settings.mask_colours:
        return _ids_of_colours(values, settings.mask_colours)
    if (values != values[:, :, :1]).any():
        remedy = "Give each colour's id with {--mask-colors:FILE} or, if the mask is one-hot, save its argmax."
        raise BadRow.of("mask-in-colour", "the mask is in colour", remedy)
    return values[:, :, :1]


def _samples(image: ImageFile.ImageFile, by_colour: bool) -> Pixels:
    if image.mode[0] in "IF":
        return np.asarray(image)
    if image.mode in ("1", "L", "P") and not by_colour:
        step = grey_step(image) if image.mode == "L" else 1
        ids = np.asarray(image).astype(np.uint8, copy=False)
        return ids // step if step > 1 else ids
    return np.asarray(image.convert("RGBA" if image.mode in ("LA", "RGBA") else "RGB"))


def _nearest_colours(rgb: Pixels, table: tuple[tuple[int, int], ...]) -> Pixels:
    nearest, least = np.zeros_like(rgb), np.full(rgb.shape[:2], np.iinfo(np.int32).max)
    for code, _ in table:
        colour = np.array(list(code.to_bytes(3, "big")), np.int32)
        distance = np.square(rgb - colour).sum(axis=2)
        nearest[distance < least] = colour
        least = np.minimum(least, distance)
    return nearest


def _ids_of_colours(rgb: Pixels, table: tuple[tuple[int, int], ...]) -> Pixels:
    known, ids = np.array(table).T
    colours = rgb.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    indexes = np.minimum(np.searchsorted(known, colours), len(known) - 1)
    if (unknown := colours[known[indexes] != colours]).size:
        red, green, blue = int(unknown[0]).to_bytes(3, "big")
        raise BadRow.of(
            "mask-colour-unlisted",
            "the mask holds the colour {red},{green},{blue}, which {--mask-colors} does not list",
            "Add that colour to {--mask-colors}.",
            red=red,
            green=green,
            blue=blue,
        )
    return np.asarray(ids[indexes][:, :, None])
