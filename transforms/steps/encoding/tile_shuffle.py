"""Shuffling tiles once they are encoded. Only their places are dealt out, and their bytes stay where they are."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec
import numpy as np

from ....common.tables import Table
from ...core.assign_splits import order_hash
from ...core.copies import Copy
from ...core.job import Job
from ...core.keys import signed, unsigned
from ..elements import EncodedPart, PartParcel
from ..ownership import survey_unless_finished
from .order import part_numbers


class _RankedCopy(msgspec.Struct):
    rank: int
    part: int  # Equal ranks are ordered by part, and then by their place in that.
    place: int
    copy: Copy


def needs_shuffling(job: Job) -> bool:
    return bool(job.options.tile) and not job.options.no_shuffle


def deal_records(job: Job, part: EncodedPart) -> Iterator[EncodedPart | PartParcel]:
    """The part goes on without its records, and still carries its totals and its rejects."""
    survey = survey_unless_finished(job, part.id.fingerprint)
    if survey is None:
        return
    yield replace(part, records=0, bytes=0)
    if not part.records:
        return
    copies = job.work.copies_in(job.work.load_receipt(part.receipt))
    names = zip(copies.values("entry.filename"), copies.values("entry.cells"), strict=True)
    ranks = np.array([signed(order_hash(job.options.seed, 0, f"{name} {cells}")) for name, cells in names])
    count = len(copies)
    ranked = Table.of_columns(
        _RankedCopy, count, rank=ranks, part=np.full(count, part.id.number), place=np.arange(count), copy=copies
    )
    for number, packed in ranked.dealt(part_numbers(ranks, survey.part_bits[part.id.split])):
        yield PartParcel(replace(part.id, number=number), packed)


def gather_records(job: Job, elements: Iterable[EncodedPart | PartParcel]) -> Iterator[EncodedPart]:
    parcels = []
    for element in elements:
        if isinstance(element, EncodedPart):
            yield element
        else:
            parcels.append(element)
    if not parcels or survey_unless_finished(job, parcels[0].id.fingerprint) is None:
        return
    ranked = Table.unpacked(_RankedCopy, (parcel.packed for parcel in parcels))
    order = np.lexsort((ranked.numbers("place"), ranked.numbers("part"), unsigned(ranked.numbers("rank"))))
    copies = ranked.take(order).inner("copy", Copy)
    size = int(copies.numbers("entry.length").sum())
    yield EncodedPart(parcels[0].id, job.work.save_listing(copies), len(copies), size)
