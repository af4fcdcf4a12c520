"""Starting the new version's folder with its lists, such as rejected.csv."""

from collections.abc import Iterable, Iterator

from ....common import storage
from ....records.manifest import DUPLICATES, PASSED_OVER, REJECTED, REMOVED
from ...core.job import Job
from .. import ownership, progress
from ..accounting.file_totals import passed_over_lines
from ..elements import DatasetPlan, ShardPlan, Unchanged
from ..matching.leftovers import removed_lines
from .duplicates import duplicate_lines
from .row_totals import reject_lines


def write_lists(job: Job, plan: DatasetPlan | Unchanged) -> Iterator[ShardPlan | Unchanged]:
    """Then gives the plan of each shard."""
    if isinstance(plan, Unchanged):
        yield plan
        return
    survey = ownership.survey_unless_finished(job, plan.fingerprint)
    if survey is None:
        return
    ownership.check_way_is_clear(job, plan.files)

    def publish(name: str, lines: Iterable[bytes]) -> None:
        job.work.publish_bytes(job.new_path(plan.fingerprint, name), lines)

    # A committed version never changes. A run that was killed may have committed this one, and left it to be shown.
    if ownership.is_finished(job, plan.fingerprint):
        yield Unchanged()
        return
    publish(REJECTED, reject_lines(job, [part.name for part in plan.parts_with_rejects]))
    if plan.duplicates:
        publish(DUPLICATES, duplicate_lines(job, plan.duplicates))
    if PASSED_OVER in plan.files:
        publish(PASSED_OVER, passed_over_lines(job, survey.passed_over))
    if REMOVED in plan.files and job.original:
        publish(REMOVED, storage.blocks(storage.join(job.original.folder, REMOVED)))
    elif REMOVED in plan.files:
        publish(REMOVED, removed_lines(job, plan.removed))
    for listing, parts in plan.left_out.items():
        publish(listing, reject_lines(job, [part.name_in(listing) for part in parts]))
    progress.count(shards_to_write=len(plan.shards))
    yield from plan.shards
