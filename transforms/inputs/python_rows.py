"""Rows and values that come from Python objects, such as the elements of a PCollection."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ...common.errors import UsageError
from ...common.text import tidy
from ..core.cells import Embedded
from ..core.source import Piece, SourceInfo, SourceRow

_MODES_THAT_PNG_LACKS = ("CMYK", "F", "I", "LAB")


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
        raise UsageError(f"a row is a dict, a named tuple or a beam.Row, not {type(row).__name__}.")
    return {tidy(name): plain_value(value) for name, value in mapping.items()}


@dataclass(frozen=True)
class SampleRowsSource:
    """A few rows like those of a user's PCollection, from which to infer its columns."""

    info: SourceInfo
    rows: tuple[dict[str, object], ...]

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow]:
        for row in self.rows:
            yield SourceRow(None, dict(row))


def open_sample(sample: Sequence[object]) -> SampleRowsSource:
    rows = tuple(map(cells_of, sample))
    fields = tuple(dict.fromkeys(name for row in rows for name in row))
    return SampleRowsSource(SourceInfo("rows", os.getcwd(), fields), rows)
