"""The driver of a local run: Beam's stock in-memory runner, whose steps go to a pool of processes.

A driver forks, starts threads, and imports a trimmed Beam. So unless the process is our own command, the driver runs in
a child process, and the calling program is left as it was found.
"""

import gc
import logging
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import NamedTuple, NoReturn

import cloudpickle

from ...common import storage
from ...common.errors import ShardwrightError
from ...transforms.core.job import Job
from ...transforms.steps import running
from ...transforms.steps.progress import Counts
from .beam_import import import_beam, set_up_logging
from .pool import WorkerPool

_CHILD_SCRIPT = (
    f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve_host; serve_host(int(sys.argv[1]))"
)
_SECONDS_TO_STOP = 5


class _Request(NamedTuple):
    job: Job
    workers: int
    archives: list[str]


class _Outcome(NamedTuple):
    error: Exception | None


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
    pool.start_reading()
    # The workers have been forked by now, so they do not carry Beam.
    import_beam(job.options.verbose, local_only=True)
    from apache_beam.options.pipeline_options import PipelineOptions

    from ..graph import whole_job

    gc.freeze()  # Beam's modules are no garbage, and looking through them would take a tenth of a small build.
    running.local = pool
    # DirectRunner would download Prism, and open ports for it.
    whole_job(job, "FnApiRunner", PipelineOptions(["--no_pipeline_type_check"])).run()


def drive_in_child(job: Job, workers: int, on_counts: Callable[[Counts], None]) -> None:
    connection, childs_end = Pipe()
    # The current folder may hold a random.py, so it comes last.
    import_path = [*filter(None, sys.path), *([os.getcwd()] if "" in sys.path else [])]
    with childs_end:
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD_SCRIPT, str(childs_end.fileno()), *map(str, import_path)],
            stdin=subprocess.DEVNULL,
            pass_fds=[childs_end.fileno()],
        )
    try:
        outcome = _converse(connection, _Request(job, workers, storage.open_archives()), on_counts)
    finally:
        connection.close()  # The child then ends its workers, and itself.
        with suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_STOP)
        child.kill()
        child.wait()
    if outcome is None:
        raise ShardwrightError(
            f"the build's process ended with status {child.returncode}. Run it again: finished work is kept."
        )
    if outcome.error:
        raise outcome.error


def _converse(connection: Connection, request: _Request, on_counts: Callable[[Counts], None]) -> _Outcome | None:
    """Returns None if the child dies."""
    with suppress(EOFError, ConnectionError):
        connection.send_bytes(cloudpickle.dumps(request))
        while True:
            message = connection.recv()
            if isinstance(message, _Outcome):
                return message
            on_counts(message)
    return None


def serve_host(descriptor: int) -> NoReturn:
    """The child's main function."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the host's to handle.
    connection = Connection(descriptor)
    outcome = _Outcome(None)
    try:
        job, workers, archives = pickle.loads(connection.recv_bytes())
        storage.stat_all(archives)  # Workers share what is open when they are forked, and so do not each inflate it.
        set_up_logging(job.options.verbose)
        with WorkerPool(job, workers, connection.send) as pool:
            threading.Thread(target=_leave_with_host, args=(connection,), daemon=True).start()
            _run_graph(job, pool)
    except ShardwrightError as error:
        outcome = _Outcome(error)
    except Exception:
        outcome = _Outcome(RuntimeError(traceback.format_exc()))
    with suppress(OSError):
        connection.send(outcome)
    logging.shutdown()
    os._exit(0)  # Unloading Beam would take another half second.


def _leave_with_host(connection: Connection) -> NoReturn:
    connection.poll(None)  # The host sends nothing more, so this returns when its end closes.
    for worker in multiprocessing.active_children():
        worker.kill()
        worker.join()
    os._exit(1)
