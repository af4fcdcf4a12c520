"""The whole job, as one chain of transforms."""

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from ..transforms import (
    CommitManifest,
    CutShards,
    EncodeParts,
    OrderRows,
    ReadRows,
    SurveyRows,
    VerifyShards,
    WriteShards,
)
from ..transforms.core.job import Job
from ..transforms.steps.elements import Batch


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
