"""The old records that the input does not name. They leave and are remembered or, with --append, they stay."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....records import rejected, removed
from ....records.manifest import REMOVED
from ....records.removed import Removed
from ...core.job import Job
from ...core.rows import OldRecord, Row
from ..elements import Leftovers
from ..reading.check import cost_by_split
from .appending import kept_row, largest_source_id
from .entries import identity_of, name_of

TOO_MANY_REMOVED = "too-many-removed"
OTHER_CAUSES = "If the input is only a new batch, add {--append}. If a part of it is missing, restore that."


def settle_leftovers(job: Job, old_records: Sequence[OldRecord]) -> Leftovers:
    kept: list[Row] = []
    lines: list[Removed] = []
    leaving = 0
    for old in old_records:
        if old.is_named:
            continue
        if job.options.append and not old.is_gone and not old.is_replaced:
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
    limit = job.options.max_removed
    if limit and leaving > limit.allows(old_records):
        raise ShardwrightError.of(
            TOO_MANY_REMOVED,
            "the update would remove {leaving:,} of {old:,} records, and {--max-removed} is {limit}. Nothing changed",
            ("" if job.options.append else OTHER_CAUSES + " ")
            + "If they are meant to go, use {--max-removed:{leaving}}.",
            leaving=leaving,
            old=old_records,
            limit=limit,
        )


def notes_on_removed(job: Job, leaving: int, old_records: int) -> Iterator[Message]:
    facts = {"leaving": leaving, "old": old_records, "listing": REMOVED}
    if job.options.append and leaving:
        text = (
            "{leaving:,} of {old:,} old records leave, because their files have changed or are now bad: see {listing}"
        )
        yield Message.warning("records-replaced", text, "to keep both, give each batch a folder of its own", **facts)
    elif leaving * 2 > old_records:
        text = "the update removes {leaving:,} of {old:,} records, which {listing} lists"
        remedy = (
            "an update with the whole input returns them to their splits, and {--append} adds a batch and removes none"
        )
        yield Message.warning("most-records-removed", text, remedy, **facts)
