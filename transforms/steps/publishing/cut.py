"""With the true totals known, giving each shard its records."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import msgspec

from ....common import limits
from ....common.errors import UsageError
from ....common.messages import Message
from ....common.text import count_of, some_of
from ....records import splits
from ....records.manifest import LEFT_OUT, shard_name
from ...core.job import Job
from ...core.notes import CountedNotes
from ..elements import Bypass, DatasetPlan, EncodedPart, FoundDuplicates, RecordRange, ShardPlan, Unchanged
from ..matching.up_to_date import changes_nothing
from ..ownership import survey_unless_finished
from ..recording.entries import IDENTICAL
from ..recording.tally import Totals
from . import arithmetic
from .box_totals import account_for_boxes
from .draft import RecordTotals, draft_manifest, planned_manifest
from .duplicates import account_for_duplicates
from .row_totals import account_for_rows, reject_lines


def cut_shards(
    job: Job, elements: Iterable[EncodedPart | FoundDuplicates | Bypass]
) -> Iterator[DatasetPlan | Unchanged]:
    totals = RecordTotals()
    parts, found_duplicates = [], []
    for part in (part for each in elements for part in (each.elements if isinstance(each, Bypass) else [each])):
        if isinstance(part, FoundDuplicates):
            found_duplicates.append(part)
            continue
        totals.add(part)
        # There may be a million parts, and each may count a thousand classes.
        parts.append(replace(part, totals=Totals(notes=part.totals.notes)))
    parts.sort(key=lambda part: part.id)
    survey = survey_unless_finished(job, parts[0].id.fingerprint)
    if survey is None:
        return
    image_notes = CountedNotes()
    for part in parts:
        image_notes.merge(part.totals.notes)
    notes = [*survey.notes, *image_notes.messages(), *(note for each in found_duplicates for note in each.notes)]
    rows = account_for_rows(job, survey, parts, totals, notes)
    for encoder in job.encoders:
        encoder.check_records(totals.counts, job.inputs)
    boxes = account_for_boxes(job, survey, parts, totals.counts)
    duplicates = account_for_duplicates(job, found_duplicates, rows.written)
    with_records = {part.id.split for part in parts if part.records}
    if all_dropped := [split for split in survey.splits if split not in with_records]:
        notes.append(
            Message.note(
                "split-dropped",
                "every row of {all_dropped} was dropped, so there is no such split",
                "see why in rejected.csv",
                all_dropped=some_of(all_dropped),
            )
        )
        survey = msgspec.structs.replace(survey, splits=[split for split in survey.splits if split in with_records])
    shards = []
    for split in survey.splits:
        shards += _cut_split(job, split, [part for part in parts if part.id.split == split], notes)
    draft = draft_manifest(job, survey, rows, boxes, duplicates, totals, notes)
    if job.options.split:
        draft = replace(draft, groups=next(each.groups for each in found_duplicates))
    manifest = planned_manifest(draft, shards)
    rejects = reject_lines(job, [part.id.name for part in parts if part.rejected])
    if changes_nothing(job, manifest, totals.changes[IDENTICAL], rejects):
        yield Unchanged()
        return
    job.work.save_draft(draft)
    yield DatasetPlan(
        fingerprint=survey.fingerprint,
        shards=shards,
        files=manifest.files(),
        duplicates=sorted(each.name for each in found_duplicates if each.counts),
        removed=[*survey.removed.names, *(name for part in parts for name in part.removed.names)],
        parts_with_rejects=[part.id for part in parts if part.rejected],
        left_out={
            listing: [part.id for part in parts if listing in part.left_out]
            for listing in LEFT_OUT
            if listing in manifest.files()
        },
    )


def _shard_count(job: Job, split: str, records: int, size: int, notes: list[Message]) -> int:
    asked_by_split = job.options.shards
    asked = asked_by_split.get(splits.find(split, asked_by_split) or "")
    shards = min(asked or -(-size // job.options.shard_size), records)
    if asked and shards < asked:
        notes.append(
            Message.note(
                "fewer-shards",
                "{split} has {shards}, not {asked:,}, because it has no more records and no shard may be empty",
                "if you need more shards, give it more records",
                split=split,
                shards=count_of(shards, "shard"),
                asked=asked,
            )
        )
    if shards > limits.SHARDS_PER_SPLIT:
        raise UsageError.of(
            "too-many-shards",
            "{split} would have {shards:,} shards; the limit is {limit:,}.",
            "Raise {--shard-size}.",
            split=split,
            shards=shards,
            limit=limits.SHARDS_PER_SPLIT,
        )
    return shards


def _cut_split(job: Job, split: str, parts: Sequence[EncodedPart], notes: list[Message]) -> list[ShardPlan]:
    def frame_lengths(part_index: int) -> list[int]:
        part = parts[part_index]
        return job.work.copies_in(job.work.load_receipt(part.receipt)).values("entry.length") if part.records else []

    counts = [part.records for part in parts]
    sizes = [part.bytes for part in parts]
    shards = _shard_count(job, split, sum(counts), sum(sizes), notes)
    if job.options.balance == "count":
        bounds = arithmetic.bounds_by_count(sum(counts), shards)
    else:
        bounds = arithmetic.bounds_by_bytes(counts, sizes, frame_lengths, shards)
    return [
        ShardPlan(
            fingerprint=parts[0].id.fingerprint,
            split=split,
            path=shard_name(split, number, shards, job.options.compression),
            ranges=[RecordRange(parts[part_index].receipt, start, stop) for part_index, start, stop in runs],
        )
        for number, runs in enumerate(arithmetic.ranges(counts, bounds))
    ]
