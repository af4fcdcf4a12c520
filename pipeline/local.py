"""Running on this machine's cores."""

import math
import os
import re
import shutil
import signal
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from ..records import storage
from ..records.errors import ShardwrightError
from ..records.text import human_size, printable
from ..transforms import progress
from ..transforms.encode import CRASHES
from ..transforms.job import Job
from ..transforms.steps import describe_failure
from . import beam_internals, processes
from .graph import whole_job
from .watching import Watcher

_WORKER_MEMORY = 400_000_000
_BUNDLES_PER_WORKER = 32  # many small ones, so that no worker idles for long at the end of a stage
_MOST_BUNDLES = 1024
_ROWS_FOR_ESTIMATE = 50


def _numbers_in(path: str) -> list[int]:
    with suppress(OSError, ValueError):
        return [int(word) for word in Path(path).read_text().split()]
    return []


def usable_workers() -> int:
    """As many as the cores and memory allow, minding affinity and a container's limits."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cgroup = "/sys/fs/cgroup"
    quota = _numbers_in(f"{cgroup}/cpu.max") or _numbers_in(f"{cgroup}/cpu/cpu.cfs_quota_us") + _numbers_in(
        f"{cgroup}/cpu/cpu.cfs_period_us"
    )
    if len(quota) == 2 and quota[0] > 0:
        cores = min(cores, math.ceil(quota[0] / quota[1]))
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    memory = min(
        [installed, *_numbers_in(f"{cgroup}/memory.max"), *_numbers_in(f"{cgroup}/memory/memory.limit_in_bytes")]
    )
    return max(min(cores, memory // _WORKER_MEMORY - 1), 1)


class LocalRunner:
    def __init__(self, workers: int | None, verbose: bool, watcher: Watcher) -> None:
        self._workers, self._verbose, self._watcher = workers, verbose, watcher
        self._space_checked = False

    def check_paths(self, paths: Iterable[str]) -> None:
        pass

    def run(self, job: Job) -> tuple[None, bool]:
        def on_counts(counts: dict[str, int]) -> None:
            self._watcher.counted(counts)
            self._check_space(job)

        small = job.inputs.is_small
        if small and not self._workers and not processes.can_fork():
            _run_here(job, on_counts)
            return None, True
        size = self._workers or min(usable_workers(), 4 if small else _MOST_BUNDLES)
        pool = processes.Pool(size, self._verbose, on_counts)
        try:
            _run(job, pool.send, size if small or size == 1 else min(size * _BUNDLES_PER_WORKER, _MOST_BUNDLES))
        except Exception:
            if isinstance(pool.failure, processes.WorkerDied):
                raise _report_death(job, pool.failure) from None
            if isinstance(pool.failure, processes.WorkerFailed) and pool.failure.message:
                raise ShardwrightError(pool.failure.message.partition(" [while running")[0]) from pool.failure
            if pool.failure:
                raise pool.failure from None
            raise
        finally:
            pool.close()
        return None, True

    def _check_space(self, job: Job) -> None:
        totals = self._watcher.totals
        if (
            self._space_checked
            or totals["rows"] < min(_ROWS_FOR_ESTIMATE, totals["rows_to_encode"])
            or not totals["rows"]
        ):
            return
        self._space_checked = True
        if not storage.is_remote(job.output):
            estimate = totals["bytes"] * totals["rows_to_encode"] / totals["rows"]
            with suppress(OSError):
                if (needed := 2 * estimate - totals["bytes"]) > (free := shutil.disk_usage(job.output).free):
                    self._watcher.said(
                        f"warning: this needs about {human_size(needed)} more, scratch included, and "
                        f"{printable(job.output)} has {human_size(free)} free. If it fills up, finished work is kept."
                    )


def _run(job: Job, send: Callable[[beam_internals.Bundle], bytes], bundles: int) -> None:
    with beam_internals.forwarding_runner(send, bundles) as (runner, options):
        whole_job(job, runner, options).run()


_here = threading.Lock()


def _run_here(job: Job, on_counts: Callable[[dict[str, int]], None]) -> None:
    """For a small job, starting a worker would take longer than the work."""
    with _here:
        before, progress.send = progress.send, on_counts
        try:
            _run(job, beam_internals.BundleRunner().run, 1)
        except ShardwrightError as error:
            raise ShardwrightError(str(error).partition(" [while running")[0]) from error
        finally:
            progress.send = before


def _report_death(job: Job, death: processes.WorkerDied) -> ShardwrightError:
    if death.status >= 0:
        return ShardwrightError(
            f"a worker ended with status {death.status}. Run again with --verbose to see why: finished work is kept."
        )
    name = signal.Signals(-death.status).name
    # Rust and C++ abort when memory runs out, through no fault of the image.
    if re.search("memory allocation|allocate memory|out of memory|bad_alloc", death.last_words, re.IGNORECASE):
        return ShardwrightError(str(describe_failure(MemoryError())))
    if name in ("SIGSEGV", "SIGABRT") and death.working_on:
        job.scratch.save(CRASHES, (job.scratch.load(CRASHES) or {}) | {death.working_on: name}, durable=True)
        return ShardwrightError(
            f"a worker crashed ({name}) while decoding {printable(death.working_on.partition(' ')[2])}. Run the same "
            "command again: finished work is kept, and that image then counts as a bad row (see --max-bad)."
        )
    hint = " If memory ran out, use fewer --workers." if name == "SIGKILL" else ""
    return ShardwrightError(f"a worker was killed ({name}). Run the same command again: finished work is kept.{hint}")
