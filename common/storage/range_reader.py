"""A file that can only be read in ranges, as a stream that can seek."""

import io
from collections.abc import Callable
from typing import Any

_LEAST_READ_AHEAD_BYTES = 1 << 16
_MOST_READ_AHEAD_BYTES = 8 << 20


class RangeReader(io.RawIOBase):
    """It reads further ahead for as long as it is read in order, so that jumping about fetches little."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._at = read, size, 0
        self._fetched, self._fetched_at = b"", 0
        self._run_start = 0  # Where the reading in order began.

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        start = self._at - self._fetched_at
        if not 0 <= start < len(self._fetched):
            # A short jump forwards, as over a record, still counts as reading in order.
            if not 0 <= start <= 4 * len(self._fetched):
                self._run_start = self._at
            ahead = min((self._at - self._run_start) // 2, _MOST_READ_AHEAD_BYTES)
            length = min(max(len(buffer), ahead, _LEAST_READ_AHEAD_BYTES), max(self._size - self._at, 0))
            self._fetched, self._fetched_at, start = self._read(self._at, length), self._at, 0
        data = memoryview(self._fetched)[start : start + len(buffer)]
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
