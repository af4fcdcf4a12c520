"""What goes into page.html. The page is self-contained, and its size does not grow with the dataset."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...common import storage
from ...common.templates import template
from ...common.text import human_size, spread
from ...records import rejected, versions
from ...records.columns import Column
from ...records.manifest import DROPPED_BOXES, REJECTED, Manifest, Split
from .copies import groups_to_show
from .gallery import COLUMNS_SHOWN, Wanted, gallery_of
from .plots import size_plots

_SPLITS_SHOWN = 8
_CLASSES_AT_EACH_END = 25
_BARS = 200
_REJECTS = 200


class _SplitLine(NamedTuple):
    name: str
    records: int
    shards: int
    records_a_shard: str
    size_of_a_shard: str
    bars: list[int]  # Shard sizes, in percent of the largest.


class _ClassLine(NamedTuple):
    id: int
    name: str
    counts: list[int]  # One for each split that is shown.
    bars: list[float]  # The same counts, in percent of the largest class.


def _split_line(name: str, split: Split) -> _SplitLine:
    records = [shard.records for shard in split.shards]
    sizes = [shard.file_bytes for shard in split.shards]
    # Where one bar stands for several shards it shows the smallest, so that a runt stays visible.
    step, largest = -(-len(sizes) // _BARS), max(*sizes, 1)
    bars = [100 * min(sizes[start : start + step]) // largest for start in range(0, len(sizes), step)]
    return _SplitLine(name, split.records, len(records), spread(records), spread(sizes, human_size), bars)


def _class_lines(dataset: Manifest, column: Column, splits_shown: Sequence[str]) -> list[_ClassLine]:
    counts = {name: split.class_counts[column.name] for name, split in dataset.splits.items()}
    totals = [sum(of_one_class) for of_one_class in zip(*counts.values(), strict=True)]
    ids = list(range(len(totals)))
    if len(ids) > 2 * _CLASSES_AT_EACH_END:
        ids.sort(key=lambda class_id: -totals[class_id])
        ids = ids[:_CLASSES_AT_EACH_END] + ids[-_CLASSES_AT_EACH_END:]
    largest = max(*totals, 1)
    return [
        _ClassLine(
            id=class_id,
            name=column.classes[class_id],
            counts=[counts[name][class_id] for name in splits_shown],
            bars=[round(100 * counts[name][class_id] / largest, 1) for name in splits_shown],
        )
        for class_id in ids
    ]


def render_report(path: str, wanted: Wanted) -> str:
    found = versions.require(path)
    folder, dataset = found.folder, found.manifest
    page = partial(template(__package__, "page.html").render, title=path.rpartition("/")[2], dataset=dataset)
    gallery = gallery_of(found, wanted)
    if wanted.class_name is not None or wanted.names is not None:
        return page(gallery=gallery, is_whole=False)
    splits_shown = list(dataset.splits)[:_SPLITS_SHOWN]
    labelled = [column for column in dataset.schema[:COLUMNS_SHOWN] if column.classes]
    listing = storage.join(folder, REJECTED)
    plots, records_measured = size_plots(folder, dataset)
    return page(
        gallery=gallery,
        is_whole=True,
        splits_shown=splits_shown,
        splits=[_split_line(name, split) for name, split in dataset.splits.items()],
        classes=[(column, _class_lines(dataset, column, splits_shown)) for column in labelled],
        dropped_boxes=rejected.read(storage.join(folder, DROPPED_BOXES), _REJECTS) if dataset.boxes else [],
        groups=groups_to_show(folder, dataset),
        plots=plots,
        records_measured=records_measured,
        rejects=rejected.read(listing, _REJECTS) if dataset.rows.rejected and storage.stat(listing) else [],
    )
