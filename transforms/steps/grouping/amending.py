"""Dealing the rows out a second time, where some must move to another split or leave."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ....common.tables import Table
from ...core.job import Job
from ...core.keys import Key, Keys, rows_of
from ...core.rows import Problem
from ...core.work_items import Survey
from ..elements import Bypass, EncodedPart, FoundDuplicates, GroupToAmend, PartId, PartParcel
from ..encoding.order import parcels_of, parts_by_split, surveyed_keys
from ..ownership import survey_unless_finished
from ..reading.keying import keys_of
from .leaks import check_few_enough


def start_amending(job: Job, elements: Iterable[EncodedPart | FoundDuplicates]) -> Iterator[GroupToAmend | Bypass]:
    everything = list(elements)
    found = [each for each in everything if isinstance(each, FoundDuplicates)]
    parts = [each for each in everything if isinstance(each, EncodedPart)]
    names = sorted(each.name for each in found if each.amended)
    if not names or survey_unless_finished(job, parts[0].id.fingerprint) is None:
        yield Bypass(everything)
        return
    if with_leaks := sorted(each.name for each in found if each.training_leaks):
        leaks, rows = sum(each.training_leaks for each in found), sum(each.training_rows for each in found)
        check_few_enough(job.work.load_amendments(with_leaks[0]).leaks[0], leaks, rows)
    made = {part.id.name: part.made for part in parts if part.made}
    yield from (GroupToAmend(group, names, made) for group in job.work.load_groups(parts[0].id.fingerprint))


def deal_amended(job: Job, task: GroupToAmend) -> Iterator[PartParcel]:
    survey = survey_unless_finished(job, task.group.fingerprint)
    if survey is None:
        return
    amendments = list(map(job.work.load_amendments, task.amendments))
    moves = {number: split for each in amendments for number, split in each.moves.items()}
    reasons = {leak.file.number: leak.reason for each in amendments for leak in each.leaks}
    keys = surveyed_keys(job, survey, task.group)
    numbers, splits, receipts = keys.values("number"), keys.values("split"), _first_receipts(job, survey, task, keys)
    for index, number in enumerate(numbers):
        if number in moves:
            splits[index] = moves[number]
            if job.options.map_image:  # The function may read the split.
                receipts[index] = ""
    keys = keys.replaced(split=splits, encoded_in=receipts)
    is_leak = np.array([number in reasons for number in numbers])
    leaking = keys.where(is_leak)
    rows = rows_of(leaking)
    for row, number in zip(rows, leaking.values("number"), strict=True):
        row.problem = Problem(reasons[number], row.files[0].name if row.files else "", dropped=True)
    for parcel in parcels_of(job, survey, Table.joined(Key, [keys.where(~is_leak), keys_of(job, rows, leaking)])):
        yield replace(parcel, is_amended=True)


def _first_receipts(job: Job, survey: Survey, task: GroupToAmend, keys: Keys) -> list[str]:
    receipts = np.full(len(keys), "", object)
    for split, indexes, parts in parts_by_split(job, survey, keys):
        by_number = {
            each: task.made.get(PartId(survey.fingerprint, split, each).name, "") for each in set(parts.tolist())
        }
        receipts[indexes] = [by_number[number] for number in parts.tolist()]
    return list(receipts)
