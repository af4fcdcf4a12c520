"""A local worker process: it runs the bundles that come down its pipe, and never outlives its driver."""

import ctypes
import gc
import os
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from typing import NoReturn

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _leave_with_driver(lifeline: int) -> None:
    os.read(lifeline, 1)  # nothing is ever written: this returns when the driver's end closes
    os._exit(1)


def _spare_the_allocators() -> None:
    """Rows make many small objects and no cycles, and each image needs the megabytes that the last one freed."""
    gc.set_threshold(100_000)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # glibc hands large blocks back to the system at once
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 32 << 20)


def serve(pipe: int, lifeline: int, slot: int, log: int) -> NoReturn:
    """`slot` is a file that always names the image in hand, for the driver to read if this process dies."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the driver's to handle
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        threading.Thread(target=_leave_with_driver, args=(lifeline,), daemon=True).start()
        os.dup2(log, 2)  # C libraries print their own complaints about bad files
        _spare_the_allocators()
        _run_bundles(Connection(pipe), slot)
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _run_bundles(connection: Connection, slot: int) -> None:
    import logging

    from ..transforms import progress
    from ..transforms.steps import describe_failure
    from .beam_internals import BundleRunner, end_bundles_promptly

    def working_on(key: str) -> None:
        os.pwrite(slot, key.encode(errors="replace") + b"\0", 0)

    logging.getLogger("apache_beam.runners.common").disabled = True  # it logs each error that the driver will report
    progress.send = lambda counts: connection.send(("counts", counts))
    progress.working_on = working_on
    end_bundles_promptly()
    runner = BundleRunner()
    while True:
        bundle = connection.recv()
        try:
            connection.send(("done", runner.run(bundle)))
        except Exception as error:
            connection.send(("failed", (describe_failure(error), traceback.format_exc())))


def main() -> NoReturn:
    serve(*map(int, sys.argv[1:5]))
