"""The first stage of a build from a PCollection."""

from typing import Any

import apache_beam as beam

from .core.python_values import approximate_bytes
from .stage import Stage
from .steps.elements import Batch
from .steps.reading.pcollections import batch_bucket, bucket_rows, open_buckets

_BYTES_PER_SPILL = 24_000_000


class PackRows(Stage):
    """Takes the place of `ReadRows` for a PCollection of dicts, named tuples or `beam.Row`s.

    Example:
        batches = pipeline | beam.Create([{"image": "cat.jpg", "label": "cat"}]) | PackRows(job)
    """

    def expand(self, rows: beam.PCollection[Any]) -> beam.PCollection[Batch]:
        empty_buckets = self.seed(rows.pipeline) | "OpenBuckets" >> self.each(open_buckets)
        filled_buckets = (
            rows
            | "OneWindow" >> beam.WindowInto(beam.window.GlobalWindows())
            | "Collect" >> beam.BatchElements(_BYTES_PER_SPILL, _BYTES_PER_SPILL, element_size_fn=approximate_bytes)
            | "Bucket" >> self.each(bucket_rows)
        )
        return (
            (filled_buckets, empty_buckets)
            | "Merge" >> beam.Flatten()
            | "Group" >> beam.GroupByKey()
            | "Batch" >> self.each(batch_bucket)
        )
