"""The steps of `ReadRows` and `SurveyRows`, one after another in this process, without Beam."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from ..core.job import Job
from .accounting.file_totals import add_up_files, find_remainder, scatter_files
from .elements import BatchGroup, MatchParcel
from .matching import partitions
from .reading import join_shuffle
from .reading.check import check_batch
from .reading.read import list_tasks, read_batches
from .running import Step, run_step
from .surveying.survey import survey_rows


def each(job: Job, step: Step, elements: Iterable[Any]) -> Iterator[Any]:
    return (output for element in elements for output in run_step(step, job, element))


def grouped(job: Job, step: Step, pairs: Iterable[tuple[object, Any]]) -> Iterator[Any]:
    by_key: dict[object, list[Any]] = {}
    for key, element in pairs:
        by_key.setdefault(key, []).append(element)
    return each(job, step, by_key.values())


def once(job: Job, step: Step, elements: Iterable[Any]) -> Iterator[Any]:
    return grouped(job, step, (("", element) for element in elements))


def _by_partition(job: Job, step: Step, parcels: Iterable[MatchParcel]) -> Iterator[Any]:
    return grouped(job, step, ((parcel.partition, parcel) for parcel in parcels))


def surveyed(job: Job) -> list[BatchGroup]:
    tasks: Iterable[Any] = list_tasks(job)
    if join_shuffle.needs_name_shuffle(job):
        tasks = each(job, join_shuffle.deal_names, tasks)
        tasks = grouped(job, join_shuffle.match_names, chain.from_iterable(map(join_shuffle.by_partition, tasks)))
        tasks = grouped(job, join_shuffle.complete_task, chain.from_iterable(map(join_shuffle.by_task, tasks)))
    batches = each(job, check_batch, each(job, read_batches, tasks))
    if job.scopes:
        scattered = (pair for batch in batches for pair in scatter_files(batch))
        batches = once(job, add_up_files, grouped(job, find_remainder, scattered))
    if job.needs_matching:
        batches = each(job, partitions.deal_by_name, once(job, partitions.start_matching, batches))
        batches = _by_partition(job, partitions.deal_by_content, batches)
        if job.options.similar:
            batches = _by_partition(job, partitions.deal_by_group, once(job, partitions.find_similar, batches))
        batches = _by_partition(job, partitions.restore_batch, _by_partition(job, partitions.deal_to_batches, batches))
    return list(once(job, survey_rows, batches))
