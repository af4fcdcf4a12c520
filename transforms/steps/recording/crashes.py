"""Naming the image that is about to be decoded, so that one that takes a worker down is a bad row in the next run."""

from ....common.errors import BadRow
from ...core.cells import FileRef
from ...core.job import Job
from .. import progress
from .one_record import record_settings

_LONGEST_NAME_REPORTED = 1000


class CrashGuard:
    def __init__(self, job: Job) -> None:
        self._crashes, self._settings = job.work.load_crashes(), record_settings(job.encoders)

    def before_decoding(self, ref: FileRef) -> None:
        image = progress.ImageInHand(f"{self._settings}+{ref.version}+{ref.offset}", ref.name[:_LONGEST_NAME_REPORTED])
        if self._crashes and image.key in self._crashes:
            raise BadRow.of("decoder-crashed", "decoding it crashed a worker ({name})", name=self._crashes[image.key])
        progress.working_on(image)
