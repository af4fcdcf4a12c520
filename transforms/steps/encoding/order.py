"""The global shuffle. A row goes to a part by the first bits of its hash, so the parts in turn are the whole order."""

from collections.abc import Iterable, Iterator

import numpy as np

from ....common.tables import Numbers, Table
from ...core.assign_splits import HASH_BITS
from ...core.job import Job
from ...core.keys import Key, Keys, unsigned
from ...core.work_items import Survey
from ..elements import BatchGroup, EncodedPart, PartId, PartParcel
from ..ownership import survey_unless_finished
from ..surveying.stratify import with_splits


def deal_rows(job: Job, group: BatchGroup) -> Iterator[PartParcel]:
    """Makes a parcel of these batches' keys for each part. The runner then brings the parcels of one part together."""
    survey = survey_unless_finished(job, group.fingerprint)
    if survey is None:
        return
    keys = surveyed_keys(job, survey, group)
    splits = keys.values("split")
    for split in dict.fromkeys(splits):
        some = keys.where(np.array([each == split for each in splits]))
        if job.options.no_shuffle:
            # The tiles of a scene stay in one part, so that it is decoded once. In a shuffle, they share their rank.
            parts = np.maximum(some.numbers("number") - some.numbers("tile_number"), 0) // survey.part_rows
        else:
            parts = part_numbers(some.numbers("rank"), survey.part_bits[split])
        for number, packed in some.dealt(parts):
            yield PartParcel(PartId(group.fingerprint, split, number), packed)


def surveyed_keys(job: Job, survey: Survey, group: BatchGroup) -> Keys:
    """The keys, with the splits and the ids of images that the survey has settled."""
    keys = Table.joined(Key, with_splits(job, group.batches, group.splits, survey.split_spellings))
    if job.has_boxes and not survey.keeps_source_ids:
        return keys.replaced(source_id=keys.numbers("number") + survey.first_source_id)
    return keys


def part_numbers(ranks: Numbers, bits: int) -> Numbers:
    return unsigned(ranks) >> np.uint64(HASH_BITS - bits) if bits else np.zeros(len(ranks), int)


def by_part(parcel: PartParcel | EncodedPart) -> list[tuple[str, object]]:
    return [(parcel.id.name, parcel)]


def keys_in_order(parcels: Iterable[PartParcel]) -> Keys:
    keys = Table.unpacked(Key, (parcel.packed for parcel in parcels))
    return keys.take(np.lexsort((keys.numbers("number"), unsigned(keys.numbers("rank")))))
