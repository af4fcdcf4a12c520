"""Writing a shard by joining ranges of parts, and reading it back."""

import hashlib
from array import array
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, islice

from ....common import compression, storage
from ....common.errors import ShardwrightError
from ....common.storage.cloud import THREADS
from ....common.text import printable
from ....records import catalogue, index, shard_check
from ....records.manifest import ENDING_BYTES, Shard, catalogue_name, index_name
from ...core.job import Job
from .. import ownership, progress
from ..elements import ShardPlan, Unchanged, WrittenShard

_INDEX_LINES_AT_ONCE = 10_000


def write_shard(job: Job, plan: ShardPlan | Unchanged) -> Iterator[WrittenShard | Unchanged]:
    if isinstance(plan, Unchanged):
        yield plan
        return
    survey = ownership.survey_unless_finished(job, plan.fingerprint)
    if survey is None or ownership.is_finished(job, plan.fingerprint):
        yield Unchanged()
        return
    path_of = partial(job.new_path, plan.fingerprint)
    content = _ShardContent(job, plan)
    job.work.publish_blocks(path_of(plan.path), content.blocks)
    job.work.publish_blocks(path_of(index_name(plan.path)), partial(_index_lines, content.frame_lengths))
    if survey.has_catalogue:
        with job.work.publish(path_of(catalogue_name(plan.path))) as file:
            catalogue.write(file, _entries(job, plan))
    lengths = content.frame_lengths
    shard = Shard(plan.path, len(lengths), sum(lengths), content.size, content.hash.hexdigest(), content.ending.hex())
    yield WrittenShard(plan.fingerprint, plan.split, shard)


class _ShardContent:
    """The fields describe what the latest call of `blocks` gave, because an upload may have to start again."""

    def __init__(self, job: Job, plan: ShardPlan) -> None:
        self._job, self._plan = job, plan
        self._start_again()

    def _start_again(self) -> None:
        self.hash, self.size, self.ending = hashlib.sha256(), 0, b""
        self.frame_lengths = array("q")

    def _frames(self) -> Iterator[bytes]:
        work = self._job.work
        for run in self._plan.ranges:
            receipt = work.load_receipt(run.receipt)
            offset = sum(receipt.frame_lengths[: run.start])
            lengths = receipt.frame_lengths[run.start : run.stop]
            self.frame_lengths.extend(lengths)
            if receipt.places:
                paths, offsets = zip(*receipt.places[run.start : run.stop], strict=True)
                with ThreadPoolExecutor(THREADS) as pool:
                    yield from (pool.map if storage.is_remote(paths[0]) else map)(storage.read, paths, offsets, lengths)
            else:
                yield from storage.blocks(work.frames_path(receipt.frames_file), offset, sum(lengths))

    def blocks(self) -> Iterator[bytes]:
        self._start_again()
        is_plain = self._job.options.compression == "none"
        for block in self._frames() if is_plain else compression.gzip_blocks(self._frames()):
            self.hash.update(block)
            self.size += len(block)
            self.ending = (self.ending + block[-ENDING_BYTES:])[-ENDING_BYTES:]
            yield block


def _index_lines(frame_lengths: Sequence[int]) -> Iterator[bytes]:
    lines = map(index.line, accumulate(frame_lengths, initial=0), frame_lengths)
    return iter(lambda: b"".join(islice(lines, _INDEX_LINES_AT_ONCE)), b"")


def _entries(job: Job, plan: ShardPlan) -> Iterator[bytes]:
    for run in plan.ranges:
        yield from job.work.load_receipt(run.receipt).entries.splitlines(keepends=True)[run.start : run.stop]


def verify_shard(job: Job, written: WrittenShard | Unchanged) -> Iterator[WrittenShard | Unchanged]:
    if isinstance(written, Unchanged):
        yield written
        return
    faults = shard_check.check(storage.join(job.output, job.new_folder(written.fingerprint)), written.shard).faults
    if faults and not ownership.is_finished(job, written.fingerprint):
        raise ShardwrightError(
            f"a shard did not read back as it was written: {printable(str(faults[0]))}. "
            "Check the disk, and run the command again: damaged work is redone."
        )
    progress.count(shards=1)
    yield written
