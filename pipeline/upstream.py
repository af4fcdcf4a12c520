"""What the readers in a user's pipeline tell its `WriteDataset`, since the rows between them are plain dicts."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import apache_beam as beam

from ..transforms.core.job import Declared, Job
from .planning import refuse_own_shards


@dataclass
class _Upstream:
    paths: list[str] = field(default_factory=list)
    declared: list[Declared] = field(default_factory=list)


_BY_PIPELINE: WeakKeyDictionary[beam.Pipeline, _Upstream] = WeakKeyDictionary()


def note_files(pipeline: beam.Pipeline, paths: Iterable[str]) -> None:
    _BY_PIPELINE.setdefault(pipeline, _Upstream()).paths.extend(paths)


def note_inputs(pipeline: beam.Pipeline, job: Job) -> None:
    note_files(pipeline, job.opened)
    for each in sorted(job.inputs, key=lambda each: each.split != "train"):
        for column in job.columns:
            if classes := column.classes or each.declared_classes(column.name):
                _BY_PIPELINE[pipeline].declared.append(Declared(each.info.name, column.name, classes))


def with_upstream(pipeline: beam.Pipeline, job: Job) -> Job:
    upstream = _BY_PIPELINE.get(pipeline, _Upstream())
    refuse_own_shards(upstream.paths, job.output)
    return replace(job, upstream=tuple(upstream.declared))
