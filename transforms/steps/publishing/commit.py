"""Writing the manifest, committing the new version, and clearing up."""

from collections.abc import Iterable, Iterator, Sequence

from ....common import storage
from ....common.errors import ShardwrightError
from ....records import committing, tfds, versions
from ....records.manifest import MANIFEST, Manifest
from ...core.job import Job
from .. import ownership
from ..elements import Unchanged, WrittenShard
from ..matching.up_to_date import clear_up, is_same_as_parent, settle
from .draft import with_shards

_KEPT_BY_AN_UPDATE = 3


def commit_manifest(job: Job, written: Iterable[WrittenShard | Unchanged]) -> Iterator[list[str]]:
    """Gives the folders of scratch that are left to delete, in lists for the workers. There is at least one list."""
    shards = sorted((each for each in written if isinstance(each, WrittenShard)), key=lambda each: each.shard.path)
    if shards and not ownership.is_finished(job, shards[0].fingerprint):
        _commit(job, shards[0].fingerprint, shards)
    settle(job)
    folders = job.work.start_removing(with_shared=versions.child_of(job.output, job.parent) is not None)
    lists = min(len(shards), len(folders)) or 1
    yield from (folders[first::lists] for first in range(lists))


def _commit(job: Job, fingerprint: str, shards: Sequence[WrittenShard]) -> None:
    manifest, folder = _manifest(job, fingerprint, shards), job.new_folder(fingerprint)
    if job.original:
        job.original.check_manifest(job.original.folder)  # The records were read from there until just now.
    if is_same_as_parent(job, manifest):
        storage.delete_folder(storage.join(job.output, folder))
        storage.delete_if_empty(storage.join(job.output, versions.VERSIONS))
        return
    files: dict[str, bytes] = {}
    if manifest.tfds_files:
        lengths = {name: [shard.records for shard in split.shards] for name, split in manifest.splits.items()}
        files |= tfds.files(manifest.schema, lengths)
    for column in manifest.schema:
        files |= column.side_files()
    for name, content in (*files.items(), (MANIFEST, manifest.to_bytes())):
        job.work.publish_bytes(job.new_path(fingerprint, name), [content])
    version = committing.new_version(job.version_number, folder, manifest, _versions_to_keep(job))
    committing.commit(job.output, version, job.parent)


def _versions_to_keep(job: Job) -> int | None:
    options = job.options
    if options.keep_versions:
        return options.keep_versions
    if options.update:
        return _KEPT_BY_AN_UPDATE
    # Without --overwrite, this build only repairs the newest version, and nobody has asked for the older ones to go.
    return 1 if options.overwrite or job.version_number <= 2 else None


def delete_scratch(job: Job, folders: list[str]) -> Iterator[int]:
    for name in folders:
        job.work.remove_folder(name)
    yield len(folders)


def finish(job: Job, _: object) -> Iterator[str]:
    """Gives the output's path."""
    clear_up(job)
    yield job.output


def report_output(job: Job, _: object) -> Iterator[str]:
    if versions.newest(job.output) is None:
        raise job.work.vanished()
    yield job.output


def _manifest(job: Job, fingerprint: str, shards: Sequence[WrittenShard]) -> Manifest:
    draft = job.work.load_draft(fingerprint)
    records = sum(written.shard.records for written in shards)
    if records != draft.rows.written:
        raise ShardwrightError(
            f"{draft.rows.written:,} records were encoded, but the shards hold {records:,}. "
            "The runner lost or repeated work, so there is no manifest. Run the command again."
        )
    return with_shards(draft, shards)
