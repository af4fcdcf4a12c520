"""Each channel's mean and deviation, and the sizes of images and boxes."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.errors import UsageError
from ..records.columns.base import WrongRecord
from ..records.columns.raster import no_data_of
from ..records.geometry import Geometry, Pixels
from ..records.manifest import Manifest, Shard
from . import shards
from .moments import Moments
from .payloads import Stored
from .pinned import PinnedVersion
from .placement import Placements
from .rows import decode_row, features_of

_BRIGHTEST_JPEG_BAR = 8  # JPEG smears the image a little way into its black bars.


class Statistics(NamedTuple):
    """Of the first image column, in stored values, over every pixel that is neither padding nor no-data."""

    mean: NDArray[np.float64]  # One for each channel, as the next has.
    std: NDArray[np.float64]
    pixels: int  # Where bands differ in their no-data, this is the count of the fullest.
    is_exact: bool  # It is False where the dataset does not record its padding, and black bars were taken for that.


@dataclass
class Measures:
    is_exact: bool = True
    moments: Moments = Moments()
    sizes: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))  # By what was measured.

    def add(self, other: "Measures") -> None:
        self.is_exact &= other.is_exact
        self.moments = self.moments.joined(other.moments)
        for name, counts in other.sizes.items():
            self.sizes[name].update(counts)

    def statistics(self) -> Statistics:
        return Statistics(*self.moments.mean_and_std(), int(np.max(self.moments.count)), self.is_exact)


def has_images(dataset: Manifest) -> bool:
    return dataset.schema[0].input_rank == 0


def measure(pinned: PinnedVersion, dataset: Manifest, listed: Sequence[Shard], sample: int | None = None) -> Measures:
    """With `sample`, it takes only the sizes, and of only so many records of each shard."""
    total = Measures()

    def measure_shard(shard: Shard) -> Measures:
        payloads = enumerate(islice(shards.read_all(pinned, shard), sample))
        return measure_records(pinned, dataset, (Stored(shard, *each) for each in payloads), sample is None)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for found in pool.map(measure_shard, listed):
            total.add(found)
    return total


def measure_records(
    pinned: PinnedVersion, dataset: Manifest, records: Iterable[Stored], with_pixels: bool = True
) -> Measures:
    if not has_images(dataset):
        raise UsageError("this dataset has no image column to measure. Its class_counts has the counts of its labels.")
    placements, found = Placements(pinned, dataset), Measures()
    for shard, record, payload in records:
        try:
            _measure_record(found, dataset, placements, shard, record, payload, with_pixels)
        except WrongRecord as error:
            raise pinned.fault(shard, str(error), record) from None
    return found


def _measure_record(
    found: Measures,
    dataset: Manifest,
    placements: Placements,
    shard: Shard,
    record: int,
    payload: bytes,
    with_pixels: bool,
) -> None:
    image, features = dataset.schema[0], features_of(payload)
    stored = image.stored_values(features)
    geometry = placements.of(shard, record, stored)
    what = "original" if placements.differ and placements.are_known else "image"
    for side, length in zip(("width", "height"), geometry.upright, strict=True):
        found.sizes[f"{what} {side}"][length] += 1
    for boxes in decode_row([column for column in dataset.schema if column.has_objects], features).values():
        found.sizes["box width"].update(np.rint(boxes[:, 2] - boxes[:, 0]).astype(int).tolist())
        found.sizes["box height"].update(np.rint(boxes[:, 3] - boxes[:, 1]).astype(int).tolist())
        found.sizes["objects in an image"][len(boxes)] += 1
    if not with_pixels:
        return
    pixels = _without_padding(decode_row([image], features)[image.name], geometry)
    is_padding_unknown = dataset.came_padded or (dataset.has_padding and not placements.are_known)
    if is_padding_unknown and no_data_of(stored) is None:
        found.is_exact = False
        pixels = _without_black_bars(pixels, _BRIGHTEST_JPEG_BAR if stored["format"] == b"jpeg" else 0)
    found.moments = found.moments.joined(Moments.of(pixels, no_data_of(stored)))


def _without_padding(pixels: Pixels, geometry: Geometry) -> Pixels:
    (left, top), (width, height) = geometry.corner, geometry.scaled
    return pixels[top : top + height, left : left + width]


def _without_black_bars(pixels: Pixels, brightest: int) -> Pixels:
    """Padding is centred, so the second bar is as thick as the first, or one pixel thicker."""
    for _ in range(2):
        lit = np.flatnonzero(~(np.abs(pixels.mean(axis=(1, 2))) <= brightest))
        if len(lit):
            before, after = lit[0], len(pixels) - 1 - lit[-1]
            pixels = pixels[min(before, after) : len(pixels) - min(before + 1, after)]
        pixels = pixels.swapaxes(0, 1)
    return pixels


def spread_of(counts: Counter[int]) -> dict[str, int]:
    values = sorted(counts)
    reached = np.cumsum([counts[value] for value in values])
    fractions = {"least": 0, "5%": 0.05, "median": 0.5, "95%": 0.95, "most": 1}
    return {name: values[np.searchsorted(reached, fraction * reached[-1])] for name, fraction in fractions.items()}
