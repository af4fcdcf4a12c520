"""Raising a library's process-wide limit only for as long as we need it."""

import threading
from collections.abc import Callable


class Override:
    """A context manager that raises a limit to at least `needed`. The last thread to leave puts the old value back."""

    def __init__(self, read: Callable[[], int | None], write: Callable[[int], object], needed: int) -> None:
        self._read, self._write, self._needed = read, write, needed
        self._lock = threading.RLock()
        self._users = 0
        self._before: int | None = None  # None means that there was no limit.

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._before = self._read()
                if self._before is not None:
                    self._write(max(self._before, self._needed))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0 and self._before is not None:
                self._write(self._before)
