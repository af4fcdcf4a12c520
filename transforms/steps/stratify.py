"""The parts of --split that must see every row: stratifying, and checking that no image ends in two splits."""

import os
from array import array
from collections import Counter
from collections.abc import Iterable

import numpy as np

from ...common.errors import ShardwrightError
from ...common.text import printable
from ..core import names
from ..core.assign_splits import split_by_cuts, split_hash, stratified_cuts
from ..core.job import Job
from ..core.rows import Row
from ..core.work_items import Stratification


def _class_of(job: Job, row: Row) -> str:
    """The row's class in the first class column, which is empty for a bad row that has none."""
    for encoder, cell in zip(job.encoders, row.cells, strict=True):
        if encoder.column.has_one_class:
            return names.composed("".join(encoder.class_names(cell)))
    return ""


def _rank(row: Row) -> int:
    return split_hash(f"{row.input}:{row.key}")


def _image_id(row: Row) -> int:
    """It is the same for all rows that have one image, whichever input names it and however."""
    if not row.files:
        return _rank(row)
    ref = row.files[0]
    return split_hash(ref.version if ref.digest else f"{os.path.normpath(ref.path)} {ref.offset}")


def stratify(job: Job, rows: Iterable[Row]) -> tuple[Stratification, Counter[str]]:
    """Also returns how many rows each split gets. Rows that share an image go where the first of them goes."""
    shares = job.options.split
    class_numbers: dict[str, int] = {}
    image_ids, ranks, classes = array("Q"), array("Q"), array("Q")
    for row in rows:
        if row.divided:
            image_ids.append(_image_id(row))
            ranks.append(_rank(row))
            classes.append(class_numbers.setdefault(_class_of(job, row), len(class_numbers)))
    _, first_rows, rows_of_image = np.unique(np.frombuffer(image_ids, np.uint64), return_index=True, return_counts=True)
    ranks_by_class = [array("Q") for _ in class_numbers]
    for index in first_rows:
        ranks_by_class[classes[index]].append(ranks[index])
    cuts = [stratified_cuts(sorted(some), shares) for some in ranks_by_class]
    stratification = Stratification(dict(zip(class_numbers, cuts, strict=True)), {})
    rows_by_split: Counter[str] = Counter()
    for index, count in zip(first_rows, rows_of_image, strict=True):
        split = split_by_cuts(ranks[index], cuts[classes[index]], shares)
        rows_by_split[split] += int(count)
        if count > 1:
            stratification.shared_images[image_ids[index]] = split
    return stratification, rows_by_split


def stratified_split(job: Job, row: Row, stratification: Stratification) -> str:
    if stratification.shared_images and (split := stratification.shared_images.get(_image_id(row))):
        return split
    return split_by_cuts(_rank(row), stratification.cuts[_class_of(job, row)], job.options.split)


def check_images_stay_whole(job: Job, rows: Iterable[Row]) -> None:
    split_of_image: dict[int, str] = {}
    for row in rows:
        if row.divided and not row.problem and split_of_image.setdefault(_image_id(row), row.split) != row.split:
            if job.options.keep_together:
                raise ShardwrightError(
                    f"{printable(row.key)} is in two groups of --keep-together {printable(job.options.keep_together)}, "
                    "which fall in different splits. Give all rows of one image the same group."
                )
            raise ShardwrightError(
                f"{printable(row.files[0].path)} has different names in the inputs, so --split would put it in two "
                "splits. Name it alike in all of them, or add --stratify."
            )
