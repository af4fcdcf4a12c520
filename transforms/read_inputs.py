"""The stage that gives a user's own transforms the rows of any input."""

from typing import Any

import apache_beam as beam

from .stage import Spread, Stage
from .steps.plain_rows import read_plain_rows
from .steps.read import list_tasks


class ReadPlainRows(Stage):
    """What `pipeline.ReadInputs` runs, once it has planned a job."""

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[dict[str, Any]]:
        return (
            self.seed(begin)
            | "ListTasks" >> self.each(list_tasks)
            | "SpreadTasks" >> Spread(lambda task: str(task.number))
            | "Read" >> self.each(read_plain_rows)
        )
