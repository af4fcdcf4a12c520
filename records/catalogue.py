"""The catalogue: for each shard, a Parquet file with one row a record, which says what the record was made from.

It lets --update know an image again and reuse its record, and tells a reader how large the image once was.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from ..common import storage
from ..common.tables import Table, schema_of

_ENTRIES_AT_ONCE = 20_000
# Hashes gain nothing from dictionaries or statistics.
_WRITING = {"compression": "zstd", "use_dictionary": False, "write_statistics": False, "write_page_checksum": True}


class FileEntry(msgspec.Struct, gc=False):
    """One of the files that a record was made from."""

    column: str
    content: str  # A hash of its bytes.
    stamp: str  # A hash of its path and version. While that stays the same, the file need not be read again.
    settings: str  # A hash of all else that decided the column's features.
    notes: list[str]  # The codes of the notes that it counted towards.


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
    look: str = ""  # With --split or --similar, a hash of how its first picture looks.
    links: list[str] = []  # --split keeps the records that share one of these together.
    source: str = ""  # The input that it first came from, by the end of its name.
    earlier_map: str = ""  # A `PixelMap` from the original to its first file, if an earlier dataset stored that.
    row_hash: str = ""  # A hash of all that it was made from. It is empty if the record must never be copied.
    source_id: int = 0  # The id of its image, if it has boxes.
    tally: str = ""  # What it adds to the manifest's counts and notes, as JSON.


class DamagedCatalogue(Exception):
    pass


def write(file: IO[bytes], runs: Iterable[Table[Entry]]) -> None:
    waiting: list[Table[Entry]] = []
    with pq.ParquetWriter(file, schema_of(Entry), **_WRITING) as writer:
        for run in chain(runs, [None]):
            waiting += [run] if run else []
            if waiting and (run is None or sum(map(len, waiting)) >= _ENTRIES_AT_ONCE):
                writer.write_batch(Table.joined(Entry, waiting).as_batch())
                waiting = []


def as_table(columns: Mapping[str, list[Any]]) -> Any:
    return pa.table(columns, pa.schema(map(schema_of(Entry).field, columns)))


def read_table(path: str, *names: str) -> Any:
    """A column of text that an earlier release did not write is empty."""
    with _opened(path) as parquet:
        table = parquet.read(list(names), use_threads=False)
        for name in names:
            if name not in table.column_names and schema_of(Entry).field(name).type == pa.string():
                table = table.append_column(name, pa.repeat("", parquet.metadata.num_rows))
        return table.select(list(names))


def read_columns(path: str, *names: str) -> list[list[Any]]:
    table = read_table(path, *names)
    return [table[name].to_pylist() for name in names]


def read(path: str) -> Iterator[Table[Entry]]:
    """The entries, in runs. Those of an earlier release get the defaults for the fields that they lack."""
    with _opened(path) as parquet:
        for batch in parquet.iter_batches(_ENTRIES_AT_ONCE, use_threads=False):
            known = (field for field in schema_of(Entry) if field.name in batch.schema.names)
            columns = {field.name: batch[field.name].cast(field.type) for field in known}
            if any(column.null_count for column in columns.values()):
                raise ValueError("an entry lacks a value")
            yield Table.of_columns(Entry, len(batch), **columns)


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    try:
        with storage.open_read(path) as file:
            yield pq.ParquetFile(file, page_checksum_verification=True)
    except (pa.ArrowException, OSError, TypeError, KeyError, ValueError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise DamagedCatalogue(str(error)) from None
