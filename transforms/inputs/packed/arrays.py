""".npy and .npz files: never unpickled, and never loaded whole."""

import io
import math
import re
import struct
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np

from ....common import limits, storage
from ....common.errors import ShardwrightError, UsageError
from ....common.text import printable, tidy
from ....records import splits
from ....records.columns.array import ArrayColumn
from ....records.columns.pictures import ImageColumn, MaskColumn
from ....records.schema import Kind
from ...core import files, names, npy
from ...core.cells import Array, FileRef
from ...core.source import Piece, Source, SourceInfo, SourceRow
from ..candidate import Candidate, InputFormat

_PIECE_ROWS = 65536
_BLOCK_BYTES = 8_000_000
EXTENSIONS = (".npy", ".npz")


@contextmanager
def _opened(path: str, member: str = "") -> Iterator[IO[bytes]]:
    try:
        with storage.open_read(path) as file, zipfile.ZipFile(file).open(member) if member else file as opened:
            yield opened
    except npy.UNREADABLE as error:
        raise ShardwrightError(
            f"{printable(f'{path} {member}'.strip())} cannot be read: {error}. Save it again as plain numbers."
        ) from None


@dataclass(frozen=True)
class ArrayFile:
    """An array whose first dimension counts rows."""

    path: str
    version: str  # Of the file, when the build was planned.
    member: str  # Its name inside a .npz.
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

    def kind(self, name: str) -> Kind | None:
        """The column's kind, unless that is for its name and values to decide."""
        dtype, is_label = np.dtype(self.dtype), names.like(names.CLASS, name) or name in ("labels", "targets")
        if dtype.kind in "US" or (dtype.kind in "biu" and self.shape[1:] in ((), (1,)) and is_label):
            return None
        if self.is_picture and ((dtype.kind in "biu" and is_label) or names.like(names.MASK, name)):
            return Kind(MaskColumn)
        if self.is_picture and dtype == np.uint8:
            return Kind(ImageColumn)
        if len(self.shape) == 1 and (dtype.kind in "biu" or is_label):
            return None
        return Kind(ArrayColumn, dtype.name)

    def cells(self, name: str, start: int, stop: int) -> Iterator[object]:
        label, inline = names.base_name(self.path), self.kind(name) is None
        if self.offset is not None and not self.fortran and not inline and self.row_bytes > 64:
            for row in range(start, stop):
                at = self.offset + row * self.row_bytes
                yield FileRef(
                    f"{label}:{row + 1}", self.path, at, self.row_bytes, self.version, self.dtype, self.shape[1:]
                )
            return
        step = min(max(_BLOCK_BYTES // max(self.row_bytes, 1), 1), _PIECE_ROWS)
        with _opened(self.path, self.member) as file:
            for first in range(start, stop, step):
                block = self._block(file, first, min(step, stop - first))
                files.check_unchanged(self.path, self.version)
                if block.dtype.kind == "S":
                    block = np.char.decode(block, "utf-8", "surrogateescape")
                block = block.reshape(-1) if inline and self.shape[1:] == (1,) else block
                yield from block.tolist() if inline else (block[row, ...] for row in range(len(block)))

    def _block(self, file: IO[bytes], first: int, rows: int) -> Array:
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


def _describe(path: str, version: str, member: str, start: int | None, size: int) -> ArrayFile:
    with _opened(path, member) as file:
        shape, fortran, dtype = npy.read_header(file)
        header_bytes = file.tell()
        if header_bytes + math.prod(shape) * dtype.itemsize > size:
            raise ValueError(f"it is truncated: {size:,} bytes cannot hold {list(shape)} of {dtype}")
        array = ArrayFile(
            path,
            version,
            member,
            shape,
            dtype.str,
            fortran,
            header_bytes,
            None if start is None else start + header_bytes,
        )
        if array.row_bytes > limits.FILE_BYTES or (shape and not array.row_bytes):
            raise ValueError(f"one row has {array.row_bytes:,} bytes; it may have 1 to {limits.FILE_BYTES:,}")
    return array


def find_arrays(path: str) -> list[ArrayFile]:
    info = storage.stat(path)
    version = info.version if info else ""
    with _opened(path) as file:
        if file.read(2) != b"PK":
            return [_describe(path, version, "", 0, file.seek(0, io.SEEK_END))]
        found = []
        for member in zipfile.ZipFile(file).infolist():
            file.seek(member.header_offset + 26)  # the lengths of the local header's name and extra field
            start = member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4).ljust(4)))
            stored = member.compress_type == zipfile.ZIP_STORED
            found.append(_describe(path, version, member.filename, start if stored else None, member.file_size))
    return found


def _name_and_split(array: ArrayFile) -> tuple[str, str]:
    """`x_train` is the column `x` of the split `train`."""
    name = tidy(array.stem)
    if split := splits.named_in(name):
        return re.sub(rf"(^|[^a-z]){split}($|[^a-z])", "_", name).strip("_- ") or "data", split
    return name, (splits.named_in(names.base_name(array.path)) or "") if array.member else ""


@dataclass(frozen=True)
class ArraySource:
    """Arrays side by side, a column each."""

    info: SourceInfo
    arrays: tuple[ArrayFile, ...]

    def pieces(self) -> Iterator[Piece]:
        rows = self.arrays[0].shape[0]
        step = _PIECE_ROWS if all(array.offset is not None for array in self.arrays) else max(rows, 1)
        yield from (Piece(start=start, stop=min(start + step, rows)) for start in range(0, rows, step))

    def read(self, piece: Piece) -> Iterator[SourceRow]:
        fields = self.info.fields
        columns = [array.cells(name, piece.start, piece.stop) for name, array in zip(fields, self.arrays, strict=True)]
        for position, cells in enumerate(zip(*columns, strict=True), piece.start + 1):
            yield SourceRow(position, dict(zip(fields, cells, strict=True)))


def _array_source(name: str, split: str, columns: Sequence[tuple[str, ArrayFile]]) -> ArraySource:
    lengths = [array.shape[0] if array.shape else None for _, array in columns]
    if len(set(lengths)) > 1 or None in lengths:
        listed = ", ".join(f"{array.stem} has {array.shape[0] if array.shape else 'no':} rows" for _, array in columns)
        raise ShardwrightError.of(
            "array-lengths-differ",
            "{name}: arrays need the same number of rows, but {listed}.",
            "Mend them, or choose the columns with {--select}.",
            name=name,
            listed=listed,
        )
    kinds = {field: kind for field, array in columns if (kind := array.kind(field))}
    root = columns[0][1].path.rpartition("/")[0]
    return ArraySource(
        SourceInfo(name, root, tuple(field for field, _ in columns), split, kinds=kinds), tuple(a for _, a in columns)
    )


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    candidates[0].refuse_if_gzipped()
    first = candidates[0]
    select = first.options.columns_to_read
    columns_by_split: dict[str, list[tuple[str, ArrayFile]]] = {}
    for candidate in candidates:
        for array in find_arrays(candidate.path):
            name, split = _name_and_split(array)
            if not select or name in select or ("image" in select and array.kind(name) == Kind(ImageColumn)):
                columns_by_split.setdefault(split, []).append((name, array))
    if not columns_by_split:
        raise UsageError(
            f"{printable(first.path)} has no array to read. Check the file, and any columns that you selected."
        )
    if first.stated_split and len(columns_by_split) > 1:
        raise UsageError(f"{printable(first.path)} has splits of its own; leave out {first.stated_split}=.")
    for split, columns in columns_by_split.items():
        yield from _sources_of_split(split, columns)


def _sources_of_split(split: str, columns: Sequence[tuple[str, ArrayFile]]) -> Iterator[Source]:
    """Files with the same columns follow one another, as part1.npy and part2.npy do. Others stand side by side."""
    columns_by_file: dict[str, list[tuple[str, ArrayFile]]] = {}
    for name, array in columns:
        columns_by_file.setdefault(array.path, []).append((name, array))
    layouts = {
        tuple((re.sub(r"\d+", "", name), array.shape[1:]) for name, array in own) for own in columns_by_file.values()
    }
    if len(columns_by_file) > 1 and len(layouts) == 1:
        for file in sorted(columns_by_file, key=names.natural_order):
            own_columns = [
                (name if array.member else _unnumbered(name), array) for name, array in columns_by_file[file]
            ]
            yield _array_source(names.base_name(file), split, own_columns)
    elif len({name for name, _ in columns}) < len(columns):
        raise UsageError(f"two arrays among {printable(', '.join(columns_by_file))} have the same name. Rename one.")
    else:
        yield _array_source(", ".join(map(names.base_name, columns_by_file)), split, columns)


def _unnumbered(name: str) -> str:
    return name.rstrip("0123456789_ -") or "data"


FORMAT = InputFormat("arrays", lambda candidate: candidate.has_extension(*EXTENSIONS), _open, opens_together=True)
