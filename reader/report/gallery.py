"""The records that a report shows, grouped by class, so that one with a wrong label stands out among the others."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...common.errors import ShardwrightError, UsageError
from ...common.text import count_of, nearest_name, quoted
from ...records.schema import reader_columns
from ...records.tiles import scene_name
from ...records.versions import StoredVersion
from ..dataset import Dataset
from ..permutation import Numbers, permuted
from .figures import RecordFigure

RECORDS_ON_A_PAGE = 1000
COLUMNS_SHOWN = 12
_SAMPLED_CLASSES, _SAMPLES, _SAMPLES_OF_A_CLASS = 100, 600, 24
_SAMPLES_WITH_OBJECTS = 120
_SIDE, _SIDE_WITH_OBJECTS = 112, 360
_NO_CLASS = -1
_GZIP_RECORDS_AT_ONCE = 64  # Each batch takes a pass through the shard.


class Wanted(NamedTuple):
    """With neither a class nor names, some records of each class are shown."""

    class_name: str | None = None
    names: Sequence[str] | None = None
    page: int = 1


class Shown(NamedTuple):
    figure: RecordFigure
    filename: str
    origin: str  # Its split and its source, where the dataset has several.


class Section(NamedTuple):
    title: str
    records: int  # With those that are not shown.
    shown: list[Shown]


class Gallery(NamedTuple):
    sections: list[Section]
    remark: str


def gallery_of(found: StoredVersion, wanted: Wanted) -> Gallery:
    dataset = Dataset(found, "+".join(found.manifest.splits))
    table = dataset.catalogue()
    owners, class_ids = _classes_of(table, dataset.class_names)
    if wanted.class_name is None and wanted.names is None:
        return _sample(found, dataset, table, owners, class_ids)
    is_wanted = np.ones(len(owners), bool)
    if wanted.class_name is not None:
        is_wanted &= class_ids == _class_id(dataset, wanted.class_name)
    if wanted.names is not None:
        is_wanted &= _are_named(table, wanted.names)[owners]
    # A record that has several classes is shown under its first.
    owners, firsts = np.unique(owners[is_wanted], return_index=True)
    class_ids = class_ids[is_wanted][firsts]
    pages = max(-(-len(owners) // RECORDS_ON_A_PAGE), 1)
    if not 1 <= wanted.page <= pages:
        raise UsageError(f"there is no page {wanted.page}: those records fill {count_of(pages, 'page')}.")
    on_page = np.argsort(class_ids, kind="stable")[(wanted.page - 1) * RECORDS_ON_A_PAGE :][:RECORDS_ON_A_PAGE]
    sections = [
        _section(found, dataset, table, each, owners[on_page][class_ids[on_page] == each], np.sum(class_ids == each))
        for each in np.unique(class_ids[on_page]).tolist()
    ]
    if pages == 1:
        return Gallery(sections, f"{count_of(len(owners), 'record')} in all.")
    remark = f"Page {wanted.page} of {pages}, for {len(owners):,} records. A page holds {RECORDS_ON_A_PAGE:,}."
    return Gallery(sections, f"{remark} --page chooses another.")


def _classes_of(table: Any, classes: Sequence[str]) -> tuple[Numbers, Numbers]:
    """Each record once with each of its classes, or with `_NO_CLASS`."""
    labels = table["labels"].combine_chunks()
    ids = pc.index_in(labels.flatten(), pa.array(classes, pa.string())).to_numpy()
    without = np.flatnonzero(labels.value_lengths().to_numpy() == 0)
    owners = np.concatenate([labels.value_parent_indices().to_numpy(), without])
    pairs = np.unique(owners * (len(classes) + 1) + np.concatenate([ids + 1, np.zeros_like(without)]))
    return pairs // (len(classes) + 1), pairs % (len(classes) + 1) - 1


def _class_id(dataset: Dataset, name: str) -> int:
    if not dataset.class_counts:
        raise UsageError("this dataset has no column of classes or boxes. Choose its records with --names.")
    if name not in dataset.class_names:
        nearest = nearest_name(name, dataset.class_names)
        raise UsageError(f"the dataset has no class {quoted(name)}. The nearest is {quoted(nearest)}.")
    return dataset.class_names.index(name)


def _are_named(table: Any, names: Sequence[str]) -> Numbers:
    """The name of a scene stands for all its tiles."""
    stored, wanted = table["filename"].to_pylist(), set(names)
    if unknown := wanted.difference(stored, map(scene_name, stored)):
        first = next(name for name in names if name in unknown)
        raise ShardwrightError(
            f"{count_of(len(unknown), 'name')} in the list, such as {quoted(first)}, fit no record. The nearest is "
            f"{quoted(nearest_name(first, stored))}. Write each name as `filenames=True` gives it."
        )
    return np.array([name in wanted or scene_name(name) in wanted for name in stored])


def _sample(found: StoredVersion, dataset: Dataset, table: Any, owners: Numbers, class_ids: Numbers) -> Gallery:
    present, counts = np.unique(class_ids, return_counts=True)
    most = _SAMPLES_WITH_OBJECTS if found.manifest.boxes_column else _SAMPLES
    shown_classes = min(len(present), _SAMPLED_CLASSES, most // 3)
    of_each, sections = min(most // shown_classes, _SAMPLES_OF_A_CLASS), []
    for class_id, count in zip(present[:shown_classes].tolist(), counts.tolist(), strict=False):
        own = owners[class_ids == class_id]
        # The samples are spread over all splits. But reaching far into gzip is slow.
        places = np.arange(min(of_each, count))
        places = np.sort(permuted(places, count)) if found.manifest.compression == "none" else places
        sections.append(_section(found, dataset, table, class_id, own[places], count))
    remark = f"Up to {of_each} records of each class" if dataset.class_counts else f"Up to {of_each} records"
    if shown_classes < len(present):
        remark += f", for the first {shown_classes} of {len(present):,} classes"
    return Gallery(sections, f"{remark}. --class shows all of one class, and --names those of a list.")


def _section(
    found: StoredVersion, dataset: Dataset, table: Any, class_id: int, indexes: Numbers, total: Any
) -> Section:
    manifest, lines = found.manifest, table.take(indexes).to_pylist()
    # The heading has the class already.
    columns = reader_columns(manifest.schema[:COLUMNS_SHOWN])
    heading = next((column for column in columns if column.has_classes), None)
    columns = [column for column in columns if column is not heading or not column.has_one_class]
    side = _SIDE_WITH_OBJECTS if manifest.boxes_column else _SIDE
    # Few records are decoded at a time, because photos can be very large.
    at_once = 1 if manifest.compression == "none" else _GZIP_RECORDS_AT_ONCE

    def figures(start: int) -> list[RecordFigure]:
        return [RecordFigure(columns, row, side) for row in dataset.select(indexes[start : start + at_once])]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        drawn = [figure for some in pool.map(figures, range(0, len(indexes), at_once)) for figure in some]
    split_names = list(manifest.splits)
    splits = np.cumsum([split.records for split in manifest.splits.values()]).searchsorted(indexes, "right")
    has_sources = pc.any(pc.not_equal(table["source"], table["source"][0])).as_py()
    shown = []
    for figure, line, split in zip(drawn, lines, splits.tolist(), strict=True):
        origin = []
        if len(split_names) > 1:
            origin.append(split_names[split])
        if has_sources:
            origin.append(line["source"])
        shown.append(Shown(figure, line["filename"], ", ".join(origin)))
    if class_id == _NO_CLASS:
        return Section("No class" if dataset.class_counts else "", int(total), shown)
    return Section(dataset.class_names[class_id], int(total), shown)
