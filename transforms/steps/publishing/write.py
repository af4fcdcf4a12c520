"""Writing a shard by joining ranges of parts, and reading it back."""

import hashlib
from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, islice

from ....common import compression, storage
from ....common.errors import ShardwrightError
from ....common.tables import Table
from ....common.text import printable
from ....records import catalogue, index, shard_check
from ....records.catalogue import Entry
from ....records.manifest import ENDING_BYTES, Shard, catalogue_name, index_name
from ...core.copies import Copy, read_frames
from ...core.job import Job
from ...core.work_items import Receipt
from .. import ownership, progress
from ..elements import ShardPlan, Unchanged, WrittenShard

_SMALLEST_BLOCK = 50_000  # Smaller records are joined, so that few calls hash and write them.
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
            catalogue.write(file, content.entries())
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

    def _runs(self) -> Iterator[tuple[Receipt, Table[Copy]]]:
        work = self._job.work
        for run in self._plan.ranges:
            receipt = work.load_receipt(run.receipt)
            yield receipt, work.copies_in(receipt).slice(run.start, run.stop)

    def entries(self) -> Iterator[Table[Entry]]:
        """The receipts are loaded again, since one shard may have more entries than memory holds."""
        return (copies.inner("entry", Entry) for _, copies in self._runs())

    def _frames(self) -> Iterator[bytes]:
        for receipt, copies in self._runs():
            lengths = copies.values("entry.length")
            self.frame_lengths.extend(lengths)
            if receipt.frames_file:  # They lie one after another, and this run has made or checked that file.
                path = self._job.work.frames_path(receipt.frames_file)
                yield from storage.blocks(path, int(copies.numbers("offset")[0]), sum(lengths))
            else:
                yield from self._copied(copies)

    def _copied(self, copies: Table[Copy]) -> Iterator[bytes]:
        block, size = [], 0
        for place, frame in enumerate(read_frames(copies)):
            if frame is None:
                raise _not_as_it_was(self._job, copies.slice(place, place + 1).lines()[0])
            block.append(frame)
            size += len(frame)
            if size >= _SMALLEST_BLOCK:
                yield b"".join(block)
                block, size = [], 0
        yield b"".join(block)

    def blocks(self) -> Iterator[bytes]:
        self._start_again()
        is_plain = self._job.options.compression == "none"
        for block in self._frames() if is_plain else compression.gzip_blocks(self._frames()):
            self.hash.update(block)
            self.size += len(block)
            self.ending = (self.ending + block[-ENDING_BYTES:])[-ENDING_BYTES:]
            yield block


def _not_as_it_was(job: Job, copy: Copy) -> ShardwrightError:
    if copy.path.startswith(job.work.root):
        return job.work.vanished()
    where = f"{printable(copy.path)}, offset {copy.offset:,}"
    if not job.copies_records:
        return ShardwrightError(f"{where}: the record was changed or damaged during the build. Run the command again.")
    return ShardwrightError(
        f"{where}: the data fails its CRC, or the file changed while the build was reading it. "
        "`shardwright verify` lists all that is wrong. Restore the file, or leave it out."
    )


def _index_lines(frame_lengths: Sequence[int]) -> Iterator[bytes]:
    lines = map(index.line, accumulate(frame_lengths, initial=0), frame_lengths)
    return iter(lambda: b"".join(islice(lines, _INDEX_LINES_AT_ONCE)), b"")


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
