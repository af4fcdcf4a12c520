"""--max-bad: whether a build may go on without its bad rows, and what it says when it may not."""

from ...common.errors import ShardwrightError
from ...common.text import printable
from ...records import rejected
from ...records.manifest import Rows
from ..core.job import Job

_SHOWN = 5


def _counted_as_bad(job: Job, rows: Rows) -> int:
    return rows.rejected - rows.missing if job.options.skip_missing else rows.rejected


def is_tolerated(job: Job, rows: Rows) -> bool:
    return _counted_as_bad(job, rows) <= job.options.max_bad.allows(rows.read)


def too_many_bad(job: Job, rows: Rows, listing: str) -> ShardwrightError:
    bad = _counted_as_bad(job, rows)
    remedy = f"--max-bad {bad}"
    if rows.missing and not job.options.skip_missing:
        remedy += f" (or --skip-missing, for the {rows.missing:,} whose file is absent)"
    return ShardwrightError(
        f"{bad:,} of {rows.read:,} rows {'is' if bad == 1 else 'are'} bad, and --max-bad is {job.options.max_bad}\n"
        f"{_first_rejects(listing)}\n"
        f"The full list is in {printable(listing)}. Fix them, or run again with {remedy}: finished work is kept."
    )


def nothing_left(rows: Rows, split: str | None, listing: str) -> ShardwrightError:
    which = f"every row of the split {split!r}" if split else "every row"
    if rows.missing == rows.rejected:
        remedy = "Check --image-root, and the paths of any --join."
    else:
        remedy = "Fix them, or leave that input out."
    return ShardwrightError(
        f"{which} is bad, so it would be empty\n{_first_rejects(listing)}\n"
        f"The full list is in {printable(listing)}. {remedy}"
    )


def _first_rejects(listing: str) -> str:
    rejects = rejected.read(listing, _SHOWN + 1)
    shown = rejects[:_SHOWN]
    where_width = max((len(reject.where) for reject in shown), default=0)
    file_width = max((len(reject.file) for reject in shown), default=0)
    lines = [f"  {reject.where:{where_width}}   {reject.file:{file_width}}   {reject.reason}" for reject in shown]
    if len(rejects) > _SHOWN:
        lines.append("  ...")
    return "\n".join(lines)
