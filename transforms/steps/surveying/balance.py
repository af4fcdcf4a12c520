"""Spreading classes over splits as evenly as whole groups allow.

The aim is the least chi-square distance between each split's class counts and its share of each class. Finding the very
best is NP-hard, so the largest groups are placed first, and then groups are moved and swapped while that helps.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ...core.cells import Array

FREE = -1

_SIZE_WEIGHT = 0.05  # The sizes of the splits count for a little, which settles ties between classes.
_MOST_UNITS_MOVED = 20_000  # With more groups than this, placing them once is as good as exact.
_MOST_UNITS_SWAPPED = 300
_MOST_PASSES = 10
_LEAST_GAIN = 1e-9

Unit = list[tuple[int, int]]  # Each of its classes, with the number of its rows.


class _Splits:
    def __init__(self, counts: list[list[int]], totals: Sequence[int], shares: Sequence[float]) -> None:
        """The last class stands for all rows."""
        self._counts = counts
        weights = [1.0] * (len(totals) - 1) + [_SIZE_WEIGHT]
        self._scales = [
            [weight / (share * max(total, 1)) for weight, total in zip(weights, totals, strict=True)]
            for share in shares
        ]

    def cost(self, unit: Unit, split: int) -> float:
        """What adding the unit would add to the distance, but for a constant."""
        counts, scales = self._counts[split], self._scales[split]
        return sum(rows * (2 * counts[label] + rows) * scales[label] for label, rows in unit)

    def best_for(self, unit: Unit) -> int:
        return min(range(len(self._counts)), key=lambda split: self.cost(unit, split))

    def add(self, unit: Unit, split: int, sign: int = 1) -> None:
        for label, rows in unit:
            self._counts[split][label] += sign * rows

    def move(self, unit: Unit, source: int, target: int) -> float:
        """Returns by how much the distance grew."""
        self.add(unit, source, -1)
        growth = self.cost(unit, target) - self.cost(unit, source)
        self.add(unit, target)
        return growth


def spread_classes(units: Array, classes: Array, settled: Array, shares: Sequence[float]) -> Array:
    """The split of each unit.

    `units` and `classes` have a number for each row. For each unit, `settled` has its split already, or FREE.
    """
    totals = np.bincount(classes).tolist()
    is_free = settled[units] == FREE
    counts = np.zeros((len(shares), len(totals) + 1), np.int64)
    np.add.at(counts, (settled[units[~is_free]], classes[~is_free]), 1)
    counts[:, -1] = counts.sum(axis=1)
    state = _Splits(counts.tolist(), [*totals, len(units)], shares)

    free: dict[int, Unit] = {}
    pairs, rows_of_pair = np.unique(units[is_free] * len(totals) + classes[is_free], return_counts=True)
    for pair, rows in zip(pairs.tolist(), rows_of_pair.tolist(), strict=True):
        free.setdefault(pair // len(totals), []).append((pair % len(totals), rows))
    # A group that holds much of a class is the hardest to place.
    in_order = sorted(free, key=lambda number: -sum(rows * rows / totals[label] for label, rows in free[number]))
    chosen = {}
    for number in in_order:
        unit = free[number]
        unit.append((len(totals), sum(rows for _, rows in unit)))
        chosen[number] = state.best_for(unit)
        state.add(unit, chosen[number])
    for _ in range(_MOST_PASSES if len(free) <= _MOST_UNITS_MOVED else 0):
        if not (_move_units(state, free, chosen) or _swap_units(state, free, chosen)):
            break

    result = settled.copy()
    result[list(chosen)] = list(chosen.values())
    return result


def _move_units(state: _Splits, units: dict[int, Unit], chosen: dict[int, int]) -> bool:
    """Returns whether anything got better."""
    has_moved = False
    for number, unit in units.items():
        state.add(unit, chosen[number], -1)
        best = state.best_for(unit)
        if state.cost(unit, best) < state.cost(unit, chosen[number]) - _LEAST_GAIN:
            chosen[number], has_moved = best, True
        state.add(unit, chosen[number])
    return has_moved


def _swap_units(state: _Splits, units: dict[int, Unit], chosen: dict[int, int]) -> bool:
    if len(units) > _MOST_UNITS_SWAPPED:
        return False
    has_swapped = False
    for one, other in combinations(units, 2):
        here, there = chosen[one], chosen[other]
        if here == there:
            continue
        if state.move(units[one], here, there) + state.move(units[other], there, here) < -_LEAST_GAIN:
            chosen[one], chosen[other], has_swapped = there, here, True
        else:
            state.move(units[one], there, here)
            state.move(units[other], here, there)
    return has_swapped
