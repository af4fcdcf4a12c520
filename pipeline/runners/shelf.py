"""Where the groups of a local run wait between two stages, so that the driver's memory does not grow with the rows."""

import os
import pickle
import tempfile
from array import array
from typing import Any


class Shelf:
    """Its file has no name, so nobody else can write to it, and it goes when the process does."""

    def __init__(self, folder: str | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._size = 0
        self._places: dict[str, array[int]] = {}  # By group, the offset and the length of each member in turn.

    def put(self, group: str, member: object) -> bool:
        """Returns True for a group's first member."""
        length = self._file.write(pickle.dumps(member, pickle.HIGHEST_PROTOCOL))
        places = self._places.setdefault(group, array("q"))
        places.extend((self._size, length))
        self._size += length
        return len(places) == 2

    def take(self, group: str) -> list[Any]:
        self._file.flush()
        places = self._places.pop(group)
        pairs = zip(places[::2], places[1::2], strict=True)
        return [pickle.loads(os.pread(self._file.fileno(), length, offset)) for offset, length in pairs]
