"""Calling a function in a fresh Python process, so that the calling program is left as it was found.

Our pool forks, which is not safe in a program that may have threads or TensorFlow. Python's own way to start afresh
would run the user's script again.
"""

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
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple, NoReturn

import cloudpickle

from ...common.errors import ShardwrightError

_CHILD_SCRIPT = (
    f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve_host; serve_host(int(sys.argv[1]))"
)
_SECONDS_TO_STOP = 5


Report = Callable[[Any], None]


class _Outcome(NamedTuple):
    error: Exception | None


def call_in_child(function: Callable[[Report], None], report: Report) -> None:
    """Whatever the function gives to its one argument arrives here, in `report`."""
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
        outcome = _converse(connection, function, report)
    finally:
        connection.close()  # The child then ends its workers, and itself.
        with suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_STOP)
        child.kill()
        child.wait()
    if outcome is None:
        raise ShardwrightError(
            f"the working process ended with status {child.returncode}. Run it again: finished work is kept."
        )
    if outcome.error:
        raise outcome.error


def _converse(connection: Connection, function: Callable[[Report], None], report: Report) -> _Outcome | None:
    """Returns None if the child dies."""
    with suppress(EOFError, ConnectionError):
        connection.send_bytes(cloudpickle.dumps(function))
        while True:
            message = connection.recv()
            if isinstance(message, _Outcome):
                return message
            report(message)
    return None


def serve_host(descriptor: int) -> NoReturn:
    """The child's main function."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the host's to handle.
    connection = Connection(descriptor)
    outcome = _Outcome(None)
    try:
        function = pickle.loads(connection.recv_bytes())
        threading.Thread(target=_leave_with_host, args=(connection,), daemon=True).start()
        function(connection.send)
    except (ShardwrightError, OSError) as error:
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
