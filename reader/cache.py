"""`cache=`: whole shards on a local disk, which any number of processes share.

A shard is kept under its SHA-256, so it cannot be stale. It is checked against that hash as it is fetched, and an index
with each record's place and CRC is written beside it. Every read is compared with the index, and the index with its
own checksum. Whatever goes wrong with the cache, the record is read from the dataset instead.
"""

import logging
import os
import re
from array import array
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import xxhash
from filelock import FileLock, Timeout

from ..common import storage
from ..common.errors import UsageError
from ..common.text import byte_count, printable
from ..records import framing
from ..records.manifest import Shard
from . import shards
from .pinned import PinnedVersion
from .random_access import Frames

_FETCHES_AT_ONCE = 8
_OURS = re.compile(r"[0-9a-f]{64}\.(tfrecord|part)")  # No other file in the folder is ever counted or deleted.
_CHECKSUM_BYTES = 16
_SPACE = "sum"  # The name of the lock for adding up sizes and making room.
_log = logging.getLogger("shardwright")


class ShardCache:
    def __init__(self, folder: str, most_bytes: int | None, pinned: PinnedVersion, own: Sequence[Shard]) -> None:
        """`own` has the shards of all splits of the dataset."""
        self._folder, self._most_bytes, self._pinned, self._own = Path(folder), most_bytes, pinned, own
        self._frames: dict[str, Frames] = {}
        self._tried: set[str] = set()

    @classmethod
    def open(
        cls, folder: str | os.PathLike[str], size: int | str | None, pinned: PinnedVersion, own: Sequence[Shard]
    ) -> "ShardCache":
        path = storage.absolute(folder)
        if storage.is_remote(path):
            raise UsageError(f"cache is {printable(path)}, but must be a folder on this machine.")
        try:
            most_bytes = None if size is None else byte_count(size)
        except ValueError as error:
            raise UsageError(f"cache_size is {size!r}, but {error}.") from None
        return cls(path, most_bytes, pinned, own)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self._folder), self._most_bytes, self._pinned, self._own)

    def fetch(self, wanted: Collection[Shard], ahead: Collection[Shard] = ()) -> None:
        """Brings in the shards that fit.

        Only shards that are known to be `ahead` push out others of the same dataset. Any other is tried just once, as
        a full shuffle of data that does not fit would otherwise fetch a whole shard for every record.
        """
        candidates = ahead or [shard for shard in wanted if shard.sha256 not in self._tried]
        missing = [shard for shard in candidates if not self._is_here(shard)]
        self._tried.update(shard.sha256 for shard in candidates)
        if not missing:
            return
        spared = {shard.sha256 for shard in ahead or self._own}
        # Processes that need the same shards start on different ones, so that none only waits.
        missing.sort(key=lambda shard: hash((os.getpid(), shard.sha256)))
        with ThreadPoolExecutor(_FETCHES_AT_ONCE) as pool:
            list(pool.map(lambda shard: self._fetch(shard, spared), missing))

    def read(self, shard: Shard, record: int) -> bytes | None:
        """Returns None unless the cache has the record, and it is sound."""
        frames = self._frames.get(shard.sha256) or self._load_index(shard)
        if frames is None:
            return None
        try:
            payload = frames.read(f"{self._folder}/{shard.sha256}.tfrecord", record)
        except OSError:
            payload = None
        if payload is None:
            self._frames.pop(shard.sha256, None)
            if self._path(shard.sha256, "tfrecord").exists():  # It is damaged, and was not just pushed out.
                self._delete(shard.sha256)
                self._tried.discard(shard.sha256)
        return payload

    def _path(self, name: str, extension: str) -> Path:
        return self._folder / f"{name}.{extension}"

    def _lock(self, name: str) -> FileLock:
        """A lock file can never be deleted safely, so shards share a fixed number of them."""
        return FileLock(self._folder / "locks" / name[:3])

    def _is_here(self, shard: Shard) -> bool:
        """It also marks the shard as used."""
        try:
            os.utime(self._path(shard.sha256, "tfrecord"))
        except PermissionError:  # Another user has fetched it.
            pass
        except OSError:
            return False
        return bool(self._frames.get(shard.sha256) or self._load_index(shard))

    def _load_index(self, shard: Shard) -> Frames | None:
        try:
            data = self._path(shard.sha256, "index").read_bytes()
        except OSError:
            return None
        checksum, numbers = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if checksum != _checksum(shard, numbers):
            return None
        crc_bytes = 4 * shard.records
        frames = self._frames[shard.sha256] = Frames(array("q", numbers[crc_bytes:]), array("I", numbers[:crc_bytes]))
        return frames

    def _fetch(self, shard: Shard, spared: Collection[str]) -> None:
        part = self._path(shard.sha256, "part")
        try:
            with self._lock(shard.sha256):
                try:
                    if not self._is_here(shard) and self._reserve(shard, spared):
                        self._write(shard, part)
                finally:
                    if part.exists():
                        self._delete(shard.sha256)
                        part.unlink()
        except OSError as error:
            _log.warning("%s is not cached, and is read from the dataset: %s", shard.path, error)

    def _write(self, shard: Shard, part: Path) -> None:
        """A gzip shard is kept inflated, so that any of its records can be read."""
        frames = Frames(array("q", [0]), array("I"))
        with part.open("r+b", buffering=1 << 20) as file:
            for frame in map(framing.frame, shards.read_all(self._pinned, shard)):
                frames.offsets.append(frames.offsets[-1] + file.write(frame))
                frames.crcs.append(framing.crc_of(frame))
        numbers = frames.crcs.tobytes() + frames.offsets.tobytes()
        with self._lock(_SPACE):
            part.replace(self._path(shard.sha256, "tfrecord"))
            self._path(shard.sha256, "index").write_bytes(_checksum(shard, numbers) + numbers)

    def _reserve(self, shard: Shard, spared: Collection[str]) -> bool:
        """Makes the file at its full size, so that others count it. Those unused for longest make room for it."""
        with self._lock(_SPACE):
            self._delete(shard.sha256)
            self._path(shard.sha256, "part").unlink(missing_ok=True)
            files = self._files() if self._most_bytes else []
            excess = sum(size for _, size, _ in files) + shard.bytes + _index_bytes(shard) - (self._most_bytes or 0)
            leaving = []
            for _, size, path in files:
                if excess > 0 and (self._is_abandoned(path) if path.suffix == ".part" else path.stem not in spared):
                    leaving.append(path)
                    excess -= size
            if self._most_bytes and excess > 0:
                return False
            for path in leaving:
                self._delete(path.stem)
                path.unlink(missing_ok=True)
            for extension, size in (("part", shard.bytes), ("index", _index_bytes(shard))):
                with self._path(shard.sha256, extension).open("wb") as file:
                    file.truncate(size)
        return True

    def _files(self) -> list[tuple[float, int, Path]]:
        """When each was last used, its size with its index, and its path. The oldest comes first."""
        found = []
        for path in self._folder.iterdir():
            if _OURS.fullmatch(path.name) and (info := storage.stat(str(path))):
                index = storage.stat(str(path.with_suffix(".index")))
                found.append((info.modified, info.size + (index.size if index else 0), path))
        return sorted(found)

    def _is_abandoned(self, part: Path) -> bool:
        """The process that was fetching it has been killed, if nobody holds its lock."""
        with suppress(Timeout), self._lock(part.stem).acquire(timeout=0):
            return True
        return False

    def _delete(self, name: str) -> None:
        with suppress(OSError):
            self._path(name, "index").unlink(missing_ok=True)
            self._path(name, "tfrecord").unlink(missing_ok=True)


def _index_bytes(shard: Shard) -> int:
    return _CHECKSUM_BYTES + 4 * shard.records + 8 * (shard.records + 1)


def _checksum(shard: Shard, numbers: bytes) -> bytes:
    return xxhash.xxh3_128_digest(shard.sha256.encode() + numbers)
