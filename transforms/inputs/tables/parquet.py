"""Parquet files, read a row group at a time."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ....common import storage
from ....common.compression import GZIP_MAGIC
from ....common.errors import ShardwrightError
from ....common.text import printable, tidy
from ...core.source import Piece, Source, SourceInfo, SourceRow
from ..candidate import Candidate, InputFormat
from . import arrow

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class ParquetSource:
    info: SourceInfo
    path: str
    partition: Mapping[str, str | None] = field(default_factory=dict)  # The columns that its folders' names hold.

    def pieces(self) -> Iterator[Piece]:
        rows_before = 0
        with _opened(self.path) as file:
            for group in range(file.num_row_groups):
                yield Piece(group=group, start=rows_before)
                rows_before += file.metadata.row_group(group).num_rows

    def read(self, piece: Piece) -> Iterator[SourceRow]:
        rows_before = piece.start
        with _opened(self.path) as file:
            sizes = file.metadata.row_group(piece.group)
            rows_that_fit = arrow.BATCH_BYTES * sizes.num_rows // max(sizes.total_byte_size, 1)
            batch_size = min(max(rows_that_fit, 1), arrow.BATCH_ROWS)
            wanted = [name for name in file.schema_arrow.names if tidy(name) in self.info.fields]
            for batch in file.iter_batches(batch_size, row_groups=[piece.group], columns=wanted, use_threads=False):
                # Arrow's allocator would otherwise keep several pages that have already been read.
                pa.default_memory_pool().release_unused()
                yield from arrow.batch_rows(batch, self.info, rows_before, self.partition)
                rows_before += batch.num_rows


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    try:
        # A page of images can be 100 MB, which Arrow would hold once more if it came through a Python file.
        with (
            storage.open_read(path) as file,
            pa.OSFile(os.fsencode(path)) if storage.is_plain_file(path) else file as read,
        ):
            yield pq.ParquetFile(read, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        cause = printable(str(error)).rstrip(".")
        raise ShardwrightError(
            f"{printable(path)} cannot be read as Parquet: {cause}. Copy or export it again."
        ) from None


def _partition(candidate: Candidate) -> dict[str, str | None]:
    """Hive, Spark and pandas move a column into folder names, as in split=test/."""
    if not candidate.found_in:
        return {}
    pairs = re.findall("/([^/=]+)=([^/]*)(?=/)", candidate.path.removeprefix(candidate.found_in))
    return {tidy(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    (candidate,) = candidates
    candidate.refuse_if_gzipped()
    partition = _partition(candidate)
    root = candidate.found_in if partition else candidate.folder
    select = candidate.options.columns_to_read
    with _opened(candidate.path) as file:
        info = arrow.describe_table(file.schema_arrow, candidate.name, root, candidate.split, select)
    fields = tuple(dict.fromkeys([*info.fields, *partition]))
    yield ParquetSource(replace(info, fields=fields), candidate.path, partition)


def _is_parquet(candidate: Candidate) -> bool:
    is_gzipped = candidate.head.startswith(GZIP_MAGIC)
    return (storage.read_start(candidate.path, 4) if is_gzipped else candidate.head).startswith(b"PAR1")


FORMAT = InputFormat("Parquet", _is_parquet, _open)
