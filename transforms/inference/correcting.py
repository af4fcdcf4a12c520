"""Which column --corrections overrules, and whether its labels can be meant as they stand."""

import difflib
from dataclasses import replace

from ...common.messages import Message
from ...records.manifest import Manifest
from ..core import names
from ..core.corrections import Correction, Corrections
from ..core.job import Job
from ..inputs.option_files.corrections import read_corrections

_LIKE_A_SLIP = 0.66  # Two letters of three that have changed places come to this.


def with_corrections(job: Job, old: Manifest | None) -> Job:
    if not job.options.corrections:
        return job
    plain = [(place, each) for place, each in enumerate(job.columns) if not each.has_objects and not each.holds_files]
    targets = [place for place, each in plain if each.has_classes]
    targets += [place for place, each in plain if names.like(names.CLASS, each.name)]
    corrections = Corrections(job.options.corrections, next(iter(targets), None), read_corrections(job.options))
    by_label = {each.label: each for each in reversed(list(corrections.by_file.values())) if each.label}
    for correction in by_label.values():
        if problem := _problem_with(job, corrections, correction, old):
            raise corrections.error(correction, problem)
    digests = sorted(each.digest for each in corrections.by_file.values())
    return replace(job, corrections=corrections, recipe=replace(job.recipe, corrections=digests))


def _problem_with(job: Job, corrections: Corrections, correction: Correction, old: Manifest | None) -> Message | None:
    label, renames = correction.label, job.recipe.class_map
    if corrections.column is None:
        text = "it gives a label, and no column holds one label for a whole image."
        return Message.error("nothing-to-correct", text, "Correct the annotation itself. A blank label drops the row.")
    if renames.get(label, label) != label and label in renames.values():
        text = "{label!r} is the name of one class before {--class-map}, and of another after it."
        return Message.error("correction-renamed", text, "Give those classes distinct names.", label=label)
    column = job.columns[corrections.column]
    known = {*job.overview.classes.get(column.name, ()), *renames}
    known.update(name for each in (old.schema if old else ()) if each.name == column.name for name in each.classes)
    if column.classes or not column.has_one_class or label in known or any(map(str.isdecimal, label)):
        return None
    by_folded = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(label.casefold(), by_folded, 1, _LIKE_A_SLIP):
        text = "{label!r} would be a new class, and is much like {close!r}."
        remedy = "Mend the spelling or, if it is another class, list all classes in {--labels}."
        return Message.error("correction-misspelt", text, remedy, label=label, close=by_folded[close[0]])
    return None
