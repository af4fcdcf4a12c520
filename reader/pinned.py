"""Keeping a reader on the version that it opened.

A version in a folder of its own never changes, and can only be pruned. One that lies at the top is copied to such a
folder, and only then does a commit let the top change. So a read from the top counts if there is no commit after it.
Otherwise the reader moves to the copy, and reads again.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from ..common import storage
from ..common.errors import ShardwrightError
from ..common.text import printable
from ..records import loading, versions
from ..records.manifest import MANIFEST, Manifest, Shard
from ..records.shard_check import Fault
from ..records.versions import StoredVersion

T = TypeVar("T")
# In every release, a manifest's fingerprint lies within these first bytes.
_MANIFEST_HEAD_BYTES = 512
_BYTES_FOR_A_REQUEST = 8_000_000  # In a bucket, one check vouches for this many.


def shard_fault(
    folder: str, shard: Shard, problem: str, record: int | None = None, offset: int | None = None
) -> ShardwrightError:
    fault = Fault(storage.join(folder, shard.path), problem, record, offset)
    return ShardwrightError(f"{printable(str(fault))}. `shardwright verify` lists all that is wrong.")


class PinnedVersion:
    """Each check reads a few bytes and looks at no time, so it still holds for a copy of the dataset."""

    def __init__(self, found: StoredVersion) -> None:
        self.top, self.version, self.folder = found.top, found.version, found.folder
        self.manifest_head = b""
        self.manifest_head = self.retrying(self._read_head)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PinnedVersion) and (self.top, self.version) == (other.top, other.version)

    def __hash__(self) -> int:
        return hash((self.top, self.version))

    @classmethod
    def of(cls, folder: str, manifest: Manifest) -> "PinnedVersion":
        """For a manifest that was loaded from this folder."""
        found = versions.require(folder)
        if found.manifest.id != manifest.id:
            raise ShardwrightError(f"{printable(folder)} has changed since this command began. Run it again.")
        return cls(found)

    def manifest(self) -> Manifest:
        def read(folder: str) -> Manifest:
            manifest = loading.load(folder)
            self.check_manifest(folder)
            assert manifest is not None
            return manifest

        return self.retrying(read)

    def _read_head(self, folder: str) -> bytes:
        head = storage.read(storage.join(folder, MANIFEST), 0, _MANIFEST_HEAD_BYTES)
        if b'"fingerprint": "' in head and self.version.fingerprint[:32].encode() not in head:
            raise ShardwrightError(self.gone_message)
        self.check_not_moved(folder)
        return head

    @property
    def gone_message(self) -> str:
        return (
            f"version {self.version.number} of {printable(self.top)} was pruned, removed or built again after it was "
            "opened. Open the dataset again. To keep a version, tag it with `shardwright versions --tag`."
        )

    def retrying(self, read: Callable[[str], T]) -> T:
        """`read` takes the version's folder. If that moves meanwhile, it is called once more."""
        folder = self.folder
        try:
            return read(folder)
        except (ShardwrightError, FileNotFoundError) as error:
            self._follow(folder, error)
        return self.retrying(read)

    def streaming(self, read: Callable[[str], Iterator[T]]) -> Iterator[T]:
        """The same for a stream, which goes on where it had stopped."""
        given = 0
        while True:
            folder = self.folder
            try:
                for item in islice(read(folder), given, None):
                    yield item
                    given += 1
                return
            except (ShardwrightError, FileNotFoundError) as error:
                self._follow(folder, error)

    def _follow(self, folder: str, error: Exception) -> None:
        """Raises the error, or the one that caused it, unless the version has moved away from this folder."""
        preserved = versions.describe(self.top, self.version.number) if folder == self.top else None
        if preserved and preserved.id == self.version.id and versions.is_committed(self.top, preserved.number + 1):
            self.folder = versions.folder_of(self.top, preserved)
            return
        if not isinstance(error, FileNotFoundError):
            raise error
        self.check_manifest(folder)
        raise ShardwrightError(f"{printable(error.filename)} is missing. `shardwright verify` lists all that is wrong.")

    def check_not_moved(self, folder: str) -> None:
        if folder == self.top and versions.is_committed(self.top, self.version.number + 1):
            raise ShardwrightError(self.gone_message)

    def check_manifest(self, folder: str) -> None:
        try:
            is_same = storage.read(storage.join(folder, MANIFEST), 0, _MANIFEST_HEAD_BYTES) == self.manifest_head
        except FileNotFoundError:
            is_same = False
        if not is_same:
            raise ShardwrightError(self.gone_message)
        self.check_not_moved(folder)

    def checked(self, folder: str, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """A file's blocks. None is given before it is certain that it was read from this version."""
        least_bytes = _BYTES_FOR_A_REQUEST if storage.is_remote(folder) else 0
        waiting: list[bytes] = []
        for block in blocks:
            waiting.append(block)
            if sum(map(len, waiting)) >= least_bytes:
                self.check_not_moved(folder)
                yield from waiting
                waiting = []
        self.check_not_moved(folder)
        yield from waiting

    def check_shard(self, folder: str, shard: Shard) -> None:
        info = storage.stat(storage.join(folder, shard.path))
        if info is None:
            raise self.fault(shard, "the shard is missing")
        if info.size != shard.file_bytes:
            raise self.fault(shard, f"it has {info.size:,} bytes, not {shard.file_bytes:,}")
        self.check_ending(folder, shard)

    def check_ending(self, folder: str, shard: Shard) -> None:
        """A shard ends in a CRC, which tells it from another shard of the same size."""
        ending = bytes.fromhex(shard.ending)
        path = storage.join(folder, shard.path)
        if ending and storage.read(path, shard.file_bytes - len(ending), len(ending)) != ending:
            raise self.fault(shard, "it is not the shard that the manifest describes")

    def fault(
        self, shard: Shard, problem: str, record: int | None = None, offset: int | None = None
    ) -> ShardwrightError:
        """The error for a shard that is wrong, unless the cause is that the whole version has gone."""
        self.retrying(self.check_manifest)
        return shard_fault(self.folder, shard, problem, record, offset)
