"""What a job may do to its output: the version that it builds on, and the files that are ours to replace."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from ...common.errors import ShardwrightError
from ...common.messages import Message
from ...records import committing, loading, tfds, versions
from ...records.loading import DamagedManifest, NotOurManifest
from ...records.manifest import REJECTED, Manifest
from ...records.versions import StoredVersion
from ..core.job import Job
from ..core.work_items import Survey


@contextmanager
def _with_remedies() -> Iterator[None]:
    try:
        yield
    except NotOurManifest as error:
        raise ShardwrightError(f"{error} Move it away, or choose another output folder.") from None
    except DamagedManifest as error:
        raise ShardwrightError(
            f"{error} A build deletes only what a manifest lists, so otherwise choose another output folder."
        ) from None


def newest_version(output: str) -> StoredVersion | None:
    """Planning asks this first. Whatever is committed later makes the job lose, so it may rely on the answer."""
    with _with_remedies():
        return versions.newest(output)


def parent_manifest(job: Job) -> Manifest | None:
    """The manifest of the version that the job builds on, if there is one."""
    if job.parent is None:
        return None
    with _with_remedies():
        manifest = loading.load(job.parent_folder)
    if manifest is None or manifest.id != job.parent.id:
        raise committing.lost_race(job.output)
    return manifest


def check_has_not_lost(job: Job) -> None:
    """For a job that has failed. If another run has committed first, that is the cause, since it clears up old work."""
    child = None
    if job.output and not job.options.dry_run:
        with suppress(OSError, ShardwrightError):
            child = versions.child_of(job.output, job.parent)
    if child and child.folder != job.new_folder(child.fingerprint):
        raise committing.lost_race(job.output) from None


def is_finished(job: Job, fingerprint: str) -> bool:
    """Raises TryAgain if another run has committed something else."""
    child = versions.child_of(job.output, job.parent)
    if child and child.fingerprint != fingerprint:
        if job.parent is None:
            # If the other run was killed, nothing else would show the next run what it has to build on.
            committing.show_newest(job.output)
        raise committing.lost_race(job.output)
    return child is not None


def survey_unless_finished(job: Job, fingerprint: str) -> Survey | None:
    """Returns None once the build is finished and its work folder is gone. A late retry then has nothing to do."""
    survey = job.work.find_survey(fingerprint)
    if survey is None and not is_finished(job, fingerprint):
        raise job.work.vanished()
    return survey


def refuse_to_replace(job: Job, difference: Message, may_update: bool = False) -> None:
    if job.options.overwrite:
        return
    remedy = "Use {--overwrite} to replace it, or choose another output folder."
    if may_update and not job.copies_records:
        remedy = "{--update} brings it up to date, and keeps its class ids and splits. " + remedy
    raise ShardwrightError.of(
        "output-taken",
        "{output} holds a different dataset: {difference}",
        remedy,
        output=job.output,
        difference=difference,
    )


def check_way_is_clear(job: Job, wanted: Iterable[str] = (REJECTED, tfds.DATASET_INFO, tfds.FEATURES)) -> None:
    with _with_remedies():
        committing.check_way_is_clear(job.output, wanted)
