"""Lines of one Struct type, kept by column in Arrow, so that they can be sorted and dealt out without being opened.

Columns are built from buffers, because `pa.array` and `to_numpy` import pandas wherever that is installed.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any, Generic, Self, TypeVar, get_args, get_origin

import msgspec
import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

Line = TypeVar("Line", bound=msgspec.Struct)
Other = TypeVar("Other", bound=msgspec.Struct)
Numbers = NDArray[Any]
_ARROW_TYPES = {str: pa.string(), bytes: pa.large_binary(), int: pa.int64(), bool: pa.bool_()}
_CODEC = "lz4"  # Tables are only on their way between steps, so speed counts for more than size.
_HEADER = struct.Struct("<QQ")  # Of a packed table: its size when unpacked, and a checksum of what follows.


class DamagedTable(Exception):
    pass


class Table(Generic[Line]):
    """A field is text, bytes, an int, a bool, another Struct, or a list of those. `a.b` names a field's field."""

    def __init__(self, line_type: type[Line], array: Any) -> None:
        self.line_type, self.array = line_type, array

    @classmethod
    def of(cls, line_type: type[Line], lines: Sequence[Line]) -> Self:
        return cls(line_type, _array(lines, line_type) if lines else _empty(line_type))

    @classmethod
    def of_columns(cls, line_type: type[Line], length: int, /, **columns: object) -> Self:
        """A column is a list, a NumPy array, a `Table` or an Arrow array. A field that has none gets its default."""
        arrays = []
        for field in _fields(line_type):
            if field.name in columns:
                arrays.append(_column(columns[field.name], field.type))
            else:
                arrays.append(_filled_with_default(field, length))
        return cls(line_type, pa.StructArray.from_arrays(arrays, fields=list(arrow_type(line_type))))

    @classmethod
    def joined(cls, line_type: type[Line], tables: Iterable["Table[Line]"]) -> Self:
        arrays = [table.array for table in tables if table] or [_empty(line_type)]
        return cls(line_type, pa.concat_arrays(arrays) if len(arrays) > 1 else arrays[0])

    @classmethod
    def unpacked(cls, line_type: type[Line], parcels: Iterable[bytes]) -> Self:
        """All the lines of some packed tables, in turn."""
        return cls.joined(line_type, (cls(line_type, _unpack(parcel, line_type)) for parcel in parcels))

    def __len__(self) -> int:
        return len(self.array)

    def column(self, name: str) -> Any:
        array = self.array
        for step in name.split("."):
            array = array.field(step)
        return array

    def numbers(self, name: str) -> Numbers:
        """For a field of ints or bools. The array cannot be changed."""
        return _numbers(self.column(name))

    def values(self, name: str) -> list[Any]:
        values: list[Any] = self.column(name).to_pylist()
        return values

    def lengths(self, name: str) -> Numbers:
        """For a field of lists."""
        return np.diff(_numbers(self.column(name).offsets))

    def inner(self, name: str, line_type: type[Other]) -> "Table[Other]":
        """A field of Structs or, for a field of lists, the Structs of one line after another."""
        array = self.column(name)
        return Table(line_type, array.flatten() if pa.types.is_list(array.type) else array)

    def lines(self) -> list[Line]:
        return _values(self.array, self.line_type)

    def where(self, is_wanted: Numbers) -> Self:
        return self.take(np.flatnonzero(is_wanted))

    def take(self, indexes: Numbers) -> Self:
        start = int(indexes[0]) if len(indexes) else 0
        if np.array_equal(indexes, np.arange(start, start + len(indexes))):
            return self.slice(start, start + len(indexes))  # This copies nothing, and Arrow's `take` is slow to start.
        return type(self)(self.line_type, self.array.take(_from_numbers(indexes)))

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self.line_type, self.array[start:stop])

    def replaced(self, /, **columns: object) -> Self:
        unchanged = {field.name: self.array.field(field.name) for field in _fields(self.line_type)}
        return self.of_columns(self.line_type, len(self), **unchanged | columns)

    def in_lists(self, lengths: Numbers) -> Any:
        """The lines as a column of lists, for another table."""
        return pa.ListArray.from_arrays(_offsets(lengths, np.int32), self.array)

    def as_batch(self) -> Any:
        # Older versions of pyarrow get a slice wrong in `from_struct_array`.
        return pa.RecordBatch.from_arrays(self.array.flatten(), schema=schema_of(self.line_type))

    def packed(self) -> bytes:
        plain = self.as_batch().serialize()
        compressed: bytes = pa.compress(plain, _CODEC, asbytes=True)
        return _HEADER.pack(plain.size, xxhash.xxh3_64_intdigest(compressed, plain.size)) + compressed

    def dealt(self, partitions: Numbers) -> Iterator[tuple[int, bytes]]:
        """Takes a partition for each line, and gives a packed table for each partition that has some."""
        order = np.argsort(partitions, kind="stable")
        in_order = self.take(order)
        found, starts = np.unique(partitions[order], return_index=True)
        for partition, (start, stop) in zip(found.tolist(), pairwise([*starts.tolist(), len(self)]), strict=True):
            yield partition, in_order.slice(start, stop).packed()


@cache
def _fields(line_type: type[msgspec.Struct]) -> tuple[msgspec.structs.FieldInfo, ...]:
    return msgspec.structs.fields(line_type)


@cache
def arrow_type(python_type: Any) -> Any:
    if get_origin(python_type) is list:
        return pa.list_(arrow_type(get_args(python_type)[0]))
    if issubclass(python_type, msgspec.Struct):
        return pa.struct([(field.name, arrow_type(field.type)) for field in _fields(python_type)])
    return _ARROW_TYPES[python_type]


@cache
def schema_of(line_type: Any) -> Any:
    return pa.schema(list(arrow_type(line_type)))


@cache
def _empty(python_type: Any) -> Any:
    return _array([], python_type)


def _unpack(parcel: bytes, line_type: Any) -> Any:
    compressed = memoryview(parcel)[_HEADER.size :]
    size, checksum = _HEADER.unpack_from(parcel) if compressed else (0, 0)
    if checksum != xxhash.xxh3_64_intdigest(compressed, size):
        raise DamagedTable
    return pa.ipc.read_record_batch(pa.decompress(compressed, size, _CODEC), schema_of(line_type)).to_struct_array()


def _filled_with_default(field: msgspec.structs.FieldInfo, length: int) -> Any:
    default = field.default_factory() if callable(field.default_factory) else field.default
    if default:
        return _array([default] * length, field.type)
    # Zero bytes stand for 0, for False, and for the offsets of empty texts and lists.
    wanted, zeros = arrow_type(field.type), pa.py_buffer(bytes(8 * (length + 1)))
    children = [_empty(get_args(field.type)[0])] if pa.types.is_list(wanted) else None
    return pa.Array.from_buffers(wanted, length, [None, *[zeros] * (wanted.num_buffers - 1)], children=children)


def _column(values: Any, python_type: Any) -> Any:
    if isinstance(values, Table):
        return values.array
    return values if isinstance(values, pa.Array) else _array(values, python_type)


def _array(values: Any, python_type: Any) -> Any:
    wanted = arrow_type(python_type)
    if python_type is int:
        return _from_numbers(np.asarray(values, np.int64))
    if python_type is bool:
        bits = np.packbits(np.asarray(values, bool), bitorder="little")
        return pa.Array.from_buffers(wanted, len(values), [None, pa.py_buffer(bits)])
    if python_type in (str, bytes):
        joined = b"".join(values) if python_type is bytes else "".join(values).encode()
        lengths = _lengths(values)
        if lengths.sum() != len(joined):  # Some characters take several bytes.
            lengths = _lengths(list(map(str.encode, values)))
        offsets = _offsets(lengths, np.int64 if python_type is bytes else np.int32)
        return pa.Array.from_buffers(wanted, len(values), [None, offsets.buffers()[1], pa.py_buffer(joined)])
    if pa.types.is_list(wanted):
        item_type, flat = get_args(python_type)[0], list(chain.from_iterable(values))
        items = _array(flat, item_type) if flat else _empty(item_type)
        return pa.ListArray.from_arrays(_offsets(_lengths(values), np.int32), items)
    fields = _fields(python_type)
    arrays = [_array(list(map(attrgetter(field.name), values)), field.type) for field in fields]
    return pa.StructArray.from_arrays(arrays, fields=list(wanted))


def _lengths(values: Sequence[Any]) -> Numbers:
    return np.fromiter(map(len, values), np.int64, len(values))


def _offsets(lengths: Numbers, dtype: Any) -> Any:
    offsets = np.zeros(len(lengths) + 1, dtype)
    np.cumsum(lengths, out=offsets[1:])
    return _from_numbers(offsets)


def _from_numbers(numbers: Numbers) -> Any:
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def _numbers(array: Any) -> Numbers:
    is_bool = pa.types.is_boolean(array.type)
    if not len(array):
        return np.zeros(0, bool if is_bool else np.int64)
    return np.from_dlpack(array.cast(pa.uint8())).view(bool) if is_bool else np.from_dlpack(array)


def _values(array: Any, python_type: Any) -> list[Any]:
    if pa.types.is_struct(array.type):
        columns = (_values(array.field(field.name), field.type) for field in _fields(python_type))
        return list(map(python_type, *columns)) if len(array) else []
    if pa.types.is_list(array.type) and len(array):
        items, offsets = _values(array.flatten(), get_args(python_type)[0]), _numbers(array.offsets)
        return [items[start:stop] for start, stop in pairwise((offsets - offsets[0]).tolist())]
    values: list[Any] = array.to_pylist()
    return values
