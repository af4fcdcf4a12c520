"""NumPy's .npy format, which is never unpickled."""

import io
import math
import tokenize
import zipfile
import zlib
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from ...common.errors import BadRow
from ...records.columns.array import ARRAY_DTYPES
from .cells import Array

MAGIC = b"\x93NUMPY"
# Reading a damaged .npy or .npz file can raise any of these.
UNREADABLE = (
    ValueError,
    EOFError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
    NotImplementedError,
)


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype[np.generic]


def read_header(file: IO[bytes]) -> Header:
    is_first_version = npy_format.read_magic(file) == (1, 0)
    read = npy_format.read_array_header_1_0 if is_first_version else npy_format.read_array_header_2_0
    header = Header(*read(file))
    if header.dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded; save plain numbers or strings")
    if header.dtype.name not in ARRAY_DTYPES and header.dtype.kind not in "US":
        raise ValueError(f"its dtype, {header.dtype}, is neither numbers nor strings")
    if min(header.shape, default=0) < 0:
        raise ValueError("its shape is negative")
    return header


def from_bytes(data: bytes) -> Array:
    file = io.BytesIO(data)
    try:
        header = read_header(file)
        values = np.frombuffer(data, header.dtype, math.prod(header.shape), file.tell())
    except (*UNREADABLE, OverflowError) as error:
        raise BadRow.of("npy-unreadable", "the file cannot be read as .npy: {error}", error=error) from None
    return values.reshape(header.shape, order="F" if header.fortran else "C")


def to_bytes(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()
