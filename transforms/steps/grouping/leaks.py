"""--duplicates drop-leaks: no training file may be identical to one that the input holds out."""

import numpy as np

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....common.tables import Numbers
from ....records import splits
from ...core.job import Job
from ...core.rows import LEAK
from ...core.work_items import Leak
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
            "Give {--update} the whole input or, to keep both, add {--duplicates:keep}.",
            name=leak.file.name,
            split=leak.file.split,
            reason=leak.reason,
        )
    of_held_out = _copies(members, held_out, training & must_stay)
    stays = ~np.isin(members.numbers, [leak.file.number for leak in of_held_out])
    return [*_copies(members, training & ~must_stay, held_out & stays), *of_held_out]


def _copies(members: Members, may_leave: Numbers, stays: Numbers) -> list[Leak]:
    """Those of the one kind that are identical to one of the other."""
    owners, contents = members.contents
    staying_contents, firsts = np.unique(contents[stays[owners]], return_index=True)
    is_copy = may_leave[owners] & np.isin(contents, staying_contents)
    originals = owners[stays[owners]][firsts[np.searchsorted(staying_contents, contents[is_copy])]]
    text = "it has the same content as {kept} in {split}"
    return [
        Leak(copy, Message.error(LEAK, text, kept=original.name, split=original.split))
        for copy, original in zip(members.files(owners[is_copy]), members.files(originals), strict=True)
        if copy.content == original.content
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
