"""The few Beam shapes that every stage is made of.

The graph is one chain with no side inputs, tagged outputs or Reshuffle, because Beam's Dask runner mishandles them.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import apache_beam as beam

from ..records.errors import ShardwrightError, UsageError, explain
from ..records.text import printable
from .job import Job

FAILURE = "failure"


def describe_failure(error: BaseException) -> str | None:
    """The message for an error that is the data's or the machine's doing, and None for a bug."""
    if isinstance(error, ShardwrightError):
        return str(error)
    if isinstance(error, OSError):
        return f"{printable(explain(error))}. Mend that and run the same command again: finished work is kept."
    if isinstance(error, MemoryError):
        return "a worker ran out of memory. Run again with fewer --workers: finished work is kept."
    return None


class _Apply(beam.DoFn):  # type: ignore[misc]
    def __init__(self, function: Callable[[Job, Any], Iterable[Any]], job: Job) -> None:
        self._function, self._job = function, job

    def process(self, element: Any):  # type: ignore[no-untyped-def]  # Beam would take an annotation for a coder
        try:
            yield from self._function(self._job, element)
        except Exception as error:
            # Runners mangle errors, each in its own way, so the launcher looks for the message in scratch.
            if message := describe_failure(error):
                if isinstance(error, ShardwrightError):  # the others may pass when the runner tries again
                    with suppress(OSError):
                        self._job.scratch.save(FAILURE, (isinstance(error, UsageError), message))
                raise ShardwrightError(message) from error
            raise


def each(function: Callable[[Job, Any], Iterable[Any]], job: Job) -> Any:
    """Runs `function(job, element)` on every element."""
    return beam.ParDo(_Apply(function, job))


def _values(group: Any):  # type: ignore[no-untyped-def]
    return group[1]


def _under_one_key(element: Any):  # type: ignore[no-untyped-def]
    return "", element


class Spread(beam.PTransform):  # type: ignore[misc]
    """Deals (name, task) pairs out to the workers, as tasks. Without it a fan-out stays on the worker that made it."""

    def expand(self, named: Any) -> Any:
        return named | "Group" >> beam.GroupByKey() | "Ungroup" >> beam.FlatMap(_values)


class Gather(beam.PTransform):  # type: ignore[misc]
    """Waits for every element, and makes them one iterable on one worker."""

    def expand(self, elements: Any) -> Any:
        return (
            elements | "Key" >> beam.Map(_under_one_key) | "Group" >> beam.GroupByKey() | "Unkey" >> beam.Map(_values)
        )


class Stage(beam.PTransform):  # type: ignore[misc]
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job
