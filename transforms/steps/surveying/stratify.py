"""The parts of --split that must see every row: stratifying, and checking that no image ends in two splits."""

import os
import shlex
from array import array
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ....common import limits, storage
from ....common.errors import ShardwrightError, UsageError
from ....common.text import count_of, printable
from ...core import names
from ...core.assign_splits import HASH_BITS, Shares, split_hash, stratified_cuts
from ...core.cells import Array
from ...core.job import Job
from ...core.rows import Row
from ..updating.pairing import keeps_old_split
from .balance import FREE, spread_classes
from .iterative import spread_labels

_NOT_DIVIDED = 255


def _classes_of(job: Job, row: Row, column_index: int) -> list[str]:
    """A row that has no class, such as a bad one, counts as having the class ""."""
    found = job.encoders[column_index].class_names(row.cells[column_index]) if job.options.stratify else ()
    return sorted(set(map(names.composed, found))) or [""]


def _rank(row: Row) -> int:
    return split_hash(f"{row.input}:{row.key}")


def _image_id(row: Row) -> int:
    """It is the same for all rows that have one image, whichever input names it, and for those that look alike."""
    if row.match and row.match.alike:
        return split_hash(row.match.alike)
    if not row.files:
        return _rank(row)
    ref = row.files[0]
    return split_hash(ref.version if ref.digest else f"{os.path.normpath(ref.path)} {ref.offset}")


def divide_train(job: Job, rows: Iterable[Row]) -> bytes:
    """For each row, the number of its split among those of --split. Groups and shared images stay whole."""
    shares = job.options.split
    if len(shares) > limits.SPLITS:
        raise UsageError.of(
            "too-many-splits",
            "{--split} names {count:,} splits, and the limit is {limit}.",
            count=len(shares),
            limit=limits.SPLITS,
        )
    number_of_split = {name: number for number, (name, _) in enumerate(shares)}
    class_numbers: dict[str, int] = {}
    chosen = bytearray()
    places, images, groups, ranks, classes, class_counts = (array("Q") for _ in range(6))
    label_index = next((index for index, column in enumerate(job.columns) if column.has_classes), 0)
    are_old = array("B")
    for row in rows:
        # Dropped copies and classes must not count towards any share.
        if row.divided and not (row.problem and row.problem.reason.code in ("duplicate", "class-dropped")):
            places.append(len(chosen))
            images.append(_image_id(row))
            groups.append(split_hash(row.group) if row.group else images[-1])
            ranks.append(_rank(row))
            own_classes = _classes_of(job, row, label_index)
            classes.extend(class_numbers.setdefault(name, len(class_numbers)) for name in own_classes)
            class_counts.append(len(own_classes))
            are_old.append(keeps_old_split(job, row))
        chosen.append(number_of_split.get(row.split, 0) if row.divided else _NOT_DIVIDED)
    if not places:
        return bytes(chosen)

    splits_of_rows = np.frombuffer(chosen, np.uint8)
    units = _units(np.asarray(images), np.asarray(groups))
    settled = _old_splits_of_units(job, units, splits_of_rows[places], np.asarray(are_old, bool))
    fractions = [share for _, share in shares]
    if not job.options.stratify:
        settled = _by_hash(job, units, splits_of_rows[places], settled)
    elif not job.columns[label_index].has_one_class:
        units_of_labels = np.repeat(units, np.asarray(class_counts, np.intp))
        first_ranks = np.full(len(settled), np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(first_ranks, units, np.asarray(ranks))
        settled = spread_labels(units_of_labels, np.asarray(classes, np.int64), first_ranks, settled, fractions)
    elif len(settled) == len(units) and not any(are_old):
        settled[units] = _by_rank(np.asarray(ranks), np.asarray(classes), shares)
    else:
        settled = spread_classes(units, np.asarray(classes, np.int64), settled, fractions)
    splits_of_rows[places] = settled[units]
    return bytes(chosen)


def with_splits(job: Job, rows: Iterable[Row], chosen: bytes, spellings: Mapping[str, str]) -> Iterator[Row]:
    """The rows, in the splits that `divide_train` chose, if it did, and with one spelling of each split."""
    for index, row in enumerate(rows):
        if not row.divided:
            row.split = spellings.get(row.split, row.split)
        elif chosen:
            row.split = job.options.split[chosen[index]][0]
        yield row


def _units(images: Array, groups: Array) -> Array:
    """For each row, the number of its unit: the rows that groups and shared images tie together."""
    group_of_row = np.unique(groups, return_inverse=True)[1]
    _, first_row_of_image, image_of_row = np.unique(images, return_index=True, return_inverse=True)
    first_group = group_of_row[first_row_of_image][image_of_row]
    leaders = np.arange(group_of_row.max() + 1)

    def leader_of(group: int) -> int:
        while leaders[group] != group:
            leaders[group] = leaders[leaders[group]]
            group = leaders[group]
        return group

    for row in np.flatnonzero(first_group != group_of_row):
        leaders[leader_of(group_of_row[row])] = leader_of(first_group[row])
    while (leaders != leaders[leaders]).any():
        leaders = leaders[leaders]
    return np.unique(leaders[group_of_row], return_inverse=True)[1]


def _old_splits_of_units(job: Job, units: Array, splits_of_rows: Array, are_old: Array) -> Array:
    settled = np.full(units.max() + 1, FREE)
    settled[units[are_old]] = splits_of_rows[are_old]
    if torn := np.count_nonzero(settled[units[are_old]] != splits_of_rows[are_old]):
        raise ShardwrightError.of(
            "update-parts-group",
            "{--update} keeps each old image in its split, but {torn} would then be apart from the rest of a "
            "group. Correct the groups or, to divide all rows anew with the same class ids, build into another "
            "folder with {--labels:{output}}.",
            torn=count_of(int(torn), "row"),
            output=shlex.quote(printable(storage.near(job.output))),
        )
    return settled


def _by_hash(job: Job, units: Array, hashed_splits: Array, settled: Array) -> Array:
    """A unit with no old row goes where its hash has put its first row."""
    by_hash = hashed_splits[np.unique(units, return_index=True)[1]].astype(settled.dtype)
    if job.options.similar:
        # Lookalikes that their hashes would part go wherever the shares need them, since they may be very many.
        by_hash[units[hashed_splits != by_hash[units]]] = FREE
    settled = np.where(settled == FREE, by_hash, settled)
    return spread_classes(units, np.zeros(len(units), np.int64), settled, [share for _, share in job.options.split])


def _by_rank(ranks: Array, classes: Array, shares: Shares) -> Array:
    """Where every row stands alone, each class is cut at its exact shares."""
    splits_of_rows = np.zeros(len(ranks), np.uint8)
    by_class = np.argsort(classes, kind="stable")
    for rows in np.split(by_class, np.flatnonzero(np.diff(classes[by_class])) + 1):
        for cut in stratified_cuts(sorted(ranks[rows].tolist()), shares):
            if cut < 1 << HASH_BITS:
                splits_of_rows[rows] += ranks[rows] >= np.uint64(cut)
    return splits_of_rows


def check_images_stay_whole(job: Job, rows: Iterable[Row]) -> None:
    split_of_image: dict[int, str] = {}
    for row in rows:
        if row.divided and not row.problem and split_of_image.setdefault(_image_id(row), row.split) != row.split:
            if job.options.keep_together:
                raise ShardwrightError.of(
                    "image-in-two-groups",
                    "{key} is in two groups of {--keep-together:{keep_together}}, which fall in different splits.",
                    "Give all rows of one image the same group.",
                    key=row.key,
                    keep_together=job.options.keep_together,
                )
            raise ShardwrightError.of(
                "image-has-two-names",
                "{path} has different names in the inputs, so {--split} would put it in two splits.",
                "Name it alike in all of them, or add {--stratify}.",
                path=row.files[0].path,
            )
