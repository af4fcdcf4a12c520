"""Settling what needs every row: the label map, the splits, and the size of the parts."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...common import limits
from ...common.errors import ShardwrightError
from ...common.text import quoted
from ..core import labels
from ..core.job import Job
from ..core.notes import CountedNotes
from ..core.rows import Row, digest, digest_of
from ..core.work_items import Stratification, Survey
from . import changes, ownership, progress
from .box_totals import can_keep_ids, notes_on_unannotated_images
from .check import cost_of
from .elements import FIRST_BATCH, NO_MORE_BATCHES, BatchGroup, BatchSummary
from .limit import choose_rows
from .packing import BATCH_ROWS
from .record import record_settings
from .split_checks import check_splits
from .stratify import check_images_stay_whole, stratify
from .up_to_date import is_up_to_date

_PART_COST = 32_000_000
_FEWEST_PARTS = 64  # Small inputs should still spread over the cores.
_FEWEST_ROWS_IN_A_PART = 4
_MOST_ROWS_IN_A_GROUP = 50_000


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
    fingerprint = _fingerprint(job, batches)
    rows_fingerprint = digest_of([batch.rows_fingerprint for batch in batches])
    old_manifest_version, old_dataset = ownership.manifest_version(job), ownership.existing_dataset(job)
    if old_dataset and is_up_to_date(job, old_dataset, fingerprint):
        job.work.remove()
        return
    notes = [*job.notes, *totals.notes.sentences(), *notes_on_unannotated_images(job, totals.rows.total())]
    for name in sorted(totals.widened_columns):
        notes.append(f"{quoted(name)} is stored as float, because it has gaps or fractions after its first rows")
    classes = _label_maps(job, totals, notes)
    if old_dataset and old_dataset.fingerprint != fingerprint:
        id_warnings = list(changes.class_id_warnings(old_dataset, classes))
        difference = changes.what_changed(job, old_dataset, totals.rows.total(), rows_fingerprint)
        ownership.refuse_to_replace(job, ". Also, ".join([difference, *id_warnings]))
        notes += (f"warning: {warning}" for warning in id_warnings)
    saved = [_SavedBatch(batch.name, batch.rows.total()) for batch in batches]
    stratification = _divide_train(job, totals, saved)
    split_names = check_splits(job, totals.rows, totals.undivided_splits, notes)
    if job.options.limit:
        saved = _apply_limit(job, job.options.limit, totals, saved, stratification, notes)
    rows, cost = totals.rows, totals.cost
    survey = Survey(
        fingerprint=fingerprint,
        rows_fingerprint=rows_fingerprint,
        rows=rows.total(),
        rows_by_input=dict(totals.rows_by_input),
        splits=split_names,
        classes=classes,
        part_bits={split: math.ceil(math.log2(_parts_wanted(rows[split], cost[split]))) for split in rows},
        part_rows=1 << int(math.log2(rows.total() / _parts_wanted(rows.total(), cost.total()))),
        stratification=stratification,
        widened_columns=sorted(totals.widened_columns),
        notes=notes,
        old_manifest_version=old_manifest_version,
        boxes=totals.boxes,
        keeps_source_ids=can_keep_ids(batch.source_ids for batch in batches),
    )
    job.work.save_survey(survey)
    progress.count(rows_to_encode=survey.rows)
    yield from _group_batches(survey, saved)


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
    _check_all_arrived(totals.batches)
    for batch in totals.batches:
        totals.rows.update(batch.rows)
        totals.rows_by_input.update(batch.rows_by_input)
        totals.widened_columns.update(batch.widened_columns)
        totals.cost.update(batch.cost)
        totals.undivided_splits.update(batch.undivided_splits)
        totals.boxes += batch.boxes
        totals.notes.merge(batch.notes)
    return totals


def _check_all_arrived(batches: Sequence[BatchSummary]) -> None:
    """Later stages are checked against the count of rows that is made here, so nothing may be lost before it."""
    arrived = [*(batch.id for batch in batches), NO_MORE_BATCHES]
    announced = [FIRST_BATCH, *(batch.next_id for batch in batches)]
    if arrived != announced:
        raise ShardwrightError("the runner lost or repeated work while reading the input. Run the command again.")


def _fingerprint(job: Job, batches: Sequence[BatchSummary]) -> str:
    listed_classes = [column.classes or column.id_names for column in job.columns]
    content = [
        record_settings(job.encoders),
        [batch.fingerprint for batch in batches],
        listed_classes,
        job.options.for_manifest(),
    ]
    return digest(json.dumps(content, sort_keys=True).encode())


def _label_maps(job: Job, totals: _Totals, notes: list[str]) -> dict[str, list[str]]:
    classes = {}
    for column in job.columns:
        if column.has_classes:
            by_input: dict[str, set[str]] = {}
            for number, each in enumerate(job.inputs):
                if found := totals.labels.get((column.name, number)):
                    by_input.setdefault(each.info.name, set()).update(found)
            classes[column.name] = list(
                column.classes or labels.class_names(column.name, by_input, notes, column.has_objects)
            )
    return classes


def _every_row(job: Job, batches: Sequence[_SavedBatch]) -> Iterator[Row]:
    return (row for batch in batches for row in job.work.load_rows(batch.name))


def _divide_train(job: Job, totals: _Totals, batches: Sequence[_SavedBatch]) -> Stratification:
    """Does the part of --split that must see every row."""
    options = job.options
    several_manifests = len(job.inputs) > 1 and not all(each.info.is_listing for each in job.inputs)
    if options.split and not options.stratify and (options.keep_together or several_manifests):
        check_images_stay_whole(job, _every_row(job, batches))
    if not options.stratify or not totals.rows["train"]:
        return Stratification({}, {})
    stratification, rows_by_split = stratify(job, _every_row(job, batches))
    cost_of_a_row = totals.cost.pop("train") / totals.rows.pop("train")
    totals.rows.update(rows_by_split)
    totals.cost.update({split: int(count * cost_of_a_row) for split, count in rows_by_split.items()})
    return stratification


def _apply_limit(
    job: Job, limit: int, totals: _Totals, batches: Sequence[_SavedBatch], strata: Stratification, notes: list[str]
) -> list[_SavedBatch]:
    """Makes `totals` those of the chosen rows. The label map stays that of all rows."""
    rows = choose_rows(job, _every_row(job, batches), limit, strata)
    if not rows:
        raise ShardwrightError("every row's file is missing. Check --image-root, and the paths of any --join.")
    notes.append(f"this is a trial on {len(rows):,} of the input's {totals.rows.total():,} rows, because of --limit")
    totals.rows = Counter(row.split for row in rows)
    totals.rows_by_input = Counter(row.input for row in rows)
    totals.boxes = sum(row.boxes for row in rows)
    totals.cost = Counter()
    for row in rows:
        totals.cost[row.split] += cost_of(row)
    runs = (rows[start : start + BATCH_ROWS] for start in range(0, len(rows), BATCH_ROWS))
    return [_SavedBatch(job.work.save_rows(run), len(run)) for run in runs]


def _parts_wanted(rows: int, cost: int) -> float:
    to_keep_cores_busy = min(_FEWEST_PARTS, rows / _FEWEST_ROWS_IN_A_PART)
    wanted = max(cost / _PART_COST, to_keep_cores_busy)
    return max(min(wanted, rows), 1)


def _group_batches(survey: Survey, batches: Sequence[_SavedBatch]) -> Iterator[BatchGroup]:
    rows_wanted = min(_MOST_ROWS_IN_A_GROUP, survey.rows / 4)
    first_row, rows_in_group = 0, 0
    names: list[str] = []
    for batch in batches:
        names.append(batch.name)
        rows_in_group += batch.rows
        if rows_in_group >= rows_wanted or batch is batches[-1]:
            yield BatchGroup(survey.fingerprint, first_row, names)
            first_row += rows_in_group
            rows_in_group, names = 0, []
