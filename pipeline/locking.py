"""Keeping two builds out of one local folder."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..common import storage
from ..common.errors import TryAgain, UsageError
from ..common.text import printable

_WAIT_SECONDS = 1.0  # The workers of a killed build take a moment to go.


def refuse_windows() -> None:
    if sys.platform == "win32":
        raise UsageError.of("windows", "Windows can read datasets but not write them, so run this under WSL.")


@contextmanager
def alone_in(folder: str) -> Iterator[bool]:
    """Locks a local output, and says if it could. The system drops the lock when its holder dies, so none is stale."""
    if storage.is_remote(folder):
        yield False
        return
    is_new = not os.path.exists(folder)
    os.makedirs(folder, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        is_locked = _lock(descriptor, folder)
        try:
            yield is_locked
        finally:
            if is_new:
                with suppress(OSError):
                    os.rmdir(folder)  # This succeeds only if the build left nothing in it.
    finally:
        os.close(descriptor)


def _lock(descriptor: int, folder: str) -> bool:
    import fcntl  # Windows lacks it, and must get as far as the message that says so.

    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
            continue
        except OSError:
            return False  # Some network file systems have no locks.
        return True
    raise TryAgain(f"another build is writing to {printable(folder)}. Wait for it, or choose another output folder.")
