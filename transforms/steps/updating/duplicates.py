"""Finding files of identical content. Records are dealt into buckets by a hash, so that all copies meet in one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import msgspec

from ...common.errors import ShardwrightError
from ...common.text import printable
from ...records import duplicates, rejected, splits
from ...records.catalogue import Entry
from ...records.duplicates import Duplicate
from ...records.manifest import DUPLICATES, Duplicates
from ..core.job import Job
from ..core.rows import Problem, Row, pack, unpack
from .elements import Copies, EncodedPart, FoundDuplicates
from .entries import name_of, stamp_of
from .ownership import survey_unless_finished

_EVALUATION_SPLITS = ("test", "testing", *splits.VALIDATION, "dev", "eval")  # The first has the best claim to a copy.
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
    yield next(iter(part.copies), part.id.number // 1000), replace(part, copies={})
    for bucket, packed in part.copies.items():
        yield bucket, Copies(part.id.fingerprint, bucket, packed)


def find_duplicates(job: Job, bucket: Iterable[EncodedPart | Copies]) -> Iterator[EncodedPart | FoundDuplicates]:
    last_share, records = None, 0
    by_content: dict[str, list[Copy]] = {}
    for element in bucket:
        if isinstance(element, EncodedPart):
            yield element
            continue
        last_share = element
        for copy in unpack(element.packed, list[Copy]):
            records += copy.is_kept
            if copy.stamp:
                by_content.setdefault(copy.content, []).append(copy)
    if last_share is None or survey_unless_finished(job, last_share.fingerprint) is None:
        return
    name = f"{last_share.fingerprint}-{last_share.bucket:06d}"
    counts: Counter[str] = Counter()
    lines: list[Duplicate] = []
    for content in sorted(content for content, copies in by_content.items() if len(copies) > 1):
        lines += _describe(by_content[content], counts)
    if lines:
        job.work.save_duplicates(name, rejected.lines(lines))
    yield FoundDuplicates(name, records, counts)


def _describe(copies: Sequence[Copy], counts: Counter[str]) -> list[Duplicate]:
    """The lines for the rows that have one content. There are none if they all name one file in one split."""
    by_file: dict[tuple[str, str], list[Copy]] = {}
    for copy in sorted(copies, key=lambda copy: (not copy.is_kept, copy.split, copy.name)):
        by_file.setdefault((copy.split, copy.stamp), []).append(copy)
    if len(by_file) == 1:
        return []
    labels = [tuple(sorted({label for row in rows for label in row.labels})) for rows in by_file.values()]
    across_splits = len({split for split, _ in by_file}) > 1
    conflicting = len(set(filter(None, labels))) > 1
    counts.update(groups=1, copies=len(by_file) - 1, across_splits=int(across_splits), conflicting=int(conflicting))
    counts.update(dropped=sum(not copy.is_kept for copy in copies))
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
    return totals if totals.groups else None


def refuse_duplicates(totals: Duplicates, listing: str) -> ShardwrightError:
    return ShardwrightError(
        f"the input has duplicates, and --duplicates is fail: {totals}. They are listed in {printable(listing)}. "
        "Remove them from the input, or run again with --duplicates drop or --duplicates keep."
    )


def drop_copies(rows: Sequence[Row]) -> None:
    """Of good rows with one content, in the order of the input, keeps only those that name one file in one split."""

    def claim(row: Row) -> tuple[int, bool, bool]:
        if row.split in _EVALUATION_SPLITS:
            rank = _EVALUATION_SPLITS.index(row.split)
        else:
            rank = len(_EVALUATION_SPLITS) + row.split.startswith("train")
        # An update keeps the copy that the dataset has already. A copy with labels is worth more than one without.
        return rank, not (row.match and row.match.is_old), None in row.cells

    kept = min(rows, key=claim)
    for row in rows:
        if (row.split, stamp_of(row.files[0])) != (kept.split, stamp_of(kept.files[0])):
            where = "" if kept.split == row.split else f" in {kept.split}"
            reason = f"it has the same content as {name_of(kept)}{where}, which is kept"
            row.problem = Problem(reason, row.files[0].name, dropped=True, duplicate=True)
