"""Running one step on one element, wherever that happens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Protocol

from ...common.errors import ShardwrightError, UsageError, describe_failure
from ..core.job import Job
from ..core.work_items import Failure
from .ownership import check_has_not_lost

Step = Callable[[Job, Any], Iterable[Any]]  # Each step's own signature names the types of its elements.


class StepQueue(Protocol):
    """Runs one step on many elements, in other processes."""

    def submit(self, element: object) -> Iterable[object]:
        """Returns the outputs of any earlier elements that have been finished."""

    def drain(self) -> Iterable[object]:
        """Waits for all the outputs that remain."""


class LocalRun(Protocol):
    """What the driver of a local run lends to the stages."""

    def open_queue(self, step: Step) -> StepQueue: ...

    def set_aside(self, group: str, member: object) -> bool:
        """Keeps a member of a group on the disk. Returns True for the group's first."""

    def take_group(self, group: str) -> list[Any]: ...


# A local run sets this in its driver, which is a process of our own. Elsewhere, steps run where Beam calls them.
local: LocalRun | None = None


def run_step(step: Step, job: Job, element: object) -> Iterator[object]:
    """Raises ShardwrightError for all that is the data's or the machine's doing. Anything else is a bug."""
    try:
        yield from step(job, element)
    except ShardwrightError as error:
        check_has_not_lost(job)
        # Only our own launcher looks for the message, and it has marked the work folder.
        with suppress(OSError):
            if job.output and job.work.is_unfinished():
                job.work.save_failure(Failure(error.message, isinstance(error, UsageError)))
        raise
    except (OSError, MemoryError) as error:
        check_has_not_lost(job)
        # These are not saved, because they may pass when the runner tries again.
        raise ShardwrightError(describe_failure(error)) from error
