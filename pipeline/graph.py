"""The whole job, as one chain of transforms."""

import os
from collections.abc import Sequence
from typing import Any

import apache_beam as beam

from ..records import storage
from ..transforms import (
    CommitManifest,
    CutShards,
    EncodeParts,
    OrderRows,
    PackRows,
    ReadRows,
    SurveyRows,
    VerifyShards,
    WriteShards,
)
from ..transforms.job import Job
from .options import read_options
from .planning import plan_for_rows


def write_dataset(batches: Any, job: Job) -> Any:
    return (
        batches
        | SurveyRows(job)  # check rows and find their files; one label map; splits
        | OrderRows(job)  # the global shuffle, as parts of a few hundred rows
        | EncodeParts(job)  # decode, resize and encode each part into scratch
        | CutShards(job)  # rows read = records + rejects; balance what is left
        | WriteShards(job)  # join ranges of parts
        | VerifyShards(job)  # read every record back
        | CommitManifest(job)
    )


def whole_job(job: Job, runner: Any, options: Any) -> Any:
    pipeline = beam.Pipeline(runner=runner, options=options)
    write_dataset(pipeline | ReadRows(job), job)
    return pipeline


class WriteDataset(beam.PTransform):  # type: ignore[misc]
    """Writes a PCollection of dicts, named tuples or `beam.Row`s as a dataset, and gives the output's path.

    The columns are inferred from `sample`, a few rows like those to come. `options` are those of `build`.
    """

    def __init__(self, output: str | os.PathLike[str], *, sample: Sequence[Any], **options: Any) -> None:
        super().__init__()
        self._job = plan_for_rows(sample, storage.absolute(output), read_options(options))

    def expand(self, rows: Any) -> Any:
        return write_dataset(rows | PackRows(self._job), self._job)
