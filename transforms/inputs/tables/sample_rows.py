"""What stands in for a user's PCollection while its columns are inferred: a schema, or a few rows like its own."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...core.python_values import cells_of, without_references
from ...core.source import Piece, SourceInfo, SourceRow


@dataclass(frozen=True)
class SampleRowsSource:
    info: SourceInfo
    rows: tuple[dict[str, object], ...] = ()

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow]:
        for row in self.rows:
            yield SourceRow(None, dict(row))


def open_sample(sample: Sequence[object], schema_columns: Iterable[str]) -> SampleRowsSource:
    rows = tuple(without_references(cells_of(row)) for row in sample)
    fields = tuple(schema_columns) or tuple(dict.fromkeys(name for row in rows for name in row))
    return SampleRowsSource(SourceInfo("rows", os.getcwd(), fields, is_schema=not rows and bool(fields)), rows)
