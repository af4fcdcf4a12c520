"""--max-bad: whether a build may go on without its bad rows, and what it says when it may not."""

from collections.abc import Sequence

from ...common.errors import ShardwrightError
from ...common.text import printable, shorten
from ...records import rejected
from ...records.manifest import Rows
from ..core.job import Job
from .advice import RejectSummary

_SHOWN = 5


def _counted_as_bad(job: Job, rows: Rows) -> int:
    forgiven = rows.missing if job.options.skip_missing else 0
    return rows.rejected - rows.dropped - forgiven


def is_tolerated(job: Job, rows: Rows) -> bool:
    return _counted_as_bad(job, rows) <= job.options.max_bad.allows(rows.read)


def too_many_bad(
    job: Job, rows: Rows, listing: str, summary: RejectSummary | None = None, real_causes: Sequence[str] = ()
) -> ShardwrightError:
    bad = _counted_as_bad(job, rows)
    flags = f"--max-bad {bad}"
    if rows.missing and not job.options.skip_missing:
        flags += f" (or --skip-missing, for the {rows.missing:,} whose file is absent)"
    if real_causes:
        headline, advice = "", " ".join(real_causes)
    else:
        headline = f", and --max-bad is {job.options.max_bad}"
        advice = f"Fix them, or run again with {flags}: finished work is kept."
    problem = f"{bad:,} of {rows.read:,} rows {'is' if bad == 1 else 'are'} bad{headline}"
    return _error(problem, listing, summary, advice)


def nothing_left(
    split: str | None, listing: str, summary: RejectSummary, real_causes: Sequence[str]
) -> ShardwrightError:
    which = f"every row of the split {split!r}" if split else "every row"
    advice = " ".join(real_causes) or "Fix them, or leave that input out."
    return _error(f"{which} is bad, so it would be empty", listing, summary, advice)


def _error(problem: str, listing: str, summary: RejectSummary | None, advice: str) -> ShardwrightError:
    rejects = rejected.read(listing, _SHOWN + 1)
    shown = rejects[:_SHOWN]
    causes = summary.causes()[:_SHOWN] if summary else []
    for _, example in causes:
        # The advice gives each remedy once, so the rows need not repeat it.
        shown = [each._replace(reason=each.reason.removesuffix(f". {example.problem.remedy}")) for each in shown]
    where_width = max((len(reject.where) for reject in shown), default=0)
    file_width = max((len(reject.file) for reject in shown), default=0)
    lines = [problem]
    lines += (f"  {reject.where:{where_width}}   {reject.file:{file_width}}   {reject.reason}" for reject in shown)
    if len(rejects) > _SHOWN:
        lines.append("  ...")
        if causes:
            lines.append("By cause, each with an example:")
            for count, reject in causes:
                lines.append(f"  {count:>9,}   {printable(shorten(reject.problem.reason, 200))}")
    lines.append(f"The full list is in {printable(listing)}. {advice}")
    return ShardwrightError("\n".join(lines))
