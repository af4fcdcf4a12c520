"""What goes into page.html. The page is self-contained, and its size does not grow with the dataset."""

from collections.abc import Sequence
from typing import NamedTuple

from ...common import storage
from ...common.templates import template
from ...common.text import human_size, spread
from ...records import rejected, versions
from ...records.columns import Column
from ...records.manifest import DROPPED_BOXES, REJECTED, Manifest, Split
from ...records.schema import reader_columns
from ..dataset import open_dataset
from .copies import groups_to_show
from .figures import RecordFigure
from .plots import size_plots

_PICTURES = 48
_RECORDS_PER_SPLIT = 24
_COLUMNS_SHOWN = 12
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


def _figures(folder: str, dataset: Manifest, split: str, splits_shown: int) -> list[RecordFigure]:
    columns = reader_columns(dataset.schema[:_COLUMNS_SHOWN])
    pictures_per_record = max(sum(column.is_picture for column in columns), 1)
    if dataset.boxes:
        pictures_per_record *= 2  # Such pictures are drawn larger.
    count = max(min(_PICTURES // splits_shown, _RECORDS_PER_SPLIT) // pictures_per_record, 1)
    has_names = any(column.is_picture for column in columns) and all(each.name != "filename" for each in dataset.schema)
    rows = open_dataset(folder, split, filenames=has_names)
    # The samples are spread out, in case the rows were not shuffled. But reaching far into gzip is slow.
    step = max(len(rows) // count, 1) if dataset.compression == "none" else 1
    # Only one record is decoded at a time, because photos can be very large.
    return [RecordFigure(columns, rows[number]) for number in range(0, len(rows), step)[:count]]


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


def render_report(path: str) -> str:
    found = versions.require(path)
    folder, dataset = found.folder, found.manifest
    splits_shown = list(dataset.splits)[:_SPLITS_SHOWN]
    labelled = [column for column in dataset.schema[:_COLUMNS_SHOWN] if column.classes]
    listing = storage.join(folder, REJECTED)
    plots, records_measured = size_plots(folder, dataset)
    return template(__package__, "page.html").render(
        title=path.rpartition("/")[2],
        dataset=dataset,
        splits=[_split_line(name, split) for name, split in dataset.splits.items()],
        samples={name: _figures(folder, dataset, name, len(splits_shown)) for name in splits_shown},
        classes=[(column, _class_lines(dataset, column, splits_shown)) for column in labelled],
        dropped_boxes=rejected.read(storage.join(folder, DROPPED_BOXES), _REJECTS) if dataset.boxes else [],
        groups=groups_to_show(folder, dataset),
        plots=plots,
        records_measured=records_measured,
        rejects=rejected.read(listing, _REJECTS) if dataset.rows.rejected and storage.stat(listing) else [],
    )
