"""The steps that bring the key of each row together with its old record and its copies.

They meet twice: by name, where an unchanged row is known without being opened, and then by content.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ....common import storage
from ....common.errors import ShardwrightError
from ....common.tables import Numbers, Table
from ...core.job import Job
from ...core.keys import Key, Keys, match_with, rows_of
from ...core.rows import OldRecord, Row, RowContent, pack, unpack
from .. import progress
from ..elements import BatchSummary, BatchToMatch, MatchedRows, MatchParcel, MatchPlan, ShardToMatch
from ..reading.check import check_all_arrived
from ..reading.keying import keys_of, saved
from ..recording.loading import load_ahead, read_file
from .leftovers import settle_unmatched
from .look_search import find_groups
from .lookalikes import add_looks
from .old_records import find_old_dataset, old_records
from .pairing import OldNames, identify, match_rows
from .up_to_date import clear_up, input_fingerprint, is_up_to_date, settle

_ROWS_IN_A_PARTITION = 20_000
_BYTES_IN_A_PARTITION = 2_000_000_000
_FEWEST_PARTITIONS = 16  # Smaller inputs should still spread over the cores.
_FEWEST_ROWS_IN_A_PARTITION = 100

Element = MatchParcel | BatchSummary  # The summaries only pass through, on their way to the survey.


def start_matching(job: Job, summaries: Iterable[BatchSummary]) -> Iterator[BatchToMatch | ShardToMatch]:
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
    input_rows = sum(batch.rows.total() for batch in batches)
    rows = max(input_rows, old.manifest.rows.written if old else 0)
    partitions = max(
        rows // _ROWS_IN_A_PARTITION + 1,
        min(sum(batch.cost.total() for batch in batches) // _BYTES_IN_A_PARTITION, rows),
        min(rows // _FEWEST_ROWS_IN_A_PARTITION, _FEWEST_PARTITIONS),
    )
    plan, first_row = MatchPlan(partitions, bool(old and old.by_pixels), input_rows), 0
    for number, batch in enumerate(batches):
        yield BatchToMatch(plan, number, batch, first_row)
        first_row += batch.rows.total()
    if old:
        shards = [(name, shard) for name, split in old.manifest.splits.items() for shard in split.shards]
        first_record = 0
        for number, (split, shard) in enumerate(shards, len(batches)):
            yield ShardToMatch(plan, number, first_record, split, shard)
            first_record += shard.records
        if old.manifest.removed:
            yield ShardToMatch(plan, len(batches) + len(shards), first_record)


def deal_by_name(job: Job, task: BatchToMatch | ShardToMatch) -> Iterator[Element]:
    plan = task.plan
    if isinstance(task, ShardToMatch):
        for old in old_records(job, task):
            for partition, packed in old.dealt(old.numbers("name_hash") % plan.partitions):
                yield MatchParcel(plan, partition, old_records=packed)
        return
    yield task.batch
    keys = job.work.load_keys(task.batch.name)
    keys = keys.replaced(number=keys.numbers("number") + task.first_row)
    for partition, packed in keys.dealt(keys.numbers("name_hash") % plan.partitions):
        yield MatchParcel(plan, partition, keys=packed)


def by_partition(element: Element) -> list[tuple[object, Element]]:
    return [(element.partition if isinstance(element, MatchParcel) else "batches", element)]


def deal_by_content(job: Job, elements: Iterable[Element]) -> Iterator[Element]:
    batches, parcels = _sorted_out(elements)
    yield from batches
    if not parcels:
        return
    partition = _Partition.of(parcels)
    looks = _identify(job, partition)
    progress.count(rows_compared=len(partition.keys))
    if job.matches_by_look:
        yield MatchParcel(
            partition.plan, partition.number, partition.keys.packed(), partition.old.packed(), pack(looks)
        )
    else:
        yield from partition.dealt_by_group()


def _identify(job: Job, partition: "_Partition") -> dict[str, str]:
    """Gives each good row its identity. Where rows are matched by look, it returns the look of each identity."""
    keys, old = partition.keys, partition.old
    identity_by_hash = dict(zip(old.values("copy.entry.row_hash"), old.values("copy.entry.content"), strict=True))
    keys = keys.replaced(identity=[identity_by_hash.get(row_hash, "") for row_hash in keys.values("row_hash")])
    names, old_names = keys.numbers("name_hash"), old.numbers("name_hash")
    # An image that comes back must be struck off removed.csv, and a search for lookalikes needs every look.
    must_open = _is_empty(keys.values("identity")) | np.isin(names, old_names[_is_empty(old.values("copy.path"))])
    must_open = (must_open | job.matches_by_look) & ~keys.numbers("is_bad")
    is_namesake = np.isin(old_names, names[must_open]) | job.matches_by_look
    opened = keys.where(must_open)
    rows, namesakes = rows_of(opened), old.where(is_namesake).lines()
    by_name = OldNames(namesakes)

    def match_of(row: Row) -> RowContent:
        return identify(job, row, by_name, partition.plan.by_pixels, read_file)

    for row, match in zip(rows, load_ahead(rows, match_of), strict=True):
        row.match = match
    if job.matches_by_look:
        add_looks(job, rows, namesakes)
    changed = keys_of(job, rows, opened)
    partition.keys = Table.joined(Key, [keys.where(~must_open), changed])
    partition.old = old.replaced(is_named=_named(old, is_namesake, namesakes))
    looks = {record.entry.content: record.entry.look for record in namesakes}
    return looks | {row.match.identity: row.match.look for row in rows if row.match}


def find_similar(job: Job, elements: Iterable[Element]) -> Iterator[Element]:
    """Tells each partition the groups of its images. The keys stay packed."""
    batches, parcels = _sorted_out(elements)
    yield from batches
    looks: dict[str, str] = {}
    for parcel in sorted(parcels, key=lambda parcel: parcel.partition):
        looks |= {identity: look for identity, look in unpack(parcel.looks, dict[str, str]).items() if look}
    groups = find_groups(looks)
    for parcel in parcels:
        own = {identity: groups[identity] for identity in unpack(parcel.looks, dict[str, str]) if identity in groups}
        yield replace(parcel, looks=b"", groups=own)


def deal_by_group(job: Job, elements: Iterable[Element]) -> Iterator[Element]:
    batches, parcels = _sorted_out(elements)
    yield from batches
    if parcels:
        yield from _Partition.of(parcels).dealt_by_group()


def pair_rows(job: Job, elements: Iterable[Element]) -> Iterator[BatchSummary | MatchedRows]:
    batches, parcels = _sorted_out(elements)
    yield from batches
    if not parcels:
        return
    partition = _Partition.of(parcels)
    keys, old = partition.keys, partition.old
    old_indexes = _plain_pairs(job, keys, old)
    is_paired, is_bad = old_indexes >= 0, keys.numbers("is_bad")
    paired = _with_old_records(job, keys.where(is_paired), old.take(old_indexes[is_paired]))

    # The others are new, changed, or one of several copies. Only they and their old records are opened.
    others = keys.where(~is_paired & ~is_bad)
    wanted = set(map(partition.group_of, others.values("identity")))
    is_wanted = np.array([partition.group_of(each) in wanted for each in old.values("copy.entry.content")], bool)
    rows, records = rows_of(others), old.where(is_wanted).lines()
    record_by_hash = {record.entry.row_hash: record for record in records}
    for row, row_hash in zip(rows, others.values("row_hash"), strict=True):
        if row.match is None:
            known = match_with(record_by_hash[row_hash])
            row.match = RowContent(known.contents, known.identity)
    match_rows(job, rows, records, partition.groups)

    others = keys_of(job, rows, others)
    matched = saved(job, Table.joined(Key, [paired, others, keys.where(is_bad)]))
    is_named = _named(old, is_wanted, records)
    is_named[old_indexes[is_paired]] = True
    yield MatchedRows(partition.number, matched, settle_unmatched(job, old, is_named, partition.plan.rows))


def _plain_pairs(job: Job, keys: Keys, old: Table[OldRecord]) -> Numbers:
    """For each row, the index of the old record that was made from it, or -1. Neither may have a copy."""
    if job.matches_by_look:
        return np.full(len(keys), -1)
    identities, old_identities = keys.values("identity"), old.values("copy.entry.content")
    appearances = Counter(identities + old_identities)
    index_by_hash = {row_hash: index for index, row_hash in enumerate(old.values("copy.entry.row_hash"))}
    pairs = zip(keys.values("row_hash"), identities, strict=True)
    indexes = [index_by_hash.get(row_hash, -1) if appearances[identity] == 2 else -1 for row_hash, identity in pairs]
    return np.where(keys.numbers("is_bad"), -1, np.array(indexes, np.int64))


def _with_old_records(job: Job, keys: Keys, old: Table[OldRecord]) -> Keys:
    shares, splits, old_splits = dict(job.options.split), keys.values("split"), old.values("split")
    goes_back = keys.numbers("is_divided") & np.array([split in shares for split in old_splits], bool)
    for index in np.flatnonzero(goes_back).tolist():
        splits[index] = old_splits[index]
    return keys.replaced(
        old=old.in_lists(np.ones(len(old), int)),
        split=splits,
        keeps_old_split=goes_back,
        is_old=np.ones(len(old), bool),
    )


def _named(old: Table[OldRecord], is_opened: Numbers, opened: Sequence[OldRecord]) -> Numbers:
    is_named = old.numbers("is_named").copy()
    is_named[is_opened] = [record.is_named for record in opened]
    return is_named


def _is_empty(texts: Sequence[str]) -> Numbers:
    return np.array([not text for text in texts], bool)


def _sorted_out(elements: Iterable[Element]) -> tuple[list[BatchSummary], list[MatchParcel]]:
    everything = list(elements)
    batches = [each for each in everything if isinstance(each, BatchSummary)]
    return batches, [each for each in everything if isinstance(each, MatchParcel)]


@dataclass
class _Partition:
    plan: MatchPlan
    number: int
    keys: Keys  # In the order of the input.
    old: Table[OldRecord]  # In the order of the old dataset.
    groups: Mapping[str, str]

    @classmethod
    def of(cls, parcels: Sequence[MatchParcel]) -> Self:
        keys = Table.unpacked(Key, (parcel.keys for parcel in parcels if parcel.keys))
        old = Table.unpacked(OldRecord, (parcel.old_records for parcel in parcels if parcel.old_records))
        return cls(
            parcels[0].plan,
            parcels[0].partition,
            keys.take(np.argsort(keys.numbers("number"))),
            old.take(np.argsort(old.numbers("number"))),
            groups={identity: group for parcel in parcels for identity, group in parcel.groups.items()},
        )

    def group_of(self, identity: str) -> str:
        return self.groups.get(identity, identity)

    def dealt_by_group(self) -> Iterator[MatchParcel]:
        def partition_of(identity: str) -> int:
            """A bad row has no identity, and stays where it is."""
            return zlib.crc32(self.group_of(identity).encode()) % self.plan.partitions if identity else self.number

        def dealt(table: Keys | Table[OldRecord], column: str) -> dict[int, bytes]:
            return dict(table.dealt(np.array(list(map(partition_of, table.values(column))), np.int64)))

        keys, old = dealt(self.keys, "identity"), dealt(self.old, "copy.entry.content")
        groups: dict[int, dict[str, str]] = {}
        for identity, group in self.groups.items():
            groups.setdefault(partition_of(identity), {})[identity] = group
        for number in sorted({*keys, *old}):
            yield MatchParcel(
                self.plan, number, keys.get(number, b""), old.get(number, b""), b"", groups.get(number, {})
            )
