"""--stratify where a row may have several classes, by iterative stratification (Sechidis and others, 2011).

The class with the fewest rows left is dealt out first, and each of its units goes to the split that lacks most of it.
"""

from collections.abc import Sequence

import numpy as np

from ...core.cells import Array
from .balance import FREE

_MOST_UNITS_MOVED = 20_000
_PASSES = 3


class _Dealer:
    def __init__(self, units: Array, classes: Array, ranks: Array, shares: Sequence[float]) -> None:
        self.class_count = int(classes.max()) + 1
        pairs, rows = np.unique(units * self.class_count + classes, return_counts=True)
        pair_units, self._classes, self._rows = pairs // self.class_count, pairs % self.class_count, rows
        self._unit_starts = np.searchsorted(pair_units, np.arange(len(ranks) + 1))
        # Large units are the hardest to place. The hashes decide among the others, so the input's order does not.
        order = np.lexsort((ranks[pair_units], -rows, self._classes))
        self.units_of = np.split(pair_units[order], np.cumsum(np.bincount(self._classes))[:-1])
        self.waiting = np.bincount(classes)  # By class, the rows that have no split yet.
        self._wanted = np.outer(shares, self.waiting)  # By split and class, as the next is.
        self.counts = np.zeros(self._wanted.shape, np.int64)
        self.splits = np.full(len(ranks), FREE)

    def _labels(self, unit: int) -> tuple[Array, Array]:
        """The unit's classes, and how many of its rows have each."""
        own = slice(self._unit_starts[unit], self._unit_starts[unit + 1])
        return self._classes[own], self._rows[own]

    def put(self, unit: int, split: int) -> None:
        classes, rows = self._labels(unit)
        if self.splits[unit] == FREE:
            self.waiting[classes] -= rows
        else:
            self.counts[self.splits[unit], classes] -= rows
        self.counts[split, classes] += rows
        self.splits[unit] = split

    def neediest_split(self, unit: int, label: int) -> int:
        """The split that is furthest from its share of the class. The unit's other classes settle ties."""
        classes, _ = self._labels(unit)
        filled = (self.counts[:, label] + 0.5) / self._wanted[:, label]
        others_filled = (self.counts[:, classes] / self._wanted[:, classes]).sum(axis=1)
        return int(np.lexsort((others_filled, filled.round(9)))[0])

    def best_split(self, unit: int) -> int:
        """Where a unit that has a split adds least to the chi-square distance from the shares of all its classes."""
        classes, rows = self._labels(unit)
        others = self.counts[:, classes]
        others[self.splits[unit]] -= rows
        costs = (rows * (2 * others + rows) / self._wanted[:, classes]).sum(axis=1).round(9)
        return int(costs.argmin() if costs.min() < costs[self.splits[unit]] else self.splits[unit])

    def can_spare(self, unit: int) -> bool:
        """Whether its split would still have each of its classes without it."""
        classes, rows = self._labels(unit)
        return bool((self.counts[self.splits[unit], classes] > rows).all())


def spread_labels(units: Array, classes: Array, ranks: Array, settled: Array, shares: Sequence[float]) -> Array:
    """The split of each unit.

    `units` and `classes` have a number for each class of each row. For each unit, `ranks` has a hash, and `settled`
    has its split already, or FREE.
    """
    dealer = _Dealer(units, classes, ranks, shares)
    for unit in np.flatnonzero(settled != FREE).tolist():
        dealer.put(unit, settled[unit])
    # The classes are numbered in the order of the input, which must not decide between two that are equally rare.
    tie_breaks = np.argsort(np.argsort([ranks[own].min() for own in dealer.units_of], kind="stable"))
    while len(unfinished := np.flatnonzero(dealer.waiting)):
        label = unfinished[np.argmin(dealer.waiting[unfinished] * dealer.class_count + tie_breaks[unfinished])]
        for unit in dealer.units_of[label].tolist():
            if dealer.splits[unit] == FREE:
                dealer.put(unit, dealer.neediest_split(unit, label))

    # A small share of a rare class rounds to nothing, but a split cannot score a class that it lacks.
    for split, label in np.argwhere(dealer.counts == 0).tolist():
        if not dealer.counts[split, label] and len(dealer.units_of[label]) >= len(shares):
            movable = (unit for unit in dealer.units_of[label][::-1].tolist() if settled[unit] == FREE)
            if (spare := next(filter(dealer.can_spare, movable), None)) is not None:
                dealer.put(spare, split)

    # The commonest classes have so far gone wherever the rarer ones took them, which shows in a small dataset.
    free = [unit for unit in np.argsort(ranks, kind="stable").tolist() if settled[unit] == FREE]
    if len(free) <= _MOST_UNITS_MOVED:
        for unit in filter(dealer.can_spare, free * _PASSES):
            dealer.put(unit, dealer.best_split(unit))
    return dealer.splits
