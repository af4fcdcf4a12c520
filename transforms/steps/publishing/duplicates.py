"""Listing duplicates. All copies meet in a partition, by their hash. With --similar or --split, there is only one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....common.text import some_of
from ....records import duplicates, rejected
from ....records.duplicates import Duplicate
from ....records.manifest import DUPLICATES, Duplicates
from ...core.job import Job
from ...core.work_items import Amendments, StoredFile
from ...images.looks import BLANK
from ..accounting.tolerance import refuse_duplicates
from ..elements import EncodedPart, FoundDuplicates, StoredFiles
from ..grouping.groups import first_with_value
from ..grouping.leaks import are_for_training, check_against_held_out, check_few_enough, find_leaks
from ..grouping.members import Members, as_numbers
from ..grouping.placing import place_groups
from ..matching.look_search import find_groups
from ..ownership import survey_unless_finished

_YES_OR_NO = {True: "yes", False: "no"}
_LARGE_GROUP = 20


def scatter(part: EncodedPart) -> Iterator[tuple[int, EncodedPart | StoredFiles]]:
    """The part's totals go along with one of the partitions, because the graph has no branches."""
    # A part without records has no partition of its own, and any will do.
    yield next(iter(part.files), 0), replace(part, files={})
    for partition, packed in part.files.items():
        yield partition, StoredFiles(part.id.fingerprint, partition, packed)


def find_duplicates(
    job: Job, partition: Iterable[EncodedPart | StoredFiles], is_amended: bool = False
) -> Iterator[EncodedPart | FoundDuplicates]:
    """The first time, it also finds the rows that must move or leave."""
    parcels = []
    for element in partition:
        if isinstance(element, EncodedPart):
            yield element
        else:
            parcels.append(element)
    if not parcels or survey_unless_finished(job, parcels[0].fingerprint) is None:
        return
    name = f"{parcels[0].fingerprint}-{parcels[0].partition:06d}"
    members = Members.of([parcel.packed for parcel in parcels])
    if is_amended:
        amendments = job.work.load_amendments(name)
        dropped = [structs.replace(leak.file, is_kept=False) for leak in amendments.leaks]
        yield replace(_list_duplicates(job, name, members, dropped), groups=amendments.groups)
    elif job.may_amend:
        yield _with_amendments(job, _list_duplicates(job, name, members, []), members)
    else:
        yield _list_duplicates(job, name, members, [])


def _with_amendments(job: Job, found: FoundDuplicates, members: Members) -> FoundDuplicates:
    leaks, amendments = find_leaks(job, members), Amendments()
    is_leak, is_training = np.isin(members.numbers, [leak.file.number for leak in leaks]), are_for_training(members)
    training_leaks, training_rows = int((is_leak & is_training).sum()), int(is_training.sum())
    staying = members.only(np.flatnonzero(~is_leak)) if leaks else members
    if job.options.split and training_leaks:  # This partition has all rows, and that stop says more than any other.
        check_few_enough(leaks[0], training_leaks, training_rows)
    check_against_held_out(job, staying)
    if job.options.split:
        amendments = place_groups(job, staying)
    amendments.leaks[:0] = leaks
    job.work.save_amendments(found.name, amendments)
    return replace(
        found,
        groups=amendments.groups,
        amended=len(amendments.leaks) + len(amendments.moves),
        training_rows=training_rows,
        training_leaks=training_leaks,
    )


def _list_duplicates(job: Job, name: str, members: Members, leaks: Sequence[StoredFile]) -> FoundDuplicates:
    dropped = [*members.dropped, *leaks]
    owners, contents = members.contents
    if not job.options.similar:
        firsts = first_with_value(members.contents)
        has_dropped_copy = np.isin(contents, as_numbers([copy.content for copy in dropped]))
        owners = owners[(np.bincount(firsts)[firsts] > 1) | has_dropped_copy]
    by_content: dict[str, list[StoredFile]] = {}
    for copy in (*members.files(owners), *dropped):
        if copy.path_version_hash:
            by_content.setdefault(copy.content, []).append(copy)
    counts: Counter[str] = +Counter(dropped=len(dropped))
    notes = []
    if job.options.similar:
        notes = [*_merge_lookalikes(by_content), *_notes_on_lookalikes(by_content)]
    lines: list[Duplicate] = []
    for content in sorted(content for content, copies in by_content.items() if len(copies) > 1):
        lines += _describe(job, content, by_content[content], counts)
    if counts:
        job.work.save_duplicates(name, rejected.lines(lines))
    return FoundDuplicates(name, len(members), counts, notes)


def _merge_lookalikes(by_content: dict[str, list[StoredFile]]) -> list[Message]:
    """Moves the copies of each group under its least content. Returns a note if a group is very large."""
    groups = find_groups(
        {content: max(copy.perceptual_hash for copy in copies) for content, copies in by_content.items()}
    )
    for content, group in sorted(groups.items()):
        if content != group:
            by_content[group] += by_content.pop(content)
    return [
        Message.note(
            "large-group",
            "{size:,} different images count as duplicates, because each looks like another of them (one is {name})",
            "if they are frames of a video or a fixed camera, leave out {--similar}",
            size=size,
            name=min(copy.name for copy in by_content[group]),
        )
        for group, size in Counter(groups.values()).most_common(1)
        if size >= _LARGE_GROUP
    ]


def _notes_on_lookalikes(by_group: Mapping[str, list[StoredFile]]) -> Iterator[Message]:
    if blank := sorted(copy.name for copies in by_group.values() for copy in copies if copy.perceptual_hash == BLANK):
        yield Message.note(
            "blank-images",
            "{count:,} {count:image is|images are} blank or very plain, so {--similar} compares only the bytes "
            "({names})",
            "check that such images belong in the dataset",
            count=len(blank),
            names=some_of(blank, 3),
        )
    if leaks := sum(len({copy.split for copy in copies if copy.is_kept}) > 1 for copies in by_group.values()):
        yield Message.warning(
            "similar-across-splits",
            "{count:,} {count:group of lookalikes spans|groups of lookalikes span} several splits, so scores will be "
            "too good",
            "see {listing}, and to keep one image of each group, add {--duplicates:drop} and {--overwrite}",
            listing=DUPLICATES,
            count=leaks,
        )


def _describe(job: Job, content: str, copies: Sequence[StoredFile], counts: Counter[str]) -> list[Duplicate]:
    """The lines for the rows that have one content. There are none if they all name one file in one split."""
    # A dropped copy that --split never placed is listed with the kept one, unless the input put that elsewhere.
    divided = (copy.split for copy in copies if copy.is_kept and copy.split in dict(job.options.split))
    kept_split = min(divided, default="train")
    for copy in copies:
        copy.split = copy.split or kept_split
    by_file: dict[tuple[str, str], list[StoredFile]] = {}
    for copy in sorted(copies, key=lambda copy: (not copy.is_kept, copy.split, copy.name, copy.content)):
        by_file.setdefault((copy.split, copy.path_version_hash), []).append(copy)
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
            content=content,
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
