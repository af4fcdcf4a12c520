"""Writing the manifest, which makes the shards a dataset."""

from collections.abc import Iterable, Iterator, Sequence

from ....common.errors import ShardwrightError
from ....records import tfds
from ....records.manifest import MANIFEST, Manifest
from ...core.job import Job
from .. import ownership
from ..elements import WrittenShard
from .draft import complete_manifest


def commit_manifest(job: Job, written_shards: Iterable[WrittenShard]) -> Iterator[list[str]]:
    """Gives the folders of scratch that are left to delete, in lists for the workers. There is at least one list."""
    shards = sorted(written_shards, key=lambda written: written.shard.path)
    fingerprint = shards[0].fingerprint
    if not ownership.is_finished(job, fingerprint):
        ownership.check_still_ours(job, fingerprint)
        manifest = _manifest(job, fingerprint, shards)
        if manifest.tfds_files:
            lengths = {name: [shard.records for shard in split.shards] for name, split in manifest.splits.items()}
            for name, content in tfds.files(manifest.schema, lengths).items():
                job.work.publish_bytes(name, [content])
        for column in manifest.schema:
            for name, content in column.side_files().items():
                job.work.publish_bytes(name, [content])
        job.work.publish_bytes(MANIFEST, [manifest.to_bytes()])
    folders = job.work.start_removing()
    lists = min(len(shards), len(folders)) or 1
    yield from (folders[first::lists] for first in range(lists))


def delete_scratch(job: Job, folders: list[str]) -> Iterator[int]:
    for name in folders:
        job.work.remove_folder(name)
    yield len(folders)


def finish(job: Job, _: object) -> Iterator[str]:
    """Gives the output's path."""
    job.work.remove()
    yield job.output


def report_output(job: Job, _: object) -> Iterator[str]:
    if ownership.existing_dataset(job) is None:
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
    return complete_manifest(job, fingerprint, draft, shards)
