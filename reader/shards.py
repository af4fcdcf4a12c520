"""Reading the payloads of one shard, with every check that keeps a row from being wrong or missing."""

import hashlib
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise

from ..common import storage
from ..records import framing, index, manifest, shard_check
from ..records.manifest import Shard
from .pinned import PinnedVersion


def read_one(pinned: PinnedVersion, shard: Shard, record: int) -> bytes:
    """For an uncompressed shard, through its index."""

    def read(folder: str) -> bytes:
        offset, length = index.locate(storage.join(folder, manifest.index_name(shard.path)), record)
        payload = framing.unframe(storage.read(storage.join(folder, shard.path), offset, length))
        if payload is None:
            raise pinned.fault(shard, "the record is cut short or fails its CRC", record, offset)
        # These come after the read, so that nothing can be replaced between them and it.
        pinned.check_ending(folder, shard)
        pinned.check_manifest(folder)
        return payload

    return pinned.retrying(read)


def read_all(pinned: PinnedVersion, shard: Shard) -> Iterator[bytes]:
    return pinned.streaming(partial(_read_all, pinned, shard))


def _read_all(pinned: PinnedVersion, shard: Shard, folder: str) -> Iterator[bytes]:
    pinned.check_manifest(folder)
    pinned.check_shard(folder, shard)
    file_hash = hashlib.sha256()

    def hashed_blocks() -> Iterator[bytes]:
        for block in pinned.checked(folder, storage.blocks(storage.join(folder, shard.path))):
            file_hash.update(block)
            yield block

    _, blocks = shard_check.uncompressed(hashed_blocks())
    records = 0
    for item in framing.scan(blocks):
        if isinstance(item, framing.Damage):
            raise pinned.fault(shard, item.cause, records, item.offset)
        if records == shard.records:
            raise pinned.fault(shard, "it has more records than the manifest says", records, item.offset)
        yield item.payload
        records += 1
    if records < shard.records:
        raise pinned.fault(shard, f"it has {records:,} records, not {shard.records:,}")
    if file_hash.hexdigest() != shard.sha256:
        raise pinned.fault(shard, "its SHA-256 is not the one in the manifest, so its rows were the wrong ones")


def runs_in(shard: Shard, bytes_per_run: int) -> Iterator[tuple[int, int]]:
    """The start and stop of runs of records that can be read side by side. A gzip stream cannot be split."""
    runs = 1 if shard.path.endswith(".gz") else min(-(-shard.bytes // bytes_per_run), shard.records)
    return pairwise(shard.records * number // runs for number in range(runs + 1))


def read_some(pinned: PinnedVersion, shard: Shard, start: int, stop: int) -> Iterator[bytes]:
    if not shard.path.endswith(".gz") and stop - start < shard.records:
        return pinned.streaming(partial(_read_run, pinned, shard, start, stop))
    # A shard that is read to its end has its hash checked.
    return islice(read_all(pinned, shard), start, stop if stop < shard.records else None)


def _read_run(pinned: PinnedVersion, shard: Shard, start: int, stop: int, folder: str) -> Iterator[bytes]:
    """Some of an uncompressed shard's records, through its index."""
    pinned.check_manifest(folder)
    pinned.check_shard(folder, shard)
    index_path = storage.join(folder, manifest.index_name(shard.path))
    offset, _ = index.locate(index_path, start)
    end = sum(index.locate(index_path, stop - 1))
    record = start
    blocks = storage.blocks(storage.join(folder, shard.path), offset, end - offset)
    for item in framing.scan(pinned.checked(folder, blocks)):
        if isinstance(item, framing.Damage):
            raise pinned.fault(shard, item.cause, record, offset + item.offset)
        if record < stop:
            yield item.payload
        record += 1
    if record != stop:
        raise pinned.fault(shard, f"its index puts {stop - start:,} records where it has {record - start:,}", start)
    pinned.check_manifest(folder)
