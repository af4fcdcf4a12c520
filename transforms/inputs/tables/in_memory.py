"""pandas DataFrames and Arrow tables in the launcher's memory."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ....common.errors import ShardwrightError, UsageError
from ....common.text import quoted
from ...core import npy
from ...core.cells import Embedded
from ...core.python_values import plain_value
from ...core.source import Piece, SourceInfo, SourceRow
from ...core.work_folder import WorkFolder
from . import arrow
from .parquet import ParquetSource

_ROW_GROUP_BYTES = 64_000_000
_MOST_ROWS_IN_A_GROUP = 65536


@dataclass(frozen=True)
class TableSource:
    info: SourceInfo
    table: Any

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow]:
        for start in range(0, self.table.num_rows, arrow.BATCH_ROWS):
            (batch,) = self.table.slice(start, arrow.BATCH_ROWS).combine_chunks().to_batches()
            yield from arrow.batch_rows(batch, self.info, start, {})

    def saved_in(self, work: WorkFolder) -> ParquetSource:
        """The same rows where workers can read them, so that they stay out of the graph."""
        sink = pa.BufferOutputStream()
        rows_that_fit = max(_ROW_GROUP_BYTES * self.table.num_rows // max(self.table.nbytes, 1), 1)
        pq.write_table(self.table, sink, row_group_size=min(rows_that_fit, _MOST_ROWS_IN_A_GROUP))
        return ParquetSource(self.info, work.save_table(bytes(sink.getvalue())))


def open_table(table: Any, select: tuple[str, ...]) -> TableSource:
    if not isinstance(table, pa.Table):
        if not hasattr(table, "iloc"):
            raise UsageError(
                f"an input must be a path, a pandas DataFrame or an Arrow table, not {type(table).__name__}."
            )
        table = _from_pandas(table)
    return TableSource(arrow.describe_table(table.schema, "table", os.getcwd(), "", select), table)


def _from_pandas(frame: Any) -> Any:
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index()
    columns = []
    for name, series in frame.items():
        values = series
        if series.dtype == object:
            values = [None if absent else _storable(value) for value, absent in zip(series, series.isna(), strict=True)]
        # In a column of NumPy floats, NaN is a value. Anywhere else it is pandas' mark for a gap.
        keeps_nan = isinstance(series.dtype, np.dtype) and series.dtype.kind in "Of"
        try:
            columns.append(pa.array(values, from_pandas=not keeps_nan))
        except (pa.ArrowException, OverflowError) as error:
            raise ShardwrightError(f"the table's column {quoted(name)} mixes types ({error}). Give it one.") from None
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _storable(value: object) -> object:
    value = plain_value(value)
    if isinstance(value, Embedded):
        return value.data
    return npy.to_bytes(value) if isinstance(value, np.ndarray) and value.ndim > 1 else value
