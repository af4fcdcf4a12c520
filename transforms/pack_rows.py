"""The first stage of a build from a PCollection."""

from typing import Any

import apache_beam as beam

from .core.python_values import approximate_bytes
from .in_beam import RunLink, Seed
from .links import Each
from .stages import Stage
from .steps.reading.pcollections import batch_partition, open_partitions, partition_rows

_BYTES_PER_SPILL = 24_000_000


class PackRows(Stage):
    """Takes the place of `ReadRows` for a PCollection of dicts, named tuples or `beam.Row`s.

    Example:
        batches = pipeline | beam.Create([{"image": "cat.jpg", "label": "cat"}]) | PackRows(job)
    """

    def expand(self, rows: beam.PCollection[Any]) -> beam.PCollection:
        empty_partitions = rows.pipeline | Seed() | RunLink(Each("OpenPartitions", open_partitions), self.job)
        filled_partitions = (
            rows
            | "OneWindow" >> beam.WindowInto(beam.window.GlobalWindows())
            | "Collect" >> beam.BatchElements(_BYTES_PER_SPILL, _BYTES_PER_SPILL, element_size_fn=approximate_bytes)
            | RunLink(Each("Partition", partition_rows), self.job)
        )
        return (
            (filled_partitions, empty_partitions)
            | "Merge" >> beam.Flatten()
            | "Group" >> beam.GroupByKey()
            | RunLink(Each("Batch", batch_partition), self.job)
        )
