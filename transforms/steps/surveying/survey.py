"""Settling what needs every row: the label map, the splits, and the size of the parts."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...common import limits
from ...common.errors import ShardwrightError
from ...common.text import quoted
from ..core import labels
from ..core.inputs import known_classes
from ..core.job import Job
from ..core.notes import CountedNotes
from ..core.rows import Row, digest_of
from ..core.work_items import Survey
from . import changes, ownership, progress
from .box_totals import can_keep_ids, notes_on_unannotated_images
from .check import cost_by_split
from .elements import FIRST_BATCH, NO_MORE_BATCHES, BatchGroup, BatchSummary
from .history import find_old_dataset
from .limit import choose_rows
from .packing import BATCH_ROWS
from .split_checks import check_splits
from .stratify import check_images_stay_whole, divide_train, with_splits
from .up_to_date import input_fingerprint, is_up_to_date

_PART_COST = 32_000_000
_FEWEST_PARTS = 64  # Small inputs should still spread over the cores.
_FEWEST_ROWS_IN_A_PART = 4
_MOST_ROWS_IN_A_GROUP = 50_000
_RECORDS_IN_A_BUCKET = 25_000


class _SavedBatch(NamedTuple):
    name: str
    rows: int


@dataclass
class _Totals:
    batches: list[BatchSummary] = field(default_factory=list)  # In the order of the input.
    rows: Counter[str] = field(default_factory=Counter)
    rows_by_input: Counter[int] = field(default_factory=Counter)
    widened_columns: set[str] = field(default_factory=set)
    cost: Counter[str] = field(default_factory=Counter)
    undivided_splits: set[str] = field(default_factory=set)
    labels: dict[tuple[str, int], set[str]] = field(default_factory=dict)
    boxes: int = 0
    notes: CountedNotes = field(default_factory=CountedNotes)


def survey_rows(job: Job, summaries: Iterable[BatchSummary]) -> Iterator[BatchGroup]:
    """Gives nothing if the output already holds this very dataset."""
    totals = _add_up(summaries)
    batches = [batch for batch in totals.batches if batch.rows]
    if not batches:
        raise ShardwrightError("the input has no rows. Check it.")
    fingerprint = of_input = input_fingerprint(job, batches)
    rows_fingerprint = digest_of([batch.rows_fingerprint for batch in batches])
    old_manifest_version, old_dataset = ownership.manifest_version(job), ownership.existing_dataset(job)
    if is_up_to_date(job, fingerprint):
        job.work.remove()
        return

    notes = [*job.notes, *totals.notes.sentences(), *notes_on_unannotated_images(job, totals.rows.total())]
    for name in sorted(totals.widened_columns):
        notes.append(f"{quoted(name)} is stored as float, because it has gaps or fractions after its first rows")
    classes = _label_maps(job, totals, notes)
    if updated := find_old_dataset(job):
        fingerprint = digest_of([of_input, updated.manifest.fingerprint])
        classes = changes.with_old_ids(job, updated.manifest, classes, notes)
        if updated.manifest.options.get("split") != dict(job.options.split):
            notes.append("warning: old images keep their splits, so only new ones follow the new --split")
    elif old_dataset and old_dataset.fingerprint != fingerprint:
        id_warnings = list(changes.class_id_warnings(old_dataset, classes))
        difference = changes.what_changed(job, old_dataset, totals.rows.total(), rows_fingerprint)
        ownership.refuse_to_replace(job, ". Also, ".join([difference, *id_warnings]), may_update=True)
        notes += (f"warning: {warning}" for warning in id_warnings)
    saved = [_SavedBatch(batch.name, batch.rows.total()) for batch in batches]
    chosen_splits = _divide_train(job, totals, saved)
    split_names = check_splits(job, totals.rows, totals.undivided_splits, notes)
    if job.options.limit:
        saved, chosen_splits = _apply_limit(job, job.options.limit, totals, saved, chosen_splits, notes), b""
    rows, cost = totals.rows, totals.cost
    survey = Survey(
        fingerprint=fingerprint,
        rows_fingerprint=rows_fingerprint,
        input_fingerprint=of_input,
        old_records=updated.manifest.rows.written if updated else None,
        rows=rows.total(),
        rows_by_input=dict(totals.rows_by_input),
        splits=split_names,
        classes=classes,
        part_bits={split: math.ceil(math.log2(_parts_wanted(rows[split], cost[split]))) for split in rows},
        part_rows=1 << int(math.log2(rows.total() / _parts_wanted(rows.total(), cost.total()))),
        buckets=rows.total() // _RECORDS_IN_A_BUCKET + 1,
        widened_columns=sorted(totals.widened_columns),
        notes=notes,
        old_manifest_version=old_manifest_version,
        boxes=totals.boxes,
        keeps_source_ids=can_keep_ids(batch.source_ids for batch in batches),
    )
    job.work.save_survey(survey)
    progress.count(rows_to_encode=survey.rows)
    yield from _group_batches(survey, saved, chosen_splits)


def _add_up(summaries: Iterable[BatchSummary]) -> _Totals:
    totals = _Totals()
    for summary in summaries:
        for (column, input_number), found in summary.labels.items():
            seen = totals.labels.setdefault((column, input_number), set())
            seen.update(found)
            if len(seen) > limits.CLASSES:
                raise labels.too_many_classes(column)
        totals.batches.append(replace(summary, labels={}))
    totals.batches.sort(key=lambda batch: batch.id)
    check_all_arrived(totals.batches)
    for batch in totals.batches:
        totals.rows.update(batch.rows)
        totals.rows_by_input.update(batch.rows_by_input)
        totals.widened_columns.update(batch.widened_columns)
        totals.cost.update(batch.cost)
        totals.undivided_splits.update(batch.undivided_splits)
        totals.boxes += batch.boxes
        totals.notes.merge(batch.notes)
    return totals


def check_all_arrived(batches: Sequence[BatchSummary]) -> None:
    """Later stages are checked against the count of rows that is made here, so nothing may be lost before it."""
    arrived = [*(batch.id for batch in batches), NO_MORE_BATCHES]
    announced = [FIRST_BATCH, *(batch.next_id for batch in batches)]
    if arrived != announced:
        raise ShardwrightError("the runner lost or repeated work while reading the input. Run the command again.")


def _label_maps(job: Job, totals: _Totals, notes: list[str]) -> dict[str, list[str]]:
    classes = {}
    for column in job.columns:
        if column.has_classes:
            by_input: dict[str, set[str]] = {}
            for number, each in enumerate(job.inputs):
                if found := totals.labels.get((column.name, number)):
                    by_input.setdefault(each.info.name, set()).update(found)
            seen = column.classes or labels.class_names(column.name, by_input, notes, column.has_objects)
            classes[column.name] = labels.merged(() if column.classes else known_classes(job.inputs, column.name), seen)
    return classes


def _every_row(job: Job, batches: Sequence[_SavedBatch]) -> Iterator[Row]:
    return (row for batch in batches for row in job.work.load_rows(batch.name))


def _divide_train(job: Job, totals: _Totals, batches: Sequence[_SavedBatch]) -> bytes:
    """Does the part of --split that must see every row, and makes `totals` those of the splits that it chose."""
    options = job.options
    several_manifests = len(job.inputs) > 1 and not all(each.info.is_listing for each in job.inputs)
    must_choose = options.stratify or (options.update and options.keep_together)
    if options.split and not must_choose and (options.keep_together or several_manifests):
        check_images_stay_whole(job, _every_row(job, batches))
    if not must_choose:
        return b""
    chosen = divide_train(job, _every_row(job, batches))
    divided = [name for name in {"train", *dict(options.split)} - totals.undivided_splits if name in totals.rows]
    cost, rows = sum(map(totals.cost.pop, divided)), sum(map(totals.rows.pop, divided))
    for number, (name, _) in enumerate(options.split):
        if count := chosen.count(number):
            totals.rows[name] += count
            totals.cost[name] += cost * count // max(rows, 1)
    return chosen


def _apply_limit(
    job: Job, limit: int, totals: _Totals, batches: Sequence[_SavedBatch], chosen_splits: bytes, notes: list[str]
) -> list[_SavedBatch]:
    """Makes `totals` those of the chosen rows. The label map stays that of all rows."""
    rows = choose_rows(job, with_splits(job, _every_row(job, batches), chosen_splits), limit)
    if not rows:
        raise ShardwrightError("every row's file is missing. Check --image-root, and the paths of any --join.")
    notes.append(f"this is a trial on {len(rows):,} of the input's {totals.rows.total():,} rows, because of --limit")
    totals.rows = Counter(row.split for row in rows)
    totals.rows_by_input = Counter(row.input for row in rows)
    totals.boxes = sum(row.boxes for row in rows)
    totals.cost = cost_by_split(rows)
    runs = (rows[start : start + BATCH_ROWS] for start in range(0, len(rows), BATCH_ROWS))
    return [_SavedBatch(job.work.save_rows(run), len(run)) for run in runs]


def _parts_wanted(rows: int, cost: int) -> float:
    to_keep_cores_busy = min(_FEWEST_PARTS, rows / _FEWEST_ROWS_IN_A_PART)
    wanted = max(cost / _PART_COST, to_keep_cores_busy)
    return max(min(wanted, rows), 1)


def _group_batches(survey: Survey, batches: Sequence[_SavedBatch], chosen_splits: bytes) -> Iterator[BatchGroup]:
    rows_wanted = min(_MOST_ROWS_IN_A_GROUP, survey.rows / 4)
    first_row, rows_in_group = 0, 0
    names: list[str] = []
    for batch in batches:
        names.append(batch.name)
        rows_in_group += batch.rows
        if rows_in_group >= rows_wanted or batch is batches[-1]:
            yield BatchGroup(survey.fingerprint, first_row, names, chosen_splits[first_row : first_row + rows_in_group])
            first_row += rows_in_group
            rows_in_group, names = 0, []
