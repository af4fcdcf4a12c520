"""Boiling a batch down to the few numbers that --split needs, so that one worker can then divide all rows quickly."""

import os
from array import array
from collections.abc import Sequence

from ...core import names
from ...core.assign_splits import split_hash
from ...core.job import Job
from ...core.rows import Row
from ...core.work_items import SplitFacts

_NOT_DIVIDED = 255


def label_column(job: Job) -> int:
    return next((index for index, column in enumerate(job.columns) if column.has_classes), 0)


def keeps_old_split(job: Job, row: Row) -> bool:
    """Only --split can put a row back. Where the input itself names a row's split, the input is right."""
    return bool(row.divided and row.match and any(name == row.match.old_split for name, _ in job.options.split))


def image_id(row: Row) -> int:
    """It is the same for all rows that have one image, whichever input names it, and for those that look alike."""
    if row.match and row.match.alike:
        return split_hash(row.match.alike)
    if not (refs := row.files):
        return _rank(row)
    return split_hash(refs[0].version if refs[0].digest else f"{os.path.normpath(refs[0].path)} {refs[0].offset}")


def _rank(row: Row) -> int:
    return split_hash(f"{row.input}:{row.key}")


def save_split_facts(job: Job, batch_name: str, rows: Sequence[Row]) -> None:
    if not rows or not job.splits_by_all_rows:
        return
    number_of_split = {name: number for number, (name, _) in enumerate(job.options.split[:_NOT_DIVIDED])}
    places, images, groups, ranks, are_old, class_counts, classes = (array("Q") for _ in range(7))
    class_numbers: dict[str, int] = {}
    index = label_column(job)
    for place, row in enumerate(rows):
        # Dropped copies and classes must not count towards any share.
        if not row.divided or (row.problem and row.problem.reason.code in ("duplicate", "class-dropped")):
            continue
        places.append(place)
        images.append(image_id(row))
        groups.append(split_hash(row.group) if row.group else images[-1])
        ranks.append(_rank(row))
        are_old.append(keeps_old_split(job, row))
        found = job.encoders[index].class_names(row.cells[index]) if job.options.stratify else ()
        own_classes = sorted(set(map(names.composed, found))) or [""]  # Having no class counts as one.
        classes.extend(class_numbers.setdefault(name, len(class_numbers)) for name in own_classes)
        class_counts.append(len(own_classes))
    job.work.save_split_facts(
        batch_name,
        SplitFacts(
            hashed_splits=bytes(number_of_split.get(row.split, 0) if row.divided else _NOT_DIVIDED for row in rows),
            places=places.tobytes(),
            images=images.tobytes(),
            groups=groups.tobytes(),
            ranks=ranks.tobytes(),
            are_old=are_old.tobytes(),
            class_counts=class_counts.tobytes(),
            classes=classes.tobytes(),
            class_names=list(class_numbers),
        ),
    )
