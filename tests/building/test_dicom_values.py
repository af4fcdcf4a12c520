"""DICOM in every compression gives the values that went in, and uncommon tags mean what the standard says."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import encaps, uid
from pydicom.pixels import convert_color_space
from shardwright.common.errors import BadRow
from shardwright.transforms.images import dicom

RAMP = (np.arange(256).reshape(16, 16) * 16).astype(np.uint16)
SIGNED = RAMP.astype(np.int16) - 2048
CODECS = {
    uid.JPEGLosslessSV1: lambda values, bits: imagecodecs.jpeg8_encode(values, lossless=True, bitspersample=bits),
    uid.JPEGLSLossless: lambda values, bits: imagecodecs.jpegls_encode(values),
    uid.JPEG2000Lossless: lambda values, bits: imagecodecs.jpeg2k_encode(
        values, 0, codecformat="j2k", bitspersample=bits
    ),
}


def file_of(values, bits, photometric="MONOCHROME2", syntax=None, frame=None, **tags):
    file = pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3"
    file.set_pixel_data(values, photometric, bits)
    if syntax:
        file.file_meta.TransferSyntaxUID, file.PixelData = syntax, encaps.encapsulate([bytes(frame)])
        file["PixelData"].VR, file["PixelData"].is_undefined_length = "OB", True
    for name, value in tags.items():
        setattr(file, name, value)
    file.save_as(stream := io.BytesIO(), enforce_file_format=True)
    return stream.getvalue()


def shown(file, window=None, dtype="uint8"):
    return dicom.decode_dicom(file, window, dtype).pixels.squeeze()


@pytest.mark.parametrize("syntax", CODECS)
@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("is_signed", [False, True])
def test_lossless_frames_give_their_values_and_cut_ones_are_bad(syntax, bits, is_signed):
    size, low = 1 if bits == 8 else 2, -(2 ** (bits - 1)) if is_signed else 0
    values = np.random.default_rng(0).integers(low, low + 2**bits, (16, 20)).astype(f"{'ui'[is_signed]}{size}")
    unsigned = values.view(f"u{size}")
    frame = CODECS[syntax](unsigned if syntax == uid.JPEGLSLossless else unsigned & (2**bits - 1), bits)
    top = 255 if bits == 8 else 65535
    found = shown(file_of(values, bits, syntax=syntax, frame=frame), (low, low + top), f"uint{8 * size}")
    assert (found == values.astype(int) - low).all()
    with pytest.raises(BadRow, match="truncated"):
        shown(file_of(values, bits, syntax=syntax, frame=frame[: len(frame) // 2]), (0, 1))


def test_a_streams_own_precision_counts():
    frame = CODECS[uid.JPEG2000Lossless](RAMP * 16, 16)
    assert (shown(file_of(RAMP, 12, syntax=uid.JPEG2000Lossless, frame=frame), dtype="uint16") == RAMP * 16).all()
    frame = CODECS[uid.JPEG2000Lossless](SIGNED.view("u2") & 0x1FFF, 13)
    file = file_of(SIGNED, 16, syntax=uid.JPEG2000Lossless, frame=frame)
    assert (shown(file, (-2048, 65535 - 2048), "uint16") == RAMP).all()


def test_lossless_ycbcr_becomes_rgb():
    rgb = np.full((8, 8, 3), (200, 30, 60), np.uint8)
    ycbcr = convert_color_space(rgb, "RGB", "YBR_FULL")
    # The encoder marks its components as red, green and blue, where a scanner numbers them.
    frame = bytes(imagecodecs.jpeg8_encode(ycbcr, lossless=True))
    frame = frame[:2] + frame[18:].replace(b"R\x11\0G\x11\0B", b"\1\x11\0\2\x11\0\3").replace(b"R\0G\0B", b"\1\0\2\0\3")
    found = shown(file_of(ycbcr, 8, "YBR_FULL", uid.JPEGLosslessSV1, frame))
    assert np.abs(found.astype(int) - rgb).max() <= 1


def test_a_long_table_of_8_bit_entries_does_not_wrap():
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [4096, 0, 8])
    table.add_new("LUTData", "US", (np.arange(4096) // 16).tolist())
    assert (shown(file_of(RAMP, 12, VOILUTSequence=[table])) == RAMP // 16).all()


@pytest.mark.parametrize("window", [None, (-160, 240)])
def test_a_palette_of_8_bits_in_words_keeps_its_colours(window):
    tags = {}
    for name in ("Red", "Green", "Blue"):
        tags[f"{name}PaletteColorLookupTableDescriptor"] = [256, 0, 8]
        tags[f"{name}PaletteColorLookupTableData"] = np.arange(256, dtype="<u2").tobytes()
    indexes = (RAMP // 16).astype(np.uint8)
    found = shown(file_of(indexes, 8, "PALETTE COLOR", **tags), window)
    assert found.dtype == np.uint8 and (found == indexes[:, :, None]).all()


def test_a_window_for_deep_images_leaves_8_bits_alone():
    values = (RAMP // 16).astype(np.uint8)
    assert (shown(file_of(values, 8), (-160, 240)) == values).all()


@pytest.mark.parametrize(
    ("tags", "window"),
    [
        ({"RescaleSlope": None, "RescaleIntercept": -2048}, (-2048, 2032)),
        ({"RescaleSlope": 2}, (0, 8160)),
        ({"DoseGridScaling": 0.5}, (0, 2040)),
    ],
)
def test_half_a_rescaling_is_applied(tags, window):
    assert (shown(file_of(RAMP, 12, **tags), window) == RAMP // 16).all()


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_an_inverse_shape_inverts_once_and_padding_is_black(photometric):
    file = file_of(RAMP, 12, photometric, PresentationLUTShape="INVERSE", PixelPaddingValue=0)
    assert shown(file, (0, 4080)).ravel().tolist() == [0, *range(254, -1, -1)]


@pytest.mark.parametrize("is_implicit", [True, False])
def test_a_file_without_its_preamble_is_read(is_implicit):
    file = pydicom.Dataset(pydicom.dcmread(io.BytesIO(file_of(RAMP, 12))))
    pydicom.dcmwrite(
        stream := io.BytesIO(), pydicom.Dataset(dict(file.items())), implicit_vr=is_implicit, little_endian=True
    )
    assert b"DICM" not in stream.getvalue() and dicom.is_dicom(stream.getvalue())
    assert (shown(stream.getvalue(), (0, 4080)) == RAMP // 16).all()


@pytest.mark.filterwarnings("ignore")
def test_pydicoms_own_samples_have_the_values_that_it_reads():
    compared = 0
    for path in sorted((Path(pydicom.__file__).parent / "data/test_files").glob("*.dcm")):
        try:
            file = pydicom.dcmread(path)
            expected = file.pixel_array
        except Exception:
            continue
        if int(file.get("NumberOfFrames") or 1) == 1:
            found, _ = dicom._stored_values(pydicom.dcmread(path))
            assert np.abs(found.astype(int) - expected).max() <= 1, path.name
            compared += 1
    assert compared > 25


def test_bits_at_the_top_of_their_word_make_a_bad_row():
    with pytest.raises(BadRow, match="HighBit"):
        shown(file_of(RAMP << 4, 16, BitsStored=12, HighBit=15), (0, 4095))
