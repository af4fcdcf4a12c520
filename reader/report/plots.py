"""Histograms of the sizes of images and boxes, from a sample of the records."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ...records.manifest import Manifest
from ..pinned import PinnedVersion
from ..statistics import has_images, measure, spread_of

_RECORDS_SAMPLED = 2000
_SHARDS_SAMPLED = 20
_BINS = 24


class Histogram(NamedTuple):
    title: str
    bars: list[int]  # In percent of the highest.
    spread: dict[str, int]


def size_plots(folder: str, dataset: Manifest) -> tuple[list[Histogram], int]:
    """Also returns how many records were measured."""
    if not has_images(dataset):
        return [], 0
    shards = dataset.shards[:: -(-len(dataset.shards) // _SHARDS_SAMPLED)]
    sample = _RECORDS_SAMPLED // len(shards)
    sizes = measure(PinnedVersion.of(folder, dataset), dataset, shards, sample).sizes
    plots = [_histogram(title, counts) for title, counts in sizes.items() if counts]
    return plots, sum(min(shard.records, sample) for shard in shards)


def _histogram(title: str, counts: Counter[int]) -> Histogram:
    least, most = min(counts), max(counts)
    bins = min(_BINS, most - least + 1)
    heights, _ = np.histogram(list(counts), bins, (least, most + 1), weights=list(counts.values()))
    return Histogram(title, np.ceil(100 * heights / heights.max()).astype(int).tolist(), spread_of(counts))
