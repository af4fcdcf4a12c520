"""What the header of any image says, and decoding the largest, which are going to be cut into tiles."""

from PIL import ImageFile

from ...common import limits
from ...records.geometry import Pixels, Size
from . import dicom, jpeg, science, tiff, tiff_pictures
from .decode import AllPixels, Decoded, check_size, decode, opened, orientation_of
from .levels import from_array

_LARGE_PIXELS = 100_000_000  # Pillow and the quick PNG decoder hold several copies of an image.


def size_and_orientation(source: bytes | Pixels) -> tuple[Size, int]:
    """The size is as stored. The start of a file is nearly always enough."""
    if not isinstance(source, bytes):
        size = from_array(source).size
        check_size(size, limit=limits.SCENE_PIXELS)
        return size, 1
    if dicom.is_dicom(source):
        return dicom.size_of(source), 1
    if tiff.is_tiff(source):
        return tiff.size_and_orientation(source, True, limits.SCENE_PIXELS)
    with opened(source, limits.SCENE_PIXELS) as image:
        return image.size, _orientation(image)


def mode_of(data: bytes) -> str:
    """Pillow's name for a file's kind of pixels, without its bit depth."""
    if tiff.is_tiff(data):
        return tiff_pictures.mode_of(data)
    with opened(data, limits.SCENE_PIXELS) as image:
        return image.mode.partition(";")[0]


def _orientation(image: ImageFile.ImageFile) -> int:
    # Pillow would decode a whole PNG to look for an orientation behind its pixels.
    return 1 if image.format == "PNG" and "exif" not in image.info else orientation_of(image)


def decode_scene(data: bytes, srgb: bool) -> Decoded:
    """A large JPEG, PNG or TIFF takes no more memory than its file and its pixels."""
    if tiff.is_tiff(data):
        return tiff_pictures.decode_picture(data, srgb, limits.SCENE_PIXELS)
    with opened(data, limits.SCENE_PIXELS) as image:
        is_large = image.width * image.height > _LARGE_PIXELS and not (srgb and image.info.get("icc_profile"))
        decoded = _decode_in_place(image, data) if is_large else None
    decoded_or_checked = decoded or decode(data, AllPixels(), srgb)
    assert isinstance(decoded_or_checked, Decoded)
    return decoded_or_checked


def _decode_in_place(image: ImageFile.ImageFile, data: bytes) -> Decoded | None:
    """Returns None for a format or a colour space that only Pillow reads."""
    if image.format == "PNG":
        with science.reading("a PNG"):
            import imagecodecs

            return from_array(imagecodecs.png_decode(data))._replace(orientation=_orientation(image))
    if image.format in ("JPEG", "MPO") and image.mode in ("L", "RGB"):
        checked = jpeg.decode_checked(data, "GRAY" if image.mode == "L" else "RGB", {})
        return Decoded(checked.pixels, image.size, _orientation(image), lossy=True) if checked else None
    return None
