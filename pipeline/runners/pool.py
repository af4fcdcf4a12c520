"""A standard process pool for the steps of one job, with live progress. The death of any worker ends the run."""

import gc
import multiprocessing
import os
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from typing import Any, Self

import cloudpickle

from ...common import storage
from ...common.errors import ShardwrightError, describe_failure
from ...common.text import printable
from ...transforms.core.job import Job
from ...transforms.steps.elements import NumberedTask
from ...transforms.steps.progress import Counts
from ...transforms.steps.reading.join_shuffle import needs_name_shuffle
from ...transforms.steps.reading.read import list_tasks, read_batches
from ...transforms.steps.running import Step
from . import worker
from .shelf import Shelf

_ELEMENTS_IN_FLIGHT_PER_WORKER = 4
_LAST_WORDS_BYTES = 1000
Outputs = Future[list[object]]


class WorkerPool:
    def __init__(self, job: Job, size: int, on_counts: Callable[[Counts], None]) -> None:
        self._job, self._size, self._on_counts = job, size, on_counts
        self._failure: Outputs = Future()  # It gets the first error of the run.
        self._last_words = b""
        # On macOS, the system's own libraries are not safe to use after a fork.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self._counts, self._counts_writer = context.Pipe(duplex=False)
        self._log, self._log_writer = context.Pipe(duplex=False)
        self._slots = worker.ImageSlots(context, size)
        arguments = (cloudpickle.dumps(job), self._counts_writer, self._log_writer, self._slots)
        self._executor = ProcessPoolExecutor(size, context, worker.start, arguments)
        gc.freeze()  # Each forked worker's collector would otherwise copy every page that it shares.
        with warnings.catch_warnings(action="ignore"):  # Python warns of the idle threads of C libraries.
            for _ in range(size):
                self._executor.submit(int)  # The first tasks start the workers.
        self._workers = multiprocessing.active_children()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        self._shelf = Shelf(None if storage.is_remote(job.output) else job.work.path)
        self._listed: Outputs | None = None
        self._started_early: dict[int, Outputs] = {}  # By the number of a task.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._failure.done():
            self._counts_writer.send(None)  # The listener stops here, after all that the workers have sent.
            self._listener.join()
        for process in self._workers:
            process.kill()
        for process in self._workers:
            process.join()

    def open_queue(self, step: Step) -> "_Queue":
        return _Queue(self, step, self._size * _ELEMENTS_IN_FLIGHT_PER_WORKER)

    def set_aside(self, group: str, member: object) -> bool:
        with self._noting_failure():
            return self._shelf.put(group, member)

    def take_group(self, group: str) -> list[Any]:
        with self._noting_failure():
            return self._shelf.take(group)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._fail(ShardwrightError(describe_failure(error)))
            raise

    def start_reading(self) -> None:
        """Gives the workers the first tasks of the graph, which keeps them busy while the driver imports Beam."""
        self._listed = self.submit(list_tasks, None)
        wait({self._listed, self._failure}, return_when=FIRST_COMPLETED)
        if self._listed.done() and not self._listed.exception():
            for task in self._listed.result()[: self._size * _ELEMENTS_IN_FLIGHT_PER_WORKER]:
                if isinstance(task, NumberedTask) and not needs_name_shuffle(self._job):
                    self._started_early[task.number] = self.submit(read_batches, task)

    def submit(self, step: Step, element: object) -> Outputs:
        if step is list_tasks and self._listed:
            return self._listed
        if step is read_batches and isinstance(element, NumberedTask) and element.number in self._started_early:
            return self._started_early.pop(element.number)
        try:
            return self._executor.submit(worker.run, step, element)
        except BrokenProcessPool:
            return self._failure  # The listener is about to say which worker died.

    def collect(self, pending: set[Outputs]) -> Iterator[object]:
        """Waits until some of these are finished, takes them out of the set, and gives their outputs."""
        finished, _ = wait({*pending, self._failure}, return_when=FIRST_COMPLETED)
        pending -= finished
        for future in finished:
            if error := future.exception():
                if not isinstance(error, BrokenProcessPool):
                    self._fail(error)
                # Beam gets an error of its own, because it changes the one that it is given.
                raise RuntimeError(f"the run has failed: {self._failure.exception()!r}")
            yield from future.result()

    def raise_failure(self) -> None:
        if self._failure.done():
            self._failure.result()

    def _fail(self, error: BaseException) -> None:
        with suppress(InvalidStateError):  # Only the first error counts.
            self._failure.set_exception(error)

    def _listen(self) -> None:
        """Passes on the workers' counts and log, and watches for a death.

        The executor watches too, but it hangs if a worker is killed in the middle of sending a result.
        """
        by_sentinel = {process.sentinel: process for process in self._workers}
        try:
            while True:
                ready = connection.wait([self._log, self._counts, *by_sentinel])
                if self._log in ready:
                    self._read_log()
                elif self._counts in ready:
                    counts = self._counts.recv()
                    if counts is None:
                        return
                    self._on_counts(counts)
                else:
                    raise self._explain_death([by_sentinel[each] for each in by_sentinel if each in ready])
        except Exception as error:
            self._fail(error)

    def _read_log(self) -> None:
        text = os.read(self._log.fileno(), 1 << 16)
        self._last_words = (self._last_words + text)[-_LAST_WORDS_BYTES:]
        if self._job.options.verbose:
            sys.stderr.writelines(f"{printable(line)}\n" for line in text.decode(errors="replace").splitlines())

    def _explain_death(self, dead: list[BaseProcess]) -> ShardwrightError:
        # The executor ends the other workers with SIGTERM, so the one that died of anything else came first.
        process = min(dead, key=lambda each: _exit_status(each) == -signal.SIGTERM)
        status = _exit_status(process)
        if status >= 0:
            return ShardwrightError.of(
                "worker-ended",
                "a worker ended with status {status}.",
                "Run again with {--verbose} to see why: finished work is kept.",
                status=status,
            )
        # Rust and C++ abort when memory runs out, through no fault of the image.
        if re.search(rb"memory allocation|allocate memory|out of memory|bad_alloc", self._last_words, re.IGNORECASE):
            return ShardwrightError(describe_failure(MemoryError()))
        name = signal.Signals(-status).name
        if name in ("SIGSEGV", "SIGABRT") and (image := self._slots.image_of(process.pid)):
            self._job.work.add_crash(image.key, name)
            return ShardwrightError.of(
                "worker-crashed",
                "a worker crashed ({name}) while decoding {other_name}.",
                "Run the same command again: finished work is kept, and that image then counts as a bad row (see "
                "{--max-bad}).",
                name=name,
                other_name=image.name,
            )
        remedy = "Run the same command again: finished work is kept."
        if name == "SIGKILL":
            remedy += " If memory ran out, use fewer {--workers}."
        return ShardwrightError.of("worker-killed", "a worker was killed ({signal})", remedy, signal=name)


def _exit_status(process: BaseProcess) -> int:
    """It is negative for a signal. The executor's thread may be collecting the status at this very moment."""
    for _ in range(500):
        if process.exitcode is not None:
            return process.exitcode
        time.sleep(0.01)
    return 1


class _Queue:
    """The elements of one step that are with the workers."""

    def __init__(self, pool: WorkerPool, step: Step, most_in_flight: int) -> None:
        self._pool, self._step, self._most_in_flight = pool, step, most_in_flight
        self._pending: set[Outputs] = set()

    def submit(self, element: object) -> Iterator[object]:
        self._pending.add(self._pool.submit(self._step, element))
        if len(self._pending) >= self._most_in_flight:
            yield from self._pool.collect(self._pending)

    def drain(self) -> Iterator[object]:
        while self._pending:
            yield from self._pool.collect(self._pending)
