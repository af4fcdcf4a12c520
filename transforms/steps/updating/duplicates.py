"""Finding files of identical content. Records are dealt into buckets by a hash, so that all copies meet in one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import msgspec

from ....common.errors import ShardwrightError
from ....records import duplicates, rejected
from ....records.catalogue import Entry
from ....records.duplicates import Duplicate
from ....records.manifest import DUPLICATES, Duplicates
from ...core.job import Job
from ...core.rows import pack, unpack
from ..elements import Copies, EncodedPart, FoundDuplicates
from ..ownership import survey_unless_finished

_YES_OR_NO = {True: "yes", False: "no"}


class Copy(msgspec.Struct, array_like=True):
    content: str
    split: str
    name: str
    stamp: str  # Rows that name one file on purpose share it.
    labels: list[str]
    is_kept: bool


def deal_copies(split: str, written: Sequence[Entry], dropped: Sequence[Entry], buckets: int) -> dict[int, bytes]:
    by_bucket: dict[int, list[Copy]] = {}
    for entries, is_kept in ((written, True), (dropped, False)):
        for entry in entries:
            stamp = entry.files[0].stamp if entry.files else ""
            copy = Copy(entry.content, split, entry.filename, stamp, entry.labels, is_kept)
            by_bucket.setdefault(int(entry.content[:8], 16) % buckets, []).append(copy)
    return {bucket: pack(copies) for bucket, copies in by_bucket.items()}


def scatter(part: EncodedPart) -> Iterator[tuple[int, EncodedPart | Copies]]:
    """The part's totals go along with one of the buckets, because the graph has no branches."""
    # A part without records has no bucket of its own, and any will do.
    yield next(iter(part.copies), 0), replace(part, copies={})
    for bucket, packed in part.copies.items():
        yield bucket, Copies(part.id.fingerprint, bucket, packed)


def find_duplicates(job: Job, bucket: Iterable[EncodedPart | Copies]) -> Iterator[EncodedPart | FoundDuplicates]:
    last_share, records, dropped = None, 0, 0
    by_content: dict[str, list[Copy]] = {}
    for element in bucket:
        if isinstance(element, EncodedPart):
            yield element
            continue
        last_share = element
        for copy in unpack(element.packed, list[Copy]):
            records += copy.is_kept
            dropped += not copy.is_kept
            if copy.stamp:
                by_content.setdefault(copy.content, []).append(copy)
    if last_share is None or survey_unless_finished(job, last_share.fingerprint) is None:
        return
    name = f"{last_share.fingerprint}-{last_share.bucket:06d}"
    counts: Counter[str] = +Counter(dropped=dropped)
    lines: list[Duplicate] = []
    for content in sorted(content for content, copies in by_content.items() if len(copies) > 1):
        lines += _describe(job, by_content[content], counts)
    if counts:
        job.work.save_duplicates(name, rejected.lines(lines))
    yield FoundDuplicates(name, records, counts)


def _describe(job: Job, copies: Sequence[Copy], counts: Counter[str]) -> list[Duplicate]:
    """The lines for the rows that have one content. There are none if they all name one file in one split."""
    by_file: dict[tuple[str, str], list[Copy]] = {}
    for copy in sorted(copies, key=lambda copy: (not copy.is_kept, copy.split, copy.name)):
        by_file.setdefault((copy.split, copy.stamp), []).append(copy)
    if len(by_file) == 1:
        return []
    labels = [tuple(sorted({label for row in rows for label in row.labels})) for rows in by_file.values()]
    across_splits = len({split for split, _ in by_file}) > 1
    # A copy without labels says that there is nothing to label, unless its split may simply be unlabelled.
    stated = {
        own for (split, _), own in zip(by_file, labels, strict=True) if own or not job.options.may_be_unlabelled(split)
    }
    conflicting = len(stated) > 1
    counts.update(groups=1, copies=len(by_file) - 1, across_splits=int(across_splits), conflicting=int(conflicting))
    return [
        Duplicate(
            content=first.content,
            split=first.split,
            file=first.name,
            labels="|".join(own_labels),
            across_splits=_YES_OR_NO[across_splits],
            conflicting=_YES_OR_NO[conflicting],
            kept=_YES_OR_NO[first.is_kept],
        )
        for (first, *_), own_labels in zip(by_file.values(), labels, strict=True)
    ]


def duplicate_lines(job: Job, saved_names: Iterable[str]) -> Iterator[bytes]:
    """The content of duplicates.csv."""
    yield duplicates.HEADER
    yield from map(job.work.load_duplicates, saved_names)


def account_for_duplicates(job: Job, found: Sequence[FoundDuplicates], records: int) -> Duplicates | None:
    """Stops the build, with the duplicates listed, if --duplicates is `fail`."""
    if not job.copies_records and sum(each.records for each in found) != records:
        raise ShardwrightError("the runner lost or repeated work while finding duplicates. Run the command again.")
    totals = Duplicates(**sum((each.counts for each in found), Counter()))
    if totals.groups and job.options.duplicates == "fail":
        listing = job.work.pending_path(DUPLICATES)
        job.work.publish_bytes(listing, duplicate_lines(job, sorted(each.name for each in found if each.counts)))
        raise refuse_duplicates(totals, listing)
    return totals if totals.groups or totals.dropped else None


def refuse_duplicates(totals: Duplicates, listing: str) -> ShardwrightError:
    return ShardwrightError.of(
        "duplicates-refused",
        "the input has duplicates, and {--duplicates} is fail: {totals}. They are listed in {listing}.",
        "Remove them from the input, or run again with {--duplicates:drop} or {--duplicates:keep}.",
        totals=totals,
        listing=listing,
    )
