"""One raster, from its source to what its record stores."""

import numpy as np

from ...common.errors import BadRow
from ...records.columns.raster import RASTER_DTYPES, is_data
from ...records.geometry import Geometry, Pixels, Size, pad, plan_geometry, to_upright
from . import dicom, resample, samples, scenes, tiff, tiff_no_data
from .decode import Decoded, check_size
from .kernel import EncodedImage, PictureSettings, encode
from .windows import in_window


def unnamed_shape(source: bytes | Pixels) -> tuple[int, ...]:
    """The shape of an array, or of a TIFF that is only an array. Neither says which side counts its bands."""
    if isinstance(source, bytes):
        return tiff.unnamed_shape(source) if tiff.is_tiff(source) else ()
    return source.shape if source.ndim == 3 else ()


def has_bands_first(shape: tuple[int, ...]) -> bool:
    """Two equal sides are taken for the height and the width. Failing that, the shorter end counts the bands."""
    if not shape or shape[0] == shape[1]:
        return False
    return shape[1] == shape[2] or shape[0] < shape[2]


def size_and_orientation(source: bytes | Pixels, settings: PictureSettings) -> tuple[Size, int]:
    if not isinstance(source, bytes):
        return _from_array(source, settings).size, 1
    if tiff.is_tiff(source):
        return tiff.size_and_orientation(source, settings.bands_first, settings.most_pixels)
    return scenes.size_and_orientation(source)


def load_raster(source: bytes | Pixels, settings: PictureSettings) -> Decoded:
    """The chosen bands, with their own values."""
    image = _all_bands(source, settings)
    count = image.pixels.shape[2]
    if image.pixels.dtype.name not in RASTER_DTYPES:
        raise BadRow.of("raster-dtype", "its values are {dtype}, and not real numbers", dtype=image.pixels.dtype)
    if settings.array_bands not in (0, count) and (shape := unnamed_shape(source)):
        raise BadRow.of(
            "band-order-differs",
            "its shape is {shape}, and the first arrays of its column are {order} with {bands} bands",
            "Save all arrays with the same bands, and with their sides in one order.",
            shape=list(shape),
            order="[C,H,W]" if settings.bands_first else "[H,W,C]",
            bands=settings.array_bands,
        )
    if not settings.bands:
        return image
    if max(settings.bands) > count:
        text = "{--bands} asks for band {band}, and it has only {count}"
        raise BadRow.of("band-absent", text, band=max(settings.bands), count=count)
    return image._replace(pixels=image.pixels[:, :, [band - 1 for band in settings.bands]])


def _all_bands(source: bytes | Pixels, settings: PictureSettings) -> Decoded:
    if not isinstance(source, bytes):
        return _from_array(source, settings)
    if tiff.is_tiff(source):
        with tiff.open_tiff(source) as file:
            image = tiff.read_values(file, settings.bands_first, settings.most_pixels)
        return tiff_no_data.marked_by_value(image, may_be_floats=bool(settings.window))
    if dicom.is_dicom(source):
        remedy = "Leave out {--bands}. To keep more of its range, use {--window:LOW,HIGH} with {--bit-depth:16}."
        raise BadRow.of("dicom-with-bands", "a DICOM file has no bands", remedy)
    check_size(scenes.size_and_orientation(source)[0], limit=settings.most_pixels)
    image = scenes.decode_scene(source, srgb=False)
    if not image.is_exact:
        text = "its values of {bits} bits cannot be read exactly from its format"
        raise BadRow.of("bands-inexact", text, "Convert such files to TIFF.", bits=image.bits)
    return image


def _from_array(array: Pixels, settings: PictureSettings) -> Decoded:
    if array.ndim not in (2, 3):
        raise samples.not_one_image(f"the array has the shape {list(array.shape)}")
    pixels = np.moveaxis(array, 0, 2) if array.ndim == 3 and settings.bands_first else np.atleast_3d(array)
    size = pixels.shape[1], pixels.shape[0]
    check_size(size if pixels.size else (0, 0), limit=settings.most_pixels)
    return Decoded(pixels, size, no_data=settings.no_data)


def store_raster(image: Decoded, settings: PictureSettings) -> EncodedImage:
    geometry = plan_geometry(image.size, 1 if settings.ignore_exif else image.orientation, settings.resize)
    check_size(geometry.canvas, "resized, the image would have")
    pixels, no_data = to_upright(image.pixels, geometry.orientation), image.no_data
    if pixels.shape[2] != settings.channels or (pixels.dtype.name != settings.dtype and not settings.window):
        raise BadRow.of(
            "bands-differ",
            "it has {count} bands of {dtype}, and the first files of its column give {wanted} of {wanted_dtype}",
            "Build such files into a dataset of their own.",
            count=pixels.shape[2],
            dtype=pixels.dtype.name,
            wanted=settings.channels,
            wanted_dtype=settings.dtype,
        )
    pixels = _scaled(pixels, geometry, no_data)
    if settings.window:
        has_data = is_data(pixels, no_data)
        pixels = in_window(pixels, settings.window, settings.dtype)
        pixels, no_data = np.maximum(pixels, 1) * has_data, 0.0
    data = encode(pad(pixels, geometry.canvas, no_data or 0), "raw")
    shape = (*geometry.canvas[::-1], settings.channels)
    return EncodedImage(data, "raw", shape, geometry, image.notes, image.orientation, no_data=no_data)


def _scaled(pixels: Pixels, geometry: Geometry, no_data: float | None) -> Pixels:
    """A pixel is no-data if the nearest original is, and otherwise a weighted mean of the data around it."""
    box, size = geometry.box, geometry.scaled
    if box[2:] == size and box[0] % 1 == box[1] % 1 == 0:
        return resample.smooth(pixels, box, size)  # It only crops.
    scaled = resample.nearest(pixels, box, size)
    for index in range(pixels.shape[2]):
        band, result = pixels[:, :, index], scaled[:, :, index]
        has_data = is_data(band, no_data)
        means = resample.linear(np.where(has_data, band, 0), box, size)
        if not has_data.all():
            means /= np.maximum(resample.linear(has_data, box, size), 1e-300)
        means = (means if band.dtype.kind == "f" else np.rint(means)).astype(band.dtype)
        # A mean that happens to be the no-data value gives way to the nearest original too.
        np.copyto(result, means, where=is_data(result, no_data) & is_data(means, no_data))
    return scaled
