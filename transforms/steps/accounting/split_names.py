"""Noticing rows that would join train only because nothing names their split, beside rows that do name train."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from ....common.errors import ShardwrightError
from ....records import splits
from ...core.inputs import Input, name_in
from ...core.job import Job
from ...core.rows import Row

_NUMBERED_BY_SPLIT = re.compile(rf"(?:.*/)?({'|'.join(sorted(splits.WELL_KNOWN))})[_-]?\d[^/]*", re.IGNORECASE)


class SplitNames(NamedTuple):
    naming_train: set[int]  # The inputs of which some row names train by its folder.
    unnamed: dict[int, str]  # By input, the file of a row that names no split.
    # Among those rows, a file such as test_001.jpg for each input and each split that such names start with.
    numbered: dict[tuple[int, str], str]

    @classmethod
    def of(cls, job: Job, unchecked_rows: Iterable[Row]) -> Self:
        names = cls(set(), {}, {})
        inputs = job.inputs
        for row in unchecked_rows:
            if row.split:
                if splits.meaning(row.split) == "train":
                    names.naming_train.add(row.input)
            elif not row.problem and not inputs[row.input].info.split:
                file = name_in(row.cells[0])
                names.unnamed.setdefault(row.input, file)
                if match := _NUMBERED_BY_SPLIT.fullmatch(file):
                    names.numbered.setdefault((row.input, splits.meaning(match[1].lower())), file)
        return names


def check_splits_are_named(job: Job, of_batches: Sequence[SplitNames]) -> None:
    naming_train = set().union(*(names.naming_train for names in of_batches))
    for number, file in (item for names in of_batches for item in names.unnamed.items()):
        source = job.inputs[number]
        if number in naming_train and not _is_told(job, source):
            raise ShardwrightError.of(
                "split-not-named",
                "in {input}, some images lie in a folder of train, and others in no split's folder, such as {file}.",
                "To put all of them in train, write train= before the input. Otherwise give each folder as an input, "
                "as in SPLIT=FOLDER, or add a column `split` to the table.",
                input=source.info.name,
                file=file,
            )
    numbered = {key: file for names in reversed(of_batches) for key, file in names.numbered.items()}
    for (number, split), file in numbered.items():
        source = job.inputs[number]
        if split != "train" and (number, "train") in numbered and not _is_told(job, source):
            raise ShardwrightError.of(
                "splits-in-file-names",
                "{input} has files such as {training} and {file}, whose names may give their splits.",
                "If they do, add {--from-path:{pattern}}. To put all of them in train, write train= before the input.",
                input=source.info.name,
                training=numbered[number, "train"],
                file=file,
                pattern="{split}*",
            )


def _is_told(job: Job, source: Input) -> bool:
    return bool(source.stated_split or source.info.is_schema or job.takes_splits_from_column(source))
