"""The stage that gives a user's own transforms the rows of any input."""

import zlib
from typing import Any

import apache_beam as beam

from .in_beam import Seed, Spread, run_links
from .links import Each, Grouped
from .stages import Stage
from .steps.accounting.file_totals import find_remainder
from .steps.elements import FileNames
from .steps.reading.plain_rows import list_plain_tasks, log_notes, read_plain_rows

_GROUPS_OF_ROWS = 4096


class ReadPlainRows(Stage):
    """What `pipeline.ReadInputs` runs, once it has planned a job."""

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[dict[str, Any]]:
        reading = [Each("ListTasks", list_plain_tasks), Each("Read", read_plain_rows, lambda task: task.number)]
        read = run_links(self.job, reading, begin | Seed())
        # This is the one side branch in our graphs. Merging it back would make a runner hold every row with its pixels.
        noting = [Grouped("FindRemainder", find_remainder, _all_but_rows), Grouped("LogNotes", log_notes)]
        run_links(self.job, noting, read)
        rows = read | "KeepRows" >> beam.Filter(lambda element: isinstance(element, dict))
        # Without this, a slow step that follows would have only one worker for each folder or file.
        return rows | Spread(_one_of_many)


def _one_of_many(row: dict[str, Any]) -> int:
    first = next(iter(row.values()))
    return zlib.crc32(ascii((first, getattr(first, "position", None))).encode()) % _GROUPS_OF_ROWS


def _all_but_rows(element: object) -> list[tuple[object, object]]:
    if isinstance(element, dict):
        return []
    return [(element.partition if isinstance(element, FileNames) else "notes", element)]
