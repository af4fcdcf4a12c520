"""The first stage of a build from files."""

import apache_beam as beam

from .stage import Spread, Stage
from .steps.elements import Batch
from .steps.read import list_tasks, read_batches

_SEEDS = 256  # Dask never has more partitions than the graph's first collection has elements.


class ReadRows(Stage):
    """Lists and reads the job's inputs on workers, and gives batches of rows without pixels.

    Example:
        job = plan("photos", "out", resize=224)
        batches = pipeline | ReadRows(job)
    """

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[Batch]:
        return (
            begin
            | "Seed" >> beam.Create(range(_SEEDS), reshuffle=False)
            | "KeepOneSeed" >> beam.Filter(lambda seed: seed == 0)
            | "ListTasks" >> self.each(list_tasks)
            | "SpreadTasks" >> Spread(lambda task: str(task.number))
            | "Read" >> self.each(read_batches)
            | "SpreadBatches" >> Spread(lambda batch: str(batch.id))
        )
