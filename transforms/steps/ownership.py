"""Which files in the output are ours to replace. No other file is ever overwritten or deleted."""

import os
from collections.abc import Iterable

from ...common import storage
from ...common.errors import ShardwrightError
from ...common.messages import Message
from ...common.text import printable, some_of
from ...records import loading, rejected, tfds
from ...records.loading import DamagedManifest, NotOurManifest
from ...records.manifest import CATALOGUE, MANIFEST, REJECTED, SHARD_NAME, Manifest, is_dataset_file
from ..core.job import Job
from ..core.work_items import Survey


def existing_dataset(job: Job) -> Manifest | None:
    try:
        return loading.load(job.output)
    except NotOurManifest as error:
        raise ShardwrightError(f"{error} Move it away, or choose another output folder.") from None
    except DamagedManifest as error:
        raise ShardwrightError(
            f"{error} A build deletes only what a manifest lists, so remove the old dataset first."
        ) from None


def manifest_version(job: Job) -> str:
    """It changes whenever manifest.json is written, and is empty if there is none."""
    info = storage.stat(storage.join(job.output, MANIFEST))
    return info.version if info else ""


def is_finished(job: Job, fingerprint: str) -> bool:
    dataset = existing_dataset(job)
    return dataset is not None and dataset.fingerprint == fingerprint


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


def our_files(job: Job) -> set[str]:
    """The files of the finished dataset, and those that an unfinished build has claimed."""
    old = existing_dataset(job)
    ours = {*(old.files() if old else []), *filter(is_dataset_file, job.work.load_claimed_files())}
    path = storage.join(job.output, REJECTED)
    if (info := storage.stat(path)) and info.regular and storage.read(path, 0, len(rejected.HEADER)) == rejected.HEADER:
        ours.add(REJECTED)
    return ours


def check_way_is_clear(job: Job, wanted: Iterable[str] = (REJECTED, tfds.DATASET_INFO, tfds.FEATURES)) -> None:
    """Refuses if someone else's file has a name that we want, or would pass for one of our shards."""
    for folder in (job.work.path, storage.join(job.output, "index"), storage.join(job.output, CATALOGUE)):
        if os.path.islink(folder):
            raise ShardwrightError(f"{printable(folder)} is a link, and a build deletes files there. Remove the link.")
    present: set[str] = set()
    for inside in ("", "index/", f"{CATALOGUE}/"):
        folder = storage.join(job.output, inside).rstrip("/")
        if storage.is_folder(folder):
            present.update(inside + entry.name for entry in storage.entries(folder))
    in_the_way = present.intersection(wanted).union(filter(SHARD_NAME.fullmatch, present))
    if in_the_way and (foreign := sorted(in_the_way - our_files(job))):
        raise ShardwrightError(
            f"{printable(job.output)} holds files that no manifest there lists, and that are never replaced: "
            f"{some_of(foreign)}. Move them away, or choose another output folder."
        )


def check_still_ours(job: Job, fingerprint: str) -> None:
    """A bucket has no locks, so of two builds into one folder, the one that cut its shards last goes on."""
    if job.work.find_owner() not in (fingerprint, None):
        raise ShardwrightError(
            f"another build has started to write {printable(job.output)}. Let it finish, or choose another folder."
        )
