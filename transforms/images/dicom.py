"""One DICOM frame, as a viewer shows it. None of its tags leaves this module."""

import io
from typing import Any

import numpy as np

from ...common.errors import BadRow
from ...common.messages import Message
from ...records.geometry import Pixels, Size
from . import colour, jpeg, samples, science, topics
from .decode import Decoded, check_size
from .levels import with_levels
from .windows import NeedsWindow, Window, in_window

SIGNATURE_END = 132  # So many bytes of a file tell whether it is DICOM.
_INVERTED, _GREY, _PALETTE = "MONOCHROME1", "MONOCHROME2", "PALETTE COLOR"


def is_dicom(data: bytes) -> bool:
    return data[128:SIGNATURE_END] == b"DICM"


def size_of(data: bytes) -> Size:
    with science.reading("DICOM"):
        import pydicom

        return _checked_size(pydicom.dcmread(io.BytesIO(data), stop_before_pixels=True))


def decode_dicom(data: bytes, window: Window | None, dtype: str) -> Decoded:
    """`window` takes the place of the file's own, and `dtype` is that of grey pixels."""
    with science.reading("DICOM"):
        import pydicom
        from pydicom.pixels import apply_color_lut

        file = pydicom.dcmread(io.BytesIO(data))
        size = _checked_size(file)
        for keyword in ("RescaleSlope", "RescaleIntercept"):
            if keyword in file and file[keyword].is_empty:
                del file[keyword]
        stored = _stored_values(file)
        if stored.shape[1::-1] != size:
            raise BadRow.of("dicom-size-differs", "the file is damaged: its pixels are not of the size that it states")
        if file.PhotometricInterpretation in (_INVERTED, _GREY):
            return _as_grey(file, stored.reshape(*stored.shape[:2], 1), window, dtype)
        if file.PhotometricInterpretation == _PALETTE:
            stored = apply_color_lut(stored, file)
        elif file.BitsStored not in (8, 16) and not window:
            stored = in_window(stored, (0, 2**file.BitsStored - 1), dtype)
        return with_levels(Decoded(colour.to_channels(stored, 3), size), window, dtype)


def _checked_size(file: Any) -> Size:
    if (frames := int(file.get("NumberOfFrames") or 1)) > 1:
        raise samples.not_one_image(f"the DICOM file has {frames:,} frames")
    if "Rows" not in file:
        raise BadRow.of(
            "dicom-without-image", "the DICOM file holds no image: it is truncated, or is another kind of document"
        )
    size = int(file.Columns), int(file.Rows)
    check_size(size)
    return size


def _stored_values(file: Any) -> Pixels:
    """pydicom would decode with whichever plug-in is installed. imagecodecs gives every machine the same pixels."""
    import imagecodecs
    from pydicom import uid
    from pydicom.encaps import get_frame

    syntax = file.file_meta.TransferSyntaxUID
    if syntax in uid.JPEGTransferSyntaxes:
        frame = get_frame(file.PixelData, 0, number_of_frames=1)
        if syntax == uid.JPEGBaseline8Bit:
            jpeg.decode_checked(frame, "GRAY", {})  # imagecodecs would fill a damaged part with grey.
        is_rgb = file.PhotometricInterpretation == "RGB" and b"JFIF" not in frame[:20]
        values: Pixels = imagecodecs.jpeg_decode(frame, colorspace="RGB" if is_rgb else None)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(get_frame(file.PixelData, 0, number_of_frames=1))
    elif syntax in uid.JPEG2000TransferSyntaxes:
        values = imagecodecs.jpeg2k_decode(get_frame(file.PixelData, 0, number_of_frames=1))
    else:
        values = file.pixel_array
        if values.ndim > 2 + (file.SamplesPerPixel > 1):
            raise samples.not_one_image(f"the DICOM file has {len(values):,} frames")
        return np.asarray(values)
    # A codec knows neither the sign of the values, nor that their highest bits may hold something else.
    values = values.astype(f"{'i' if file.PixelRepresentation else 'u'}{file.BitsAllocated // 8}", copy=False)
    unused_bits = file.BitsAllocated - file.BitsStored
    values = values << unused_bits >> unused_bits
    if file.PhotometricInterpretation.startswith("YBR_FULL") and syntax not in uid.JPEGTransferSyntaxes:
        from pydicom.pixels import convert_color_space

        return np.asarray(convert_color_space(values, "YBR_FULL", "RGB"))
    return np.asarray(values)


def _as_grey(file: Any, stored: Pixels, window: Window | None, dtype: str) -> Decoded:
    from pydicom.pixels import apply_modality_lut

    # Each value is mapped once, and the pixels are then looked up, which is several times as fast.
    uses_table = stored.itemsize <= 2
    levels = np.arange(int(stored.min()), int(stored.max()) + 1) if uses_table else stored
    real = apply_modality_lut(levels, _group(file, "PixelValueTransformationSequence"))
    notes: tuple[Message, ...] = ()
    shown = in_window(real, window, dtype) if window else _in_own_window(file, real, dtype)
    if shown is None:
        shown = in_window(real, _whole_range(file, real, dtype), dtype)
        notes = (topics.WHOLE_RANGE,) if file.BitsStored > 8 else ()
    if file.PhotometricInterpretation == _INVERTED:
        shown = np.iinfo(dtype).max - shown
    if uses_table:
        table = np.zeros(2**16, dtype)
        table[levels] = shown  # A negative value counts from the end, both here and below.
        shown = table.take(stored)
    return Decoded(shown, (stored.shape[1], stored.shape[0]), notes=notes)


def _group(file: Any, sequence: str) -> Any:
    """An enhanced file keeps its rescaling and its window in functional groups."""
    for groups in (file.get("PerFrameFunctionalGroupsSequence"), file.get("SharedFunctionalGroupsSequence")):
        if groups and groups[0].get(sequence):
            return groups[0].get(sequence)[0]
    return file


def _in_own_window(file: Any, real: Pixels, dtype: str) -> Pixels | None:
    """Applies the file's first VOI table or window, if it has one, as section C.11.2 of the standard's part 3 says."""
    from pydicom.pixels import apply_voi

    tags = _group(file, "FrameVOILUTSequence")
    if tables := tags.get("VOILUTSequence"):
        bits = tables[0].LUTDescriptor[2]
        return in_window(apply_voi(np.rint(real).astype(np.int64), tags), (0, 2**bits - 1), dtype)
    if tags.get("WindowCenter") is None or tags.get("WindowWidth") is None:
        return None
    centre, width = (float(np.ravel(each)[0]) for each in (tags.WindowCenter, tags.WindowWidth))
    if not width > 0:
        return None
    function = tags.get("VOILUTFunction")
    if function == "SIGMOID":
        return in_window(1 / (1 + np.exp(-4 * (real - centre) / width)), (0, 1), dtype)
    if function != "LINEAR_EXACT":
        centre, width = centre - 0.5, max(width - 1, 1e-6)
    return in_window(real, (centre - width / 2, centre + width / 2), dtype)


def _whole_range(file: Any, real: Pixels, dtype: str) -> Window:
    """The range of the file's bits. It can replace a window only if a scanner is likely to use all of it."""
    if tables := file.get("ModalityLUTSequence"):
        return 0, 2 ** tables[0].LUTDescriptor[2] - 1
    tags = _group(file, "PixelValueTransformationSequence")
    is_measurement = (tags.get("RescaleSlope", 1), tags.get("RescaleIntercept", 0)) != (1, 0)
    if is_measurement or file.get("Modality") == "CT" or file.get("PixelRepresentation") != 0:
        raise NeedsWindow.for_values(real)
    if file.BitsStored > (16 if dtype == "uint16" else 15):
        raise NeedsWindow.for_values(real)
    return 0, 2**file.BitsStored - 1
