"""Running on this machine's cores."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...common import storage
from ...common.messages import Message
from ...common.text import human_size
from ...transforms.core.job import Job
from ...transforms.steps.progress import Counts
from ..events import Watcher
from . import driver
from .base import Submission

_PROCESS_MEMORY = 400_000_000
_MEMORY_PER_PIXEL = 10  # Decoding and resizing a PNG take this many bytes at their peak.
_MOST_WORKERS_FOR_A_SMALL_JOB = 4
_ROWS_FOR_ESTIMATE = 50
_CONTAINER_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_workers(pixels_per_image: int = 0) -> int:
    """As many as the cores and the memory allow, minding affinity and a container's limits."""
    from loky import cpu_count

    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for path in _CONTAINER_MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # The file may be absent, or say "max".
            memory = min(memory, int(Path(path).read_text()))
    worker_memory = max(_PROCESS_MEMORY, _PROCESS_MEMORY // 2 + _MEMORY_PER_PIXEL * pixels_per_image)
    left_by_the_driver = memory - _PROCESS_MEMORY
    return max(min(int(cpu_count()), left_by_the_driver // worker_memory), 1)


class LocalRunner:
    def __init__(self, workers: int | None, watcher: Watcher, owns_process: bool) -> None:
        self._workers, self._watcher, self._owns_process = workers, watcher, owns_process
        self._space_was_checked = False

    def check_paths(self, paths: Iterable[str]) -> None:
        pass

    def run(self, job: Job) -> Submission:
        def on_counts(counts: Counts) -> None:
            self._watcher.counted(counts)
            self._check_space(job.output)

        workers = self._workers or usable_workers(job.overview.most_pixels)
        if job.overview.is_small and not self._workers:
            workers = min(workers, _MOST_WORKERS_FOR_A_SMALL_JOB)
        if self._owns_process:
            driver.drive_here(job, workers, on_counts)
        else:
            driver.drive_in_child(job, workers, on_counts)
        return Submission()

    def _check_space(self, output: str) -> None:
        """Warns once, as soon as the first rows tell how large the dataset will be."""
        totals = self._watcher.totals
        has_estimate = totals["rows"] >= max(min(_ROWS_FOR_ESTIMATE, totals["rows_to_encode"]), 1)
        if self._space_was_checked or not has_estimate or storage.is_remote(output):
            return
        self._space_was_checked = True
        dataset_bytes = totals["bytes"] * totals["rows_to_encode"] / totals["rows"]
        needed = 2 * dataset_bytes - totals["bytes"]  # The records are in the parts, and then in the shards too.
        with suppress(OSError):
            free = shutil.disk_usage(output).free
            if needed > free:
                self._watcher.noted(
                    Message.note(
                        "disk-may-fill",
                        "this needs about {needed} more, its work folder included, and {output} has {free} free",
                        "if the disk fills up, make room and run the same command again, since finished work is kept",
                        needed=human_size(needed),
                        output=output,
                        free=human_size(free),
                    )
                )
