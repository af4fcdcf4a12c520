"""The first stage of a build from files."""

import apache_beam as beam

from .stage import Spread, Stage
from .steps.elements import Batch
from .steps.reading import join_shuffle
from .steps.reading.read import list_tasks, read_batches


class ReadRows(Stage):
    """Lists and reads the job's inputs on workers, and gives batches of rows without pixels.

    Example:
        job = plan("photos", "out", resize=224)
        batches = pipeline | ReadRows(job)
    """

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[Batch]:
        tasks = (
            self.seed(begin)
            | "ListTasks" >> self.each(list_tasks)
            | "SpreadTasks" >> Spread(lambda task: str(task.number))
        )
        if join_shuffle.needs_name_shuffle(self.job):
            tasks = (
                tasks
                | "DealNames" >> self.each(join_shuffle.deal_names)
                | "MatchNames" >> self.grouped(join_shuffle.match_names, join_shuffle.by_partition)
                | "CompleteTasks" >> self.grouped(join_shuffle.complete_task, join_shuffle.by_task)
            )
        return tasks | "Read" >> self.each(read_batches) | "SpreadBatches" >> Spread(lambda batch: str(batch.id))
