"""The global shuffle. A row goes to a part by the first bits of its hash, so the parts in turn are the whole order."""

from collections.abc import Iterator

import msgspec

from ...core.assign_splits import HASH_BITS, order_hash
from ...core.job import Job
from ...core.rows import Row, deserialise, pack, serialise, unpack
from ..elements import BatchGroup, EncodedPart, Part, PartId, RecordParcel
from ..ownership import survey_unless_finished
from ..surveying.stratify import with_splits


class RankedRow(msgspec.Struct, array_like=True):
    rank: int  # Its hash, or 0 when rows are not shuffled.
    number: int  # Its place in the whole input.
    row: bytes  # It is serialised at once, because a group of rows would take much more memory as objects.


def deal_rows(job: Job, group: BatchGroup) -> Iterator[Part]:
    """Makes a parcel of these batches' rows for each part. The runner then brings the parcels of one part together."""
    survey = survey_unless_finished(job, group.fingerprint)
    if survey is None:
        return
    options = job.options
    rows = (row for name in group.batch_names for row in job.work.load_rows(name))
    parcels: dict[tuple[str, int], list[RankedRow]] = {}
    for number, row in enumerate(with_splits(job, rows, group.splits, survey.split_spellings), group.first_row):
        if not survey.keeps_source_ids and row.objects:
            row.objects.source_id = survey.first_source_id + number
        # The tiles of a scene share its key, and stay in one part, so that it is decoded once.
        if options.no_shuffle:
            rank, part_number = 0, (number - row.tiling.number if row.tiling else number) // survey.part_rows
        else:
            rank = order_hash(options.seed, row.repeat, row.key)
            part_number = rank >> (HASH_BITS - survey.part_bits[row.split])
        parcels.setdefault((row.split, part_number), []).append(RankedRow(rank, number, serialise(row)))
    for (split, part_number), parcel in parcels.items():
        yield Part(PartId(group.fingerprint, split, part_number), [pack(parcel)])


def by_part(parcel: Part | EncodedPart | RecordParcel) -> list[tuple[str, object]]:
    return [(parcel.id.name, parcel)]


def rows_in_order(part: Part) -> list[Row]:
    ranked = [item for packed in part.packed_rows for item in unpack(packed, list[RankedRow])]
    ranked.sort(key=lambda item: (item.rank, item.number))
    return [deserialise(item.row, Row) for item in ranked]
