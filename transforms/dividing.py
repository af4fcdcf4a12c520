"""The parts of --split that must see every row: stratifying, and checking that groups do not share images."""

from array import array
from collections import Counter
from collections.abc import Iterable

import numpy as np

from ..records.errors import ShardwrightError
from ..records.text import printable
from .job import Job
from .rows import Row
from .splitting import split_by_cuts, split_hash, stratified_cuts


def class_place(job: Job) -> int:
    return next(place for place, column in enumerate(job.columns) if column.kind == "class")


def rank_hash(row: Row) -> int:
    return split_hash(f"{row.source}:{row.key}")


def stratify(job: Job, rows: Iterable[Row]) -> tuple[dict[str, list[int]], Counter[str]]:
    """Each class's cuts, and the rows that each split gets."""
    place, shares = class_place(job), job.ordering.shares
    by_class: dict[str, array[int]] = {}
    for row in rows:
        if row.divided:
            by_class.setdefault(row.cells[place] or "", array("Q")).append(rank_hash(row))
    every = np.concatenate([np.frombuffer(hashes, np.uint64) for hashes in by_class.values()])
    if shared := len(every) - len(np.unique(every)):
        raise ShardwrightError(
            f"--stratify ranks rows one by one, and {shared:,} of them share an image with another, which would then "
            "be in two splits. Leave out --stratify: rows that share an image then stay together."
        )
    cuts = {name: stratified_cuts(sorted(hashes), shares) for name, hashes in by_class.items()}
    return cuts, Counter(
        split_by_cuts(value, cuts[name], shares) for name, hashes in by_class.items() for value in hashes
    )


def check_groups(job: Job, rows: Iterable[Row]) -> None:
    split_of: dict[int, str] = {}
    for row in rows:
        if row.divided and not row.problem and split_of.setdefault(rank_hash(row), row.split) != row.split:
            raise ShardwrightError(
                f"{printable(row.key)} is in two groups of --keep-together {printable(job.ordering.keep_together)}, "
                "which fall in different splits. Give all rows of one image the same group."
            )
