"""The last stage: the manifest, which makes the shards a dataset."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..records import tfds
from ..records.errors import ShardwrightError
from ..records.manifest import MANIFEST, Manifest, Rows, Split, read_column
from . import ownership
from .images.kernel import library_versions
from .job import Job
from .steps import Gather, Stage, each
from .survey import vanished
from .write import Written


def _manifest(job: Job, written: list[Written]) -> Manifest:
    fingerprint = written[0].survey
    if (draft := job.scratch.load(f"draft/{fingerprint}")) is None:
        raise vanished(job)
    rows = Rows(**draft["rows"])
    if (records := sum(item.shard.records for item in written)) != rows.written:
        raise ShardwrightError(
            f"{rows.written:,} records were encoded, but the shards hold {records:,}. "
            "The runner lost or repeated work, so there is no manifest. Run the command again."
        )
    splits = {
        split: Split(tuple(item.shard for item in written if item.split == split), counts)
        for split, counts in draft["class_counts"].items()
    }
    schema = tuple(map(read_column, draft["schema"]))
    return Manifest(
        schema,
        splits,
        job.sharding.compression,
        rows,
        job.options,
        library_versions(),
        fingerprint,
        tuple(draft["notes"]),
        tuple(draft["tfds_files"]),
    )


def commit(job: Job, gathered: Iterable[Written]) -> Iterator[str]:
    written = sorted(gathered, key=lambda item: item.shard.path)
    finished = ownership.existing_dataset(job)
    if finished is None or finished.fingerprint != written[0].survey:
        ownership.check_still_ours(job, written[0].survey)
        manifest = _manifest(job, written)
        if manifest.tfds_files:
            lengths = {name: [shard.records for shard in split.shards] for name, split in manifest.splits.items()}
            for name, content in tfds.files(manifest.schema, lengths).items():
                job.scratch.publish_bytes(name, [content])
        job.scratch.publish_bytes(MANIFEST, [manifest.to_bytes()])
    job.scratch.remove()
    yield job.output


class CommitManifest(Stage):
    """Writes the manifest once every shard is verified, removes scratch, and gives the output's path."""

    def expand(self, written: Any) -> Any:
        return written | "Gather" >> Gather() | "Commit" >> each(commit, self.job)
