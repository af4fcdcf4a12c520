"""Noticing that a dataset's files are no longer those that its manifest described when it was opened."""

from dataclasses import dataclass

from ..common import storage
from ..common.errors import ShardwrightError
from ..common.text import printable
from ..records.manifest import MANIFEST, Shard
from ..records.shard_check import Fault

# In every release, a manifest's fingerprint lies within these first bytes.
_MANIFEST_HEAD_BYTES = 512


def shard_fault(
    folder: str, shard: Shard, problem: str, record: int | None = None, offset: int | None = None
) -> ShardwrightError:
    fault = Fault(storage.join(folder, shard.path), problem, record, offset)
    return ShardwrightError(f"{printable(str(fault))}. `shardwright verify` lists all that is wrong.")


@dataclass(frozen=True)
class PinnedVersion:
    """Each check reads a few bytes and looks at no time or path, so it still holds for a copy of the dataset."""

    folder: str
    manifest_head: bytes

    @classmethod
    def of(cls, folder: str, fingerprint: str) -> "PinnedVersion":
        pinned = cls(folder, storage.read(storage.join(folder, MANIFEST), 0, _MANIFEST_HEAD_BYTES))
        if b'"fingerprint": "' in pinned.manifest_head and fingerprint[:32].encode() not in pinned.manifest_head:
            raise ShardwrightError(pinned.rebuilt_message)
        return pinned

    @property
    def manifest_path(self) -> str:
        return storage.join(self.folder, MANIFEST)

    @property
    def rebuilt_message(self) -> str:
        return f"{printable(self.folder)} was built again or removed after it was opened. Open it again."

    def check_manifest(self) -> None:
        try:
            is_same = storage.read(self.manifest_path, 0, _MANIFEST_HEAD_BYTES) == self.manifest_head
        except FileNotFoundError:
            is_same = False
        if not is_same:
            raise ShardwrightError(self.rebuilt_message)

    def check_size(self, shard: Shard) -> None:
        info = storage.stat(storage.join(self.folder, shard.path))
        if info is None:
            raise self.fault(shard, "the shard is missing")
        if info.size != shard.file_bytes:
            raise self.fault(shard, f"it has {info.size:,} bytes, not {shard.file_bytes:,}")

    def check_ending(self, shard: Shard) -> None:
        """A shard ends in a CRC, which tells it from another shard of the same size."""
        ending = bytes.fromhex(shard.ending)
        path = storage.join(self.folder, shard.path)
        if ending and storage.read(path, shard.file_bytes - len(ending), len(ending)) != ending:
            raise self.fault(shard, "it is not the shard that the manifest describes")

    def fault(
        self, shard: Shard, problem: str, record: int | None = None, offset: int | None = None
    ) -> ShardwrightError:
        """The error for a shard that is wrong, unless the cause is that the whole dataset was replaced."""
        self.check_manifest()
        return shard_fault(self.folder, shard, problem, record, offset)
