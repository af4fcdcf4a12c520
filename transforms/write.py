"""Writing shards by joining ranges of parts, and reading each one back."""

import hashlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from ..records import compression, index, shard_check, storage
from ..records.errors import ShardwrightError
from ..records.manifest import Shard, index_name
from ..records.text import printable
from . import ownership, progress
from .cut import ShardPlan
from .encode import load_receipt
from .job import Job
from .steps import Stage, each
from .survey import load_survey


class Written(NamedTuple):
    survey: str
    split: str
    shard: Shard


def write_shard(job: Job, plan: ShardPlan) -> Iterator[Written]:
    if load_survey(job, plan.survey) is None:
        return
    ownership.check_still_ours(job, plan.survey)
    size = file_size = 0

    def frames(index_file: IO[bytes]) -> Iterator[bytes]:
        nonlocal size
        for name, start, stop in plan.ranges:
            receipt = load_receipt(job, name)
            lengths = receipt.lengths[start:stop]
            yield from storage.blocks(job.scratch.path(receipt.data), sum(receipt.lengths[:start]), sum(lengths))
            for length in lengths:
                index_file.write(index.line(size, length))
                size += length

    content = hashlib.sha256()
    with job.scratch.publish(plan.path) as file, job.scratch.publish(index_name(plan.path)) as index_file:
        blocks = frames(index_file)
        for block in compression.gzip_blocks(blocks) if job.sharding.compression == "gzip" else blocks:
            file.write(block)
            content.update(block)
            file_size += len(block)
    records = sum(stop - start for _, start, stop in plan.ranges)
    yield Written(plan.survey, plan.split, Shard(plan.path, records, size, file_size, content.hexdigest()))


def verify_shard(job: Job, written: Written) -> Iterator[Written]:
    if faults := shard_check.check(job.output, written.shard).faults:
        raise ShardwrightError(
            f"a shard did not read back as it was written: {printable(str(faults[0]))}. "
            "Check the disk, and run the command again: damaged work is redone."
        )
    progress.count(shards=1)
    yield written


class WriteShards(Stage):
    """Writes each planned shard and its index."""

    def expand(self, plans: Any) -> Any:
        return plans | "Write" >> each(write_shard, self.job)


class VerifyShards(Stage):
    """Reads each shard back, checking every record's CRCs, and the count, size and SHA-256."""

    def expand(self, written: Any) -> Any:
        return written | "Verify" >> each(verify_shard, self.job)
