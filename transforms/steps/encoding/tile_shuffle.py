"""Shuffling tiles once they are encoded. Only their places are dealt out, and their bytes stay where they are."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from ....records import catalogue
from ...core.assign_splits import HASH_BITS, order_hash
from ...core.job import Job
from ...core.rows import digest_of, pack, unpack
from ...core.work_items import Receipt
from ..elements import EncodedPart, PartId, RecordParcel
from ..ownership import survey_unless_finished


class RankedRecord(NamedTuple):
    rank: int
    part: int  # Equal ranks are ordered by part, and then by offset.
    offset: int
    frames_file: str
    length: int
    entry: bytes


def needs_shuffling(job: Job) -> bool:
    return bool(job.options.tile) and not job.options.no_shuffle


def deal_records(job: Job, part: EncodedPart) -> Iterator[EncodedPart | RecordParcel]:
    """The part goes on without its records, and still carries its totals and its rejects."""
    survey = survey_unless_finished(job, part.id.fingerprint)
    if survey is None:
        return
    receipt = job.work.load_receipt(part.receipt)
    lines, lengths = receipt.entries.splitlines(keepends=True), receipt.frame_lengths
    parcels: dict[int, list[RankedRecord]] = {}
    for entry, line, length, end in zip(
        catalogue.from_lines(receipt.entries), lines, lengths, accumulate(lengths), strict=True
    ):
        rank = order_hash(job.options.seed, 0, f"{entry.filename} {entry.cells}")
        record = RankedRecord(rank, part.id.number, end - length, receipt.frames_file, length, line)
        parcels.setdefault(rank >> (HASH_BITS - survey.part_bits[part.id.split]), []).append(record)
    yield replace(part, records=0, bytes=0)
    for number, parcel in parcels.items():
        yield RecordParcel(PartId(part.id.fingerprint, part.id.split, number), pack(parcel))


def gather_records(job: Job, elements: Iterable[EncodedPart | RecordParcel]) -> Iterator[EncodedPart]:
    records: list[RankedRecord] = []
    for element in elements:
        part_id = element.id
        if isinstance(element, EncodedPart):
            yield element
        else:
            records += unpack(element.packed, list[RankedRecord])
    if not records or survey_unless_finished(job, part_id.fingerprint) is None:
        return
    records.sort()
    receipt = Receipt(
        frames_file="",
        frame_lengths=[record.length for record in records],
        entries=b"".join(record.entry for record in records),
        places=[(job.work.frames_path(record.frames_file), record.offset) for record in records],
    )
    name = digest_of(receipt)
    job.work.save_receipt(name, receipt)
    yield EncodedPart(part_id, name, len(records), sum(receipt.frame_lengths))
