"""--max-bad: whether a build may go on without its bad rows."""

from ..records import rejected
from ..records.errors import ShardwrightError
from ..records.manifest import Rows
from ..records.text import printable
from .job import Job

_SHOWN = 5


def examples(listing: str) -> str:
    """The first rejects, as indented lines."""
    shown = rejected.read(listing, _SHOWN + 1)
    cells = [(reject.where, reject.file, reject.reason) for reject in shown[:_SHOWN]]
    widths = [max(len(row[place]) for row in cells) for place in (0, 1)]
    lines = [f"  {where:{widths[0]}}   {file:{widths[1]}}   {reason}" for where, file, reason in cells]
    return "\n".join(lines + ["  ..."] * (len(shown) > _SHOWN))


def too_many_bad(job: Job, rows: Rows, listing: str) -> ShardwrightError | None:
    bad = job.tolerance.counts(rows.rejected, rows.missing)
    if bad <= job.tolerance.allows(rows.read):
        return None
    remedy = f"--max-bad {bad}"
    if rows.missing and not job.tolerance.skip_missing:
        remedy += f" (or --skip-missing, for the {rows.missing:,} whose file is absent)"
    return ShardwrightError(
        f"{bad:,} of {rows.read:,} rows {'is' if bad == 1 else 'are'} bad, and --max-bad is {job.tolerance}\n"
        f"{examples(listing)}\n"
        f"The full list is in {printable(listing)}. Fix them, or run again with {remedy}: finished work is kept."
    )
