"""What every runner does for a build."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from ...common.errors import ShardwrightError, TryAgain
from ...transforms.core.job import Job

_EXCEPTION_LINE = re.compile(r"^[\w.]*(Error|Exception|Forbidden|NotFound|Unauthorized)\b: .*", re.MULTILINE)
_NOT_A_CAUSE = re.compile(r"Traceback|\s|Worker ID:|$")


class JobStillRunning(ShardwrightError):
    """The job did not fail by itself and may still be running, so its work folder is neither read nor touched."""


class OutputBusy(JobStillRunning, TryAgain):
    """Another job is writing to the output."""


class Submission(NamedTuple):
    job_id: str | None = None
    waited: bool = True


class Runner(Protocol):
    def check_paths(self, paths: Iterable[str]) -> None:
        """Refuses paths that its workers could not see."""

    def run(self, job: Job) -> Submission: ...


def cause_in(message: str) -> str:
    """A runner's message is mostly stack frames and ids. Its last exception, or else its first line, says more."""
    exceptions = [match[0] for match in _EXCEPTION_LINE.finditer(message)]
    if exceptions:
        return exceptions[-1].partition(" [while running")[0]
    return next((line for line in message.splitlines() if not _NOT_A_CAUSE.match(line)), "")
