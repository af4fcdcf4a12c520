"""Whether the splits that the rows ended in are the ones that the user can have meant."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ....common import limits
from ....common.errors import ShardwrightError, UsageError
from ....common.messages import Message
from ....common.text import some_of
from ....records import splits
from ...core.job import Job


def one_spelling(new_names: Iterable[str], old_names: Sequence[str], notes: list[Message]) -> dict[str, str]:
    """The new name of each split that joins another. The updated dataset's spelling wins, or else the first."""
    chosen = {splits.meaning(name): name for name in reversed(old_names)}
    renames = {}
    for name in new_names:
        if chosen.setdefault(splits.meaning(name), name) != name:
            renames[name] = chosen[splits.meaning(name)]
            notes.append(
                Message.note(
                    "splits-merged",
                    "the rows of {name} are stored in {kept}, which is another spelling of it",
                    "to keep them apart, write another split's name before that input",
                    name=name,
                    kept=renames[name],
                )
            )
    return renames


def check_splits(job: Job, rows: Counter[str], undivided_splits: set[str]) -> list[str]:
    """Returns the names of the splits. `rows` counts each split's rows, and those with no valid split under ""."""
    if job.options.split:
        _check_shares(job, rows, undivided_splits)
    for each in job.inputs:
        is_divided = job.options.split and splits.meaning(each.split) == "train"
        is_named = (each.stated_split or each.info.split) and not job.takes_splits_from_column(each)
        if is_named and not is_divided and not splits.find(each.split, +rows):
            raise ShardwrightError(
                f"the split {each.split!r} is empty. Add images to it, or remove its folder or file."
            )
    found = sorted(name for name, count in rows.items() if name and count)
    if len(found) > limits.SPLITS:
        raise ShardwrightError.of(
            "too-many-splits",
            "the input has {count:,} splits, and the limit is {limit}.",
            "If the column {split_column!r} does not hold splits, give it another kind with {--column}.",
            count=len(found),
            limit=limits.SPLITS,
            split_column=job.split_column,
        )
    for name in job.options.shards:
        if name and not splits.find(name, found):
            raise UsageError.of(
                "shards-split-unknown",
                "{--shards} names the split {name!r}, and the splits are {found}.",
                "Name one of those.",
                name=name,
                found=some_of(found),
            )
    return found


def _check_shares(job: Job, rows: Counter[str], undivided_splits: set[str]) -> None:
    for name, _ in job.options.split:
        if splits.find(name, undivided_splits):
            raise UsageError.of(
                "split-exists",
                "{--split} would make a split {name!r}, and the input has one already.",
                "Choose another name.",
                name=name,
            )
    if undivided_splits.issuperset(name for name, count in rows.items() if count):
        raise UsageError.of(
            "no-train-to-divide",
            "{--split} divides train, and the input has only {undivided_splits}.",
            "Write train=INPUT to make it train.",
            undivided_splits=some_of(sorted(undivided_splits)),
        )
    for name, share in job.options.split:
        if not rows[name]:
            other_remedy = "add groups" if job.options.group_column else "use {--stratify}"
            if job.options.update:
                other_remedy = "build into another folder, because {--update} leaves each old image in its split"
            elif job.options.stratify and not job.options.group_column:
                other_remedy = "add rows"
            raise ShardwrightError.of(
                "split-would-be-empty",
                "the split {name!r} would be empty: no row fell in its share of {share:g}",
                f"Give it a larger share, or {other_remedy}.",
                name=name,
                share=share,
            )
