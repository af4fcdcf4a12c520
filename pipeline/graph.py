"""The whole job, as one chain of transforms."""

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from ..transforms.core.job import Job
from ..transforms.ipython import let_beam_work_in_ipython
from ..transforms.stages import (
    CommitManifest,
    CutShards,
    EncodeParts,
    OrderRows,
    ReadRows,
    SurveyRows,
    VerifyShards,
    WriteShards,
)


def write_dataset(batches: beam.PCollection, job: Job) -> beam.PCollection[str]:
    return (
        batches
        | SurveyRows(job)  # Check the rows, find their files, and make one label map.
        | OrderRows(job)  # Shuffle all rows into parts of a few hundred.
        | EncodeParts(job)  # Decode, resize and encode each part.
        | CutShards(job)  # Account for every row, and plan balanced shards.
        | WriteShards(job)  # Join ranges of parts.
        | VerifyShards(job)  # Read every record back.
        | CommitManifest(job)  # Make the new version the newest, with one write.
    )


def whole_job(job: Job, runner: str | beam.runners.PipelineRunner, options: PipelineOptions) -> beam.Pipeline:
    let_beam_work_in_ipython()
    pipeline = beam.Pipeline(runner=runner, options=options)
    write_dataset(pipeline | ReadRows(job), job)
    return pipeline
