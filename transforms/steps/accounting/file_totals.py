"""Proving that every file under an input was read, or is clutter, or is listed in passed_over.csv.

No format says what it left out. What is there is compared with what was read, so none can forget to.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....records import rejected
from ....records.manifest import PassedOver
from ...core import names
from ...core.job import Job
from ...core.notes import CountedNotes
from ...core.rows import digest_of, unpack
from ...core.work_items import PassedOverFiles
from ..elements import BatchSummary, FileNames
from .file_names import FolderNames

_MOST_SORTED = 200_000  # Files beyond this are listed partition by partition, so that memory stays bounded.
_IMAGES = Message.warning(
    "images-passed-over", "{count:image is|images are} not read", "check the list in passed_over.csv"
)
_ANNOTATIONS = Message.warning(
    "annotations-passed-over",
    "annotation or data {count:file is|files are} not read",
    "check the list in passed_over.csv",
)
_OTHERS = Message.note(
    "files-passed-over", "other {count:file is|files are} passed over", "see the list in passed_over.csv"
)
_TOPICS = (_IMAGES, _ANNOTATIONS, _OTHERS)


@dataclass(frozen=True)
class Remainder:
    """The files of one partition that were not read."""

    received: int  # How many `FileNames` were compared.
    saved_as: str
    counts: dict[str, int]  # By the code of a topic.
    examples: dict[str, list[str]]
    hash_sum: int  # Of the images and annotations. A sum does not depend on the partitions.


def scatter_files(summary: BatchSummary) -> Iterator[tuple[object, BatchSummary | FileNames]]:
    yield "batches", replace(summary, files=(), files_sent=len(summary.files))
    yield from ((each.partition, each) for each in summary.files)


def find_remainder(job: Job, elements: Iterable[object]) -> Iterator[object]:
    """Gives a `Remainder` for a partition's `FileNames`. Any other element only passes through."""
    by_folder: dict[str, list[FolderNames]] = defaultdict(list)
    received = 0
    for element in elements:
        if not isinstance(element, FileNames):
            yield element
            continue
        received += 1
        for each in unpack(element.packed, list[FolderNames]):
            by_folder[each.folder].append(each)
    if not received:
        return
    unread = sorted(file for some in by_folder.values() for file in _unread(some))
    by_topic: dict[str, list[str]] = defaultdict(list)
    hash_sum = 0
    for _, path in unread:
        topic = _topic_of(path)
        by_topic[topic.code].append(path)
        if topic is not _OTHERS:
            hash_sum += int(digest_of(path), 16)
    yield Remainder(
        received=received,
        saved_as=job.work.save_passed_over(unread) if unread and job.output else "",
        counts={code: len(paths) for code, paths in by_topic.items()},
        examples={code: sorted(paths)[: CountedNotes.EXAMPLES_KEPT] for code, paths in by_topic.items()},
        hash_sum=hash_sum,
    )


def _unread(of_one_folder: Sequence[FolderNames]) -> Iterator[tuple[str, str]]:
    read = {name for each in of_one_folder if not each.input for name in each.joined.split("/")}
    listings = sorted((each for each in of_one_folder if each.input), key=lambda each: (each.input, each.inside))
    unread = {name: each for each in reversed(listings) for name in set(each.joined.split("/")) - read}
    if unread:
        # Some file systems find a file under another spelling of its name than the one that they list.
        read.difference_update(name for each in listings for name in each.joined.split("/"))
        respelt = set(map(_any_spelling, read))
        yield from (
            (each.input, each.inside + name) for name, each in unread.items() if _any_spelling(name) not in respelt
        )


def _any_spelling(name: str) -> str:
    return names.composed(name).casefold()


def _topic_of(path: str) -> Message:
    if names.is_visible_image(path):
        return _IMAGES
    return _ANNOTATIONS if names.may_hold_annotations(path) else _OTHERS


def add_up_files(job: Job, elements: Iterable[BatchSummary | Remainder]) -> Iterator[BatchSummary]:
    """Gives the batches back, the first of them with the files that were passed over."""
    everything = list(elements)
    batches = sorted((each for each in everything if isinstance(each, BatchSummary)), key=lambda batch: batch.id)
    remainders = [each for each in everything if isinstance(each, Remainder)]
    if not batches or sum(batch.files_sent for batch in batches) != sum(each.received for each in remainders):
        raise ShardwrightError("the runner lost or repeated work while accounting for files. Run the command again.")
    hash_sum = sum(each.hash_sum for each in remainders)
    totals = PassedOver(
        sum(sum(each.counts.values()) for each in remainders), digest_of(str(hash_sum)) if hash_sum else ""
    )
    lists = sorted(each.saved_as for each in remainders if each.saved_as)
    yield replace(batches[0], passed_over=PassedOverFiles(totals, tuple(lists), tuple(notes_on(remainders))))
    yield from batches[1:]


def notes_on(remainders: Sequence[Remainder]) -> list[Message]:
    notes = CountedNotes()
    for topic in _TOPICS:
        if count := sum(each.counts.get(topic.code, 0) for each in remainders):
            notes.add_many(
                topic, count, sorted(path for each in remainders for path in each.examples.get(topic.code, ()))
            )
    return notes.messages()


def passed_over_lines(job: Job, passed_over: PassedOverFiles) -> Iterator[bytes]:
    yield rejected.lines([("source", "file")])
    waiting: list[tuple[str, str]] = []
    input_name = cache(job.private.input_name)
    for name in passed_over.lists:
        waiting += ((input_name(source), file) for source, file in job.work.load_passed_over(name))
        if len(waiting) > _MOST_SORTED:
            yield rejected.lines(sorted(waiting))
            waiting = []
    yield rejected.lines(sorted(waiting))
