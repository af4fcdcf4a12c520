"""The order of one epoch: which record is drawn at each of its places."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .permutation import Numbers, permuted, random_words


@dataclass(frozen=True)
class Population:
    """The records that are drawn from. For an order by blocks, they are lined up as they are stored."""

    size: int
    block_starts: Numbers  # Where each block starts in that line, and where the last one ends.
    indexes: Numbers | None = None  # The index of each in its dataset, unless that is its place in the line.
    reach: NDArray[np.float64] | None = None  # With weights, their running sum, which ends at `size`.


class Epoch:
    """An epoch has as many *draws* as there are records, evenly spaced along the line, and takes them in some order.

    With weights, a record covers a stretch of the line in proportion to its weight. It is then drawn its share of
    times, rounded up or down, which independent draws would not give.
    """

    def __init__(self, population: Population, shuffle: bool, blocks_in_a_window: int, seed: int, number: int) -> None:
        self._population, self._shuffle, self._seeds = population, shuffle, (seed, number)
        self._offset = int(random_words("offset", seed, number)[0]) / 2**64 * 0.999999
        self._first_draws = population.block_starts
        if population.reach is not None:
            reached = np.where(self._first_draws > 0, population.reach[self._first_draws - 1], 0)
            self._first_draws = np.ceil(reached - self._offset).astype(np.int64)
        block_count = len(self._first_draws) - 1
        self._blocks = permuted(np.arange(block_count), block_count, "blocks", seed, number)
        self._block_places = np.concatenate([[0], np.cumsum(np.diff(self._first_draws)[self._blocks])])
        self._window_places = np.append(self._block_places[:-1:blocks_in_a_window], population.size)
        self._blocks_in_a_window = blocks_in_a_window

    def indexes(self, start: int, stop: int) -> Numbers:
        draws = self._shuffled(np.arange(start, stop)) if self._shuffle else np.arange(start, stop)
        population = self._population
        in_line = draws if population.reach is None else population.reach.searchsorted(draws + self._offset, "right")
        return in_line if population.indexes is None else population.indexes[in_line]

    def _shuffled(self, places: Numbers) -> Numbers:
        """The blocks come in a random order, and then the draws of each window of blocks do."""
        windows = self._window_places.searchsorted(places, "right") - 1
        for window in np.unique(windows).tolist():
            start, stop = self._window_places[window : window + 2].tolist()
            is_inside = windows == window
            places[is_inside] = start + permuted(places[is_inside] - start, stop - start, window, *self._seeds)
        in_order = self._block_places.searchsorted(places, "right") - 1
        draws: Numbers = self._first_draws[self._blocks[in_order]] + places - self._block_places[in_order]
        return draws

    def blocks_ahead(self, place: int) -> tuple[int, ...]:
        """The blocks of the window at this place, while most of its draws are still to come."""
        window = int(self._window_places.searchsorted(place, "right")) - 1
        if place > self._window_places[window : window + 2].mean():
            return ()
        return tuple(self._blocks[window * self._blocks_in_a_window :][: self._blocks_in_a_window].tolist())
