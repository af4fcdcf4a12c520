"""Reading a shard from end to end, and comparing it with what was promised."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from ..common import compression, storage
from . import framing
from .manifest import Shard

_MOST_FAULTS = 1000  # in one file, so that rubbish cannot fill the memory


@dataclass(frozen=True)
class Fault:
    path: str
    problem: str
    record: int | None = None  # from 0
    offset: int | None = None  # in uncompressed bytes

    def __str__(self) -> str:
        record = "" if self.record is None else f", record {self.record:,}"
        offset = "" if self.offset is None else f", offset {self.offset:,}"
        return f"{self.path}{record}{offset}: {self.problem}"


@dataclass
class ShardScan:
    records: int = 0
    bytes: int = 0  # uncompressed
    file_bytes: int = 0
    sha256: str = ""
    compression: str = "none"
    faults: list[Fault] = field(default_factory=list)


def uncompressed(stored: Iterable[bytes]) -> tuple[str, Iterator[bytes]]:
    """A TFRecord file's compression, told by its content, and its plain blocks."""
    stored = iter(stored)
    head = next(stored, b"")
    # A plain file's first length can look like a compression's signature; its CRC settles that.
    kind = "none" if framing.length_at(head) is not None else compression.guess(head)
    return kind, compression.inflate(chain([head], stored), kind)


def read_through(
    path: str, *, hashed: bool = True, inspect: Callable[[int, framing.Frame], str | None] | None = None
) -> ShardScan:
    """Counts the sound records, checking both CRCs of each. `inspect` may name a further problem with one."""
    scan, digest = ShardScan(), hashlib.sha256()

    def stored() -> Iterator[bytes]:
        for block in storage.blocks(path):
            scan.file_bytes += len(block)
            if hashed:
                digest.update(block)
            yield block

    faults = 0
    try:
        blocks = stored()
        scan.compression, plain = uncompressed(blocks)
        for number, item in enumerate(framing.scan(plain, payloads=inspect is not None)):
            if isinstance(item, framing.Frame):
                scan.records += 1
                scan.bytes += item.length
                problem = inspect(number, item) if inspect else None
            else:
                problem = item.cause
            if problem:
                faults += 1
                if faults <= _MOST_FAULTS:
                    scan.faults.append(Fault(path, problem, number, item.offset))
        for _ in blocks:  # what follows a broken stream still belongs to the file's size and hash
            pass
    except FileNotFoundError:
        scan.faults.append(Fault(path, "the shard is missing"))
    except OSError as error:
        scan.faults.append(Fault(path, f"it cannot be read: {error.strerror or error}"))
    else:
        scan.sha256 = digest.hexdigest() if hashed else ""
    if faults > _MOST_FAULTS:
        scan.faults.append(Fault(path, f"{faults - _MOST_FAULTS:,} more records have faults"))
    return scan


def check(folder: str, shard: Shard, inspect: Callable[[int, framing.Frame], str | None] | None = None) -> ShardScan:
    path = storage.join(folder, shard.path)
    found = read_through(path, inspect=inspect)
    if not found.sha256:
        return found
    if found.records < shard.records and not found.faults:
        problem = f"the file ends after {found.records:,} of its {shard.records:,} records"
        found.faults.append(Fault(path, problem, found.records, found.bytes))
    elif found.records != shard.records:
        found.faults.append(Fault(path, f"it has {found.records:,} sound records; the manifest says {shard.records:,}"))
    if found.file_bytes != shard.file_bytes:
        found.faults.append(Fault(path, f"it has {found.file_bytes:,} bytes; the manifest says {shard.file_bytes:,}"))
    if found.sha256 != shard.sha256:
        found.faults.append(Fault(path, "its SHA-256 is not the one in the manifest"))
    return found
