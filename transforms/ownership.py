"""Which files in the output are ours to replace. No other file is ever overwritten or deleted."""

import os
from collections.abc import Iterable

from ..records import manifest, rejected, storage
from ..records.errors import ShardwrightError
from ..records.manifest import (
    MANIFEST,
    REJECTED,
    SHARD_NAME,
    DamagedManifest,
    Manifest,
    NotOurManifest,
    is_dataset_file,
)
from ..records.text import printable, some_of
from .job import Job

_LEDGER, _OWNER = "ours", "owner"


def existing_dataset(job: Job) -> Manifest | None:
    try:
        return manifest.load(job.output)
    except NotOurManifest as error:
        raise ShardwrightError(f"{error} Move it away, or choose another output folder.") from None
    except DamagedManifest as error:
        raise ShardwrightError(
            f"{error} A build deletes only what a manifest lists, so remove the old dataset first."
        ) from None


def refuse_to_replace(job: Job, difference: str) -> None:
    if not job.overwrite:
        raise ShardwrightError(
            f"{printable(job.output)} holds a different dataset: {difference}. "
            "Use --overwrite to replace it, or choose another output folder."
        )


def _ours(job: Job) -> set[str]:
    """The files of the finished dataset, and those that an unfinished build has claimed."""
    old = existing_dataset(job)
    ours = {*(old.files() if old else []), *filter(is_dataset_file, job.scratch.load(_LEDGER) or [])}
    path = storage.join(job.output, REJECTED)
    if (info := storage.stat(path)) and info.regular and storage.read(path, 0, len(rejected.HEADER)) == rejected.HEADER:
        ours.add(REJECTED)
    return ours


def check_way_is_clear(job: Job, wanted: Iterable[str] = (REJECTED, "dataset_info.json", "features.json")) -> None:
    """Refuses if someone else's file has a name that we want, or would pass for one of our shards."""
    for folder in (job.scratch.folder, storage.join(job.output, "index")):
        if os.path.islink(folder):
            raise ShardwrightError(f"{printable(folder)} is a link, and a build deletes files there. Remove the link.")
    present: set[str] = set()
    for inside in ("", "index/"):
        folder = storage.join(job.output, inside).rstrip("/")
        if storage.is_folder(folder):
            present.update(inside + entry.name for entry in storage.entries(folder))
    in_the_way = present.intersection(wanted).union(filter(SHARD_NAME.fullmatch, present))
    if in_the_way and (foreign := sorted(in_the_way - _ours(job))):
        raise ShardwrightError(
            f"{printable(job.output)} holds files that no manifest there lists, and that are never replaced: "
            f"{some_of(foreign)}. Move them away, or choose another output folder."
        )


def take_down(job: Job, wanted: Iterable[str] = ()) -> set[str]:
    """Removes the manifest, and gives the files that are ours. After a crash, the ledger tells the next run of them."""
    ours = _ours(job)
    job.scratch.save(_LEDGER, sorted(ours.union(wanted)), durable=True)
    storage.delete(storage.join(job.output, MANIFEST))
    return ours


def make_way(job: Job, fingerprint: str, wanted: list[str]) -> bool:
    """Clears the output for these files. False if a twin of this step got there first, and its build is finished."""
    check_way_is_clear(job, wanted)
    if (found := existing_dataset(job)) and found.fingerprint == fingerprint:
        return False
    job.scratch.save(_OWNER, fingerprint)
    for name in sorted(take_down(job, wanted).difference(wanted)):
        storage.delete(storage.join(job.output, name))
    return True


def check_still_ours(job: Job, fingerprint: str) -> None:
    """A bucket has no locks, so of two builds into one folder, the one that cut its shards last goes on."""
    if job.scratch.load(_OWNER) not in (fingerprint, None):
        raise ShardwrightError(
            f"another build has started to write {printable(job.output)}. Let it finish, or choose another folder."
        )
