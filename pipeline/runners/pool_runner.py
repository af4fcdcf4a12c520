"""The local runner: Beam's in-memory engine, with the links of the chain replaced by ones that use a pool."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.pipeline import AppliedPTransform, PTransformOverride
from apache_beam.runners import PipelineRunner, create_runner
from apache_beam.transforms.window import GlobalWindows

from ...transforms.in_beam import RunLink, Seed
from ...transforms.links import Grouped, Link
from .pool import WorkerPool


class PoolRunner(PipelineRunner):  # type: ignore[misc]
    """DirectRunner would download Prism, open ports for it, and run Python in one process."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool

    def run_pipeline(self, pipeline: beam.Pipeline, options: PipelineOptions) -> Any:
        pipeline.replace_all([_UsePool(self._pool)])
        return create_runner("FnApiRunner").run_pipeline(pipeline, options)


class _UsePool(PTransformOverride):  # type: ignore[misc]
    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool

    def matches(self, applied: AppliedPTransform) -> bool:
        return isinstance(applied.transform, RunLink | Seed)

    def get_replacement_transform_for_applied_ptransform(self, applied: AppliedPTransform) -> beam.PTransform:
        if isinstance(applied.transform, Seed):
            return beam.Impulse()
        return _RunInPool(applied.transform.link, self._pool)


class _RunInPool(beam.PTransform):  # type: ignore[misc]
    """The pool deals out the elements of every step, so none need be spread."""

    def __init__(self, link: Link, pool: WorkerPool) -> None:
        super().__init__()
        self._link, self._pool = link, pool

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        if isinstance(self._link, Grouped):
            elements = elements | "Key" >> beam.ParDo(_SetAside(self._link, self._pool)) | "Group" >> beam.GroupByKey()
        return elements | "Run" >> beam.ParDo(_Submit(self._link, self._pool))


class _SetAside(beam.DoFn):  # type: ignore[misc]
    """Beam's engine would hold every member in memory, so it groups only the keys, and the members wait on the disk."""

    def __init__(self, link: Grouped, pool: WorkerPool) -> None:
        self._link, self._pool = link, pool

    def process(self, element: Any) -> Iterator[tuple[str, None]]:
        for key, member in self._link.keyed(element):
            group = f"{self._link.name} {key}"
            if self._pool.set_aside(group, member):
                yield group, None


class _Submit(beam.DoFn):  # type: ignore[misc]
    def __init__(self, link: Link, pool: WorkerPool) -> None:
        self._takes_groups, self._pool, self._queue = isinstance(link, Grouped), pool, pool.open_queue(link.step)

    def process(self, element: Any) -> Iterator[Any]:
        if self._takes_groups:
            group, _ = element
            element = self._pool.take_group(group)
        yield from self._queue.submit(element)

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, self._queue.drain())
