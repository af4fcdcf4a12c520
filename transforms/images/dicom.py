"""One DICOM frame, as a viewer shows it. None of its tags leaves this module."""

import io
import struct
from typing import Any

import numpy as np

from ...common.errors import BadRow
from ...common.messages import Message
from ...records.geometry import Pixels, Size
from . import colour, dicom_codecs, samples, science, topics
from .decode import Decoded, check_size
from .levels import fits_8_bits, with_levels
from .windows import NeedsWindow, Window, in_window

SIGNATURE_END = 132  # So many bytes of a file tell whether it is DICOM.
_INVERTED, _GREY, _PALETTE = "MONOCHROME1", "MONOCHROME2", "PALETTE COLOR"
# Without a preamble, a file starts with one of its first tags: a group's length, or one that nearly every image has.
_FIRST_TAGS = tuple(struct.pack("<HH", *tag) for tag in ((2, 0), (8, 0), (8, 5), (8, 8), (8, 0x12), (8, 0x16)))


def is_dicom(data: bytes) -> bool:
    return data[128:SIGNATURE_END] == b"DICM" or data.startswith(_FIRST_TAGS)


def _read(data: bytes, stop_before_pixels: bool = False) -> Any:
    import pydicom
    from pydicom import uid

    file = pydicom.dcmread(io.BytesIO(data), stop_before_pixels=stop_before_pixels, force=True)
    if "TransferSyntaxUID" not in file.file_meta:
        is_implicit, _ = file.original_encoding
        file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
    return file


def size_of(data: bytes) -> Size:
    with science.reading("DICOM"):
        return _checked_size(_read(data, stop_before_pixels=True))


def patient_id(data: bytes) -> str:
    """It is empty for any other kind of file."""
    if not is_dicom(data):
        return ""
    with science.reading("DICOM"):
        return str(_read(data, stop_before_pixels=True).get("PatientID") or "").strip()


def decode_dicom(data: bytes, window: Window | None, dtype: str) -> Decoded:
    """`window` takes the place of the file's own, and `dtype` is that of grey pixels."""
    with science.reading("DICOM"):
        file = _read(data)
        size = _checked_size(file)
        stored, photometric = _stored_values(file)
        if photometric in (_INVERTED, _GREY):
            return _as_grey(file, np.atleast_3d(stored), window, dtype)
        if photometric == _PALETTE:
            return Decoded(_palette_colours(file, stored), size)
        if photometric != "RGB":
            text = "its colours are {photometric}, which is not read"
            raise BadRow.of("dicom-colours", text, "Save such files as RGB.", photometric=photometric)
        return with_levels(Decoded(stored, size, bits=file.BitsStored), window, dtype)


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


def _stored_values(file: Any) -> tuple[Pixels, str]:
    """The values, and their photometric interpretation once pydicom has turned YCbCr into RGB."""
    dicom_codecs.check_frame(file)
    is_shifted = (file.get("HighBit") or 0) >= (file.get("BitsStored") or file.BitsAllocated)
    if is_shifted and not file.file_meta.TransferSyntaxUID.is_encapsulated:
        text = "its HighBit, {high}, puts its {bits} bits at another place than the standard allows"
        remedy = "Save such files again with a DICOM tool, or correct that tag if it is wrong."
        raise BadRow.of("dicom-high-bit", text, remedy, high=file.HighBit, bits=file.BitsStored)
    values, described = dicom_codecs.decoder_for(file.file_meta.TransferSyntaxUID).as_array(file)
    if values.ndim > 2 + (file.SamplesPerPixel > 1):
        raise samples.not_one_image(f"the DICOM file has {len(values):,} frames")
    return values.astype(values.dtype.name, copy=False), str(described["photometric_interpretation"])


def _looked_up(values: Pixels, descriptor: Any, data: Any, file: Any) -> Pixels:
    """pydicom's own look-up keeps its index in the table's dtype, so it wraps in a long table of 8-bit entries."""
    count, first = descriptor[0] or 2**16, descriptor[1]
    if isinstance(data, bytes):
        word = "<u2" if file.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
        data = np.frombuffer(data, np.uint8 if len(data) < 2 * count else word)
    table = np.array(data, np.uint16, ndmin=1)
    if len(table) < count:
        table = table.astype("<u2").view(np.uint8)  # Each word holds two entries.
    return np.asarray(table[np.clip(values.astype(np.int64) - first, 0, count - 1)])


def _palette_colours(file: Any, stored: Pixels) -> Pixels:
    from pydicom.pixels import apply_color_lut

    if "RedPaletteColorLookupTableData" not in file:
        return colour.to_channels(apply_color_lut(stored, file), 3)  # The palette is in segments.
    descriptor = file.RedPaletteColorLookupTableDescriptor
    every_index = np.arange(descriptor[0] or 2**16) + descriptor[1]
    tables = [file[f"{name}PaletteColorLookupTableData"].value for name in ("Red", "Green", "Blue")]
    # Entries of 8 bits may lie in words of 16, whatever the descriptor says.
    has_8_bits = all(_looked_up(every_index, descriptor, table, file).max() <= 255 for table in tables)
    colours = np.dstack([_looked_up(stored, descriptor, table, file) for table in tables])
    return colours.astype(np.uint8 if has_8_bits else np.uint16)


def _rescaling(file: Any) -> tuple[float, float]:
    """The slope and the intercept. Either may be absent or blank."""
    tags = _group(file, "PixelValueTransformationSequence")
    return float(tags.get("RescaleSlope") or tags.get("DoseGridScaling") or 1), float(tags.get("RescaleIntercept") or 0)


def _real_values(file: Any, stored: Pixels) -> Pixels:
    if tables := file.get("ModalityLUTSequence"):
        return _looked_up(stored, tables[0].LUTDescriptor, tables[0].LUTData, file)
    slope, intercept = _rescaling(file)
    return stored * slope + intercept


def _as_grey(file: Any, stored: Pixels, window: Window | None, dtype: str) -> Decoded:
    # Each value is mapped once, and the pixels are then looked up, which is several times as fast.
    uses_table = stored.itemsize <= 2
    levels = np.arange(int(stored.min()), int(stored.max()) + 1) if uses_table else stored
    real = _real_values(file, levels)
    notes: tuple[Message, ...] = ()
    has_only_8_bits = stored.dtype.kind == "u" and file.BitsStored <= 8 and np.array_equal(real, levels)
    if window and has_only_8_bits and not fits_8_bits(window):
        window, notes = None, (topics.NOT_WINDOWED,)
    shown = in_window(real, window, dtype) if window else _in_own_window(file, real, dtype)
    if shown is None:
        shown = in_window(real, _whole_range(file, real, dtype), dtype)
        notes += (topics.WHOLE_RANGE,) if file.BitsStored > 8 else ()
    if file.PhotometricInterpretation == _INVERTED or file.get("PresentationLUTShape") == "INVERSE":
        shown = np.iinfo(dtype).max - shown
    if (padding := file.get("PixelPaddingValue")) is not None:
        limit = file.get("PixelPaddingRangeLimit")
        low, high = sorted((padding, padding if limit is None else limit))
        shown[(levels >= low) & (levels <= high)] = 0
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
    tags = _group(file, "FrameVOILUTSequence")
    if tables := tags.get("VOILUTSequence"):
        descriptor = tables[0].LUTDescriptor
        shown = _looked_up(np.rint(real), descriptor, tables[0].LUTData, file)
        return in_window(shown, (0, 2 ** descriptor[2] - 1), dtype)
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
    is_measurement = _rescaling(file) != (1, 0)
    if is_measurement or file.get("Modality") == "CT" or file.get("PixelRepresentation") != 0:
        raise NeedsWindow.for_values(real)
    # A JPEG 2000 stream may have more bits than its file states.
    bits = file.BitsStored if real.max() < 2**file.BitsStored else file.BitsAllocated
    if bits > (16 if dtype == "uint16" else 15):
        raise NeedsWindow.for_values(real)
    return 0, 2**bits - 1
