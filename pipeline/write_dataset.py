"""`WriteDataset`: a PCollection of rows as a dataset."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import apache_beam as beam

from ..common import storage
from ..common.errors import UsageError
from ..transforms.core.keywords import naming_keywords
from ..transforms.core.option_reading import read_options
from ..transforms.pack_rows import PackRows
from ..transforms.stages import ReportOutput
from .graph import write_dataset
from .planning import plan_for_rows, plan_like
from .upstream import with_upstream


class WriteDataset(beam.PTransform):  # type: ignore[misc]
    """Writes dicts, named tuples or `beam.Row`s as a dataset. It gives the output's path, once that is complete.

    `schema` has the kind of each column. Without it, the columns are inferred from `sample`, a few rows like those to
    come. `like`, a dataset or anything else that `build` reads, gives its columns and classes instead, and the rows
    may then be those of `ReadDataset`. Beside `like`, `schema` has the columns that are added.

    A key `split` gives a row its split. An element that is no row, or has any other key, is a named reject.
    `options` are those of `build`.

    Example:
        rows | WriteDataset("out", schema={"image": "image", "label": "class"}, resize=224)
    """

    def __init__(
        self,
        output: str | os.PathLike[str],
        *,
        sample: Sequence[Any] = (),
        schema: Mapping[str, str] | None = None,
        like: Any = None,
        **options: Any,
    ) -> None:
        super().__init__()
        with naming_keywords():
            folder, read = storage.absolute(output), read_options(options)
            if like is None:
                self._job = plan_for_rows(sample, schema, folder, read)
            elif sample:
                raise UsageError("like= takes the place of sample=. To add columns to those of like=, use schema=.")
            else:
                self._job = plan_like(like, schema or {}, folder, read)

    def expand(self, rows: beam.PCollection[Any]) -> beam.PCollection[str]:
        if self._job.options.dry_run:
            return rows.pipeline | "DryRun" >> beam.Create([self._job.output])
        with naming_keywords():
            job = with_upstream(rows.pipeline, self._job)
        return write_dataset(rows | PackRows(job), job) | ReportOutput(job)
