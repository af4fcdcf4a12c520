"""Finished records, by where they lie. A shard is nothing but copies: of new records, of old ones, or of tiles."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import msgspec
import numpy as np

from ...common import storage
from ...common.storage.cloud import THREADS
from ...common.tables import Table
from ...records import framing
from ...records.catalogue import Entry

_BYTES_AT_ONCE = 16_000_000
_LONGEST_READ = 4_000_000
_LONGEST_GAP = 64_000  # Reading this much for nothing costs less than another request.


class Copy(msgspec.Struct, gc=False):
    path: str  # Of an uncompressed file.
    offset: int
    entry: Entry  # It has the length of the record's frame, and its CRC.


@dataclass(slots=True)
class _Span:
    """Neighbouring records, which are read together."""

    path: str
    start: int
    stop: int
    indexes: list[int]


def read_frames(copies: Table[Copy]) -> Iterator[bytes | None]:
    """The frame of each record, in order. It is None if the record is missing, damaged, or not the one described."""
    windows = np.cumsum(copies.numbers("entry.length")) // _BYTES_AT_ONCE
    start = 0
    for stop in [*(np.flatnonzero(np.diff(windows)) + 1).tolist(), len(copies)]:
        yield from _read_together(copies.slice(start, stop))
        start = stop


def _read_together(copies: Table[Copy]) -> list[bytes | None]:
    offsets, lengths, crcs = (copies.numbers(name).tolist() for name in ("offset", "entry.length", "entry.crc"))
    frames: list[bytes | None] = [None] * len(copies)

    def read(span: _Span) -> None:
        with suppress(FileNotFoundError):
            data = storage.read(span.path, span.start, span.stop - span.start)
            for index in span.indexes:
                start = offsets[index] - span.start
                frame = data[start : start + lengths[index]]
                if framing.crc_of(frame) == crcs[index] and framing.unframe(frame) is not None:
                    frames[index] = frame

    spans = _spans(copies.values("path"), offsets, lengths)
    if any(storage.is_remote(span.path) for span in spans):
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(read, spans))
    else:
        for span in spans:
            read(span)
    return frames


def _spans(paths: list[str], offsets: list[int], lengths: list[int]) -> list[_Span]:
    spans: list[_Span] = []
    for path, offset, index in sorted(zip(paths, offsets, range(len(paths)), strict=True)):
        last, stop = spans[-1] if spans else None, offset + lengths[index]
        if last and last.path == path and offset - last.stop <= _LONGEST_GAP and stop - last.start <= _LONGEST_READ:
            last.stop = max(last.stop, stop)
            last.indexes.append(index)
        else:
            spans.append(_Span(path, offset, stop, [index]))
    return spans
