"""A plug-in for pydicom that decodes compressed frames with imagecodecs.

pydicom would use whichever of its own plug-ins is installed, and this one gives every machine the same pixels. It only
undoes the compression: pydicom itself sees to signs, unused bits and colour spaces.
"""

from functools import cache
from typing import Any

from ...common.errors import BadRow
from . import jpeg

_END_OF_IMAGE = b"\xff\xd9"  # JPEG, JPEG-LS and JPEG 2000 all end so.
_MOST_BYTES_AFTER_THE_END = 8


def is_available(syntax: str) -> bool:
    """pydicom asks this of every plug-in."""
    return True


@cache
def decoder_for(syntax: str) -> Any:
    """The decoder is a new one, so the user's own use of pydicom stays as it was."""
    from pydicom import uid
    from pydicom.pixels import get_decoder
    from pydicom.pixels.decoders.base import Decoder

    if syntax not in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes):
        return get_decoder(syntax)
    decoder = Decoder(uid.UID(syntax))
    decoder.add_plugin("imagecodecs", (__name__, decode_frame.__name__))
    return decoder


def check_frame(file: Any) -> None:
    """The codecs fill in what a frame lacks, and pydicom would wrap a plug-in's own error in one of its own."""
    from pydicom import uid
    from pydicom.encaps import get_frame

    syntax = file.file_meta.TransferSyntaxUID
    if not syntax.is_encapsulated or syntax == uid.RLELossless:
        return
    frame = get_frame(file.PixelData, 0, number_of_frames=1)
    if _END_OF_IMAGE not in frame.rstrip(b"\0")[-_MOST_BYTES_AFTER_THE_END:]:
        raise BadRow.of("truncated", "the file is truncated")
    if syntax in uid.JPEGTransferSyntaxes and file.BitsAllocated == 8:
        jpeg.decode_checked(frame, "GRAY" if file.SamplesPerPixel == 1 else "RGB", {})


def decode_frame(frame: bytes, runner: Any) -> bytearray:
    """`runner` is pydicom's `DecodeRunner`, which is told how the returned bytes are laid out."""
    import imagecodecs
    from pydicom import uid

    if runner.transfer_syntax in uid.JPEGTransferSyntaxes:
        # With one colour space on both sides, libjpeg converts nothing.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        values = imagecodecs.jpeg_decode(frame, colorspace=space, outcolorspace=space)
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(frame)
    else:
        values = imagecodecs.jpeg2k_decode(frame)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")  # The codec has undone that transform.
    if values.shape == (3, runner.rows, runner.columns) and values.shape[:2] != (runner.rows, runner.columns):
        values = values.transpose(1, 2, 0)
    if values.shape[:2] != (runner.rows, runner.columns):
        raise ValueError("its pixels are not of the size that it states")
    runner.set_option("planar_configuration", 0)
    return bytearray(values.astype(runner.pixel_dtype, copy=False).tobytes())
