"""Noticing rows that would join train only because nothing names their split, beside rows that do name train."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from ....common.errors import ShardwrightError
from ....records import splits
from ...core.inputs import name_in
from ...core.job import Job
from ...core.rows import Row


class SplitNames(NamedTuple):
    naming_train: set[int]  # The inputs of which some row names train by its folder.
    unnamed: dict[int, str]  # By input, the file of a row that names no split.

    @classmethod
    def of(cls, job: Job, unchecked_rows: Iterable[Row]) -> Self:
        names = cls(set(), {})
        inputs = job.inputs
        for row in unchecked_rows:
            if row.split:
                if splits.meaning(row.split) == "train":
                    names.naming_train.add(row.input)
            elif row.input not in names.unnamed and not row.problem and not inputs[row.input].info.split:
                names.unnamed[row.input] = name_in(row.cells[0])
        return names


def check_splits_are_named(job: Job, of_batches: Sequence[SplitNames]) -> None:
    naming_train = set().union(*(names.naming_train for names in of_batches))
    for number, file in (item for names in of_batches for item in names.unnamed.items()):
        source = job.inputs[number]
        is_told = source.stated_split or source.info.is_schema or job.takes_splits_from_column(source)
        if number in naming_train and not is_told:
            raise ShardwrightError.of(
                "split-not-named",
                "in {input}, some images lie in a folder of train, and others in no split's folder, such as {file}.",
                "To put all of them in train, write train= before the input. Otherwise give each folder as an input, "
                "as in SPLIT=FOLDER, or add a column `split` to the table.",
                input=source.info.name,
                file=file,
            )
