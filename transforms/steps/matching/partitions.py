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
from .. import progress
from ..elements import BatchSummary, Leftovers, MatchParcel, MatchPlan, MatchTask
from ..reading.check import cost_by_split
from ..reading.packing import BATCH_ROWS
from ..recording.entries import name_of
from ..recording.loading import load_ahead, read_file
from ..surveying.split_facts import save_split_facts
from ..surveying.survey import check_all_arrived
from .leftovers import settle_leftovers
from .look_search import find_groups
from .lookalikes import add_looks
from .old_records import find_old_dataset, old_records
from .pairing import OldNames, identify, match_rows
from .up_to_date import clear_up, input_fingerprint, is_up_to_date, settle

_ROWS_IN_A_PARTITION = 20_000
_BYTES_IN_A_PARTITION = 2_000_000_000
_FEWEST_PARTITIONS = 16  # Smaller inputs should still spread over the cores.
_FEWEST_ROWS_IN_A_PARTITION = 100


class PlacedRow(msgspec.Struct, array_like=True):
    batch: int
    index: int
    row: Row


def start_matching(job: Job, summaries: Iterable[BatchSummary]) -> Iterator[MatchTask]:
    """Gives nothing if the output is up to date."""
    batches = sorted(summaries, key=lambda batch: batch.id)
    check_all_arrived(batches)
    if is_up_to_date(job, input_fingerprint(job, batches), batches[0].passed_over):
        settle(job)
        clear_up(job)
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
    partitions = max(
        rows // _ROWS_IN_A_PARTITION + 1,
        min(sum(batch.cost.total() for batch in batches) // _BYTES_IN_A_PARTITION, rows),
        min(rows // _FEWEST_ROWS_IN_A_PARTITION, _FEWEST_PARTITIONS),
    )
    plan = MatchPlan(partitions, by_pixels=bool(old and old.by_pixels), batches=len(batches))
    for number, batch in enumerate(batches):
        yield MatchTask(plan, number, batch)
    if old:
        shards = [(name, shard) for name, split in old.manifest.splits.items() for shard in split.shards]
        first_record = 0
        for number, (split, shard) in enumerate(shards, len(batches)):
            yield MatchTask(plan, number, None, split, shard, first_record)
            first_record += shard.records
        if old.manifest.removed:
            yield MatchTask(plan, len(batches) + len(shards), None, first_record=first_record)


def deal_by_name(job: Job, task: MatchTask) -> Iterator[MatchParcel]:
    partition = _Partition(task.plan)
    if task.batch is None:
        records = old_records(job, task)
        while some := list(islice(records, _ROWS_IN_A_PARTITION)):
            partition.old_records = some
            yield from partition.deal_by_name()
        return
    rows = job.work.load_rows(task.batch.name)
    partition.rows = [PlacedRow(task.number, index, row) for index, row in enumerate(rows)]
    partition.batches = {task.number: task.batch}
    yield from partition.deal_by_name()


def deal_by_content(job: Job, parcels: Iterable[MatchParcel]) -> Iterator[MatchParcel]:
    partition = _Partition.of(parcels)
    old_names = OldNames(partition.old_records)

    def match_of(row: Row) -> RowContent:
        return identify(job, row, old_names, partition.plan.by_pixels, read_file)

    good_rows = [placed.row for placed in partition.rows if not placed.row.problem]
    for row, match in zip(good_rows, load_ahead(good_rows, match_of), strict=True):
        row.match = match
    if job.options.similar:
        add_looks(job, good_rows, partition.old_records)
    progress.count(rows_compared=len(partition.rows))
    if not job.options.similar:
        yield from partition.deal_by_group()
        return
    looks = {old.entry.content: old.entry.look for old in partition.old_records}
    looks |= {row.match.identity: row.match.look for row in good_rows if row.match}
    yield MatchParcel(
        partition.plan,
        partition.number,
        pack(partition.rows),
        pack(partition.old_records),
        partition.batches,
        pack(looks),
    )


def find_similar(job: Job, parcels: Iterable[MatchParcel]) -> Iterator[MatchParcel]:
    """Tells each partition the groups of its images. The rows stay packed."""
    all_parcels = list(parcels)
    looks: dict[str, str] = {}
    for parcel in sorted(all_parcels, key=lambda parcel: parcel.partition):
        looks |= {identity: look for identity, look in unpack(parcel.looks, dict[str, str]).items() if look}
    groups = find_groups(looks)
    for parcel in all_parcels:
        own = {identity: groups[identity] for identity in unpack(parcel.looks, dict[str, str]) if identity in groups}
        yield replace(parcel, looks=b"", groups=own)


def deal_by_group(job: Job, parcels: Iterable[MatchParcel]) -> Iterator[MatchParcel]:
    return _Partition.of(parcels).deal_by_group()


def deal_to_batches(job: Job, parcels: Iterable[MatchParcel]) -> Iterator[MatchParcel]:
    partition = _Partition.of(parcels)
    match_rows(job, [placed.row for placed in partition.rows], partition.old_records, partition.groups)
    for number, rows in groupby(partition.rows, key=lambda placed: placed.batch):
        yield MatchParcel(partition.plan, number, pack(list(rows)), pack([]), {})
    for number, batch in partition.batches.items():
        yield MatchParcel(partition.plan, number, pack([]), pack([]), {number: batch})
    # Old records go back to their order too, in runs that are numbered after the batches.
    runs: dict[int, list[OldRecord]] = defaultdict(list)
    for old in partition.old_records:
        runs[partition.plan.batches + old.number // BATCH_ROWS].append(_without_entry(old) if old.is_named else old)
    for number, records in runs.items():
        yield MatchParcel(partition.plan, number, pack([]), pack(records), {})


def _without_entry(old: OldRecord) -> OldRecord:
    """Makes a record smaller to send, where it will only be counted."""
    return msgspec.structs.replace(old, entry=Entry("", [], "", "", []))


def restore_batch(job: Job, parcels: Iterable[MatchParcel]) -> Iterator[BatchSummary | Leftovers]:
    """The batch keeps its fingerprints, which are those of the input alone."""
    partition = _Partition.of(parcels)
    if partition.old_records:
        yield settle_leftovers(job, sorted(partition.old_records, key=lambda old: old.number))
        return
    rows = [placed.row for placed in partition.rows]
    if [batch.rows.total() for batch in partition.batches.values()] != [len(rows)]:
        raise ShardwrightError("the runner lost or repeated work while comparing rows. Run the command again.")
    (batch,) = partition.batches.values()
    name = job.work.save_rows(rows)
    save_split_facts(job, name, rows)
    yield replace(batch, name=name, rows=Counter(row.split for row in rows), cost=cost_by_split(rows))


@dataclass
class _Partition:
    plan: MatchPlan
    rows: list[PlacedRow] = field(default_factory=list)  # In the order of the input.
    old_records: list[OldRecord] = field(default_factory=list)
    batches: dict[int, BatchSummary] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    number: int = 0

    @classmethod
    def of(cls, parcels: Iterable[MatchParcel]) -> Self:
        all_parcels = list(parcels)
        partition = cls(all_parcels[0].plan, number=all_parcels[0].partition)
        for parcel in all_parcels:
            partition.rows += unpack(parcel.rows, list[PlacedRow])
            partition.old_records += unpack(parcel.old_records, list[OldRecord])
            partition.batches |= parcel.batches
            partition.groups |= parcel.groups
        partition.rows.sort(key=lambda placed: (placed.batch, placed.index))
        return partition

    def deal_by_name(self) -> Iterator[MatchParcel]:
        return self.deal(lambda row: scene_name(name_of(row)), lambda old: scene_name(old.entry.filename))

    def deal_by_group(self) -> Iterator[MatchParcel]:
        def group_of(identity: str) -> str:
            return self.groups.get(identity, identity)

        return self.deal(
            lambda row: group_of(row.match.identity) if row.match else row.key, lambda old: group_of(old.entry.content)
        )

    def deal(self, key_of_row: Callable[[Row], str], key_of_old: Callable[[OldRecord], str]) -> Iterator[MatchParcel]:
        dealt: dict[int, _Partition] = defaultdict(lambda: _Partition(self.plan))

        def partition_for(key: str) -> _Partition:
            return dealt[zlib.crc32(key.encode(errors="replace")) % self.plan.partitions]

        for placed in self.rows:
            partition_for(key_of_row(placed.row)).rows.append(placed)
        for old in self.old_records:
            partition_for(key_of_old(old)).old_records.append(old)
        for number, batch in self.batches.items():
            partition_for(str(number)).batches[number] = batch
        for identity, group in self.groups.items():
            partition_for(group).groups[identity] = group
        for number, partition in dealt.items():
            rows, old_records = pack(partition.rows), pack(partition.old_records)
            yield MatchParcel(self.plan, number, rows, old_records, partition.batches, groups=partition.groups)
