"""Running one step on one element, wherever that happens."""

import os
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...common import storage
from ...common.errors import ShardwrightError, UsageError, as_error, describe_failure
from ...common.messages import Message
from ..core.job import Job
from ..core.work_items import Failure
from . import progress
from .ownership import check_has_not_lost

_SECONDS_BETWEEN_SAVES = 2
Step = Callable[[Job, Any], Iterable[Any]]  # Each step's own signature names the types of its elements.


def run_step(step: Step, job: Job, element: object) -> Iterator[object]:
    """Raises ShardwrightError for all that is the data's or the machine's doing. Anything else is a bug."""
    try:
        if job.cluster:
            _save_progress(job, job.cluster.launch)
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
        raise as_error(describe_failure(error) or Message.of(str(error))) from error


@dataclass
class _Progress:
    counts: Counter[str] = field(default_factory=Counter)
    name: str = field(default_factory=lambda: os.urandom(8).hex())
    saved_at: float = 0.0


_progress_by_run: dict[str, _Progress] = {}


def _save_progress(job: Job, run: str) -> None:
    """Not every runner shows its counters while a job runs, so the launcher reads these files."""
    if run not in _progress_by_run:
        for earlier in _progress_by_run.values():
            progress.count_listeners.discard(earlier.counts.update)
        _progress_by_run.clear()
        progress.count_listeners.add(_progress_by_run.setdefault(run, _Progress()).counts.update)
    own = _progress_by_run.get(run)
    # A step that the runner repeats after the end must not bring the work folder back.
    if own and own.counts and time.monotonic() - own.saved_at > _SECONDS_BETWEEN_SAVES and job.work.is_unfinished():
        own.saved_at = time.monotonic()
        job.work.save_progress(own.name, dict(own.counts))


def check_paths_are_seen(job: Job) -> None:
    """On a cluster without a shared disk, a worker would take the input for empty, and write to its own disk."""
    if not job.cluster:
        return
    is_output_seen = storage.is_remote(job.output) or job.work.is_unfinished()
    for path in job.cluster.local_paths if is_output_seen else [job.output]:
        if not is_output_seen or not os.path.exists(path):
            raise UsageError.of(
                "path-not-shared",
                "{path} is on the launcher's disk, and the worker {host} cannot see it.",
                "Use a bucket, or a folder that every worker has under the same path.",
                path=path,
                host=socket.gethostname(),
            )
