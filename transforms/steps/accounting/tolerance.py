"""--max-bad: whether a build may go on without its bad rows, and what it says when it may not."""

from collections.abc import Sequence
from typing import NamedTuple

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....common.text import shorten
from ....records import rejected
from ....records.manifest import Duplicates, Rows
from ...core.job import Job
from .advice import SHOWN, UNLABELLED, RejectSummary


def _counted_as_bad(job: Job, rows: Rows) -> int:
    forgiven = rows.missing if job.options.skip_missing else 0
    return rows.rejected - rows.dropped - forgiven


def is_tolerated(job: Job, rows: Rows) -> bool:
    return _counted_as_bad(job, rows) <= job.options.max_bad.allows(rows.read - rows.kept)


def too_many_bad(
    job: Job, rows: Rows, listing: str, summary: RejectSummary | None = None, real_causes: Sequence[Message] = ()
) -> ShardwrightError:
    bad = _counted_as_bad(job, rows)
    text = "{bad:,} of {read:,} rows " + ("is bad" if bad == 1 else "are bad")
    if not real_causes:
        text += ", and {--max-bad} is {allowed}"
        remedy = "Fix them, or run again with {--max-bad:{bad}}"
        if rows.missing and not job.options.skip_missing:
            remedy += " (or {--skip-missing}, for the {missing:,} whose file is absent)"
        real_causes = [Message.error("allow-bad", remedy + ": finished work is kept.", bad=bad, missing=rows.missing)]
    problem = Message.error("too-many-bad", text, bad=bad, read=rows.read - rows.kept, allowed=job.options.max_bad)
    return _error(job, problem, listing, summary, real_causes)


def nothing_left(
    job: Job, split: str | None, listing: str, summary: RejectSummary, real_causes: Sequence[Message]
) -> ShardwrightError:
    which = f"every row of the split {split!r}" if split else "every row"
    problem = Message.error("all-bad", "{which} is bad, so no record would be left", which=which)
    remedy = "Fix them, or leave that input out."
    if summary.by_cause.keys() & set(UNLABELLED):
        remedy += " To store rows that have no label or mask, add {--allow-unlabelled}."
    return _error(job, problem, listing, summary, real_causes or [Message.error("split-all-bad", remedy)])


class _ShownRow(NamedTuple):
    where: str
    file: str
    reason: Message


def _first_rows(job: Job, listing: str, summary: RejectSummary | None) -> list[_ShownRow]:
    if summary is None:  # The dataset is finished, so only its own list is left.
        return [_ShownRow(row.where, row.file, Message.of(row.reason)) for row in rejected.read(listing, SHOWN + 1)]
    shown = []
    for row in summary.first:
        source = row.origin or job.inputs[row.input].info.name
        where = source if row.position is None else f"{source}:{row.position}"
        # The advice gives each remedy once, so the rows need not repeat it.
        shown.append(_ShownRow(where, shorten(row.problem.file, 4096), row.problem.reason.without_remedy))
    return shown


def _error(
    job: Job, problem: Message, listing: str, summary: RejectSummary | None, advice: Sequence[Message]
) -> ShardwrightError:
    rows = _first_rows(job, listing, summary)
    where_width = max((len(row.where) for row in rows[:SHOWN]), default=0)
    file_width = max((len(row.file) for row in rows[:SHOWN]), default=0)
    lines = []
    for where, file, reason in rows[:SHOWN]:
        lines.append(_line(f"{where:{where_width}}   {file:{file_width}}", reason))
    if len(rows) > SHOWN:
        lines.append(Message.of("  ..."))
        if summary:
            lines.append(Message.of("By cause, each with an example:"))
            for count, reject in summary.causes()[:SHOWN]:
                lines.append(_line(f"{count:>9,}", reject.problem.reason.without_remedy))
    lines.append(Message.error("listed", "The full list is in {listing}.", listing=listing).followed_by(advice))
    return ShardwrightError(problem.followed_by(lines, "\n"))


def _line(start: str, reason: Message) -> Message:
    return Message.error(reason.code, "  {start}   {reason}", start=start, reason=reason)


def refuse_duplicates(totals: Duplicates, listing: str) -> ShardwrightError:
    return ShardwrightError.of(
        "duplicates-refused",
        "the input has duplicates, and {--duplicates} is fail: {totals}. They are listed in {listing}.",
        "Remove them from the input, or run again with {--duplicates:drop} or {--duplicates:keep}.",
        totals=totals,
        listing=listing,
    )
