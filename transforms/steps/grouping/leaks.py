"""--duplicates drop-leaks: no training file may be identical to one that the input holds out."""

import numpy as np

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....common.tables import Numbers
from ....records import splits
from ....records.links import LinkKind
from ...core.job import Job
from ...core.rows import LEAK
from ...core.work_items import Leak
from .groups import in_words, kinds_heeded
from .members import Members

_MOST_OF_TRAIN = 0.1


def are_for_training(members: Members) -> Numbers:
    """All that --split divides counts, since it comes from the input's train."""
    is_named = members.in_splits(list(filter(splits.is_for_training, members.split_names)))
    return np.logical_or(is_named, members.is_divided)


def are_held_out(members: Members) -> Numbers:
    return members.in_splits(list(filter(splits.is_held_out, members.split_names))) & ~members.is_divided


def find_leaks(job: Job, members: Members) -> list[Leak]:
    if job.options.duplicates != "drop-leaks":
        return []
    training, held_out = are_for_training(members), are_held_out(members)
    # An append removes nothing, so there a new held-out copy gives way to an old training record.
    must_stay = members.is_old & job.options.append
    for leak in _copies(members, training & must_stay, held_out & must_stay)[:1]:
        raise ShardwrightError.of(
            "old-records-leak",
            "{name} is in {split}, and {reason}. {--append} can remove neither.",
            "Give {--update} all the images, old and new, without {--append}. To keep both, add {--duplicates:keep}.",
            name=leak.file.name,
            split=leak.file.split,
            reason=leak.reason,
        )
    of_held_out = _copies(members, held_out, training & must_stay)
    stays = ~np.isin(members.numbers, [leak.file.number for leak in of_held_out])
    return [*_copies(members, training & ~must_stay, held_out & stays), *of_held_out]


def _copies(members: Members, may_leave: Numbers, stays: Numbers) -> list[Leak]:
    """Those of the one kind that are identical to one of the other."""
    owners, contents = members.origins
    staying_contents, firsts = np.unique(contents[stays[owners]], return_index=True)
    is_copy = may_leave[owners] & np.isin(contents, staying_contents)
    is_copy[is_copy] = np.diff(owners[is_copy], prepend=-1) > 0  # A member may be a copy by several of its origins.
    originals = owners[stays[owners]][firsts[np.searchsorted(staying_contents, contents[is_copy])]]
    text = "it has the same content as {kept} in {split}"
    return [
        Leak(copy, Message.error(LEAK, text, kept=original.name, split=original.split))
        for copy, original in zip(members.files(owners[is_copy]), members.files(originals), strict=True)
        if copy.content == original.content or copy.links or original.links  # Numbers hold only half of a hash.
    ]


def check_few_enough(example: Leak, leaks: int, training_rows: int) -> None:
    if leaks > _MOST_OF_TRAIN * training_rows:
        raise ShardwrightError.of(
            "too-many-leaks",
            "{leaks:,} of the {rows:,} training rows are identical to held-out ones, so scores would be too good. "
            "One is {name}: {reason}.",
            "Check the splits of the input. To keep one copy of every file, add {--duplicates:drop}, or to keep "
            "all, {--duplicates:keep}.",
            leaks=leaks,
            rows=training_rows,
            name=example.file.name,
            reason=example.reason,
        )


def check_against_held_out(job: Job, members: Members) -> None:
    """Nothing moves rows to or from a split that the input names, so a patient on both sides stops the build."""
    is_held_out, is_training = are_held_out(members), are_for_training(members)
    for kind in (LinkKind.COLUMN, LinkKind.PATIENT):
        if kind not in members.evidence or kind not in kinds_heeded(job) or job.options.duplicates == "keep":
            continue
        owners, values = members.evidence[kind]
        is_shared = is_training[owners] & np.isin(values, values[is_held_out[owners]])
        if is_shared.any():
            held_out = owners[is_held_out[owners] & (values == values[is_shared][0])]
            one, other = members.files(np.array([owners[is_shared][0], held_out[0]]))
            raise ShardwrightError.of(
                "group-in-named-split",
                "{count:,} training rows are linked by {evidence} to rows that the input puts "
                "in {split}, as {one} is to {other}.",
                "Correct the input or, to divide all its rows anew, write train= before it and use {--split}. "
                "To keep them as they are, add {--duplicates:keep}.",
                count=int(is_shared.sum()),
                evidence=in_words(job, kind),
                split=other.split,
                one=one.name,
                other=other.name,
            )
