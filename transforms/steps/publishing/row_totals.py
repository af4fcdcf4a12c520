"""Proving that every row became one record or one reject, and listing the rejects."""

from collections.abc import Iterator, Sequence

from ....common import storage
from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....records import rejected, versions
from ....records.manifest import REJECTED, Rows
from ...core.job import Job
from ...core.work_items import RejectedRow, Survey
from .. import ownership
from ..accounting import advice, tolerance
from ..elements import EncodedPart
from .draft import RecordTotals

_MOST_SORTED = 200_000  # Rejects beyond this are listed in the order of the shuffle, so that memory stays bounded.


def account_for_rows(
    job: Job, survey: Survey, parts: Sequence[EncodedPart], totals: RecordTotals, notes: list[Message]
) -> Rows:
    """Stops the build, with the rejects listed, unless every row is accounted for and few enough are bad."""
    rows = Rows(
        read=survey.rows,
        written=sum(part.records for part in parts),
        rejected=sum(part.rejected for part in parts),
        missing=sum(part.missing for part in parts),
        dropped=sum(part.dropped for part in parts),
        kept=survey.kept,
        extra=sum(part.extra for part in parts),
    )
    if rows.read != rows.written + rows.rejected:
        raise ShardwrightError(
            f"{rows.read:,} rows were read, but {rows.written:,} were encoded and {rows.rejected:,} rejected. "
            "The runner lost or repeated work, so no shard was written. Run the command again."
        )
    without_records = set(survey.splits) - {part.id.split for part in parts if part.records}
    empty_splits = sorted(without_records & {part.id.split for part in parts if part.rejected > part.dropped})
    if rows.dropped == rows.read:
        reason = job.work.load_rejects(parts[0].id.name)[0].problem.reason
        raise ShardwrightError.of(
            "all-dropped",
            "every row was dropped, so the dataset would be empty. For example: {reason}",
            "Change the option or the function that drops them.",
            reason=reason,
        )
    parts_with_rejects = [part.id for part in parts if part.rejected]
    rejects = (reject for part in parts_with_rejects for reject in job.work.load_rejects(part.name))
    records = totals.records_by_class(survey) if rows.rejected else {}
    if rows.written and not empty_splits and tolerance.is_tolerated(job, rows):
        notes += advice.notes_on_losses(job, survey, advice.RejectSummary(rejects), records)
        return rows
    is_too_many = rows.written and not tolerance.is_tolerated(job, rows)
    rejects = (reject for reject in rejects if not reject.problem.dropped)
    if is_too_many and job.options.skip_missing:
        rejects = (reject for reject in rejects if not reject.problem.missing)
    summary = advice.RejectSummary(rejects)
    real_causes = advice.real_causes(job, survey, summary, records)
    # A dataset that is already here stays whole, and that includes its own list of rejects.
    has_old_dataset = job.parent or versions.child_of(job.output, None)
    listing = job.work.pending_path(REJECTED) if has_old_dataset else storage.join(job.output, REJECTED)
    ownership.check_way_is_clear(job)
    job.work.publish_bytes(listing, reject_lines(job, [part.name for part in parts_with_rejects]))
    if is_too_many and not empty_splits:
        raise tolerance.too_many_bad(job, rows, listing, summary, real_causes)
    raise tolerance.nothing_left(job, empty_splits[0] if rows.written else None, listing, summary, real_causes)


def reject_lines(job: Job, saved_names: Sequence[str]) -> Iterator[bytes]:
    """The content of rejected.csv. It is in the input's order, but dropped and forgiven rows come last."""
    yield rejected.HEADER
    waiting: list[RejectedRow] = []
    for name in saved_names:
        waiting += job.work.load_rejects(name)
        if len(waiting) > _MOST_SORTED:
            yield _sorted_lines(job, waiting)
            waiting = []
    yield _sorted_lines(job, waiting)


def _sorted_lines(job: Job, rows: list[RejectedRow]) -> bytes:
    def order(row: RejectedRow) -> tuple[bool, int, int, str]:
        is_forgiven = row.problem.dropped or (row.problem.missing and job.options.skip_missing)
        return is_forgiven, *advice.input_order(row)

    return rejected.lines(
        rejected.Reject(
            job.private.input_name(row.origin or job.inputs[row.input].info.name),
            row.position,
            row.split,
            job.private.file_name(row.problem.file),
            job.private.hide(str(row.problem.reason)),
        )
        for row in sorted(rows, key=order)
    )
