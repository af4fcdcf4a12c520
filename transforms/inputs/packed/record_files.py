"""TFRecord files as rows of whole records, for `reshard`, and the checked reading that other formats build on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import msgspec

from ....common import storage
from ....common.errors import ShardwrightError
from ....common.text import printable
from ....records import catalogue, framing, locate, shard_check, tfds
from ....records.loading import find_dataset
from ....records.manifest import catalogue_name
from ....records.shard_check import Fault
from ...core import names
from ...core.cells import Embedded, FileRef, InlineArray
from ...core.source import Piece, SourceInfo, SourceRow

_LARGEST_INLINE_FRAME = 4096  # Fetching a smaller record from a bucket would cost more than carrying it along.


class RecordFile(NamedTuple):
    path: str
    promised_records: int | None = None  # What a manifest or a dataset_info.json says.

    def damaged(self, problem: str, record: int | None = None, offset: int | None = None) -> ShardwrightError:
        fault = Fault(self.path, problem, record, offset)
        return ShardwrightError(
            f"{printable(str(fault))}. `shardwright verify` lists all that is wrong. Restore the file, or leave it out."
        )

    def check_count(self, records: int) -> None:
        if self.promised_records not in (None, records):
            raise self.damaged(f"it has {records:,} records, and its dataset lists {self.promised_records:,}")

    def payloads(self) -> Iterator[bytes]:
        """Damage stops the build, because nobody can tell how many records it has swallowed."""
        records = 0
        for item in framing.scan(shard_check.uncompressed(storage.blocks(self.path))[1]):
            if isinstance(item, framing.Damage):
                raise self.damaged(item.cause, records, item.offset)
            records += 1
            yield item.payload
        self.check_count(records)


def with_promises(paths: Sequence[str]) -> list[RecordFile]:
    promised: dict[str, int] = {}
    for folder in {path.rpartition("/")[0] for path in paths}:
        if dataset := find_dataset(folder):
            promised |= {storage.join(folder, shard.path): shard.records for shard in dataset.shards}
        else:
            with suppress(ShardwrightError):
                promised |= tfds.promised_counts(folder)
    return [RecordFile(path, promised.get(path)) for path in paths]


def check_no_shard_is_missing(paths: Sequence[str]) -> None:
    if fault := next(locate.gaps(sorted(paths)), None):
        raise ShardwrightError(f"{printable(str(fault))}. To use only some shards, name them one by one.")


@dataclass(frozen=True)
class FramesSource:
    """One file. Each row's cell is a record's whole frame."""

    info: SourceInfo
    file: RecordFile

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow]:
        is_plain = framing.length_at(storage.read(self.file.path, 0, framing.HEADER_BYTES)) is not None
        cells = self._located_frames() if is_plain else map(_carried, map(framing.frame, self.file.payloads()))
        entries: Iterator[str] = self._entries() if names.COPIED_ENTRY in self.info.fields else repeat("")
        for position, cell in enumerate(cells, 1):
            yield SourceRow(position, {self.info.fields[0]: cell, names.COPIED_ENTRY: next(entries, "")})

    def _entries(self) -> Iterator[str]:
        """As JSON. They end early if the catalogue is damaged, which is noticed when the records are copied."""
        folder, _, name = self.file.path.rpartition("/")
        with suppress(catalogue.DamagedCatalogue):
            for run in catalogue.read(storage.join(folder, catalogue_name(name))):
                yield from (msgspec.json.encode(entry).decode() for entry in run.lines())

    def _located_frames(self) -> Iterator[FileRef | InlineArray | Embedded]:
        """Only the two ends of most records are read here. Their payloads are checked when they are copied."""
        path, offset, records = self.file.path, 0, 0
        info = storage.stat(path)
        assert info is not None
        with storage.open_read(path) as stream:
            while header := stream.read(framing.HEADER_BYTES):
                length = framing.length_at(header)
                if length is None or offset + length + framing.OVERHEAD > info.size:
                    raise self.file.damaged("the file is cut short, or a length fails its CRC", records, offset)
                length += framing.OVERHEAD
                if length > _LARGEST_INLINE_FRAME or not storage.is_remote(path):
                    stream.seek(offset + length - framing.CRC_BYTES)
                    crc = framing.crc_of(stream.read(framing.CRC_BYTES))
                    name = f"{names.base_name(path)}:{records + 1}"
                    yield FileRef(name, path, offset, length, version=str(crc), is_record=True)
                elif framing.unframe(frame := header + stream.read(length - len(header))) is None:
                    raise self.file.damaged("the data fails its CRC", records, offset)
                else:
                    yield _carried(frame)
                offset += length
                records += 1
        self.file.check_count(records)


def _carried(frame: bytes) -> InlineArray | Embedded:
    return InlineArray("|u1", (len(frame),), frame) if len(frame) <= _LARGEST_INLINE_FRAME else Embedded(frame)
