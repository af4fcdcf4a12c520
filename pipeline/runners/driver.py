"""The driver of a local run: Beam's stock in-memory runner, whose steps go to a pool of processes.

A driver forks, starts threads, and imports a trimmed Beam. So unless the process is our own command, the driver runs in
a child process, and the calling program is left as it was found.
"""

import gc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ...common import storage
from ...transforms.chain import whole_chain
from ...transforms.core.job import Job
from ...transforms.steps.progress import Counts
from .beam_import import import_beam, set_up_logging
from .child import call_in_child
from .pool import WorkerPool


def drive_here(job: Job, workers: int, on_counts: Callable[[Counts], None]) -> None:
    with WorkerPool(job, workers, on_counts) as pool:
        _run_graph(job, pool)


def _run_graph(job: Job, pool: WorkerPool) -> None:
    # Ctrl-C reaches only the main thread, which therefore does nothing but wait. Beam would turn it into the error of
    # a step. An import might swallow it, and leave the lock of the logging module held for ever.
    finished = ThreadPoolExecutor(1).submit(_import_and_run, job, pool)
    if error := finished.exception():
        pool.raise_failure()  # Beam adds to the text of errors, so the pool keeps the original.
        raise error


def _import_and_run(job: Job, pool: WorkerPool) -> None:
    pool.get_ahead(whole_chain(job), seed=b"")  # That is the element which Beam's Impulse gives.
    # The workers have been forked by now, so they do not carry Beam.
    import_beam(job.options.verbose, local_only=True)
    from ..graph import whole_job
    from .pool_runner import LocalOptions, PoolRunner

    gc.freeze()  # Beam's modules are no garbage, and looking through them would take a tenth of a small build.
    whole_job(job, PoolRunner(pool), LocalOptions()).run()


def drive_in_child(job: Job, workers: int, on_counts: Callable[[Counts], None]) -> None:
    call_in_child(partial(_drive_as_child, job, workers, storage.open_archives()), on_counts)


def _drive_as_child(job: Job, workers: int, archives: list[str], on_counts: Callable[[Counts], None]) -> None:
    storage.stat_all(archives)  # Workers share what is open when they are forked, and so do not each inflate it.
    set_up_logging(job.options.verbose)
    drive_here(job, workers, on_counts)
