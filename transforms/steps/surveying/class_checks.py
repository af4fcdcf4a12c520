"""Stopping where the labels of all rows, taken together, can hardly be the classes that they would become."""

from collections.abc import Mapping

from ....common.errors import ShardwrightError
from ....common.text import count_of
from ....records.columns import Column
from ....records.manifest import Manifest
from ...core import names
from ...core.job import Job
from ...core.parsing import is_number
from ...encoders.labels import LabelEncoder
from . import labels

ClassesUsed = Mapping[tuple[str, bool], set[str]]  # By column, and by whether the rows are in train.
_FEWEST_ROWS_TO_TELL = 20
_MOST_GUESSED_NUMBERS = 100


def check_classes(job: Job, used: ClassesUsed, rows: int, old: Manifest | None) -> None:
    old_classes = {column.name: column.classes for column in old.schema} if old else {}
    for encoder in job.encoders:
        if not isinstance(encoder, LabelEncoder):
            continue
        column = encoder.column
        trained, held_out = (used.get((column.name, is_train), set()) for is_train in (True, False))
        known = old_classes.get(column.name, ())
        if not job.options.labels and not job.options.keep_classes:
            _check_spellings({*trained, *known}, held_out)
        if known or column.name in job.class_maps:
            continue
        if encoder.guesses_first_number and column.classes[0] not in trained | held_out:
            raise ShardwrightError.of(
                "labels-perhaps-from-one",
                "no label is 0, so the labels may count the lines of {--labels} from 0 or from 1.",
                "If the label 1 means {first!r}, add {--labels-from:1}. Otherwise add {--labels-from:0}.",
                first=column.classes[0],
            )
        if column.has_one_class and not _is_known_to_hold_classes(job, column):
            _check_is_a_label(column.name, trained | held_out, rows)


def _is_known_to_hold_classes(job: Job, column: Column) -> bool:
    if column.classes or column.name in job.options.column or job.upstream or job.like is not None:
        return True
    return all(
        each.has_folder_names_in(column.name) or each.declared_classes(column.name)
        for each in job.inputs
        if column.name in each.fields
    )


def _check_is_a_label(name: str, classes: set[str], rows: int) -> None:
    if classes and all(map(is_number, classes)):
        is_unnamed_and_varied = len(classes) > _MOST_GUESSED_NUMBERS and not names.like(names.CLASS, name)
        if labels.are_sparse(classes) or is_unnamed_and_varied:
            raise ShardwrightError.of(
                "numbers-like-measurements",
                "the column {column!r} holds {count} up to {largest:,}, which would give {classes:,} classes.",
                "If it is a measurement, add {--column:{column}=float} or {--column:{column}=int}. If each number is "
                "the id of its class, add {--column:{column}=class}.",
                column=name,
                count=count_of(len(classes), "number", "different numbers"),
                largest=max(map(int, classes)),
                classes=max(map(int, classes)) + 1,
            )
    if rows > _FEWEST_ROWS_TO_TELL and len(classes) > 0.8 * rows:
        raise ShardwrightError.of(
            "classes-nearly-all-distinct",
            "the column {column!r} would give {count:,} classes to {rows:,} rows.",
            "If it holds no classes, add {--column:{column}=text}. If it does, add {--column:{column}=class}.",
            column=name,
            count=len(classes),
            rows=rows,
        )


def _check_spellings(trained: set[str], held_out: set[str]) -> None:
    """A model could never be right about a class that train spells in another way."""
    trained = set(map(names.composed, trained))
    by_letters = {labels.letters_of(name): name for name in sorted(trained)}
    for name in sorted(set(map(names.composed, held_out)) - trained):
        if other := by_letters.get(labels.letters_of(name)):
            raise ShardwrightError.of(
                "class-spelt-otherwise",
                "train has the class {other!r}, and only other splits have {name!r}.",
                "To merge them, give {--class-map} a file with the line `{name},{other}`. To keep both, list all "
                "classes with {--labels}.",
                name=name,
                other=other,
            )
