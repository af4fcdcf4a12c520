"""From a record to NumPy values, by the schema."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image

from ..records import example, limits, png
from ..records.schema import LABEL_KINDS, PICTURE_KINDS, UNLABELLED, Column
from ..records.text import quoted


class WrongRecord(Exception):
    """The record is not what the schema says."""


def features_of(payload: bytes) -> dict[str, example.Feature]:
    parsed = example.parse(payload)
    if parsed is None:
        raise WrongRecord("the record is not a tf.train.Example")
    return parsed.features


def stored_values(column: Column, features: Mapping[str, example.Feature]) -> dict[str, Any]:
    """The column's features by role, after checking that each is there with its type."""
    values = {}
    for role, field in column.fields().items():
        found = features.get(field.key)
        if found is None or found.type != field.type or (field.single and len(found.values) != 1):
            raise WrongRecord(
                f"{quoted(field.key)} is absent, or is not {'one' if field.single else 'a list of'} {field.type}"
            )
        values[role] = found.values[0] if field.single else found.values
    return values


def decode_row(columns: Sequence[Column], features: Mapping[str, example.Feature]) -> dict[str, Any]:
    row = {}
    for column in columns:
        try:
            row[column.name] = _decode(column, stored_values(column, features))
        except (ValueError, OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise WrongRecord(f"{quoted(column.name)} cannot be decoded: {error}") from None
    return row


def _decode(column: Column, stored: Mapping[str, Any]) -> Any:
    value = stored["value"]
    if column.kind in PICTURE_KINDS:
        shape = (stored["height"], stored["width"], stored["channels"])
        _check_shape(column, shape)
        pixels = (
            _from_bytes(value, column.dtype, shape)
            if stored["format"] == b"raw"
            else _picture(value, stored["format"], shape)
        )
        if pixels.shape != shape or pixels.dtype != column.dtype:
            raise ValueError(
                f"it is {pixels.dtype} {list(pixels.shape)}, and its record says {column.dtype} {list(shape)}"
            )
        return pixels
    if column.kind == "array":
        dimensions = tuple(stored["shape"])
        _check_shape(column, dimensions)
        return (
            _from_bytes(value, column.dtype, dimensions)
            if isinstance(value, bytes)
            else np.array(value, column.dtype).reshape(dimensions)
        )
    if column.kind in LABEL_KINDS:
        ids, least = ([value], UNLABELLED) if column.kind == "class" else (list(value), 0)
        if wrong := [label for label in ids if not least <= label < len(column.classes)]:
            raise ValueError(f"the label {wrong[0]} is not among its {len(column.classes):,} classes")
        if column.kind == "class":
            return np.int64(value)
        hot = np.zeros(len(column.classes), np.float32)
        hot[ids] = 1
        return hot
    return value.decode() if column.kind == "text" else np.int64(value) if column.kind == "int" else np.float32(value)


def _check_shape(column: Column, shape: tuple[int, ...]) -> None:
    fits = len(shape) == len(column.shape) and all(
        got >= 0 and want in (None, got) for want, got in zip(column.shape, shape, strict=True)
    )
    if not fits or math.prod(shape[:2]) > limits.RECORD_BYTES:
        raise ValueError(f"its shape is {list(shape)}, and the schema says {column.describe()}")


def _from_bytes(data: bytes, dtype: str, shape: tuple[int, ...]) -> Any:
    return np.frombuffer(data, np.dtype(dtype).newbyteorder("<")).reshape(shape).astype(dtype)


def _picture(data: bytes, format: bytes, shape: tuple[int, int, int]) -> Any:
    """The file's own size is compared with its record's before any pixel is decoded."""
    if format == b"jpeg":
        height, width, space, _ = simplejpeg.decode_jpeg_header(data)
    elif format == b"png":
        header = next(png.chunks(data), (b"", b""))[1]
        width, height = int.from_bytes(header[:4], "big"), int.from_bytes(header[4:8], "big")
    else:
        raise ValueError(f"{quoted(format)} is not a format")
    if (height, width) != shape[:2] or height * width > limits.PIXELS_PER_IMAGE:
        raise ValueError(f"it is {width}x{height}, and its record says {shape[1]}x{shape[0]}")
    if format == b"jpeg":
        return simplejpeg.decode_jpeg(data, "GRAY" if space == "Gray" else "RGB")
    image = png.open_png(data)
    deep = png.deep_colour(image, data)
    return (np.array(image) if deep is None else deep).reshape(height, width, -1)
