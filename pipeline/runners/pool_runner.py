"""The local runner: Beam's in-memory engine, with the links of the chain replaced by ones that use a pool."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.pipeline import AppliedPTransform, PTransformOverride
from apache_beam.runners import PipelineRunner, create_runner
from apache_beam.transforms.window import GlobalWindows

from ...transforms.in_beam import RunLink, Seed
from ...transforms.links import Grouped, Link
from .pool import WorkerPool


class LocalOptions(PipelineOptions):  # type: ignore[misc]
    """Beam asks for a view of its options at every transform, and would build a parser for each."""

    def __init__(self, flags: Sequence[str] = ("--no_pipeline_type_check",), **options: Any) -> None:
        super().__init__(list(flags), **options)

    @cache  # noqa: B019  There is one of these in a process.
    def view_as(self, cls: type[PipelineOptions]) -> PipelineOptions:
        return super().view_as(cls)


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
        return beam.ParDo(_RunInPool(applied.transform.link, self._pool))


class _RunInPool(beam.DoFn):  # type: ignore[misc]
    """The whole run is one bundle, which starts from one element. So a group is complete when the bundle ends.

    Beam's own `GroupByKey` would hold every member in memory. Here they wait on the disk.
    """

    def __init__(self, link: Link, pool: WorkerPool) -> None:
        self._link, self._pool, self._queue = link, pool, pool.open_queue(link.step)
        self._groups: list[str] = []

    def process(self, element: Any) -> Iterator[Any]:
        if not isinstance(self._link, Grouped):
            yield from self._queue.submit(element)
            return
        for key, member in self._link.keyed(element):
            if self._pool.set_aside(group := f"{self._link.name} {key}", member):
                self._groups.append(group)

    def finish_bundle(self) -> Iterator[Any]:
        for group in self._groups:
            yield from map(GlobalWindows.windowed_value, self._queue.submit(self._pool.take_group(group)))
        yield from map(GlobalWindows.windowed_value, self._queue.drain())
