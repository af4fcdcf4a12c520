"""Whether the splits that the rows ended in are the ones that the user can have meant."""

from collections import Counter

from ...common import limits
from ...common.errors import ShardwrightError, UsageError
from ...common.text import quoted, some_of
from ...records import splits
from ..core.job import Job


def check_splits(job: Job, rows: Counter[str], undivided_splits: set[str], notes: list[str]) -> list[str]:
    """Returns the names of the splits. `rows` counts each split's rows, and those with no valid split under ""."""
    if job.options.split:
        _check_shares(job, rows, undivided_splits)
    for each in job.inputs:
        is_divided = job.options.split and each.split == "train"
        is_named = (each.stated_split or each.info.split) and not job.takes_splits_from_column(each)
        if is_named and not is_divided and not rows[each.split]:
            raise ShardwrightError(
                f"the split {each.split!r} is empty. Add images to it, or remove its folder or file."
            )
    found = sorted(name for name, count in rows.items() if name and count)
    if len(found) > limits.SPLITS:
        raise ShardwrightError(
            f"the input has {len(found):,} splits, and the limit is {limits.SPLITS}. If the column "
            f"{quoted(job.split_column)} does not hold splits, give it another kind with --column."
        )
    for name in job.options.shards:
        if name and not splits.find(name, found):
            raise UsageError(f"--shards names the split {name!r}, and the splits are {some_of(found)}.")
    meanings = {"val" if name in splits.VALIDATION else name.removesuffix("ing") for name in found}
    if len(meanings) < len(found):
        notes.append(f"the splits {some_of(found)} are kept apart, though some may mean the same")
    return found


def _check_shares(job: Job, rows: Counter[str], undivided_splits: set[str]) -> None:
    for name, _ in job.options.split:
        if splits.find(name, undivided_splits):
            raise UsageError(
                f"--split would make a split {name!r}, and the input has one already. Choose another name."
            )
    if undivided_splits.issuperset(name for name, count in rows.items() if count):
        raise UsageError(
            f"--split divides train, and the input has only {some_of(sorted(undivided_splits))}. "
            "Write train=INPUT to make it train."
        )
    for name, share in job.options.split:
        if not rows[name]:
            other_remedy = "add groups" if job.options.keep_together else "use --stratify"
            if job.options.update:
                other_remedy = "build into another folder, because --update leaves each old image in its split"
            elif job.options.stratify and not job.options.keep_together:
                other_remedy = "add rows"
            raise ShardwrightError(
                f"the split {name!r} would be empty: no row fell in its share of {share:g}. "
                f"Give it a larger share, or {other_remedy}."
            )
