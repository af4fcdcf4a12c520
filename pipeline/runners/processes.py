"""A standard process pool with live progress. The death of any worker ends the run."""

import gc
import multiprocessing
import os
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from typing import Any, Self

import cloudpickle

from ...common.errors import ShardwrightError, describe_failure
from ...common.text import printable
from ...transforms.steps.progress import Counts, ImageInHand
from . import worker

_LAST_WORDS_BYTES = 1000
Outputs = Future[Any]


class Processes:
    """It forks, so it belongs in our own command or in a child: see `child.py`."""

    def __init__(
        self,
        size: int,
        shared: object = None,
        on_counts: Callable[[Counts], None] = lambda counts: None,
        verbose: bool = False,
    ) -> None:
        """Each worker gets `shared` once, and not with every task."""
        self._on_counts, self._verbose = on_counts, verbose
        self._failure: Outputs = Future()  # It gets the first error of the run.
        self._last_words = b""
        # On macOS, the system's own libraries are not safe to use after a fork.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self._counts, self._counts_writer = context.Pipe(duplex=False)
        self._log, self._log_writer = context.Pipe(duplex=False)
        self._slots = worker.ImageSlots(context, size)
        arguments = (cloudpickle.dumps(shared), self._counts_writer, self._log_writer, self._slots)
        self._executor = ProcessPoolExecutor(size, context, worker.start, arguments)
        gc.freeze()  # Each forked worker's collector would otherwise copy every page that it shares.
        with warnings.catch_warnings(action="ignore"):  # Python warns of the idle threads of C libraries.
            for _ in range(size):
                self._executor.submit(int)  # The first tasks start the workers.
        self._workers = multiprocessing.active_children()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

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

    def start(self, function: Callable[..., Any], *arguments: object) -> Outputs:
        try:
            return self._executor.submit(function, *arguments)
        except BrokenProcessPool:
            return self._failure  # The listener is about to say which worker died.

    def map(self, function: Callable[[Any], Any], elements: Iterable[object]) -> Iterator[Any]:
        """The results come in the order of the elements."""
        for future in [self.start(function, element) for element in elements]:
            wait({future, self._failure}, return_when=FIRST_COMPLETED)
            if not future.done() or isinstance(future.exception(), BrokenProcessPool):
                self._failure.result()
            yield future.result()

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

    def _remember_crash(self, image: ImageInHand, signal_name: str) -> None:
        """A pool that decodes a job's images saves this, so that the next run skips the image."""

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
        if self._verbose:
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
            self._remember_crash(image, name)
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
