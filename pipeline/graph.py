"""The whole job, as one chain of transforms."""

import os
from collections.abc import Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from ..common import storage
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
from ..transforms.core.job import Job
from ..transforms.core.options import read_options
from ..transforms.steps.elements import Batch
from .planning import plan_for_rows


def write_dataset(batches: beam.PCollection[Batch], job: Job) -> beam.PCollection[str]:
    return (
        batches
        | SurveyRows(job)  # Check the rows, find their files, and make one label map.
        | OrderRows(job)  # Shuffle all rows into parts of a few hundred.
        | EncodeParts(job)  # Decode, resize and encode each part.
        | CutShards(job)  # Account for every row, plan balanced shards, and remove the old dataset.
        | WriteShards(job)  # Join ranges of parts.
        | VerifyShards(job)  # Read every record back.
        | CommitManifest(job)
    )


def whole_job(job: Job, runner: str | beam.runners.PipelineRunner, options: PipelineOptions) -> beam.Pipeline:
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

    def expand(self, rows: beam.PCollection[Any]) -> beam.PCollection[str]:
        return write_dataset(rows | PackRows(self._job), self._job)
