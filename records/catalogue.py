"""The catalogue: for each shard, a Parquet file with one row a record, which says what the record was made from.

It lets --update know an image again and reuse its record, and tells a reader how large the image once was.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.json as arrow_json
import pyarrow.parquet as pq

from ..common import storage

_ENTRIES_AT_ONCE = 4096
# Hashes gain nothing from dictionaries or statistics.
_WRITING = {"compression": "zstd", "use_dictionary": False, "write_statistics": False, "write_page_checksum": True}


class FileEntry(msgspec.Struct, gc=False):
    """One of the files that a record was made from."""

    column: str
    content: str  # A hash of its bytes.
    stamp: str  # A hash of its path and version. While that stays the same, the file need not be read again.
    settings: str  # A hash of all else that decided the column's features.
    notes: list[str]  # The topics of the notes that it counted towards.


class Entry(msgspec.Struct, gc=False):
    filename: str
    labels: list[str]  # Its classes, and a hash of each of its masks.
    content: str  # A hash of its first file or, if it has none, of its arrays.
    cells: str  # A hash of all its other values.
    files: list[FileEntry]
    length: int = 0  # Of its frame in the shard.
    crc: int = 0  # The last four bytes of that frame.
    # Masks and boxes need the rest in order to follow the first picture, when that is not decoded again.
    width: int = 0
    height: int = 0
    orientation: int = 1
    exif_orientation: int = 1
    was_reshaped: bool = False
    place: str = ""  # A hash of the path of its first file, if that is a whole file.
    look: str = ""  # With --similar, a hash of how its first picture looks.


class DamagedCatalogue(Exception):
    pass


def _schema() -> Any:
    text, texts = pa.string(), pa.list_(pa.string())
    file = pa.struct(list(zip(FileEntry.__struct_fields__, [text, text, text, text, texts], strict=True)))
    types = [text, texts, text, text, pa.list_(file), *[pa.int64()] * 4, pa.int8(), pa.int8(), pa.bool_(), text, text]
    return pa.schema(list(zip(Entry.__struct_fields__, types, strict=True)))


def to_lines(entries: Sequence[Entry]) -> bytes:
    return msgspec.json.Encoder().encode_lines(entries)


def from_lines(lines: bytes) -> list[Entry]:
    return msgspec.json.Decoder(Entry).decode_lines(lines)


def write(file: IO[bytes], lines: Iterable[bytes]) -> None:
    """Takes entries as JSON lines. Arrow reads those quickly, and for Python's own objects it would import pandas."""
    remaining, schema = iter(lines), _schema()
    with pq.ParquetWriter(file, schema, **_WRITING) as writer:
        while text := b"".join(islice(remaining, _ENTRIES_AT_ONCE)):
            reading = arrow_json.ReadOptions(use_threads=False, block_size=len(text))
            writer.write_table(arrow_json.read_json(pa.BufferReader(text), reading, arrow_json.ParseOptions(schema)))


def as_table(columns: Mapping[str, list[Any]]) -> Any:
    return pa.table(columns, pa.schema(map(_schema().field, columns)))


def read_table(path: str, *names: str) -> Any:
    with _opened(path) as parquet:
        return parquet.read(list(names), use_threads=False).select(list(names))


def read_columns(path: str, *names: str) -> list[list[Any]]:
    table = read_table(path, *names)
    return [table[name].to_pylist() for name in names]


def read(path: str) -> Iterator[Entry]:
    with _opened(path) as parquet:
        for batch in parquet.iter_batches(_ENTRIES_AT_ONCE, use_threads=False):
            for row in batch.to_pylist():
                yield Entry(**row | {"files": [FileEntry(**each) for each in row["files"]]})


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    try:
        with storage.open_read(path) as file:
            yield pq.ParquetFile(file, page_checksum_verification=True)
    except (pa.ArrowException, OSError, TypeError, KeyError, ValueError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise DamagedCatalogue(str(error)) from None
