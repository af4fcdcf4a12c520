"""Writing a shard by joining ranges of parts, and reading it back."""

import hashlib
from collections.abc import Iterator
from typing import IO

from ...common import compression, storage
from ...common.errors import ShardwrightError
from ...common.text import printable
from ...records import catalogue, index, shard_check
from ...records.manifest import ENDING_BYTES, Shard, catalogue_name, index_name
from ..core.job import Job
from . import ownership, progress
from .elements import ShardPlan, WrittenShard


def write_shard(job: Job, plan: ShardPlan) -> Iterator[WrittenShard]:
    if ownership.survey_unless_finished(job, plan.fingerprint) is None:
        return
    ownership.check_still_ours(job, plan.fingerprint)
    plain_bytes = 0

    def frames(index_file: IO[bytes]) -> Iterator[bytes]:
        nonlocal plain_bytes
        for run in plan.ranges:
            receipt = job.work.load_receipt(run.receipt)
            offset = sum(receipt.frame_lengths[: run.start])
            lengths = receipt.frame_lengths[run.start : run.stop]
            yield from storage.blocks(job.work.frames_path(receipt.frames_file), offset, sum(lengths))
            for length in lengths:
                index_file.write(index.line(plain_bytes, length))
                plain_bytes += length

    file_hash, file_bytes, ending = hashlib.sha256(), 0, b""
    with job.work.publish(plan.path) as file, job.work.publish(index_name(plan.path)) as index_file:
        blocks = frames(index_file)
        if job.options.compression == "gzip":
            blocks = compression.gzip_blocks(blocks)
        for block in blocks:
            file.write(block)
            file_hash.update(block)
            file_bytes += len(block)
            ending = (ending + block[-ENDING_BYTES:])[-ENDING_BYTES:]
    if not job.copies_records:
        with job.work.publish(catalogue_name(plan.path)) as file:
            catalogue.write(file, _entries(job, plan))
    records = sum(run.stop - run.start for run in plan.ranges)
    shard = Shard(plan.path, records, plain_bytes, file_bytes, file_hash.hexdigest(), ending.hex())
    yield WrittenShard(plan.fingerprint, plan.split, shard)


def _entries(job: Job, plan: ShardPlan) -> Iterator[bytes]:
    for run in plan.ranges:
        yield from job.work.load_receipt(run.receipt).entries.splitlines(keepends=True)[run.start : run.stop]


def verify_shard(job: Job, written: WrittenShard) -> Iterator[WrittenShard]:
    if faults := shard_check.check(job.output, written.shard).faults:
        raise ShardwrightError(
            f"a shard did not read back as it was written: {printable(str(faults[0]))}. "
            "Check the disk, and run the command again: damaged work is redone."
        )
    progress.count(shards=1)
    yield written
