"""The steps that bring each row together with its old record and its copies, and then put it back in its batch.

Rows and old records meet twice: by name, where an unchanged file is known without being read, and then by content.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from typing import Self

import msgspec

from ....common import storage
from ....common.errors import ShardwrightError
from ....records.catalogue import Entry
from ....records.tiles import scene_name
from ...core.job import Job
from ...core.rows import OldRecord, Row, RowContent, pack, unpack
from ...core.work_items import History
from .. import progress
from ..elements import BatchSummary, Leftovers, MatchPlan, MatchShare, MatchTask
from ..encoding.loading import load_ahead, read_file
from ..reading.check import cost_by_split
from ..reading.packing import BATCH_ROWS
from ..surveying.split_facts import save_split_facts
from ..surveying.survey import check_all_arrived
from .entries import name_of
from .history import find_old_dataset, saved_records
from .leftovers import settle_leftovers
from .look_search import find_groups
from .lookalikes import add_looks
from .pairing import OldNames, identify, mark_replaced, match_rows
from .up_to_date import input_fingerprint, is_up_to_date

_ROWS_IN_A_BUCKET = 20_000
_BYTES_IN_A_BUCKET = 2_000_000_000
_FEWEST_BUCKETS = 16  # Smaller inputs should still spread over the cores.
_FEWEST_ROWS_IN_A_BUCKET = 100


class PlacedRow(msgspec.Struct, array_like=True):
    batch: int
    index: int
    row: Row


def start_matching(job: Job, summaries: Iterable[BatchSummary]) -> Iterator[MatchTask]:
    """Gives nothing if the output is up to date."""
    batches = sorted(summaries, key=lambda batch: batch.id)
    check_all_arrived(batches)
    if is_up_to_date(job, input_fingerprint(job, batches), batches[0].passed_over):
        job.work.remove()
        return
    old = find_old_dataset(job)
    if old and old.by_pixels and job.options.tile:
        raise ShardwrightError.of(
            "tiles-without-catalogue",
            "{output} has no catalogue, without which {--update} cannot recognise tiles.",
            "Build into another folder. With {--labels:{output}}, the classes keep their ids.",
            output=storage.near(job.output),
        )
    rows = max(sum(batch.rows.total() for batch in batches), old.manifest.rows.written if old else 0)
    buckets = max(
        rows // _ROWS_IN_A_BUCKET + 1,
        min(sum(batch.cost.total() for batch in batches) // _BYTES_IN_A_BUCKET, rows),
        min(rows // _FEWEST_ROWS_IN_A_BUCKET, _FEWEST_BUCKETS),
    )
    plan = MatchPlan(buckets, by_pixels=bool(old and old.by_pixels), batches=len(batches))
    for number, batch in enumerate(batches):
        yield MatchTask(plan, number, batch)
    if old:
        job.work.save_history(History(old.manifest.to_bytes(), old.by_pixels))
        shards = [(name, shard) for name, split in old.manifest.splits.items() for shard in split.shards]
        first_record = 0
        for number, (split, shard) in enumerate(shards, len(batches)):
            yield MatchTask(plan, number, None, old.manifest.fingerprint, split, shard, first_record)
            first_record += shard.records
        if old.manifest.removed:
            yield MatchTask(plan, len(batches) + len(shards), None, old.manifest.fingerprint, first_record=first_record)


def deal_by_name(job: Job, task: MatchTask) -> Iterator[MatchShare]:
    bucket = _Bucket(task.plan)
    if task.batch is None:
        records = saved_records(job, task)
        while some := list(islice(records, _ROWS_IN_A_BUCKET)):
            bucket.old_records = some
            yield from bucket.deal_by_name()
        return
    rows = job.work.load_rows(task.batch.name)
    bucket.rows = [PlacedRow(task.number, index, row) for index, row in enumerate(rows)]
    bucket.batches = {task.number: task.batch}
    yield from bucket.deal_by_name()


def deal_by_content(job: Job, shares: Iterable[MatchShare]) -> Iterator[MatchShare]:
    bucket = _Bucket.of(shares)
    old_names = OldNames(bucket.old_records)

    def match_of(row: Row) -> RowContent:
        return identify(job, row, old_names, bucket.plan.by_pixels, read_file)

    good_rows = [placed.row for placed in bucket.rows if not placed.row.problem]
    for row, match in zip(good_rows, load_ahead(good_rows, match_of), strict=True):
        row.match = match
    if job.options.append:
        mark_replaced(good_rows, old_names)
    if job.options.similar:
        add_looks(job, good_rows, bucket.old_records)
    progress.count(rows_compared=len(bucket.rows))
    if not job.options.similar:
        yield from bucket.deal_by_group()
        return
    looks = {old.entry.content: old.entry.look for old in bucket.old_records}
    looks |= {row.match.identity: row.match.look for row in good_rows if row.match}
    yield MatchShare(
        bucket.plan, bucket.number, pack(bucket.rows), pack(bucket.old_records), bucket.batches, pack(looks)
    )


def find_similar(job: Job, shares: Iterable[MatchShare]) -> Iterator[MatchShare]:
    """Tells each bucket the groups of its images. The rows stay packed."""
    all_shares = list(shares)
    looks: dict[str, str] = {}
    for share in sorted(all_shares, key=lambda share: share.bucket):
        looks |= {identity: look for identity, look in unpack(share.looks, dict[str, str]).items() if look}
    groups = find_groups(looks)
    for share in all_shares:
        own = {identity: groups[identity] for identity in unpack(share.looks, dict[str, str]) if identity in groups}
        yield replace(share, looks=b"", groups=own)


def deal_by_group(job: Job, shares: Iterable[MatchShare]) -> Iterator[MatchShare]:
    return _Bucket.of(shares).deal_by_group()


def deal_to_batches(job: Job, shares: Iterable[MatchShare]) -> Iterator[MatchShare]:
    bucket = _Bucket.of(shares)
    match_rows(job, [placed.row for placed in bucket.rows], bucket.old_records, bucket.groups)
    for number, rows in groupby(bucket.rows, key=lambda placed: placed.batch):
        yield MatchShare(bucket.plan, number, pack(list(rows)), pack([]), {})
    for number, batch in bucket.batches.items():
        yield MatchShare(bucket.plan, number, pack([]), pack([]), {number: batch})
    # Old records go back to their order too, in runs that are numbered after the batches.
    runs: dict[int, list[OldRecord]] = defaultdict(list)
    for old in bucket.old_records:
        runs[bucket.plan.batches + old.number // BATCH_ROWS].append(_without_entry(old) if old.is_named else old)
    for number, records in runs.items():
        yield MatchShare(bucket.plan, number, pack([]), pack(records), {})


def _without_entry(old: OldRecord) -> OldRecord:
    """It is only to be counted."""
    return msgspec.structs.replace(old, entry=Entry("", [], "", "", []))


def restore_batch(job: Job, shares: Iterable[MatchShare]) -> Iterator[BatchSummary | Leftovers]:
    """The batch keeps its fingerprints, which are those of the input alone."""
    bucket = _Bucket.of(shares)
    if bucket.old_records:
        yield settle_leftovers(job, sorted(bucket.old_records, key=lambda old: old.number))
        return
    rows = [placed.row for placed in bucket.rows]
    if [batch.rows.total() for batch in bucket.batches.values()] != [len(rows)]:
        raise ShardwrightError("the runner lost or repeated work while comparing rows. Run the command again.")
    (batch,) = bucket.batches.values()
    name = job.work.save_rows(rows)
    save_split_facts(job, name, rows)
    yield replace(batch, name=name, rows=Counter(row.split for row in rows), cost=cost_by_split(rows))


@dataclass
class _Bucket:
    plan: MatchPlan
    rows: list[PlacedRow] = field(default_factory=list)  # In the order of the input.
    old_records: list[OldRecord] = field(default_factory=list)
    batches: dict[int, BatchSummary] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    number: int = 0

    @classmethod
    def of(cls, shares: Iterable[MatchShare]) -> Self:
        all_shares = list(shares)
        bucket = cls(all_shares[0].plan, number=all_shares[0].bucket)
        for share in all_shares:
            bucket.rows += unpack(share.rows, list[PlacedRow])
            bucket.old_records += unpack(share.old_records, list[OldRecord])
            bucket.batches |= share.batches
            bucket.groups |= share.groups
        bucket.rows.sort(key=lambda placed: (placed.batch, placed.index))
        return bucket

    def deal_by_name(self) -> Iterator[MatchShare]:
        return self.deal(lambda row: scene_name(name_of(row)), lambda old: scene_name(old.entry.filename))

    def deal_by_group(self) -> Iterator[MatchShare]:
        def group_of(identity: str) -> str:
            return self.groups.get(identity, identity)

        return self.deal(
            lambda row: group_of(row.match.identity) if row.match else row.key, lambda old: group_of(old.entry.content)
        )

    def deal(self, key_of_row: Callable[[Row], str], key_of_old: Callable[[OldRecord], str]) -> Iterator[MatchShare]:
        dealt: dict[int, _Bucket] = defaultdict(lambda: _Bucket(self.plan))

        def bucket_for(key: str) -> _Bucket:
            return dealt[zlib.crc32(key.encode(errors="replace")) % self.plan.buckets]

        for placed in self.rows:
            bucket_for(key_of_row(placed.row)).rows.append(placed)
        for old in self.old_records:
            bucket_for(key_of_old(old)).old_records.append(old)
        for number, batch in self.batches.items():
            bucket_for(str(number)).batches[number] = batch
        for identity, group in self.groups.items():
            bucket_for(group).groups[identity] = group
        for number, bucket in dealt.items():
            rows, old_records = pack(bucket.rows), pack(bucket.old_records)
            yield MatchShare(self.plan, number, rows, old_records, bucket.batches, groups=bucket.groups)
