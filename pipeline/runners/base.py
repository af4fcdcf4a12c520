"""What every runner does for a build."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from ...common.errors import ShardwrightError
from ...transforms.core.job import Job


class JobStillRunning(ShardwrightError):
    """The job did not fail by itself and may still be running, so its work folder is neither read nor touched."""


class Submission(NamedTuple):
    job_id: str | None = None
    waited: bool = True


class Runner(Protocol):
    def check_paths(self, paths: Iterable[str]) -> None:
        """Refuses paths that its workers could not see."""

    def run(self, job: Job) -> Submission: ...
