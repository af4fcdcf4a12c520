"""The parts of --split that must see every row: stratifying, and checking that groups do not share images."""

from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ...common.errors import ShardwrightError
from ...common.text import printable
from ..core.assign_splits import split_by_cuts, split_hash, stratified_cuts
from ..core.job import Job
from ..core.rows import Row


def _class_of(job: Job, row: Row) -> str:
    """The row's class in the first class column, which is empty for a bad row that has none."""
    for encoder, cell in zip(job.encoders, row.cells, strict=True):
        if encoder.column.has_one_class:
            return "".join(encoder.class_names(cell))
    return ""


def _rank(row: Row) -> int:
    return split_hash(f"{row.input}:{row.key}")


def stratify(job: Job, rows: Iterable[Row]) -> tuple[dict[str, list[int]], Counter[str]]:
    """Each class's cuts, and the number of rows that each split gets."""
    shares = job.options.split
    ranks_by_class: dict[str, array[int]] = {}
    for row in rows:
        if row.divided:
            ranks_by_class.setdefault(_class_of(job, row), array("Q")).append(_rank(row))
    all_ranks = np.concatenate([np.frombuffer(ranks, np.uint64) for ranks in ranks_by_class.values()])
    if shared := len(all_ranks) - len(np.unique(all_ranks)):
        raise ShardwrightError(
            f"--stratify ranks rows one by one, and {shared:,} of them share an image with another, which would then "
            "be in two splits. Leave out --stratify: rows that share an image then stay together."
        )
    cuts = {name: stratified_cuts(sorted(ranks), shares) for name, ranks in ranks_by_class.items()}
    rows_by_split: Counter[str] = Counter()
    for name, ranks in ranks_by_class.items():
        rows_by_split.update(split_by_cuts(rank, cuts[name], shares) for rank in ranks)
    return cuts, rows_by_split


def stratified_split(job: Job, row: Row, cuts: Mapping[str, Sequence[int]]) -> str:
    return split_by_cuts(_rank(row), cuts[_class_of(job, row)], job.options.split)


def check_groups(job: Job, rows: Iterable[Row]) -> None:
    split_of_image: dict[int, str] = {}
    for row in rows:
        if row.divided and not row.problem and split_of_image.setdefault(_rank(row), row.split) != row.split:
            raise ShardwrightError(
                f"{printable(row.key)} is in two groups of --keep-together {printable(job.options.keep_together)}, "
                "which fall in different splits. Give all rows of one image the same group."
            )
