"""Decoding an image file, by its content, into plain pixels. TIFF and DICOM have modules of their own."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

import msgspec
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from ...common import limits
from ...common.errors import BadRow
from ...common.messages import Message
from ...common.overrides import Override
from ...records import png
from ...records.geometry import Pixels, Size
from ...records.jpeg import is_lossless, tensorflow_obstacle
from . import colour, jpeg, samples, topics

# Pillow knows more, but some of those run other programs, as EPS does, and it misreads many TIFFs.
_FORMATS = ["JPEG", "PNG", "GIF", "BMP", "WEBP", "AVIF", "JPEG2000", "PPM", "TGA"]
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"heim", b"heis", b"mif1", b"msf1")
_JPEG_COLOUR_SPACES = {"Gray": "GRAY", "CMYK": "CMYK", "YCCK": "CMYK"}
# By the end of the header, for 8 bits without interlacing.
_PLAIN_PNG_CHANNELS = {b"\x08\x00\0\0\0": 1, b"\x08\x02\0\0\0": 3, b"\x08\x06\0\0\0": 4}
_CHUNKS_THAT_MATTER = frozenset((b"tRNS", b"acTL"))
_LOW_BIT_GREY = {"1": 255, "L;2": 85, "L;4": 17}  # by what Pillow multiplies such samples


class Decoded(NamedTuple):
    pixels: Pixels  # Grey, grey with alpha, RGB or RGBA, in the file's own dtype and not yet upright.
    size: Size  # at full scale
    orientation: int = 1
    lossy: bool = False
    keeps_as: str = ""  # jpeg or png, if TensorFlow decodes the file to these very pixels
    shrink: int = 1
    notes: tuple[Message, ...] = ()  # The topics of notes that this image counts towards.
    bits: int = 8  # Of a sample in the file, which may be more than `pixels` holds.
    is_exact: bool = True  # The pixels are the file's own values, and not a scaled form of them.
    no_data: float | None = None  # The value that stands for no measurement.
    has_data: Pixels | None = None  # It is set where a TIFF marks its measurements with a mask and not by a value.
    white_is_zero: bool = False
    alpha_may_be_a_band: bool = False  # GDAL marks any fourth band as alpha, unless it is told otherwise.
    mask_content: str = ""  # What kinds of value a mask had, as `masks.content_of` names them.


class Checked(msgspec.Struct):
    """An 8-bit file that is sound, and whose own bytes are kept. Its pixels were not needed."""

    format: str
    size: Size
    channels: int
    orientation: int = 1


class Needs(Protocol):
    """What the caller is going to do with an image, so that no more of it is decoded than that takes."""

    def shrink(self, size: Size, orientation: int) -> int:
        """How much smaller a JPEG may be decoded."""

    def keeps(self, file: Checked) -> bool:
        """Whether such a file is stored as it is."""


class AllPixels:
    def shrink(self, size: Size, orientation: int) -> int:
        return 1

    def keeps(self, file: Checked) -> bool:
        return False


def check_size(size: Size, what: str = "the image has", limit: int = limits.PIXELS_PER_IMAGE) -> None:
    if size[0] * size[1] > limit:
        raise BadRow.of(
            "too-many-pixels",
            "{what} {width:,}x{height:,} pixels; the limit is {limit:,}",
            "To cut such images up, add {--tile:SIZE}." if size[0] * size[1] <= limits.SCENE_PIXELS else "",
            what=what,
            width=size[0],
            height=size[1],
            limit=limit,
        )
    if not size[0] or not size[1]:
        raise BadRow.of("no-pixels", "the image has no pixels")


def _set_pillow_limit(pixels: int) -> None:
    Image.MAX_IMAGE_PIXELS = pixels


# Pillow's own guard would refuse a 200 MP photo.
_large_images = Override(lambda: Image.MAX_IMAGE_PIXELS, _set_pillow_limit, limits.SCENE_PIXELS)


def _open(data: bytes) -> ImageFile.ImageFile:
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        if data[8:12] not in _HEIF_BRANDS:
            raise
    try:
        # Registering its opener would change what Pillow opens for the whole program.
        from pillow_heif import HeifImageFile
    except ImportError:
        raise BadRow.of("heic-extra", "HEIC needs the [heic] extra", "Run pip install 'shardwright[heic]'.") from None
    image: ImageFile.ImageFile = HeifImageFile(io.BytesIO(data))
    return image


@contextmanager
def opened(data: bytes, limit: int = limits.PIXELS_PER_IMAGE) -> Iterator[ImageFile.ImageFile]:
    """Opens an image with Pillow. Whatever goes wrong with it inside the block makes a bad row, but lack of memory."""
    try:
        with warnings.catch_warnings(action="ignore"), _large_images, _open(data) as image:
            check_size(image.size, limit=limit)
            yield image
    except (BadRow, MemoryError):
        raise
    except Image.DecompressionBombError:
        text = "the image has too many pixels; the limit is {limit:,}"
        raise BadRow.of("too-many-pixels", text, limit=limit) from None
    except UnidentifiedImageError:
        raise _why_unknown(data) from None
    except Exception as error:  # Decoders raise every type of error there is.
        raise decoding_failure(error) from None


def _why_unknown(data: bytes) -> BadRow:
    if data.startswith((jpeg.MAGIC, png.MAGIC)):
        return BadRow.of("header-damaged", "the file's header is truncated or damaged")
    if data.startswith(b"version https://git-lfs"):
        return BadRow.of("lfs-pointer", "the file is a Git LFS pointer, not an image", "Run `git lfs pull`.")
    if data[344:348] == b"n+1\0" or data[4:8] == b"n+2\0":
        return samples.not_one_image("the file is a NIfTI volume")
    if not data:
        return BadRow.of("file-empty", "the file is empty")
    return BadRow.of("not-an-image", "the file is not an image in a known format")


def decoding_failure(error: Exception) -> Exception:
    text = str(error)
    if "out of memory" in text.lower() or "insufficient memory" in text.lower():
        return MemoryError(text)
    if "truncated" in text.lower():
        return BadRow.of("truncated", "the file is truncated")
    return BadRow.of("undecodable", "the image cannot be decoded: {cause}", cause=text or type(error).__name__)


def page_notes(image: Image.Image) -> tuple[Message, ...]:
    # A camera's MPO file is a photo with a preview, and no animation.
    has_more = image.format != "MPO" and getattr(image, "is_animated", False)
    return (topics.FIRST_FRAME_ONLY,) if has_more else ()


def orientation_of(image: Image.Image) -> int:
    try:
        value = image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, TypeError, OSError):  # a viewer shows such a picture as it is stored
        return 1
    return int(value) if value in range(1, 9) and value is not None else 1


def decode(data: bytes, needs: Needs, srgb: bool = False) -> Decoded | Checked:
    if data.startswith(jpeg.MAGIC) and (decoded := _plain_jpeg(data, needs, srgb)):
        return decoded
    if data.startswith(png.MAGIC) and (decoded := _plain_png(data, needs, srgb)):
        return decoded
    with opened(data) as image:
        return _any_image(image, data, srgb)


def _plain_jpeg(data: bytes, needs: Needs, srgb: bool) -> Decoded | Checked | None:
    """Returns None for a JPEG that needs Pillow. Even that is checked here, because Pillow overlooks damage."""
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(data, strict=False)
    except (ValueError, KeyError):
        return None
    check_size((width, height))
    orientation, needs_pillow = 1, space in ("CMYK", "YCCK")
    if srgb or jpeg.has_exif(data):
        with opened(data) as image:
            orientation = orientation_of(image) if "exif" in image.info else 1
            needs_pillow |= srgb and bool(image.info.get("icc_profile"))
    as_it_is = Checked("jpeg", (width, height), 1 if space == "Gray" else 3, orientation)
    may_keep = not needs_pillow and not tensorflow_obstacle(data, (height, width, as_it_is.channels))
    if may_keep and needs.keeps(as_it_is) and jpeg.is_regular(data):
        return as_it_is
    # libjpeg cannot scale a lossless JPEG, and would write past the smaller buffer that simplejpeg gives it.
    lossy = not is_lossless(data)
    shrink = needs.shrink((width, height), orientation) if lossy else 1
    least_size = {"min_width": -(-width // shrink), "min_height": -(-height // shrink)} if shrink > 1 else {}
    checked = jpeg.decode_checked(data, _JPEG_COLOUR_SPACES.get(space, "RGB"), least_size)
    if checked is None or needs_pillow:
        return None
    notes = (topics.JPEG_PADDING,) if checked.has_padding else ()
    keeps_as = "jpeg" if may_keep and checked.is_regular else ""
    return Decoded(checked.pixels, (width, height), orientation, lossy, keeps_as, shrink, notes)


class _PngLines(msgspec.Struct):
    header: bytes
    size: Size
    lines: bytes | bytearray
    chunks: list[tuple[bytes, bytes]]


def check_png(data: bytes, limit: int = limits.PIXELS_PER_IMAGE) -> _PngLines | None:
    """Raises BadRow for the damage that Pillow would fill with black. Returns None for an odd file, or for no PNG."""
    if not data.startswith(png.MAGIC):
        return None
    try:
        chunks = list(png.chunks(data))
        kinds = [kind for kind, _ in chunks]
        if kinds[:1] != [b"IHDR"] or b"IDAT" not in kinds:
            return None
        header, first = chunks[0][1], kinds.index(b"IDAT")
        size = int.from_bytes(header[:4], "big"), int.from_bytes(header[4:8], "big")
        check_size(size, limit=limit)
        pieces = [content for _, content in chunks[first : first + kinds.count(b"IDAT")]]
        lines = png.checked_lines(header, b"".join(pieces))
    except ValueError as error:
        raise BadRow.of("png-damaged", "{cause}", cause=error) from None
    return None if lines is None else _PngLines(header, size, lines, chunks)


def _plain_png(data: bytes, needs: Needs, srgb: bool) -> Decoded | Checked | None:
    """Checks any PNG, and decodes one that holds nothing but its pixels, as TensorFlow would. None for the others."""
    found = check_png(data)
    if found is None:
        return None
    header, size, lines, chunks = found.header, found.size, found.lines, found.chunks
    for kind, _ in chunks[1:]:
        if kind == b"IDAT":
            continue
        is_critical = kind[:1].isupper()
        if is_critical or kind in _CHUNKS_THAT_MATTER or (srgb and kind == b"iCCP"):
            return None
        if kind == b"eXIf":
            with opened(data) as image:
                if orientation_of(image) != 1:
                    return None
    keeps_as = "" if png.tensorflow_obstacle(chunks) else "png"
    if channels := _PLAIN_PNG_CHANNELS.get(header[8:]):
        if not png.has_known_filters(lines, size[1]):
            raise BadRow.of("png-filter-unknown", "the file is damaged: a line of its pixels has an unknown filter")
        if keeps_as and needs.keeps(as_it_is := Checked("png", size, channels)):
            return as_it_is
        return Decoded(png.unfiltered(header, lines), size, keeps_as=keeps_as)
    if header[8:9] == b"\x10":  # 16 bits
        with opened(plain := png.only_pixels(chunks)) as image:
            return _any_image(image, plain, srgb)._replace(keeps_as=keeps_as)
    return None


def grey_step(image: ImageFile.ImageFile) -> int:
    return _LOW_BIT_GREY.get(png.raw_mode(image), 1)


def _any_image(image: ImageFile.ImageFile, data: bytes, srgb: bool) -> Decoded:
    bits, is_exact = samples.bits_per_sample(image, data), samples.are_read_exactly(image, data)
    pixels = np.atleast_3d(_pixels(image, data, srgb))
    return Decoded(
        pixels,
        (pixels.shape[1], pixels.shape[0]),
        orientation_of(image),
        _is_lossy(image, data),
        notes=page_notes(image),
        bits=bits,
        is_exact=is_exact or (bits == 16 and pixels.dtype == np.uint16),
    )


def _pixels(image: ImageFile.ImageFile, data: bytes, srgb: bool) -> Pixels:
    step = grey_step(image)
    profile = image.info.get("icc_profile") if srgb and image.mode[0] not in "IF" else None
    pixels: Pixels | None = None if profile else png.deep_colour(image, data)
    if pixels is None and image.mode == "F":
        pixels = np.asarray(image)
    elif pixels is None and image.mode.startswith("I"):
        pixels = np.asarray(image)
        if pixels.min() >= 0 and pixels.max() <= 65535:
            pixels = pixels.astype(np.uint16, copy=False)
    elif pixels is None and image.mode == "L" and not profile:
        pixels = np.asarray(image)
    if pixels is None:
        shown = colour.to_srgb(image, profile) if profile else image
        return np.asarray(shown.convert("RGBA" if shown.has_transparency_data else "RGB"))
    if (clear := image.info.get("transparency")) is None:
        return pixels
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    opaque = (pixels != np.asarray(clear) * step).any(axis=2, keepdims=True)
    return np.dstack([pixels, opaque.astype(pixels.dtype) * np.iinfo(pixels.dtype).max])


def _is_lossy(image: ImageFile.ImageFile, data: bytes) -> bool:
    if image.format == "WEBP":  # the first picture chunk is "VP8 " if lossy and "VP8L" if not
        lossy, lossless = data.find(b"VP8 "), data.find(b"VP8L")
        return lossy >= 0 and not 0 <= lossless < lossy
    return image.format in ("JPEG", "MPO", "AVIF", "HEIF")
