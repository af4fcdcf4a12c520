"""The first pass over the records, which finds damage, shared names and losses before anything is written."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from ...records.columns import Column
from ...records.columns.points import CORNER_FIELDS, has_corners
from ...records.rejected import inert
from .items import Item, Run

# What the records are searched for.
OBJECTS, CROWDS, DIFFICULT, UNLABELLED, NOT_FOR_CSV = "objects", "crowds", "difficult", "unlabelled", "not for CSV"
OVERHANGING = "overhanging"  # Objects with an oriented corner outside their image.
_NOT_TEXT = re.compile(r"|[\d.]+(e[-+]?\d+)?|#?n/?a|<na>|nan|null|none|true|false|inf(inity)?", re.IGNORECASE)


class Findings(NamedTuple):
    name_hashes: bytes  # Eight for each record.
    counts: Counter[str]


def inspect(schema: Sequence[Column], items: Iterable[Item]) -> Findings:
    hashes, counts = bytearray(), Counter[str]()
    for item in items:
        hashes += xxhash.xxh3_64_digest(item.stem.casefold().encode())  # Some disks do not tell cases apart.
        for column in schema:
            if column.has_objects:
                stored = item.stored[column.name]
                counts[OBJECTS] += len(stored["value"])
                counts[CROWDS] += sum(stored["is_crowd"])
                counts[DIFFICULT] += sum(stored["difficult"])
                if has_corners(column):
                    fractions = np.reshape([stored[role] for role in CORNER_FIELDS], (2, -1, 4))
                    counts[OVERHANGING] += int(((fractions < 0) | (fractions > 1)).any(axis=(0, 2)).sum())
            elif column.is_picture:
                counts[format_count(column, item.stored[column.name]["format"] == b"jpeg")] += 1
            elif not column.holds_files:
                value = item.value(column)
                counts[infinite_count(column.name)] += isinstance(value, float) and math.isinf(value)
                counts[UNLABELLED] += column.has_one_class and value is None
                counts[NOT_FOR_CSV] += isinstance(value, list) or (isinstance(value, str) and not _is_plain(value))
    return Findings(bytes(hashes), counts)


def format_count(column: Column, is_jpeg: bool) -> str:
    """The key under which a column's JPEGs, or its other pictures, are counted."""
    return f"{'jpeg' if is_jpeg else 'other'} in {column.name}"


def infinite_count(name: str) -> str:
    return f"infinite in {name}"


def _is_plain(text: str) -> bool:
    """Whether it survives CSV, from which a spreadsheet may make a formula, and pandas a number or a gap."""
    return text == text.strip() == inert(text) and not _NOT_TEXT.fullmatch(text)


def with_findings(runs: Sequence[Run], findings: Sequence[Findings]) -> list[Run]:
    """For the runs of one split."""
    hashes = np.frombuffer(b"".join(each.name_hashes for each in findings), np.uint64)
    in_order = np.sort(hashes)
    shared = np.unique(in_order[1:][in_order[1:] == in_order[:-1]])
    settled, first_object = [], 0
    for run, found in zip(runs, findings, strict=True):
        own = np.frombuffer(found.name_hashes, np.uint64)
        is_shared = np.searchsorted(shared, own, "right") > np.searchsorted(shared, own)
        settled.append(run._replace(first_object=first_object, shared_names=is_shared.tobytes()))
        first_object += found.counts[OBJECTS]
    return settled
