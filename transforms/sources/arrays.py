""".npy and .npz files: never unpickled, and never loaded whole."""

import io
import math
import re
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ...records import limits, splits, storage
from ...records.errors import BadRow, ShardwrightError
from ...records.schema import ARRAY_DTYPES
from ...records.text import printable, tidy
from . import names
from .base import About, Ref, SourceRow

_PIECE_ROWS = 65536
_BLOCK_BYTES = 8_000_000
_UNREADABLE = (
    ValueError,
    EOFError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
    NotImplementedError,
)


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    version = npy.read_magic(file)
    shape, fortran, dtype = (npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded; save plain numbers or strings")
    if dtype.name not in ARRAY_DTYPES and dtype.kind not in "US":
        raise ValueError(f"its dtype, {dtype}, is neither numbers nor strings")
    if min(shape, default=0) < 0:
        raise ValueError("its shape is negative")
    return shape, fortran, dtype


def parse_npy(data: bytes) -> Any:
    """One row's array, from a .npy file's bytes."""
    file = io.BytesIO(data)
    try:
        shape, fortran, dtype = read_header(file)
        values = np.frombuffer(data, dtype, math.prod(shape), file.tell())
    except (*_UNREADABLE, OverflowError) as error:
        raise BadRow(f"the file cannot be read as .npy: {error}") from None
    return values.reshape(shape, order="F" if fortran else "C")


@contextmanager
def _opened(path: str, member: str = "") -> Iterator[IO[bytes]]:
    try:
        with storage.open_read(path) as file, zipfile.ZipFile(file).open(member) if member else file as opened:
            yield opened
    except _UNREADABLE as error:
        raise ShardwrightError(f"{printable(f'{path} {member}'.strip())} cannot be read: {error}.") from None


@dataclass(frozen=True)
class ArrayFile:
    """An array whose first dimension counts rows."""

    path: str
    member: str  # inside a .npz
    shape: tuple[int, ...]
    dtype: str
    fortran: bool
    header_bytes: int
    offset: int | None  # of its values in the file; none if they are compressed

    @property
    def stem(self) -> str:
        return names.base_name(self.member or self.path).rpartition(".")[0]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * np.dtype(self.dtype).itemsize

    @property
    def is_picture(self) -> bool:
        return len(self.shape) == 3 or (len(self.shape) == 4 and self.shape[3] in (1, 3, 4))

    def kind(self, name: str) -> str | None:
        """The column's kind, unless that is for its name and values to decide."""
        dtype, is_label = np.dtype(self.dtype), names.like(names.CLASS, name) or name in ("labels", "targets")
        if dtype.kind in "US" or (dtype.kind in "biu" and self.shape[1:] in ((), (1,)) and is_label):
            return None
        if self.is_picture and ((dtype.kind in "biu" and is_label) or names.like(names.MASK, name)):
            return "mask"
        if self.is_picture and dtype == np.uint8:
            return "image"
        return None if len(self.shape) == 1 and (dtype.kind in "biu" or is_label) else f"array:{dtype.name}"

    def cells(self, name: str, start: int, stop: int) -> Iterator[Any]:
        label, inline = names.base_name(self.path), self.kind(name) is None
        if self.offset is not None and not self.fortran and not inline and self.row_bytes > 64:
            for row in range(start, stop):
                at = self.offset + row * self.row_bytes
                yield Ref(f"{label}:{row + 1}", self.path, at, self.row_bytes, "", self.dtype, self.shape[1:])
            return
        step = min(max(_BLOCK_BYTES // max(self.row_bytes, 1), 1), _PIECE_ROWS)
        with _opened(self.path, self.member) as file:
            for first in range(start, stop, step):
                block = self._block(file, first, min(step, stop - first))
                if block.dtype.kind == "S":
                    block = np.char.decode(block, "utf-8", "surrogateescape")
                block = block.reshape(-1) if inline and self.shape[1:] == (1,) else block
                yield from block.tolist() if inline else (block[row, ...] for row in range(len(block)))

    def _block(self, file: IO[bytes], first: int, rows: int) -> Any:
        item = np.dtype(self.dtype).itemsize
        # In Fortran order the rows' values lie apart, in one run for each element of a row.
        runs = range(math.prod(self.shape[1:])) if self.fortran else [0]
        unit = item if self.fortran else self.row_bytes
        pieces = []
        for run in runs:
            file.seek(self.header_bytes + (run * self.shape[0] + first) * unit)
            pieces.append(file.read(rows * unit))
        values = np.frombuffer(b"".join(pieces), self.dtype)
        return values.reshape((rows, *self.shape[1:]), order="F" if self.fortran else "C")


def _describe(path: str, member: str, start: int | None, size: int) -> ArrayFile:
    with _opened(path, member) as file:
        shape, fortran, dtype = read_header(file)
        header_bytes = file.tell()
        if header_bytes + math.prod(shape) * dtype.itemsize > size:
            raise ValueError(f"it is truncated: {size:,} bytes cannot hold {list(shape)} of {dtype}")
        array = ArrayFile(
            path, member, shape, dtype.str, fortran, header_bytes, None if start is None else start + header_bytes
        )
        if array.row_bytes > limits.FILE_BYTES or (shape and not array.row_bytes):
            raise ValueError(f"one row has {array.row_bytes:,} bytes; it may have 1 to {limits.FILE_BYTES:,}")
    return array


def find_arrays(path: str) -> list[ArrayFile]:
    with _opened(path) as file:
        if file.read(2) != b"PK":
            return [_describe(path, "", 0, file.seek(0, io.SEEK_END))]
        found = []
        for member in zipfile.ZipFile(file).infolist():
            file.seek(member.header_offset + 26)  # the lengths of the local header's name and extra field
            start = member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4).ljust(4)))
            stored = member.compress_type == zipfile.ZIP_STORED
            found.append(_describe(path, member.filename, start if stored else None, member.file_size))
    return found


def name_and_split(array: ArrayFile) -> tuple[str, str]:
    """`x_train` is the column `x` of the split `train`."""
    name = tidy(array.stem)
    if split := splits.named_in(name):
        return re.sub(rf"(^|[^a-z]){split}($|[^a-z])", "_", name).strip("_- ") or "data", split
    return name, (splits.named_in(names.base_name(array.path)) or "") if array.member else ""


@dataclass(frozen=True)
class ArraySource:
    """Arrays side by side, a column each."""

    about: About
    arrays: tuple[ArrayFile, ...]

    def pieces(self) -> Iterator[tuple[int, int]]:
        rows = self.arrays[0].shape[0]
        step = _PIECE_ROWS if all(array.offset is not None for array in self.arrays) else max(rows, 1)
        yield from ((start, min(start + step, rows)) for start in range(0, rows, step))

    def read(self, piece: tuple[int, int]) -> Iterator[SourceRow]:
        fields = self.about.fields
        columns = [array.cells(name, *piece) for name, array in zip(fields, self.arrays, strict=True)]
        for position, cells in enumerate(zip(*columns, strict=True), piece[0] + 1):
            yield SourceRow(position, dict(zip(fields, cells, strict=True)))


def array_source(name: str, split: str, columns: Sequence[tuple[str, ArrayFile]]) -> ArraySource:
    lengths = [array.shape[0] if array.shape else None for _, array in columns]
    if len(set(lengths)) > 1 or None in lengths:
        listed = ", ".join(f"{array.stem} has {array.shape[0] if array.shape else 'no':} rows" for _, array in columns)
        raise ShardwrightError(
            f"{printable(name)}: arrays need the same number of rows, but {printable(listed)}. "
            "Mend them, or choose the columns with --select."
        )
    kinds = {field: kind for field, array in columns if (kind := array.kind(field))}
    root = columns[0][1].path.rpartition("/")[0]
    return ArraySource(
        About(name, root, tuple(field for field, _ in columns), split, kinds=kinds), tuple(a for _, a in columns)
    )
