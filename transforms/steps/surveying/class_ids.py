"""The one place that gives classes their ids.

Those of the dataset that is being updated come first, then those that the inputs declare, and then the rest.
"""

import math
from collections.abc import Mapping, Sequence

from ....common.messages import Message
from ....records.columns import Column
from ....records.manifest import Manifest
from ...core.class_map import ClassMap, check_are_classes
from ...core.inputs import declared_classes
from ...core.job import Job
from ...core.parsing import is_number
from . import labels
from .changes import with_old_ids

LabelsSeen = Mapping[tuple[str, int], set[str]]  # By column and input, as they were before any class map.


def label_maps(
    job: Job, seen: LabelsSeen, stated_ids: Mapping[str, Mapping[str, int]], old: Manifest | None, notes: list[Message]
) -> dict[str, list[str]]:
    """The classes of each column, in order of id. `stated_ids` has the numbers that rows give their classes."""
    if job.class_maps:
        _check_class_map(job, seen, old)
    classes = {}
    for column in job.columns:
        if column.has_classes:
            by_input: dict[str, set[str]] = {}
            for number, each in enumerate(job.inputs):
                if found := seen.get((column.name, number)):
                    by_input.setdefault(each.info.name, set()).update(found)
            before = next((each.classes for each in old.schema if each.name == column.name), ()) if old else ()
            if _numbers_are_names(job, column, by_input, before):
                classes[column.name] = sorted(set().union(*by_input.values()))
                text = "the numbers in {column!r} lie far apart, so they count as names, in sorted order"
                remedy = "to keep their values as ids, add {--column:{column}=class}"
                notes.append(Message.note("sparse-numbers-as-names", text, remedy, column=column.name))
            else:
                classes[column.name] = _classes_of(job, column, by_input, stated_ids.get(column.name, {}), notes)
    if old:
        classes = with_old_ids(job, old, classes, notes)
    for names in classes.values():
        notes += labels.notes_on_spelling(names)
    return classes


def _declared(job: Job, column: Column) -> list[str]:
    upstream = (name for each in job.upstream if each.column == column.name for name in each.classes)
    return labels.merged(declared_classes(job.inputs, column.name), upstream)


def _numbers_are_names(job: Job, column: Column, by_input: Mapping[str, set[str]], old: Sequence[str]) -> bool:
    """Folders called 2019 and 2020 are two classes. An update goes on as its dataset began."""
    seen = set().union(*by_input.values())
    if column.classes or not seen or not all(map(is_number, (*seen, *old))) or column.name in job.class_maps:
        return False
    if old:
        return any(int(name) != class_id for class_id, name in enumerate(old))
    are_folders = all(each.has_folder_names_in(column.name) for each in job.inputs if column.name in each.fields)
    is_stated = column.name in job.options.column or _declared(job, column)
    return are_folders and not is_stated and labels.are_sparse(seen)


def _classes_of(
    job: Job, column: Column, by_input: Mapping[str, set[str]], stated_ids: Mapping[str, int], notes: list[Message]
) -> list[str]:
    class_map = job.class_maps.get(column.name, ClassMap())
    if class_map.kept:
        return list(class_map.kept)
    if column.classes:
        return class_map.applied_to(column.classes)
    seen = set().union(*by_input.values())
    declared = _declared(job, column)
    if (job.options.map or job.upstream) and seen.isdisjoint(declared):
        declared = []  # The user's own code has replaced them all.
    renamed = {name: set(class_map.applied_to(found)) for name, found in by_input.items()}
    are_numbers_now = all(is_number(name) for found in renamed.values() for name in found)
    if all(map(is_number, seen)) and not are_numbers_now:
        return class_map.applied_to([*declared, *sorted(seen, key=int)])  # Numbers that get names keep their order.
    if class_map and are_numbers_now:
        declared = []  # Numbers keep their value.
    one_is_usual = column.has_objects or bool(declared) or job.options.append
    found = labels.class_names(column.name, renamed, notes, one_is_usual)
    if not are_numbers_now:
        found = tuple(sorted(found, key=lambda name: stated_ids.get(name, math.inf)))
    return labels.merged(class_map.applied_to(declared), found)


def _check_class_map(job: Job, seen: LabelsSeen, old: Manifest | None) -> None:
    """A later batch may lack a class that the map named when the dataset was built."""
    before: dict[str, set[str]] = {}
    for column in job.columns:
        before[column.name] = {*column.classes, *_declared(job, column)}
    for (name, _), found in seen.items():
        before[name] |= found
    known = set().union(*before.values())
    stored = {name for column in old.schema for name in column.classes} if old else set()
    known.update(stored, old.recipe.class_map if old else (), *(encoder.renamed_ids for encoder in job.encoders))
    check_are_classes("class_map", job.recipe.class_map, known)
    for name, class_map in job.class_maps.items():
        after = filter(None, map(class_map.renamed, before[name]))
        check_are_classes("keep_classes", class_map.kept, stored.union(after))
