"""The old records that the input does not name. They leave and are remembered or, with --append, they stay."""

from collections.abc import Iterable, Iterator

import numpy as np

from ....common.errors import ShardwrightError
from ....common.tables import Numbers, Table
from ....records import rejected, removed
from ....records.removed import Removed
from ...core.job import Job
from ...core.option_types import MaxBad
from ...core.rows import OldRecord, Row
from ..elements import UnmatchedRecords
from ..reading.keying import saved
from ..recording.entries import identity_of, name_of
from .appending import kept_keys
from .kept_corrections import correct_kept

_MOST_SORTED = 200_000  # Lines beyond this are listed partition by partition, so that memory stays bounded.
_MOST_REMOVED = MaxBad(percent=50)


def settle_unmatched(job: Job, old: Table[OldRecord], is_named: Numbers, input_rows: int) -> UnmatchedRecords:
    is_present = np.array(list(map(bool, old.values("copy.path"))), bool)
    is_kept = is_present & ~is_named & job.options.append
    old, is_dropped, is_relabelled, matches = correct_kept(job, old, is_kept)
    is_kept &= ~is_dropped
    is_removed = ~is_named & ~is_kept
    lines = []
    for record in old.where(is_removed).lines():
        prefix = "" if record.is_gone or record.entry.cells else removed.BY_PIXELS
        lines.append(Removed(job.private.file_name(record.entry.filename), record.split, prefix + record.entry.content))
    kept = kept_keys(job, old.where(is_kept), input_rows, is_relabelled[is_kept])
    return UnmatchedRecords(
        seen=int(is_present.sum()),
        leaving=int((is_removed & is_present).sum()),
        removed=job.work.save_removed(lines),
        kept=saved(job, kept),
        # New images get higher ids, because Model Garden's evaluation needs them all to differ.
        largest_source_id=int(kept.numbers("source_id").max(initial=0)),
        corrected=matches,
        dropped=int(is_dropped.sum()),
    )


def lines_for_rejects(rows: Iterable[Row]) -> list[Removed]:
    """For rows that turned out to be bad only when they were encoded, and whose image had a split."""
    return [
        Removed(name_of(row), row.match.old_split, identity_of(row, row.match.contents))
        for row in rows
        if row.match and row.match.old_split and (row.match.is_old or not row.tiling)
    ]


def removed_lines(job: Job, saved_names: Iterable[str]) -> Iterator[bytes]:
    """The content of removed.csv."""
    yield removed.HEADER
    waiting: list[Removed] = []
    for name in saved_names:
        waiting += job.work.load_removed(name)
        if len(waiting) > _MOST_SORTED:
            yield rejected.lines(sorted(waiting))
            waiting = []
    yield rejected.lines(sorted(waiting))


def check_removed(job: Job, leaving: int, old_records: int, on_purpose: int) -> None:
    if job.options.append and leaving > on_purpose:
        raise ShardwrightError.of(
            "append-would-remove",
            "{leaving:,} of the batch's rows are bad, and were to take the place of old records. Nothing changed",
            "Take those rows out of the batch, or give {--update} all the images, old and new, without {--append}.",
            leaving=leaving - on_purpose,
        )
    limit = job.options.max_removed or _MOST_REMOVED
    if leaving > limit.allows(old_records):
        raise ShardwrightError.of(
            "too-many-removed",
            "the update would remove {leaving:,} of {old:,} records, and {--max-removed} is {limit}. Nothing changed",
            "If the input is only a new batch, add {--append}. If a part of it is missing, restore that. "
            "If they are meant to go, use {--max-removed:{leaving}}.",
            leaving=leaving,
            old=old_records,
            limit=limit,
        )
