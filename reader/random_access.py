"""Reading any one record with a single request, once a shard has been read from a few times.

The catalogue has each record's length and CRC. A frame that has both is the right one, whatever else has happened to
the dataset, so the index, the manifest and the shard's end need not be read with it.
"""

from array import array
from collections import Counter
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from ..common import storage
from ..records import framing
from ..records.manifest import Shard, catalogue_name
from . import shards
from .pinned import PinnedVersion

# A careful read also reads the index, the manifest and the shard's end. Loading a catalogue costs about this many.
_CAREFUL_READS_FROM_A_BUCKET, _CAREFUL_READS_FROM_A_DISK = 2, 50


class Frames(NamedTuple):
    offsets: "array[int]"  # There is one more than there are records.
    crcs: "array[int]"

    def read(self, path: str, record: int) -> bytes | None:
        """The record's payload, or None if the file does not hold that very record."""
        offset = self.offsets[record]
        try:
            frame = storage.read(path, offset, self.offsets[record + 1] - offset)
        except FileNotFoundError:
            return None
        return framing.unframe(frame) if framing.crc_of(frame) == self.crcs[record] else None


class RandomAccess:
    """It holds 12 bytes for each record, and no open file."""

    def __init__(self, pinned: PinnedVersion, has_catalogue: bool) -> None:
        self._pinned, self._has_catalogue = pinned, has_catalogue
        is_remote = storage.is_remote(pinned.folder)
        self._most_careful_reads = _CAREFUL_READS_FROM_A_BUCKET if is_remote else _CAREFUL_READS_FROM_A_DISK
        self._careful_reads: Counter[str] = Counter()
        self._frames: dict[str, Frames | None] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._pinned, self._has_catalogue)

    def read(self, shard: Shard, record: int) -> bytes:
        if frames := self._frames.get(shard.path):
            folder = self._pinned.folder
            if (payload := frames.read(f"{folder}/{shard.path}", record)) is not None:
                return payload
            payload = shards.read_one(self._pinned, shard, record)  # It can usually say more of what is wrong.
            if self._pinned.folder != folder:
                return payload
            raise self._pinned.fault(shard, "the record is not the one that its catalogue describes", record)
        self._careful_reads[shard.path] += 1
        is_due = self._careful_reads[shard.path] >= self._most_careful_reads and shard.path not in self._frames
        if is_due:
            self._frames[shard.path] = None  # Other threads need not load it too.
        folder = self._pinned.folder
        frames = self._load(folder, shard) if is_due and self._has_catalogue else None
        payload = shards.read_one(self._pinned, shard, record)  # Its checks vouch for what was just loaded.
        if is_due and self._pinned.folder == folder:
            self._frames[shard.path] = frames
        elif is_due:
            del self._frames[shard.path]
        return payload

    def _load(self, folder: str, shard: Shard) -> Frames | None:
        """A reader does without a catalogue that is missing, damaged or another shard's."""
        from ..records import catalogue

        path = storage.join(folder, catalogue_name(shard.path))
        with suppress(FileNotFoundError, catalogue.DamagedCatalogue):
            lengths, crcs = catalogue.read_columns(path, "length", "crc")
            last_crc = b"".join(crc.to_bytes(4, "little") for crc in crcs[-1:]).hex()
            if (len(lengths), sum(lengths)) == (shard.records, shard.bytes) and shard.ending.endswith(last_crc):
                offsets = array("q", accumulate(lengths, initial=0))
                return Frames(offsets, array("I", crcs))
        return None
