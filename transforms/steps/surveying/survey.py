"""Settling what needs every row: the label map, the splits, and the size of the parts."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ....common import limits, storage
from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....records.manifest import Manifest
from ....records.tiles import scene_name
from ...core.corrections import Matches
from ...core.job import Job
from ...core.keys import cost_by_split, rows_of
from ...core.notes import CountedNotes
from ...core.rows import OldRecord, digest_of
from ...core.work_items import BatchGroup, RemovedLists, SavedKeys, Survey
from .. import ownership, progress
from ..accounting.image_ids import can_keep_ids
from ..accounting.split_names import check_splits_are_named
from ..accounting.tallies import check_tallies, stated_ids
from ..elements import (
    BatchSummary,
    MatchedRows,
    UnmatchedRecords,
)
from ..matching.leftovers import check_removed
from ..matching.old_records import find_old_dataset
from ..matching.same_recipe import check_can_append
from ..matching.up_to_date import clear_up, input_fingerprint, is_up_to_date, settle
from ..reading import keying
from ..reading.check import check_all_arrived
from ..reading.packing import BATCH_ROWS
from ..recording.entries import name_of
from . import changes, labels
from .class_checks import check_classes
from .class_ids import label_maps
from .limit import choose_rows
from .split_checks import check_splits, one_spelling
from .stratify import divide_train, with_splits

_PART_COST = 32_000_000
_FEWEST_PARTS = 64  # Small inputs should still spread over the cores.
_FEWEST_ROWS_IN_A_PART = 4
_FEWEST_ROWS_IN_A_BUCKETS_PART = 64  # Each part costs about ten requests.
_MOST_ROWS_IN_A_GROUP = 50_000
_RECORDS_IN_A_PARTITION = 100_000


@dataclass
class _Totals:
    batches: list[BatchSummary] = field(default_factory=list)  # In the order of the input.
    saved: list[SavedKeys] = field(default_factory=list)  # The keys of all those rows.
    unmatched: list[UnmatchedRecords] = field(default_factory=list)
    rows: Counter[str] = field(default_factory=Counter)
    rows_by_input: Counter[int] = field(default_factory=Counter)
    widened_columns: set[str] = field(default_factory=set)
    cost: Counter[str] = field(default_factory=Counter)
    undivided_splits: set[str] = field(default_factory=set)
    split_spellings: dict[str, str] = field(default_factory=dict)
    labels: dict[tuple[str, int], set[str]] = field(default_factory=dict)
    classes_used: dict[tuple[str, bool], set[str]] = field(default_factory=lambda: defaultdict(set))
    items: int = 0
    notes: CountedNotes = field(default_factory=CountedNotes)

    @property
    def dropped_from_kept(self) -> int:
        return sum(each.dropped for each in self.unmatched)


def survey_rows(job: Job, summaries: Iterable[BatchSummary | MatchedRows]) -> Iterator[BatchGroup]:
    """Gives nothing if the output already holds this very dataset."""
    totals = _add_up(job, summaries)
    batches = [batch for batch in totals.batches if batch.rows]
    if not batches:
        raise ShardwrightError("the input has no rows. Name a folder that holds images, or a table that lists some.")
    fingerprint = of_input = input_fingerprint(job, batches)
    rows_fingerprint = digest_of([batch.rows_fingerprint for batch in batches])
    old_dataset = ownership.parent_manifest(job)
    passed_over = totals.batches[0].passed_over
    if is_up_to_date(job, fingerprint, passed_over):
        settle(job)
        clear_up(job)
        return

    check_tallies(job, batches)
    _check_corrections(job, totals, old_dataset)
    check_splits_are_named(job, [batch.split_names for batch in batches])
    notes = [*job.notes, *totals.notes.messages(), *passed_over.notes]
    for name in sorted(totals.widened_columns):
        notes.append(
            Message.note(
                "column-widened",
                "{name!r} is stored as float, because it has gaps or fractions after its first rows",
                "for whole numbers, mend those rows",
                name=name,
            )
        )
    updated = find_old_dataset(job)
    origins = set().union(*(batch.origins for batch in batches))
    upstream = tuple(each for each in job.upstream if each.origin in origins)
    old = updated.manifest if updated else None
    check_classes(replace(job, upstream=upstream), totals.classes_used, totals.rows.total(), old)
    classes = label_maps(replace(job, upstream=upstream), totals.labels, stated_ids(job, batches), old, notes)
    if updated:
        fingerprint = digest_of([of_input, updated.manifest.fingerprint])
        _check_unmatched(job, updated.manifest, totals)
        notes += changes.class_id_warnings(updated.manifest, classes, is_update=True)
        if updated.manifest.options.get("split") != dict(job.options.split):
            notes.append(
                Message.warning(
                    "old-splits-kept",
                    "old images keep their splits, so only new ones follow the new {--split}",
                    "to divide all of them anew, build into another folder",
                )
            )
    elif old_dataset and old_dataset.fingerprint != fingerprint:
        id_warnings = list(changes.class_id_warnings(old_dataset, classes, is_update=False))
        difference = changes.what_changed(job, old_dataset, totals.rows.total(), rows_fingerprint)
        ownership.refuse_to_replace(job, difference.followed_by(id_warnings, ". Also, "), may_update=True)
        notes += id_warnings
    saved = totals.saved
    if not job.copies_records:
        _merge_spellings(totals, list(updated.manifest.splits) if updated else [], notes)
    chosen_splits = _divide_train(job, totals, saved)
    kept = _add_kept_rows(totals)
    saved = [*saved, *kept]
    split_names = check_splits(job, totals.rows, totals.undivided_splits)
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
        split_spellings=totals.split_spellings,
        classes=classes,
        part_bits={split: math.ceil(math.log2(_parts_wanted(job, rows[split], cost[split]))) for split in rows},
        part_rows=1 << int(math.log2(rows.total() / _parts_wanted(job, rows.total(), cost.total()))),
        partitions=1 if job.compares_all_records else rows.total() // _RECORDS_IN_A_PARTITION + 1,
        widened_columns=sorted(totals.widened_columns),
        notes=notes,
        items=totals.items,
        passed_over=passed_over,
        removed=RemovedLists(
            sum(each.removed.lines for each in totals.unmatched),
            tuple(name for each in totals.unmatched for name in each.removed.names),
        ),
        kept=sum(batch.count for batch in kept),
        dropped_from_kept=totals.dropped_from_kept,
        may_copy=False,
        # Records that are known only by their pixels cannot be listed beside those that are known by their files.
        has_catalogue=job.gives_entries and not (kept and updated and updated.by_pixels),
        first_source_id=max((each.largest_source_id for each in totals.unmatched), default=0) + 1,
        keeps_source_ids=not kept and can_keep_ids(batch.source_ids for batch in batches),
    )
    survey.may_copy = old is not None and _stores_rows_alike(job, survey, old)
    job.work.save_survey(survey)
    progress.count(rows_to_encode=survey.rows)
    groups = list(_group_batches(survey, saved, chosen_splits))
    if job.may_amend:
        job.work.save_groups(fingerprint, groups)
    yield from groups


def _add_up(job: Job, summaries: Iterable[BatchSummary | MatchedRows]) -> _Totals:
    totals, matched = _Totals(), []
    for summary in summaries:
        if isinstance(summary, MatchedRows):
            matched.append(summary)
            continue
        for (column, input_number), found in summary.labels.items():
            seen = totals.labels.setdefault((column, input_number), set())
            seen.update(found)
            if len(seen) > limits.CLASSES:
                raise labels.too_many_classes(column)
        for key, used in summary.classes_used.items():
            totals.classes_used[key].update(used)
        totals.batches.append(replace(summary, labels={}, classes_used={}))
    totals.batches.sort(key=lambda batch: batch.id)
    check_all_arrived(totals.batches)
    first_row = 0
    for batch in totals.batches:
        if batch.rows:
            totals.saved.append(SavedKeys(batch.name, batch.rows, batch.cost, first_row))
        first_row += batch.rows.total()
        totals.rows_by_input.update(batch.rows_by_input)
        totals.widened_columns.update(batch.widened_columns)
        totals.undivided_splits.update(batch.undivided_splits)
        totals.items += batch.items
        totals.notes.merge(batch.notes)
    if job.needs_matching:
        matched.sort(key=lambda each: each.partition)
        totals.saved = [each.keys for each in matched if each.keys.rows]
        totals.unmatched = [each.unmatched for each in matched]
    for keys in totals.saved:
        totals.rows.update(keys.rows)
        totals.cost.update(keys.cost)
    if totals.rows.total() != first_row:
        raise ShardwrightError("the runner lost or repeated work while comparing rows. Run the command again.")
    return totals


def _check_unmatched(job: Job, old: Manifest, totals: _Totals) -> None:
    if sum(each.seen for each in totals.unmatched) != old.rows.written:
        raise ShardwrightError("the runner lost or repeated work while comparing rows. Run the command again.")
    check_removed(job, sum(each.leaving for each in totals.unmatched), old.rows.written, totals.dropped_from_kept)
    if job.options.append:
        widened = [each.widened() if each.column.name in totals.widened_columns else each for each in job.encoders]
        check_can_append([encoder.column for encoder in widened], old)


def _check_corrections(job: Job, totals: _Totals, old: Manifest | None) -> None:
    matches: Matches = {}
    for found in [*(each.corrected for each in totals.batches), *(each.corrected for each in totals.unmatched)]:
        for line, files in found.items():
            matches.setdefault(line, set()).update(files)

    def known_names() -> Iterator[str]:
        for saved in totals.saved:
            yield from (scene_name(name_of(row)) for row in rows_of(job.work.load_keys(saved.name)))
        for saved in (each.kept for each in totals.unmatched if each.kept.rows):
            yield from map(
                scene_name, job.work.load_keys(saved.name).inner("old", OldRecord).values("copy.entry.filename")
            )

    job.corrections.check_matches(matches, old.recipe.corrections if old and job.options.append else (), known_names())


def _stores_rows_alike(job: Job, survey: Survey, old: Manifest) -> bool:
    """Whether each column keeps the kind and the class ids that the old dataset gave it."""
    before = {column.name: column for column in old.schema}
    for encoder in job.settled_encoders(survey):
        now, then = encoder.column, before.get(encoder.column.name)
        if then is None or type(now) is not type(then) or now.dtype != then.dtype:
            return False
        if now.classes[: len(then.classes)] != then.classes:
            return False
    return not job.options.encodes_anew


def _add_kept_rows(totals: _Totals) -> list[SavedKeys]:
    kept = [each.kept for each in totals.unmatched if each.kept.rows]
    for keys in kept:
        for split, count in keys.rows.items():
            totals.rows[totals.split_spellings.get(split, split)] += count
            totals.cost[totals.split_spellings.get(split, split)] += keys.cost[split]
    return kept


def _merge_spellings(totals: _Totals, old_splits: Sequence[str], notes: list[Message]) -> None:
    named = dict.fromkeys(name for batch in totals.batches for name in batch.rows)
    in_input_order = [name for name in named if name in totals.undivided_splits]
    totals.split_spellings = one_spelling(in_input_order, old_splits, notes)
    for name, kept in totals.split_spellings.items():
        totals.rows[kept] += totals.rows.pop(name)
        totals.cost[kept] += totals.cost.pop(name)
        totals.undivided_splits = totals.undivided_splits - {name} | {kept}


def _divide_train(job: Job, totals: _Totals, batches: Sequence[SavedKeys]) -> bytes:
    """Stratifies, which needs every row, and makes `totals` those of the splits that it chose."""
    options = job.options
    if not options.stratify:
        return b""
    chosen = divide_train(job, batches)
    divided = [name for name in {"train", *dict(options.split)} - totals.undivided_splits if name in totals.rows]
    cost, rows = sum(map(totals.cost.pop, divided)), sum(map(totals.rows.pop, divided))
    for number, (name, _) in enumerate(options.split):
        if count := chosen.count(number):
            totals.rows[name] += count
            totals.cost[name] += cost * count // max(rows, 1)
    return chosen


def _apply_limit(
    job: Job, limit: int, totals: _Totals, batches: Sequence[SavedKeys], chosen_splits: bytes, notes: list[Message]
) -> list[SavedKeys]:
    """Makes `totals` those of the chosen rows. The label map stays that of all rows."""
    keys = choose_rows(job, with_splits(job, batches, chosen_splits, totals.split_spellings), limit)
    rows = rows_of(keys)
    if not rows:
        raise ShardwrightError.of(
            "all-files-missing", "every row's file is missing.", "Check {--image-root}, and the paths of any {--join}."
        )
    notes.append(
        Message.note(
            "trial",
            "only {count:,} of the input's {rows:,} rows are in this trial",
            "for all of them, leave out {--limit}",
            count=len(rows),
            rows=totals.rows.total(),
        )
    )
    totals.rows = Counter(row.split for row in rows)
    totals.rows_by_input = Counter(row.input for row in rows)
    totals.items = sum(row.items for row in rows)
    totals.cost = cost_by_split(keys)
    return [keying.saved(job, keys.slice(start, start + BATCH_ROWS)) for start in range(0, len(keys), BATCH_ROWS)]


def _parts_wanted(job: Job, rows: int, cost: int) -> float:
    fewest_rows = _FEWEST_ROWS_IN_A_BUCKETS_PART if storage.is_remote(job.output) else _FEWEST_ROWS_IN_A_PART
    to_keep_cores_busy = min(_FEWEST_PARTS, rows / fewest_rows)
    wanted = max(cost / _PART_COST, to_keep_cores_busy)
    return max(min(wanted, rows), 1)


def _group_batches(survey: Survey, batches: Sequence[SavedKeys], chosen_splits: bytes) -> Iterator[BatchGroup]:
    rows_wanted = min(_MOST_ROWS_IN_A_GROUP, survey.rows / 4)
    start, stop = 0, 0
    group: list[SavedKeys] = []
    for number, batch in enumerate(batches):
        group.append(batch)
        stop += batch.count
        if stop - start >= rows_wanted or batch is batches[-1]:
            yield BatchGroup(survey.fingerprint, number, group, chosen_splits[start:stop])
            start, group = stop, []
