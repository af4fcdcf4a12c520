"""The table of keys: the few values by which rows are counted, matched, divided and ordered.

Each row travels beside its keys as bytes, and is opened only where it is encoded or has changed.
"""

import zlib
from collections import Counter

import msgspec
import numpy as np

from ...common.tables import Numbers, Table
from ...records.tiles import scene_name
from .rows import OldRecord, Row, RowContent, deserialise


class Key(msgspec.Struct, gc=False):
    """A hash of 64 bits is stored as a signed number. See `signed` and `unsigned`."""

    number: int  # The row's place in its batch and, once all batches are counted, in the whole input.
    split: str
    rank: int  # Its place in the shuffle. It is 0 when rows are not shuffled.
    cost: int  # The work of encoding it, in bytes of input.
    row: bytes = b""  # It is empty for a record that --append keeps.
    row_hash: str = ""  # Of all that decides its record, except for the ids of its classes and of its image.
    source_id: int = 0  # The id of its image, if it has boxes.
    is_bad: bool = False
    is_extra: bool = False
    tile_number: int = 0
    repeated_objects: int = 0
    # These are for matching.
    name_hash: int = 0
    identity: str = ""  # Rows and old records that have the same image have the same identity.
    old: list[OldRecord] = []  # The one finished record that was made from this very row, if there is any.
    is_old: bool = False  # It takes the place of an old record.
    # These are for --split.
    is_divided: bool = False
    keeps_old_split: bool = False
    is_corrected: bool = False  # It is a record that --append keeps, and --corrections has relabelled it.
    encoded_in: str = ""  # When a part is made a second time, the receipt that has the row's first record.
    # These are for --stratify.
    counts_for_shares: bool = False
    image: int = 0  # It is the same for rows that have one image.
    group: int = 0
    split_rank: int = 0  # Its place within its class.
    classes: list[str] = []


Keys = Table[Key]


def signed(value: int) -> int:
    return value - (value >> 63 << 64)


def unsigned(values: Numbers) -> Numbers:
    return values.view(np.uint64)


def name_hash(name: str) -> int:
    """It is the same for all tiles of one scene."""
    return zlib.crc32(scene_name(name).encode(errors="replace"))


def rows_by_split(keys: Keys) -> Counter[str]:
    return Counter(keys.values("split"))


def cost_by_split(keys: Keys) -> Counter[str]:
    cost: Counter[str] = Counter()
    for split, own in zip(keys.values("split"), keys.numbers("cost").tolist(), strict=True):
        cost[split] += own
    return cost


def match_with(old: OldRecord) -> RowContent:
    """For a row that the old record was made from."""
    contents = [file.content for file in old.entry.files]
    return RowContent(contents, old.entry.content, old.split, old, is_old=True, look=old.entry.look)


def rows_of(keys: Keys) -> list[Row]:
    """Opens the rows. Where a key has been changed since its row was saved, the key counts."""
    rows = [deserialise(row, Row) for row in keys.values("row")]
    for row, split in zip(rows, keys.values("split"), strict=True):
        row.split = split
    with_old = np.flatnonzero(keys.lengths("old")).tolist()
    if not with_old:
        return rows
    for index, old in zip(with_old, keys.inner("old", OldRecord).lines(), strict=True):
        match = rows[index].match
        if not (match and match.old):
            rows[index].match = match_with(old)
    return rows
