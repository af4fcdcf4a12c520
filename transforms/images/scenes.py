"""Images that are going to be cut into tiles: their size before they are decoded, and decoding the largest."""

from PIL import ImageFile
from PIL.TiffImagePlugin import PHOTOMETRIC_INTERPRETATION, TiffImageFile

from ...common import limits
from ...records.geometry import Pixels, Size, turned
from . import dicom, jpeg, samples, science, tiff
from .decode import AllPixels, Decoded, check_size, decode, opened, orientation_of
from .levels import from_array

_LARGE_PIXELS = 100_000_000  # Pillow and the quick PNG decoder hold several copies of an image.
_PLAIN_MODES = ("L", "RGB", "RGBA", "I;16", "F")
_GREY, _RGB = 1, 2  # As a TIFF names them.


def size_and_orientation(source: bytes | Pixels) -> tuple[Size, int]:
    """The size is as stored. The start of a file is nearly always enough."""
    if not isinstance(source, bytes):
        size = from_array(source).size
        check_size(size, limit=limits.SCENE_PIXELS)
        return size, 1
    if dicom.is_dicom(source):
        return dicom.size_of(source), 1
    with opened(source, limits.SCENE_PIXELS) as image:
        orientation = _orientation(image)
        return (turned(image.size, orientation) if image.format == "TIFF" else image.size), orientation


def _orientation(image: ImageFile.ImageFile) -> int:
    # Pillow would decode a whole PNG to look for an orientation behind its pixels.
    return 1 if image.format == "PNG" and "exif" not in image.info else orientation_of(image)


def decode_scene(data: bytes, srgb: bool) -> Decoded:
    """A large JPEG, PNG or TIFF takes no more memory than its file and its pixels."""
    with opened(data, limits.SCENE_PIXELS) as image:
        is_large = image.width * image.height > _LARGE_PIXELS and not (srgb and image.info.get("icc_profile"))
        decoded = _decode_in_place(image, data) if is_large else None
    decoded_or_checked = decoded or decode(data, AllPixels(), srgb)
    assert isinstance(decoded_or_checked, Decoded)
    return decoded_or_checked


def _decode_in_place(image: ImageFile.ImageFile, data: bytes) -> Decoded | None:
    """Returns None for a format or a colour space that only Pillow reads."""
    if image.format == "PNG":
        with science.reading("so large a PNG"):
            import imagecodecs

            return from_array(imagecodecs.png_decode(data))._replace(orientation=_orientation(image))
    if image.mode not in _PLAIN_MODES:
        return None
    if image.format in ("JPEG", "MPO"):
        checked = jpeg.decode_checked(data, "GRAY" if image.mode == "L" else "RGB", {})
        return Decoded(checked.pixels, image.size, _orientation(image), lossy=True) if checked else None
    if isinstance(image, TiffImageFile):
        is_jpeg = "jpeg" in str(image.info.get("compression"))
        if is_jpeg or image.tag_v2.get(PHOTOMETRIC_INTERPRETATION) in (_GREY, _RGB):
            whole = tiff.decode_tiff(data, bands_first=False, most_pixels=limits.SCENE_PIXELS)
            pixels = whole.pixels[:, :, : len(image.getbands())]
            return whole._replace(pixels=pixels, bands_left_out=samples.bands_left_out(image))
    return None
