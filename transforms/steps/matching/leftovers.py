"""The old records that the input does not name. They leave and are remembered or, with --append, they stay."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ....common.errors import ShardwrightError
from ....records import rejected, removed
from ....records.removed import Removed
from ...core.job import Job
from ...core.option_types import MaxBad
from ...core.rows import OldRecord, Row
from ..elements import Leftovers
from ..reading.check import cost_by_split
from ..recording.entries import identity_of, name_of
from .appending import kept_row, largest_source_id

_MOST_REMOVED = MaxBad(percent=50)


def settle_leftovers(job: Job, old_records: Sequence[OldRecord]) -> Leftovers:
    kept: list[Row] = []
    lines: list[Removed] = []
    leaving = 0
    for old in old_records:
        if old.is_named:
            continue
        if job.options.append and not old.is_gone:
            kept.append(kept_row(job, old))
        else:
            prefix = "" if old.is_gone or old.entry.cells else removed.BY_PIXELS
            lines.append(Removed(job.private.file_name(old.entry.filename), old.split, prefix + old.entry.content))
            leaving += not old.is_gone
    return Leftovers(
        number=old_records[0].number,
        seen=sum(not old.is_gone for old in old_records),
        leaving=leaving,
        removed=job.work.save_removed(lines),
        kept_name=job.work.save_rows(kept),
        kept=Counter(row.split for row in kept),
        kept_cost=cost_by_split(kept),
        largest_source_id=largest_source_id(job, kept),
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
    for name in saved_names:
        yield rejected.lines(job.work.load_removed(name))


def check_removed(job: Job, leaving: int, old_records: int) -> None:
    if job.options.append and leaving:
        raise ShardwrightError.of(
            "append-would-remove",
            "{leaving:,} of the batch's rows are bad, and were to take the place of old records. Nothing changed",
            "Take those rows out of the batch, or give {--update} the whole input without {--append}.",
            leaving=leaving,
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
