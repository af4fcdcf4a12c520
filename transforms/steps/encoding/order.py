"""The global shuffle. A row goes to a part by the first bits of its hash, so the parts in turn are the whole order."""

from collections.abc import Iterable, Iterator

import numpy as np

from ....common.tables import Numbers, Table
from ...core.assign_splits import HASH_BITS
from ...core.job import Job
from ...core.keys import Key, Keys, unsigned
from ...core.work_items import BatchGroup, Survey
from ..elements import EncodedPart, PartId, PartParcel
from ..ownership import survey_unless_finished
from ..surveying.stratify import with_splits


def deal_rows(job: Job, group: BatchGroup) -> Iterator[PartParcel]:
    """Makes a parcel of these batches' keys for each part. The runner then brings the parcels of one part together."""
    survey = survey_unless_finished(job, group.fingerprint)
    if survey is None:
        return
    yield from parcels_of(job, survey, surveyed_keys(job, survey, group))


def parcels_of(job: Job, survey: Survey, keys: Keys) -> Iterator[PartParcel]:
    for split, indexes, parts in parts_by_split(job, survey, keys):
        for number, packed in keys.take(indexes).dealt(parts):
            yield PartParcel(PartId(survey.fingerprint, split, number), packed)


def parts_by_split(job: Job, survey: Survey, keys: Keys) -> Iterator[tuple[str, Numbers, Numbers]]:
    """Gives each split with the indexes of its keys, and the number of each one's part."""
    splits = keys.values("split")
    for split in dict.fromkeys(splits):
        indexes = np.flatnonzero([each == split for each in splits])
        if job.options.no_shuffle:
            # The tiles of a scene stay in one part, so that it is decoded once. In a shuffle, they share their rank.
            parts = np.maximum(keys.numbers("number") - keys.numbers("tile_number"), 0)[indexes] // survey.part_rows
        else:
            parts = part_numbers(keys.numbers("rank")[indexes], survey.part_bits[split])
        yield split, indexes, parts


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
