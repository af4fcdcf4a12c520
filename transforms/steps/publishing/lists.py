"""The one destructive step: removing the dataset that the output held, once the new one is encoded and accepted."""

from collections.abc import Iterator

from ....common import storage
from ....records.manifest import DUPLICATES, MANIFEST, PASSED_OVER, REJECTED, REMOVED
from ...core.job import Job
from .. import ownership, progress
from ..accounting.file_totals import passed_over_lines
from ..accounting.row_totals import reject_lines
from ..elements import DatasetPlan, ShardPlan
from ..updating.duplicates import duplicate_lines
from ..updating.leftovers import removed_lines


def remove_old_dataset(job: Job, plan: DatasetPlan) -> Iterator[ShardPlan]:
    """Clears the output, lists the new rejects there, and then lets the shards be written."""
    survey = ownership.survey_unless_finished(job, plan.fingerprint)
    if survey is None:
        return
    new_files = set(plan.files)
    ownership.check_way_is_clear(job, new_files)
    found = ownership.existing_dataset(job)
    is_new_manifest = ownership.manifest_version(job) != survey.old_manifest_version
    if found and found.fingerprint == plan.fingerprint and is_new_manifest:
        # A retry of this step has already finished the dataset.
        job.work.remove()
        return
    job.work.save_owner(plan.fingerprint)
    old_files = ownership.our_files(job)
    # After a crash there is no manifest, and this list tells the next run which files it may replace.
    job.work.save_claimed_files(old_files | new_files)
    if not job.options.update:
        job.work.forget_history()
    storage.delete(storage.join(job.output, MANIFEST))
    for name in sorted(old_files - new_files):
        storage.delete(storage.join(job.output, name))
    job.work.publish_bytes(REJECTED, reject_lines(job, [part.name for part in plan.parts_with_rejects]))
    if plan.duplicates:
        job.work.publish_bytes(DUPLICATES, duplicate_lines(job, plan.duplicates))
    if PASSED_OVER in new_files:
        job.work.publish_bytes(PASSED_OVER, passed_over_lines(job, survey.passed_over))
    if REMOVED in new_files and job.original:
        job.work.publish_bytes(REMOVED, storage.blocks(storage.join(job.original, REMOVED)))
    elif REMOVED in new_files:
        job.work.publish_bytes(REMOVED, removed_lines(job, plan.removed))
    for listing, parts in plan.left_out.items():
        job.work.publish_bytes(listing, reject_lines(job, [part.name_in(listing) for part in parts]))
    progress.count(shards_to_write=len(plan.shards))
    yield from plan.shards
