"""TFRecord frames: a length, its CRC, the payload, and the payload's CRC."""

import re
import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import google_crc32c
import msgspec

from ..common import limits
from ..common.compression import DamagedStream

_HEADER = struct.Struct("<QI")
_CRC = struct.Struct("<I")
HEADER_BYTES, CRC_BYTES = _HEADER.size, _CRC.size
OVERHEAD = _HEADER.size + _CRC.size
# The last byte of a length that is not zero, and the zeros after it: a frame might start up to three bytes before.
_LENGTH_END = re.compile(rb"[^\0]\0\0\0\0")


class Frame(msgspec.Struct):
    offset: int
    length: int  # of the whole frame
    payload: bytes


class Damage(NamedTuple):
    offset: int
    cause: str


def _mask(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def frame(payload: bytes) -> bytes:
    return b"".join((_header_for(len(payload)), payload, _CRC.pack(_mask(google_crc32c.value(payload)))))


@lru_cache(maxsize=16_384)
def _header_for(length: int) -> bytes:
    return _HEADER.pack(length, _mask(google_crc32c.value(length.to_bytes(8, "little"))))


def crc_of(frame: bytes) -> int:
    """The payload's CRC, as the frame states it."""
    return int.from_bytes(frame[-4:], "little")


def length_at(data: bytes, at: int = 0) -> int | None:
    """The payload length in the header at `at`, if there is a whole header there and its CRC holds."""
    if len(data) - at < _HEADER.size:
        return None
    length, crc = _HEADER.unpack_from(data, at)
    return int(length) if _mask(google_crc32c.value(data[at : at + 8])) == crc else None


def unframe(data: bytes) -> bytes | None:
    """The payload, if `data` is exactly one sound frame."""
    if len(data) < OVERHEAD or not data.startswith(_header_for(len(data) - OVERHEAD)):
        return None
    payload = data[_HEADER.size : -_CRC.size]
    return payload if _CRC.pack(_mask(google_crc32c.value(payload))) == data[-_CRC.size :] else None


class _Window:
    """The unread part of a stream of blocks."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = iter(blocks)
        self.data = b""
        self.at = 0
        self.base = 0  # the stream offset of data[0]

    def fill(self, wanted: int) -> bool:
        while len(self.data) - self.at < wanted:
            block = next(self._blocks, None)
            if block is None:
                return False
            self.base += self.at
            self.data, self.at = self.data[self.at :] + block, 0
        return True

    def skip_to_next_header(self) -> None:
        self.at += 1
        while self.fill(_HEADER.size):
            start = self._find_header()
            if start is not None:
                self.at = start
                return
            self.at = len(self.data) - _HEADER.size + 1
        self.at = len(self.data)

    def _find_header(self) -> int | None:
        if self.data.count(0, self.at) == len(self.data) - self.at:
            return None  # Counting zeros is far quicker than searching them.
        for match in _LENGTH_END.finditer(self.data, self.at):
            for start in range(max(match.start() - 3, self.at), match.start() + 1):
                if length_at(self.data, start) is not None:
                    return start
        return None

    def take_payload(self, length: int, keep: bool) -> tuple[bytes, int] | None:
        """A payload that spans blocks, and its CRC. None if the stream ends first."""
        pieces, crc = [], 0
        while length and self.fill(1):
            piece = self.data[self.at : self.at + length]
            self.at += len(piece)
            length -= len(piece)
            crc = google_crc32c.extend(crc, piece)
            if keep:
                pieces.append(piece)
        return (b"".join(pieces), crc) if not length and self.fill(_CRC.size) else None


def scan(blocks: Iterable[bytes], *, payloads: bool = True) -> Iterator[Frame | Damage]:
    """Every sound record and every fault in a stream, going on after a fault where it can.

    Without `payloads`, a record's payload may be left empty, and memory stays at one block.
    """
    window = _Window(blocks)
    offset = 0
    try:
        while window.fill(_HEADER.size):
            offset = window.base + window.at
            length = length_at(window.data, window.at)
            if length is None:
                yield Damage(offset, "the record's length fails its CRC")
                window.skip_to_next_header()
                continue
            if length > limits.RECORD_BYTES:
                yield Damage(offset, f"the record claims {length:,} bytes; the limit is {limits.RECORD_BYTES:,}")
                window.skip_to_next_header()
                continue
            window.at += _HEADER.size
            if window.at + length + _CRC.size <= len(window.data):
                payload = window.data[window.at : window.at + length]
                crc = google_crc32c.value(payload)
                window.at += length
            elif taken := window.take_payload(length, payloads):
                payload, crc = taken
            else:
                yield Damage(offset, "the file ends inside this record")
                return
            sound = _CRC.unpack_from(window.data, window.at)[0] == _mask(crc)
            window.at += _CRC.size
            yield Frame(offset, length + OVERHEAD, payload) if sound else Damage(offset, "the data fails its CRC")
            offset += length + OVERHEAD
        if window.at < len(window.data):
            yield Damage(window.base + window.at, "the file ends inside this record's header")
    except DamagedStream as error:
        yield Damage(offset, str(error))
