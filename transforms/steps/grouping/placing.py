"""Giving each group one split. A row that is linked to no other stays where it is, and so does an old record."""

import shlex
from dataclasses import replace

import numpy as np

from ....common import storage
from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....common.tables import Numbers
from ....common.text import printable, some_of
from ....records.links import LinkKind
from ....records.manifest import Groups
from ...core.job import Job
from ...core.rows import LEAK
from ...core.work_items import Amendments, Leak
from ...inference.split_columns import undecided_column
from ..surveying.balance import FREE, spread_classes
from .groups import Grouping, find_groups, first_with_value, in_words, linked_by
from .members import Members

_FILES_SHOWN = 3
_SMALLEST_TO_BLAME = 5  # Smaller groups upset the shares no more than chance does.
_MOST_TRIALS = 200  # For each group that new rows would stretch over two splits.


def place_groups(job: Job, everyone: Members) -> Amendments:
    members = everyone.only(np.flatnonzero(everyone.is_divided))
    if not len(members):
        return Amendments(groups=Groups())
    _check_person_column(job, members)
    grouping = find_groups(job, members)
    # An edited image stays in the split that its name had, unless its links draw it to another.
    is_torn = _are_parted(grouping.leaders, members.splits, members.keeps_old_split)[grouping.leaders]
    members = replace(members, keeps_old_split=members.keeps_old_split & (members.is_old | ~is_torn))
    bridges = _bridges(job, members, grouping)
    text = "it is linked to images of two splits, which an update cannot move, so it would leak into either"
    leaks = [Leak(file, Message.error(LEAK, text)) for file in members.files(bridges)]
    if leaks:
        members = members.only(np.delete(np.arange(len(members)), bridges))
        grouping = find_groups(job, members)

    names = [name for name, _ in job.options.split]
    before = np.array([names.index(name) if name in names else 0 for name in members.split_names])[members.splits]
    sizes = np.bincount(grouping.leaders, minlength=len(members))
    after = _placed(
        job, members, grouping.leaders, before, is_free=_are_parted(grouping.leaders, before, members.is_divided)
    )
    if _starved_split(job, members, grouping, after):
        after = _placed(job, members, grouping.leaders, before, is_free=sizes > 1)
    if starved := _starved_split(job, members, grouping, after):
        raise _too_large(job, members, grouping, starved, int(np.count_nonzero(after == names.index(starved))))
    moved = np.flatnonzero(after != before)
    moves = dict(zip(members.numbers[moved].tolist(), (names[split] for split in after[moved]), strict=True))
    sizes = sizes[sizes > 1]
    groups = Groups(len(sizes), int(sizes.sum()), int(sizes.max(initial=0)), tuple(linked_by(job, grouping)))
    return Amendments(leaks, moves, groups)


def _are_parted(leaders: Numbers, splits: Numbers, counts: Numbers) -> Numbers:
    """By leader, whether those of a group's members that count lie in several splits."""
    some_split = np.zeros(len(leaders), splits.dtype)
    some_split[leaders[counts]] = splits[counts]
    return np.bincount(leaders[counts & (splits != some_split[leaders])], minlength=len(leaders)) > 0


def _placed(job: Job, members: Members, leaders: Numbers, splits: Numbers, is_free: Numbers) -> Numbers:
    """The split of each member. The groups that are free go wherever the shares and the classes need them."""
    settled = np.where(is_free, FREE, splits)
    pinned = np.flatnonzero(members.keeps_old_split)
    settled[leaders[pinned]] = splits[pinned]
    if (settled == FREE).any():
        units, classes = leaders, np.zeros(len(members), np.int64)
        if job.options.stratify:
            # The records that --append keeps have no classes here, and count as one of their own.
            without = np.setdiff1d(np.arange(len(members)), members.classes.members)
            units = leaders[np.concatenate([members.classes.members, without])]
            classes = np.concatenate([members.classes.values.astype(np.int64) + 1, classes[without]])
        settled = spread_classes(units, classes, settled, [share for _, share in job.options.split])
    return np.where(members.keeps_old_split, splits, settled[leaders])


def _starved_split(job: Job, members: Members, grouping: Grouping, splits: Numbers) -> str:
    """A split that gets less than half of its share, because of large groups with new rows."""
    size = np.bincount(grouping.leaders)[grouping.leaders[~members.is_old]].max(initial=0)
    counts = np.bincount(splits, minlength=len(job.options.split))
    for (name, share), count in zip(job.options.split, counts, strict=True):
        half = share * len(members) / 2
        if (count < half < size and size >= _SMALLEST_TO_BLAME) or (not count and size > 1):
            return name
    return ""


def _too_large(job: Job, members: Members, grouping: Grouping, split: str, count: int) -> ShardwrightError:
    leader = int(np.bincount(grouping.leaders).argmax())
    largest = np.flatnonzero(grouping.leaders == leader)
    remedy = "Add more varied images, or give the splits yourself, as in train=FOLDER val=FOLDER."
    evidence = linked_by(job, grouping, leader)
    if set(evidence) - {in_words(job, kind) for kind in (LinkKind.FILE, LinkKind.SCENE, LinkKind.COLUMN)}:
        remedy += " If such images may be in different splits, use {--keep-together:none}: finished work is kept."
    return ShardwrightError.of(
        "groups-too-large",
        "{--split} keeps linked images together, which leaves {split} only {count:,} of {rows:,} rows. The largest "
        "group has {size:,}, linked by {evidence}: {files}.",
        remedy,
        split=split,
        count=count,
        rows=len(members),
        size=len(largest),
        evidence=" and ".join(evidence),
        files=_some_files(members, largest),
    )


def _some_files(members: Members, indexes: Numbers) -> str:
    spread = indexes[:: max(len(indexes) // (_FILES_SHOWN + 1), 1)]
    return some_of([file.name for file in members.files(spread)], _FILES_SHOWN)


def _bridges(job: Job, members: Members, grouping: Grouping) -> Numbers:
    """The new members that would put images of two old splits in one group."""
    is_parted = _are_parted(grouping.leaders, members.splits, members.keeps_old_split)
    in_trouble = np.flatnonzero(is_parted[grouping.leaders])
    troubled, leaders = members.only(in_trouble), grouping.leaders[in_trouble]
    found = [in_trouble[:0]]
    for leader in np.unique(leaders):
        group = np.flatnonzero(leaders == leader)
        found.append(in_trouble[group[_bridges_in_group(job, troubled.only(group))]])
    return np.sort(np.concatenate(found))


def _bridges_in_group(job: Job, group: Members) -> Numbers:
    """New members are let in by halves, so that few are left out and few trials are needed."""
    is_fixed = group.is_old & group.keeps_old_split
    admitted, splits = np.flatnonzero(is_fixed), group.splits.copy()
    old = group.only(admitted)
    old_grouping = find_groups(job, old)
    if (parted := np.flatnonzero(_are_parted(old_grouping.leaders, old.splits, old.is_old))).size:
        if job.options.duplicates != "keep":
            raise _parted_already(job, old, old_grouping, int(parted[0]))
        splits[admitted] = old.splits[old_grouping.leaders]
    waiting, left_out, trials = [np.flatnonzero(~is_fixed)], [admitted[:0]], 0
    while waiting:
        some = waiting.pop()
        tried, trials = np.union1d(admitted, some), trials + 1
        leaders = find_groups(job, group.only(tried)).leaders
        if not _are_parted(leaders, splits[tried], group.keeps_old_split[tried]).any():
            admitted = tried
        elif len(some) <= 1 or trials > _MOST_TRIALS:
            left_out.append(some)
        else:
            waiting += np.array_split(some, 2)[::-1]
    return np.concatenate(left_out)


def _parted_already(job: Job, old: Members, grouping: Grouping, leader: int) -> ShardwrightError:
    group = np.flatnonzero(grouping.leaders == leader)
    one, other = old.files(np.array([leader, group[old.splits[group] != old.splits[leader]][0]]))
    return ShardwrightError.of(
        "update-parts-group",
        "{--update} keeps each old image in its split, but {one} in {split} and {other} in {other_split} are linked "
        "by {evidence}.",
        "To divide all rows anew with the same class ids, build into another folder with {--labels:{output}}. "
        "To leave them where they are, add {--duplicates:keep}.",
        one=one.name,
        split=one.split,
        other=other.name,
        other_split=other.split,
        evidence=" and ".join(linked_by(job, grouping, leader)),
        output=shlex.quote(printable(storage.near(job.output))),
    )


def _check_person_column(job: Job, members: Members) -> None:
    """Planning has seen only the first rows, and the column's values may repeat after those."""
    if facts := members.evidence.get(LinkKind.PERSON) if job.person_column else None:
        contents = np.arange(len(members))
        contents[members.contents.members] = members.contents.values
        if (contents[facts.members] != contents[facts.members[first_with_value(facts)]]).any():
            raise ShardwrightError(undecided_column(job.person_column))
