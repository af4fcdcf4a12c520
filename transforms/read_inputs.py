"""The stage that gives a user's own transforms the rows of any input."""

from typing import Any

import apache_beam as beam

from .stage import Spread, Stage
from .steps.accounting.file_totals import find_remainder
from .steps.elements import FileNames
from .steps.reading.plain_rows import list_plain_tasks, log_notes, read_plain_rows


class ReadPlainRows(Stage):
    """What `pipeline.ReadInputs` runs, once it has planned a job."""

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[dict[str, Any]]:
        read = (
            self.seed(begin)
            | "ListTasks" >> self.each(list_plain_tasks)
            | "SpreadTasks" >> Spread(lambda task: str(task.number))
            | "Read" >> self.each(read_plain_rows)
        )
        # This is the one side branch in our graphs. Merging it back would make a runner hold every row with its pixels.
        _ = read | "FindRemainder" >> self.grouped(find_remainder, _all_but_rows) | "LogNotes" >> self.once(log_notes)
        return read | "KeepRows" >> beam.Filter(lambda element: isinstance(element, dict))


def _all_but_rows(element: object) -> list[tuple[object, object]]:
    if isinstance(element, dict):
        return []
    return [(element.partition if isinstance(element, FileNames) else "notes", element)]
