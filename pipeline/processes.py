"""A pool of local worker processes. Each takes the next bundle when it is free, and the death of any ends the run."""

import gc
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from typing import Any

from ..records.text import printable
from . import worker

# -P keeps the current folder, which may hold a random.py, off the import path; ours is added last.
_BOOTSTRAP = "import sys; sys.path += sys.argv[5:]; from shardwright.pipeline.worker import main; main()"


class WorkerDied(Exception):
    def __init__(self, status: int, working_on: str, last_words: str) -> None:
        self.status = status  # if negative, a signal
        self.working_on, self.last_words = working_on, last_words


class WorkerFailed(Exception):
    def __init__(self, message: str | None, details: str) -> None:
        super().__init__(details)
        self.message = message


def can_fork() -> bool:
    """A forked worker starts with Beam already imported. That is safe only from a simple process."""
    return (
        sys.platform == "linux"
        and threading.active_count() == 1
        and not sys.modules.keys() & {"tensorflow", "torch", "jax"}
    )


class _Process:
    def __init__(self, lifeline: tuple[int, int], fork: bool) -> None:
        self.connection, theirs = Pipe()
        self.sentinel, held = os.pipe()  # closes when the process ends, even an idle one
        self.slot, self.log = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self._popen = None
        self._status: int | None = None
        descriptors = (theirs.fileno(), lifeline[0], self.slot.fileno(), self.log.fileno())
        if fork:
            with warnings.catch_warnings(action="ignore"):  # Python counts the idle threads of C libraries
                self.pid = os.fork()
            if self.pid == 0:
                os.close(lifeline[1])
                worker.serve(*descriptors)
        else:
            arguments = [*map(str, descriptors), *filter(None, sys.path)]
            self._popen = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOTSTRAP, *arguments],
                stdin=subprocess.DEVNULL,
                stderr=self.log,
                pass_fds=(*descriptors, held),
            )
            self.pid = self._popen.pid
        theirs.close()
        os.close(held)

    def logged(self, most: int) -> str:
        """The end of what it wrote to its standard error."""
        size = os.fstat(self.log.fileno()).st_size
        return os.pread(self.log.fileno(), most, max(size - most, 0)).decode(errors="replace")

    def end(self) -> int:
        """Its exit status, after killing it if need be."""
        if self._status is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            try:
                self._status = (
                    self._popen.wait() if self._popen else os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
                )
            except ChildProcessError:  # the host program reaps its children itself
                self._status = 1
        return self._status


class Pool:
    def __init__(self, size: int, verbose: bool, on_counts: Callable[[dict[str, int]], None]) -> None:
        self._lifeline, self._on_counts, self._lock = os.pipe(), on_counts, threading.Lock()
        self._free: queue.SimpleQueue[_Process] = queue.SimpleQueue()
        self._processes: list[_Process] = []
        self._verbose = verbose
        self.failure: BaseException | None = None
        fork = can_fork()
        gc.freeze()  # or each forked worker's collector would copy every page that it shares
        try:
            for _ in range(size):
                self._processes.append(_Process(self._lifeline, fork))
                self._free.put(self._processes[-1])
        except BaseException:
            self.close()
            raise
        finally:
            gc.unfreeze()

    def send(self, bundle: Any) -> bytes:
        process = self._free.get()
        try:
            if self.failure is None:
                return self._exchange(process, bundle)
        except Exception as error:
            self._fail(error)
        finally:
            self._free.put(process)
        raise RuntimeError("the run has failed")

    def _exchange(self, process: _Process, bundle: Any) -> bytes:
        sentinels = {other.sentinel: other for other in self._processes}
        try:
            process.connection.send(bundle)
            while True:
                if dead := [ready for ready in wait([process.connection, *sentinels]) if isinstance(ready, int)]:
                    process = sentinels[dead[0]]
                    break
                kind, content = process.connection.recv()
                if kind == "done":
                    return bytes(content)
                if kind == "failed":
                    raise WorkerFailed(*content)
                with self._lock:
                    self._on_counts(content)
        except (EOFError, ConnectionResetError, BrokenPipeError):
            pass
        with self._lock:
            raise WorkerDied(
                process.end(),
                os.pread(process.slot.fileno(), 1 << 16, 0).partition(b"\0")[0].decode(),
                process.logged(1000),
            )

    def _fail(self, error: BaseException) -> None:
        with self._lock:
            self.failure = self.failure or error
            for process in self._processes:
                process.end()

    def close(self) -> None:
        self._fail(RuntimeError("the pool is closed"))
        for _ in self._processes:  # waits for every thread to let go of its pipe
            process = self._free.get()
            process.connection.close()
            if self._verbose:
                sys.stderr.writelines(f"{printable(line)}\n" for line in process.logged(1 << 20).splitlines())
            process.slot.close()
            process.log.close()
        for process in self._processes:
            os.close(process.sentinel)
            self._free.put(process)
        for end in self._lifeline:
            os.close(end)
