"""The first stage of a build from files."""

import apache_beam as beam

from .stage import Spread, Stage
from .steps.elements import Batch
from .steps.reading.read import list_tasks, read_batches


class ReadRows(Stage):
    """Lists and reads the job's inputs on workers, and gives batches of rows without pixels.

    Example:
        job = plan("photos", "out", resize=224)
        batches = pipeline | ReadRows(job)
    """

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[Batch]:
        return (
            self.seed(begin)
            | "ListTasks" >> self.each(list_tasks)
            | "SpreadTasks" >> Spread(lambda task: str(task.number))
            | "Read" >> self.each(read_batches)
            | "SpreadBatches" >> Spread(lambda batch: str(batch.id))
        )
