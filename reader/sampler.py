"""`BatchSampler`: which records each rank reads at each step of training."""

import operator
from collections.abc import Iterator, Sequence, Sized
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..common.errors import UsageError
from ..common.text import quoted
from .dataset import Dataset, classes_by_record, storage_order
from .epochs import Epoch, Population
from .payloads import Batch

_INDEXES_AT_ONCE = 16_384


class BatchSampler:
    """Lists of indexes, one for each step. They follow from the arguments alone, so it has no state to save.

    `batch_size` is that of all ranks together, and `shard=(rank, ranks)` gives one rank its part. The ranks' parts,
    in order, are the same batch on any number of ranks. `start` is the number of steps that are done already.

    An epoch has every record once. If less than half a batch is left for its last step, the last two steps share
    their records equally, so that no rank is left without one. `drop_remainder` leaves out a short last batch instead.

    `shuffle="blocks"` mixes only `window` shards at a time, for data that is larger than its cache.
    `weights` is "balanced", or a number for each record. An epoch is then as long as ever, and always shuffled.

    Example:
        sampler = BatchSampler(ds, 256, shard=(rank, ranks), shuffle=True, epochs=90, start=step)
        DataLoader(ds, batch_sampler=sampler, collate_fn=collate)
    """

    def __init__(
        self,
        dataset: Sized,
        batch_size: int,
        *,
        shard: tuple[int, int] = (0, 1),
        shuffle: bool | Literal["blocks"] = False,
        seed: int = 0,
        epochs: int = 1,
        start: int = 0,
        weights: Literal["balanced"] | Sequence[float] | NDArray[Any] | None = None,
        drop_remainder: bool = False,
        window: int = 4,
    ) -> None:
        self._batch_size, self._window = _whole("batch_size", batch_size, 1), _whole("window", window, 1)
        self._epochs, self._start, self._seed = _whole("epochs", epochs, 0), _whole("start", start, 0), int(seed)
        self._rank, self._ranks = map(operator.index, shard)
        if not 0 <= self._rank < self._ranks:
            raise UsageError(f"shard is {shard}, but must be (rank, ranks) with 0 <= rank < ranks.")
        if shuffle not in (False, True, "blocks"):
            raise UsageError(f'shuffle is {quoted(shuffle)}, but must be False, True or "blocks".')
        self._shuffle, self._by_blocks = bool(shuffle) or weights is not None, shuffle == "blocks"
        self._population = _population(dataset, self._by_blocks, weights)
        size = len(dataset)
        self._drawn = size - size % batch_size if drop_remainder else size
        self.steps_per_epoch = -(-self._drawn // batch_size)
        self._check_steps(size)

    def _check_steps(self, size: int) -> None:
        if not self.steps_per_epoch:
            raise UsageError(f"{size:,} records give no batch of {self._batch_size:,}. Lower batch_size.")
        if self._start > self._epochs * self.steps_per_epoch:
            steps = self._epochs * self.steps_per_epoch
            raise UsageError(f"start is {self._start:,}, and all epochs have only {steps:,} steps. Raise epochs.")
        smallest = self._drawn - self._first_place(self.steps_per_epoch - 1)
        if smallest < self._ranks:
            is_last_short = self._ranks <= self._batch_size <= size
            remedy = "Pass drop_remainder=True, or raise batch_size." if is_last_short else "Use fewer ranks."
            raise UsageError(
                f"a step has {smallest:,} records for {self._ranks:,} ranks, so some would get none. batch_size is "
                f"that of all ranks together. {remedy}"
            )

    def __len__(self) -> int:
        """The steps that are still to come. Every rank has as many."""
        return self._epochs * self.steps_per_epoch - self._start

    def __iter__(self) -> Iterator[list[int]]:
        first_epoch, first_step = divmod(self._start, self.steps_per_epoch)
        steps_at_once = max(_INDEXES_AT_ONCE // self._batch_size, 1)
        for number in range(first_epoch, self._epochs):
            epoch = Epoch(self._population, self._shuffle, self._window, self._seed, number)
            for step in range(first_step if number == first_epoch else 0, self.steps_per_epoch, steps_at_once):
                yield from self._batches(epoch, range(step, min(step + steps_at_once, self.steps_per_epoch)))

    def _batches(self, epoch: Epoch, steps: range) -> Iterator[Batch]:
        first = self._first_place(steps.start)
        indexes = epoch.indexes(first, self._first_place(steps.stop))
        for step in steps:
            start, stop = self._first_place(step), self._first_place(step + 1)
            batch = Batch(np.array_split(indexes[start - first : stop - first], self._ranks)[self._rank].tolist())
            if self._by_blocks:
                batch.shards_ahead = epoch.blocks_ahead(stop - 1)
            yield batch

    def _first_place(self, step: int) -> int:
        """Where a step starts in its epoch."""
        place = min(step * self._batch_size, self._drawn)
        left = self._drawn - place
        if step and 0 < left < self._batch_size / 2:
            return self._drawn - (self._batch_size + left) // 2
        return place


def _whole(name: str, value: int, least: int) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise UsageError(f"{name} is {value!r}, but must be a whole number of at least {least}.")
    return int(value)


def _ours(dataset: Sized, option: str) -> Dataset:
    if not isinstance(dataset, Dataset):
        raise UsageError(f"{option} needs a dataset from open_dataset or select, and not a {type(dataset).__name__}.")
    return dataset


def _population(dataset: Sized, by_blocks: bool, weights: Any) -> Population:
    size = len(dataset)
    indexes, block_starts = storage_order(_ours(dataset, 'shuffle="blocks"')) if by_blocks else (None, [0, size])
    if weights is None or not size:
        return Population(size, np.array(block_starts), indexes)
    if isinstance(weights, str):
        if weights != "balanced":
            raise UsageError(f'weights is {quoted(weights)}, but must be "balanced" or a number for each record.')
        weights = _balanced(_ours(dataset, 'weights="balanced"'))
    numbers = np.asarray(weights, np.float64)
    if numbers.shape != (size,) or not (numbers.min() >= 0 and 0 < numbers.sum() < np.inf):
        raise UsageError(f"weights must be {size:,} numbers, one for each record, with none below 0 and not all 0.")
    reach = np.cumsum(numbers if indexes is None else numbers[indexes])
    reach /= reach[-1]
    reach *= size
    return Population(size, np.array(block_starts), indexes, reach)


def _balanced(dataset: Dataset) -> NDArray[np.float64]:
    """A record weighs the more, the fewer records have its rarest class. One without a class is as the commonest."""
    owners, class_ids = classes_by_record(dataset)
    if not len(class_ids):
        raise UsageError('weights="balanced" needs records with classes or boxes. Pass a number for each record.')
    class_count = len(dataset.class_names)
    owners, class_ids = np.divmod(np.unique(owners * class_count + class_ids), class_count)
    records_by_class = np.bincount(class_ids)
    weights = np.full(len(dataset), 1 / records_by_class.max())
    np.maximum.at(weights, owners, 1 / records_by_class[class_ids])
    return weights
