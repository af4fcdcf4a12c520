"""Rows and values that come from Python objects, such as the elements of a PCollection."""

import io
import os
from collections.abc import Mapping
from functools import lru_cache

import msgspec
import numpy as np
from PIL import Image

from ...common.errors import UsageError
from ...common.text import tidy
from .cells import Embedded, FileRef
from .references import ImageRef

_BYTES_PER_ROW = 6000
_MODES_THAT_PNG_LACKS = ("CMYK", "F", "I", "LAB")
_tidy_name = lru_cache(maxsize=4096)(tidy)  # Every row has the same few keys.


def plain_value(value: object) -> object:
    """A Python value as one of those that a source may give."""
    if isinstance(value, Mapping) and value.keys() in ({"bytes", "path"}, {"bytes"}):  # Hugging Face's images.
        return value.get("path") if value["bytes"] is None else Embedded(value["bytes"], value.get("path") or "")
    if isinstance(value, Image.Image):
        file = io.BytesIO()
        value.save(file, "TIFF" if value.mode in _MODES_THAT_PNG_LACKS else "PNG", exif=value.getexif())
        return Embedded(file.getvalue())
    if isinstance(value, bytes | bytearray):
        return Embedded(bytes(value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype.kind in "OU"):
        return value.tolist()
    return list(value) if isinstance(value, tuple) and not isinstance(value, Embedded) else value


def cells_of(row: object) -> dict[str, object]:
    mapping = row._asdict() if hasattr(row, "_asdict") else row
    if not isinstance(mapping, Mapping):
        raise UsageError(f"a row must be a dict, a named tuple or a beam.Row, not {type(row).__name__}.")
    return {_tidy_name(name): value if type(value) is str else plain_value(value) for name, value in mapping.items()}


def without_references(cells: Mapping[str, object]) -> dict[str, object]:
    """Replaces each `ImageRef` with the file that it stands for."""
    return {name: _referred_to(value) if isinstance(value, ImageRef) else value for name, value in cells.items()}


def _referred_to(reference: ImageRef) -> FileRef | Embedded | None:
    # Checking fills in a FileRef, and the user's own must stay as it is.
    if isinstance(reference.content, FileRef):
        return msgspec.structs.replace(reference.content, name=reference.name)
    return Embedded(reference.content.data, reference.name) if reference.content else None


def approximate_bytes(row: object) -> int:
    """How much memory an element takes while it waits to be packed."""
    return _BYTES_PER_ROW + _bytes_in(row._asdict() if hasattr(row, "_asdict") else row)


def _bytes_in(value: object) -> int:
    if isinstance(value, ImageRef):
        return _bytes_in(value.content)
    if isinstance(value, Embedded):
        return len(value.data)
    if isinstance(value, Mapping):
        return sum(map(_bytes_in, value.values()))
    if isinstance(value, Image.Image):
        return value.width * value.height * len(value.getbands())
    if isinstance(value, np.ndarray):
        return value.nbytes
    return len(value) if isinstance(value, str | bytes | bytearray | list) else 0
