"""One image, from its source to what its record stores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
import simplejpeg

from ...common import limits
from ...common.errors import BadRow
from ...common.messages import Message
from ...records import jpeg, png
from ...records.geometry import Geometry, Pixels, Resize, Size, pad, plan_geometry, to_upright, turned
from ...records.metadata import without_metadata
from . import colour, dicom, resample, tiff, tiff_pictures, topics
from .decode import Checked, Decoded, Needs, check_size, decode
from .levels import from_array, with_levels
from .looks import OnlyTheLook, look_of
from .scenes import decode_scene
from .windows import Window

_LONGEST_JPEG_SIDE = 65500
_LONGEST_PNG_SIDE = 1_000_000  # libpng's own limit, and so TensorFlow's


@dataclass(frozen=True)
class PictureSettings:
    resize: Resize | None = None
    encoding: str = "auto"
    quality: int = 90
    channels: int = 3
    dtype: str = "uint8"
    ignore_exif: bool = False
    srgb: bool = False
    keep_metadata: bool = False
    mask_colours: tuple[tuple[int, int], ...] = ()  # (0xRRGGBB, id), in order of colour
    white_is_one: bool = False  # A mask of only black and white gets the ids 0 and 1.
    window: Window | None = None
    bands: tuple[int, ...] = ()  # The bands that a raster keeps, counted from 1. Without any, it keeps all.
    bands_first: bool = False  # The raster's arrays are [C,H,W].
    array_bands: int = 0  # How many bands each of those arrays has, before any are chosen. It is 0 if any will do.
    no_data: float | None = None  # The no-data value for arrays, which cannot declare their own.
    most_pixels: int = limits.PIXELS_PER_IMAGE


class EncodedImage(NamedTuple):
    data: bytes
    format: str
    shape: tuple[int, ...]
    geometry: Geometry
    notes: tuple[Message, ...] = ()  # The topics of notes that it counts towards.
    exif_orientation: int = 1  # The file's orientation, whether or not it was applied.
    look: str = ""  # It is empty unless it was asked for.
    no_data: float | None = None


class _Needs(msgspec.Struct):
    settings: PictureSettings
    all_pixels: bool
    with_look: bool = False

    def geometry(self, size: Size, orientation: int) -> Geometry:
        return plan_geometry(size, 1 if self.settings.ignore_exif else orientation, self.settings.resize)

    def shrink(self, size: Size, orientation: int) -> int:
        return 1 if self.all_pixels else self.geometry(size, orientation).shrink()

    def keeps(self, file: Checked) -> bool:
        is_fit = _may_keep(file.format, file.size, file.channels, "uint8", self.settings)
        # A JPEG gives its look more quickly at a smaller scale, but a PNG has been inflated already.
        needs_pixels = self.all_pixels or self.settings.window or (self.with_look and file.format == "png")
        return is_fit and not needs_pixels and self.geometry(file.size, file.orientation).changes_nothing


def store_image(
    source: bytes | Pixels,
    settings: PictureSettings,
    change: Callable[[Pixels], Pixels] | None = None,
    with_look: bool = False,
) -> EncodedImage:
    """`change` gets the whole upright image, in the channels and dtype that will be stored."""
    needs = _Needs(settings, change is not None, with_look)
    decoded = load_image(source, settings, needs)
    stored = _keep_or_store(source, decoded, needs, change)
    if not with_look:
        return stored
    return stored._replace(look=look_of(decoded) if isinstance(decoded, Decoded) else look_of_source(source, settings))


def load_image(source: bytes | Pixels, settings: PictureSettings, needs: Needs) -> Decoded | Checked:
    """Its pixels are uint8 or uint16."""
    if not isinstance(source, bytes) or dicom.is_dicom(source):
        return load_scene(source, settings)
    if tiff.is_tiff(source):
        return _fit_to_store(tiff_pictures.decode_picture(source, settings.srgb, limits.PIXELS_PER_IMAGE), settings)
    image = decode(source, needs, settings.srgb)
    return _fit_to_store(image, settings) if isinstance(image, Decoded) else image


def load_scene(source: bytes | Pixels, settings: PictureSettings) -> Decoded:
    """Like `load_image`, for all pixels of an image that may be larger than a record may hold."""
    if isinstance(source, bytes) and dicom.is_dicom(source):
        return dicom.decode_dicom(source, settings.window, settings.dtype)
    image = decode_scene(source, settings.srgb) if isinstance(source, bytes) else from_array(source)
    return _fit_to_store(image, settings)


def _fit_to_store(image: Decoded, settings: PictureSettings) -> Decoded:
    """Refuses a whole image whose picture would be lost in the bits or the channels that are stored."""
    image = with_levels(image, settings.window, settings.dtype)
    if settings.channels != 4 and image.pixels.shape[2] in (2, 4):
        colour.check_can_be_blended(image.pixels, image.alpha_may_be_a_band)
    return image


def store_tile(tile: Decoded, settings: PictureSettings, change: Callable[[Pixels], Pixels] | None) -> EncodedImage:
    return _keep_or_store(tile.pixels, tile, _Needs(settings, all_pixels=True), change)


def look_of_source(source: bytes | Pixels, settings: PictureSettings = PictureSettings()) -> str:
    image = load_image(source, settings, OnlyTheLook())
    assert isinstance(image, Decoded)
    return look_of(image)


def _keep_or_store(
    source: bytes | Pixels, decoded: Decoded | Checked, needs: _Needs, change: Callable[[Pixels], Pixels] | None
) -> EncodedImage:
    settings = needs.settings
    geometry = needs.geometry(decoded.size, decoded.orientation)
    if isinstance(decoded, Checked):
        assert isinstance(source, bytes)
        width, height = decoded.size
        shape = (height, width, decoded.channels)
        return EncodedImage(_as_kept(source, settings), decoded.format, shape, geometry, (), decoded.orientation)
    if change:
        plain = colour.to_depth(colour.to_channels(decoded.pixels, settings.channels), settings.dtype)
        upright = to_upright(plain, geometry.orientation)
        changed = from_array(change(upright.copy()))
        if not np.array_equal(changed.pixels, upright):
            notes = decoded.notes + _check_what_is_lost(decoded, settings)
            stored = _store(
                changed._replace(lossy=decoded.lossy, notes=notes), needs.geometry(changed.size, 1), settings
            )
            if changed.size != geometry.upright:
                return stored
            # Masks and boxes still have to follow the file's own orientation.
            return stored._replace(geometry=geometry, exif_orientation=decoded.orientation)
    is_fit = _may_keep(decoded.keeps_as, decoded.size, decoded.pixels.shape[2], decoded.pixels.dtype, settings)
    if isinstance(source, bytes) and geometry.changes_nothing and is_fit:
        data = _as_kept(source, settings)
        return EncodedImage(data, decoded.keeps_as, decoded.pixels.shape, geometry, decoded.notes, decoded.orientation)
    return _store(decoded, geometry, settings)


def _as_kept(file: bytes, settings: PictureSettings) -> bytes:
    return file if settings.keep_metadata else without_metadata(file)


def _store(decoded: Decoded, geometry: Geometry, settings: PictureSettings) -> EncodedImage:
    notes = decoded.notes + _check_what_is_lost(decoded, settings)
    pixels = _transform(decoded, geometry, settings)
    encoding = settings.encoding
    if encoding == "auto":
        fits_jpeg = settings.channels != 4 and settings.dtype == "uint8" and pixels.size <= jpeg.MOST_SAMPLES
        encoding = "jpeg" if decoded.lossy and fits_jpeg else "png"
    data = encode(pixels, encoding, settings.quality)
    return EncodedImage(data, encoding, pixels.shape, geometry, notes, decoded.orientation)


def _check_what_is_lost(decoded: Decoded, settings: PictureSettings) -> tuple[Message, ...]:
    """Refuses an image that cannot give the bits that were asked for, and notes any that go unasked."""
    notes = []
    if settings.dtype == "uint16" and decoded.bits > 8 and decoded.pixels.dtype == np.uint8 and not settings.srgb:
        raise BadRow.of(
            "bits-unreadable",
            "it has {bits} bits a channel, of which only 8 can be read in its format",
            "Convert such files to PNG, or leave out {--bit-depth:16}.",
            bits=decoded.bits,
        )
    if settings.dtype == "uint8" and (decoded.bits > 8 or decoded.pixels.dtype == np.uint16):
        notes.append(topics.BITS_SCALED_DOWN)
    return tuple(notes)


def _may_keep(file_format: str, size: Size, channels: int, dtype: object, settings: PictureSettings) -> bool:
    # --encoding jpeg asks for its own quality, so it keeps no file.
    is_wanted = settings.encoding == "auto" or settings.encoding == file_format == "png"
    is_alike = channels == settings.channels and dtype == settings.dtype
    return bool(file_format) and is_wanted and is_alike and max(size) <= _LONGEST_PNG_SIDE


def _transform(decoded: Decoded, geometry: Geometry, settings: PictureSettings) -> Pixels:
    check_size(geometry.canvas, "resized, the image would have")
    pixels = decoded.pixels
    if pixels.shape[2] > 1:  # grey is cheaper to scale before it is spread over three channels
        pixels = colour.to_channels(pixels, settings.channels)
    left, top, width, height = (edge / decoded.shrink for edge in geometry.stored_box())
    pixels = colour.to_depth(pixels, settings.dtype)
    pixels = resample.smooth(pixels, (left, top, width, height), turned(geometry.scaled, geometry.orientation))
    return pad(colour.to_channels(to_upright(pixels, geometry.orientation), settings.channels), geometry.canvas, 0)


def encode(pixels: Pixels, encoding: str, quality: int = 90, is_mask: bool = False) -> bytes:
    if encoding == "raw":
        return pixels.astype(pixels.dtype.newbyteorder("<"), copy=False).tobytes()
    longest = _LONGEST_JPEG_SIDE if encoding == "jpeg" else _LONGEST_PNG_SIDE
    if max(pixels.shape) > longest:
        raise BadRow.of(
            "side-too-long",
            "{encoding} holds at most {longest:,} pixels a side; use {--resize} or {--encoding:raw}",
            encoding=encoding.upper(),
            longest=longest,
        )
    if encoding == "png":
        return png.encode(pixels, is_mask)
    if pixels.size > jpeg.MOST_SAMPLES:
        raise BadRow.of(
            "too-large-for-jpeg", "TensorFlow cannot read so large a JPEG", "Use {--resize} or {--encoding:png}."
        )
    layout = ("GRAY", "Gray") if pixels.shape[2] == 1 else ("RGB", "420")
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, *layout))
