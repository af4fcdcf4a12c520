"""--stratify, which must see every row. Links that only the images show are heeded later, in `grouping`."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec
import numpy as np

from ....common import limits
from ....common.errors import UsageError
from ....common.tables import Table
from ...core.assign_splits import HASH_BITS, Shares, stratified_cuts
from ...core.cells import Array
from ...core.job import Job
from ...core.keys import Keys, unsigned
from ...core.work_items import SavedKeys
from ..matching.look_search import joined
from ..reading.keying import label_column
from .balance import FREE, spread_classes
from .iterative import spread_labels

_NOT_DIVIDED = 255


class _Facts(msgspec.Struct):
    """What --split must know of one row. One worker holds this for all of them."""

    number: int
    place: int  # Among the keys of all batches.
    image: int
    group: int
    rank: int
    is_old: bool
    classes: list[str]


def divide_train(job: Job, batches: Iterable[SavedKeys]) -> bytes:
    """For each row of the batches, the number of its split in --split. Groups and shared images stay whole."""
    shares = job.options.split
    if len(shares) > limits.SPLITS:
        raise UsageError.of(
            "too-many-splits",
            "{--split} names {count:,} splits, and the limit is {limit}.",
            "Name fewer.",
            count=len(shares),
            limit=limits.SPLITS,
        )
    chosen, facts = _gather_facts(job, batches)
    if not len(facts):
        return bytes(chosen)
    places, classes = facts.numbers("place"), _numbered_as_they_appear(facts.column("classes").flatten().to_pylist())
    ranks, are_old = unsigned(facts.numbers("rank")), facts.numbers("is_old")
    units = _units(unsigned(facts.numbers("image")), unsigned(facts.numbers("group")))
    splits_of_rows = np.frombuffer(chosen, np.uint8)
    settled = np.full(units.max() + 1, FREE)
    settled[units[are_old]] = splits_of_rows[places[are_old]]
    fractions = [share for _, share in shares]
    if not job.columns[label_column(job)].has_one_class:
        units_of_labels = np.repeat(units, facts.lengths("classes"))
        first_ranks = np.full(len(settled), np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(first_ranks, units, ranks)
        settled = spread_labels(units_of_labels, classes, first_ranks, settled, fractions)
    elif len(settled) == len(units) and not are_old.any():
        settled[units] = _by_rank(ranks, classes, shares)
    else:
        settled = spread_classes(units, classes, settled, fractions)
    splits_of_rows[places[~are_old]] = settled[units[~are_old]]
    return bytes(chosen)


def _gather_facts(job: Job, batches: Iterable[SavedKeys]) -> tuple[bytearray, Table[_Facts]]:
    """The split that each row is in so far, and the rows that count towards the shares, in the order of the input."""
    number_of_split = {name: number for number, (name, _) in enumerate(job.options.split)}
    chosen, tables = bytearray(), []
    for batch in batches:
        keys = job.work.load_keys(batch.name)
        places = np.flatnonzero(keys.numbers("counts_for_shares"))
        some = keys.take(places)
        columns = {name: some.column(name) for name in ("image", "group", "classes")}
        columns |= {"rank": some.column("split_rank"), "is_old": some.column("keeps_old_split")}
        numbers = some.numbers("number") + batch.first_row
        tables.append(Table.of_columns(_Facts, len(some), number=numbers, place=places + len(chosen), **columns))
        pairs = zip(keys.values("split"), keys.values("is_divided"), strict=True)
        chosen += bytes(number_of_split.get(split, 0) if is_divided else _NOT_DIVIDED for split, is_divided in pairs)
    facts = Table.joined(_Facts, tables)
    return chosen, facts.take(np.argsort(facts.numbers("number")))


def _numbered_as_they_appear(names: Iterable[str]) -> Array:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)


def with_splits(job: Job, batches: Iterable[SavedKeys], chosen: bytes, spellings: Mapping[str, str]) -> Iterator[Keys]:
    """Loads the keys, in the splits that `divide_train` chose, if it did, and with one spelling of each split."""
    start = 0
    for batch in batches:
        keys = job.work.load_keys(batch.name)
        splits = keys.values("split")
        if chosen or spellings:
            may_move = keys.numbers("is_divided") & ~keys.numbers("keeps_old_split")
            for index, is_chosen in enumerate(may_move.tolist()):
                if not is_chosen:
                    splits[index] = spellings.get(splits[index], splits[index])
                elif chosen:
                    splits[index] = job.options.split[chosen[start + index]][0]
        yield keys.replaced(split=splits, number=keys.numbers("number") + batch.first_row)
        start += len(keys)


def _units(images: Array, groups: Array) -> Array:
    """For each row, the number of its unit: the rows that groups and shared images tie together."""
    group_of_row = np.unique(groups, return_inverse=True)[1]
    if np.array_equal(images, groups):
        return group_of_row
    _, first_row_of_image, image_of_row = np.unique(images, return_index=True, return_inverse=True)
    leaders = joined(np.arange(group_of_row.max() + 1), group_of_row, group_of_row[first_row_of_image][image_of_row])
    return np.unique(leaders[group_of_row], return_inverse=True)[1]


def _by_rank(ranks: Array, classes: Array, shares: Shares) -> Array:
    """Where every row stands alone, each class is cut at its exact shares."""
    splits_of_rows = np.zeros(len(ranks), np.uint8)
    by_class = np.argsort(classes, kind="stable")
    for rows in np.split(by_class, np.flatnonzero(np.diff(classes[by_class])) + 1):
        for cut in stratified_cuts(np.sort(ranks[rows]).tolist(), shares):
            if cut < 1 << HASH_BITS:
                splits_of_rows[rows] += ranks[rows] >= np.uint64(cut)
    return splits_of_rows
