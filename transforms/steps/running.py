"""Running one step on one element, wherever that happens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from ...common.errors import ShardwrightError, UsageError, describe_failure
from ..core.job import Job
from ..core.work_items import Failure
from .ownership import check_has_not_lost

Step = Callable[[Job, Any], Iterable[Any]]  # Each step's own signature names the types of its elements.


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
