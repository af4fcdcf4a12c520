"""The one row that goes from reading to encoding, and how values are packed between stages."""

import hashlib
import json
import zlib
from typing import Self, TypeVar

import msgspec

from ...common.errors import BadRow, MissingFile
from .cells import Cell, FileRef

T = TypeVar("T")


class Problem(msgspec.Struct, array_like=True, frozen=True):
    """Why a row is bad."""

    reason: str
    file: str = ""  # The file at fault.
    missing: bool = False  # The file is absent, which --skip-missing forgives.

    @classmethod
    def of(cls, error: BadRow, file: str = "", column: str = "") -> Self:
        reason = f"{column}: {error}" if column else str(error)
        return cls(reason, error.file or file, isinstance(error, MissingFile))


class Row(msgspec.Struct, array_like=True):
    input: int  # The number of the input that it came from.
    position: int | None  # A text file's line, or else a row number from 1. A folder's rows have none.
    cells: list[Cell]  # One for each column. Checking replaces what was read with what the column makes of it.
    problem: Problem | None = None
    repeat: int = 0  # How many rows before it have the same first cell.
    split: str = ""
    group: str = ""  # Its cell in the column of --keep-together.
    key: str = ""  # What the row is known by, wherever its folder moves. Checking sets it.
    divided: bool = False  # --split chooses its split.

    @property
    def files(self) -> list[FileRef]:
        return [cell for cell in self.cells if isinstance(cell, FileRef)]


def _to_json(value: object) -> bytes:
    # Python's own encoder keeps NaN, huge integers, and file names that are not valid UTF-8.
    return json.dumps(msgspec.to_builtins(value, str_keys=True), separators=(",", ":"), check_circular=False).encode()


def pack(value: object) -> bytes:
    """Compressed JSON. Pickle would let whoever can write to a bucket run code in a build."""
    return zlib.compress(_to_json(value), 1)


def unpack(data: bytes, value_type: type[T]) -> T:
    return msgspec.convert(json.loads(zlib.decompress(data)), value_type, str_keys=True)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def digest_of(value: object) -> str:
    return digest(_to_json(value))
