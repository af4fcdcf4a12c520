"""The first stage of a build from a PCollection."""

from typing import Any

import apache_beam as beam

from .core.python_values import approximate_bytes
from .stage import Stage
from .steps.elements import Batch
from .steps.reading.pcollections import batch_partition, open_partitions, partition_rows

_BYTES_PER_SPILL = 24_000_000


class PackRows(Stage):
    """Takes the place of `ReadRows` for a PCollection of dicts, named tuples or `beam.Row`s.

    Example:
        batches = pipeline | beam.Create([{"image": "cat.jpg", "label": "cat"}]) | PackRows(job)
    """

    def expand(self, rows: beam.PCollection[Any]) -> beam.PCollection[Batch]:
        empty_partitions = self.seed(rows.pipeline) | "OpenPartitions" >> self.each(open_partitions)
        filled_partitions = (
            rows
            | "OneWindow" >> beam.WindowInto(beam.window.GlobalWindows())
            | "Collect" >> beam.BatchElements(_BYTES_PER_SPILL, _BYTES_PER_SPILL, element_size_fn=approximate_bytes)
            | "Partition" >> self.each(partition_rows)
        )
        return (
            (filled_partitions, empty_partitions)
            | "Merge" >> beam.Flatten()
            | "Group" >> beam.GroupByKey()
            | "Batch" >> self.each(batch_partition)
        )
