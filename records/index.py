"""A shard's index: one "offset length" line a record, as DALI and the `tfrecord` package read it.

Numbers are padded with zeros to one width, so that any line can be read without those before it.
"""

import re

from ..common import limits, storage
from ..common.errors import ShardwrightError
from ..common.text import printable
from .framing import OVERHEAD

_LINE = re.compile(rb"(\d{13}) (\d{10})\n")
LINE_BYTES = 25


def line(offset: int, length: int) -> bytes:
    return b"%013d %010d\n" % (offset, length)


def parse_line(data: bytes) -> tuple[int, int] | None:
    match = _LINE.fullmatch(data)
    if match and OVERHEAD <= int(match[2]) <= limits.RECORD_BYTES + OVERHEAD:
        return int(match[1]), int(match[2])
    return None


def locate(path: str, record: int) -> tuple[int, int]:
    """The offset and length of a record's frame."""
    # The line before must end where this one starts: a lost or repeated line must not yield some other record.
    first = max(record - 1, 0)
    data = storage.read(path, first * LINE_BYTES, (record - first + 1) * LINE_BYTES)
    before = parse_line(data[:LINE_BYTES]) if record else (0, 0)
    found = parse_line(data[(record - first) * LINE_BYTES :])
    if before is None or found is None or sum(before) != found[0]:
        raise ShardwrightError(f"{printable(path)} is damaged at line {record + 1:,}. Build the dataset again.")
    return found
