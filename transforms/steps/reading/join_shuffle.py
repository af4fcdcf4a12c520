"""Joining by name on many workers.

The names of the images and the entries of each join meet in partitions, by their stem. What each image found there goes
back to the task that reads its row. A last task gets whatever matched no image.
"""

import pickle
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ...core import names
from ...core.inputs import ReadTask
from ...core.job import Job
from ...core.notes import Note
from ...core.rows import Problem
from ...core.source import ImageName, Join, JoinEntry, Matcher, Named, SourceRow
from ..elements import Joined, JoinTask, NameParcel, NumberedTask

PARTITIONS = 64
LEFTOVERS = ReadTask(input=-1)
_EARLIER_PROBLEM = Problem(Message.of(""))  # A stand-in for whatever was wrong with a row before the join.


class ImageToMatch(NamedTuple):
    place: int  # Among the rows of its task.
    image: ImageName
    split: str
    is_bad: bool


def needs_name_shuffle(job: Job) -> bool:
    """A join by position needs one reader, and a small input is quicker with one."""
    return bool(job.joins) and all(join.by_name for join in job.joins) and not job.overview.is_small


def _partition_of(stem: str) -> int:
    return zlib.crc32(names.composed(stem).encode(errors="replace")) % PARTITIONS


def deal_names(job: Job, task: NumberedTask | JoinTask) -> Iterator[NumberedTask | NameParcel]:
    if isinstance(task, JoinTask):
        entries: dict[int, list[JoinEntry]] = defaultdict(list)
        for entry in job.joins[task.join].entries(task.piece):
            entries[_partition_of(entry.stem) if isinstance(entry, Named) else 0].append(entry)
        for partition, some_entries in entries.items():
            yield NameParcel(task.join, partition, task.number, entries=pickle.dumps(some_entries))
        return
    yield task
    if not isinstance(task.task, ReadTask) or task.task.piece is None or not job.inputs[task.task.input].joins:
        return
    source = job.inputs[task.task.input]
    joins = [job.joins[number] for number in source.joins]
    rows = (item for item in source.source.read(task.task.piece) if isinstance(item, SourceRow))
    named = ((row, image) for row in rows if (image := source.image_of(row, joins)))
    parcels: dict[tuple[int, int], list[ImageToMatch]] = defaultdict(list)
    for place, (row, image) in enumerate(named):
        for number, join in zip(source.joins, joins, strict=True):
            to_match = ImageToMatch(place, image, row.split, bool(row.problem))
            parcels[number, _partition_of(join.stem_of(image))].append(to_match)
    for (number, partition), images in parcels.items():
        yield NameParcel(number, partition, task.number, images=pickle.dumps(images))


def by_partition(element: NumberedTask | NameParcel) -> list[tuple[object, NumberedTask | NameParcel]]:
    return [("tasks" if isinstance(element, NumberedTask) else (element.join, element.partition), element)]


def match_names(job: Job, elements: Iterable[NumberedTask | NameParcel]) -> Iterator[NumberedTask | Joined]:
    parcels = []
    for element in elements:
        if isinstance(element, NumberedTask):
            yield element
        else:
            parcels.append(element)
    if not parcels:
        return
    parcels.sort(key=lambda parcel: parcel.task)
    number = parcels[0].join
    entries = (entry for parcel in parcels if parcel.entries for entry in pickle.loads(parcel.entries))
    matcher = job.joins[number].matcher(entries)
    images_by_task: dict[int, list[ImageToMatch]] = {
        parcel.task: pickle.loads(parcel.images) for parcel in parcels if parcel.images
    }
    for images in images_by_task.values():
        for each in images:
            matcher.look_ahead(each.image)
    for task, images in images_by_task.items():
        rows = []
        for each in images:
            empty_row = SourceRow(None, {}, _EARLIER_PROBLEM if each.is_bad else None, each.split)
            rows.append(((each.place, each.image.path), matcher.attach(empty_row, each.image)))
        yield Joined(task, number, pickle.dumps(rows))
    is_listed = all(each.info.is_listing for each in job.inputs if number in each.joins)
    yield Joined(LEFTOVERS.input, number, pickle.dumps(list(matcher.finish(is_listed))), parcels[0].partition)


def by_task(element: NumberedTask | Joined) -> list[tuple[int, NumberedTask | Joined]]:
    if isinstance(element, Joined):
        return [(element.task, element)]
    return [(LEFTOVERS.input if element.task == LEFTOVERS else element.number, element)]


def complete_task(job: Job, elements: Iterable[NumberedTask | Joined]) -> Iterator[NumberedTask]:
    everything = list(elements)
    joined = [each for each in everything if isinstance(each, Joined)]
    yield from (replace(each, joined=joined) for each in everything if isinstance(each, NumberedTask))


def joined_rows(job: Job, task: ReadTask, joined: Sequence[Joined]) -> Iterator[tuple[int, SourceRow | Note]]:
    """Rows and notes, each with the number of its input."""
    if task.piece is None:
        for each in sorted(joined, key=lambda each: (each.join, each.partition)):
            last_taker = max(number for number, source in enumerate(job.inputs) if each.join in source.joins)
            yield from ((last_taker, item) for item in pickle.loads(each.rows))
        return
    source = job.inputs[task.input]
    matchers = [
        _Matched(job.joins[number], [each for each in joined if each.join == number]) for number in source.joins
    ]
    yield from ((task.input, item) for item in source.read(task.piece, matchers))


class _Matched(Matcher):
    """It hands out, row by row, what the partitions have found."""

    def __init__(self, join: Join, joined: Iterable[Joined]) -> None:
        self.join, self._places = join, count()
        self._found = {key: row for each in joined for key, row in pickle.loads(each.rows)}

    def attach(self, row: SourceRow, image: ImageName) -> SourceRow:
        found = self._found.get((next(self._places), image.path))
        if found is None:
            raise ShardwrightError(
                "the input changed, or the runner lost work, during the join. Run the command again."
            )
        row.cells.update(found.cells)
        is_new_problem = found.problem and found.problem.reason != _EARLIER_PROBLEM.reason
        return row._replace(problem=found.problem if is_new_problem else row.problem, opened=row.opened + found.opened)

    def finish(self, listed: bool) -> Iterator[SourceRow | Note]:
        return iter(())
