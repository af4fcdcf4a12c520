"""The first stage of a build from a PCollection."""

from typing import Any

import apache_beam as beam

from .stage import Stage
from .steps.bucket import batch_bucket, bucket_row, open_buckets
from .steps.elements import Batch


class PackRows(Stage):
    """Takes the place of `ReadRows` for a PCollection of dicts, named tuples or `beam.Row`s.

    Example:
        batches = pipeline | beam.Create([{"image": "cat.jpg", "label": "cat"}]) | PackRows(job)
    """

    def expand(self, rows: beam.PCollection[Any]) -> beam.PCollection[Batch]:
        empty_buckets = (
            rows.pipeline | "Seed" >> beam.Create([0], reshuffle=False) | "OpenBuckets" >> self.each(open_buckets)
        )
        return (
            (rows | "Bucket" >> self.each(bucket_row), empty_buckets)
            | "Merge" >> beam.Flatten()
            | "Group" >> beam.GroupByKey()
            | "Batch" >> self.each(batch_bucket)
        )
