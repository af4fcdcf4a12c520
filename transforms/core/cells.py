"""The values that a row's cells hold. Each type is tagged, so a cell is never told by being a list or a dict."""

from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...records.tiles import Tile
from . import names
from .objects import Objects

Array = NDArray[Any]
WHOLE_FILE = -1


class _Tagged(msgspec.Struct, array_like=True, tag=True, gc=False):
    pass


class FileRef(_Tagged):
    """Where a picture or an array is, in place of its bytes."""

    name: str  # What the input calls it.
    path: str
    offset: int = 0
    length: int = WHOLE_FILE
    version: str = ""  # It changes when the file does, and is empty until the file has been found.
    dtype: str = ""  # It is set when the bytes are bare values, and not a file with a header.
    shape: tuple[int, ...] = ()
    spilled: bool = False  # The bytes are in the work folder, and `version` is their hash.
    digest: str = ""  # It identifies an embedded file, whose name may be anything.
    is_record: bool = False  # The bytes are one frame of a TFRecord file, and `version` is its CRC.
    tile: Tile | None = None  # The cell stands for only this part of the picture.

    @property
    def whole_file(self) -> tuple[str, int, str]:
        """It is the same for all tiles of one scene."""
        return self.path, self.offset, self.version


class InlineArray(_Tagged):
    """An array that travels with its row."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes

    @classmethod
    def of(cls, array: Array) -> Self:
        return cls(array.dtype.str, array.shape, array.tobytes())

    def to_numpy(self) -> Array:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


class RawList(_Tagged):
    """A list as the input gave it, before its column has read it."""

    items: list[object]


class Label(_Tagged):
    name: str


class Labels(_Tagged, omit_defaults=True, repr_omit_defaults=True):
    names: list[str]
    dropped: tuple[str, ...] = ()  # Why each of the row's other labels is left out.


class ObjectsCell(_Tagged):
    objects: Objects


Cell = None | bool | int | float | str | FileRef | InlineArray | RawList | Label | Labels | ObjectsCell


class Embedded(NamedTuple):
    """A file's bytes inside a table. They go to the work folder, and the row gets a `FileRef`."""

    data: bytes
    name: str = ""


def to_plain(cell: Cell) -> object:
    """A cell as an ordinary Python value.

    A row with neither a file nor a line is known by the text of these values, so their form is part of the format.
    """
    match cell:
        case FileRef(name) | Label(name):
            return name
        case Labels(names):
            return names
        case RawList(items):
            return items
        case ObjectsCell(objects):
            return objects.to_plain()
        case InlineArray():
            return {"values": cell.to_numpy().ravel().tolist(), "shape": cell.shape}
    return cell


def is_in_array_file(value: object) -> bool:
    """Whether a value of an array column leads to a file, and does not hold the numbers itself."""
    return isinstance(value, FileRef | Embedded) or (isinstance(value, str) and names.is_array_file(value))
