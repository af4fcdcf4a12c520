"""The few Beam shapes that every stage is made of.

The graph is one chain with no side inputs, tagged outputs or Reshuffle, because Beam's Dask runner mishandles them.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows

from .core.job import Job
from .core.keywords import naming_keywords
from .steps import progress, running
from .steps.running import Step

SEEDS = 256  # Dask never has more partitions than the graph's first collection has elements.


class Stage(beam.PTransform):  # type: ignore[misc]
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job

    def seed(self, begin: beam.pvalue.PBegin | beam.Pipeline) -> beam.PCollection:
        """One element, from which a step can start."""
        return (
            begin
            | "Seed" >> beam.Create(range(SEEDS), reshuffle=False)
            | "KeepOneSeed" >> beam.Filter(lambda seed: seed == 0)
        )

    def each(self, step: Step) -> beam.PTransform:
        """Runs a step on every element, side by side."""
        return beam.ParDo(_RunStep(step, self.job, gathered=False))

    def once(self, step: Step) -> beam.PTransform:
        """Waits for every element, and runs a step on all of them, on one worker."""
        return self.grouped(step, lambda element: [("", element)])

    def grouped(self, step: Step, keyed: Callable[[Any], Iterable[tuple[object, Any]]]) -> beam.PTransform:
        """Runs a step on each group, side by side. `keyed` turns an element into pairs of a key and a member."""
        return _Gather(keyed, beam.ParDo(_RunStep(step, self.job, gathered=True)))


class Spread(beam.PTransform):  # type: ignore[misc]
    """Deals elements out to the workers by a key. Without it, a fan-out stays on the worker that made it."""

    def __init__(self, key_of: Callable[[Any], str]) -> None:
        super().__init__()
        self._key_of = key_of

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        key_of = self._key_of
        return (
            elements
            | "Key" >> beam.Map(lambda element: (key_of(element), element))
            | "Group" >> beam.GroupByKey()
            | "Ungroup" >> beam.FlatMap(lambda group: group[1])
        )


class _Gather(beam.PTransform):  # type: ignore[misc]
    def __init__(self, keyed: Callable[[Any], Iterable[tuple[object, Any]]], then: beam.PTransform) -> None:
        super().__init__()
        self._keyed, self._then = keyed, then

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        keyed = self._keyed
        return (
            elements
            | "Key" >> beam.FlatMap(lambda element: [(str(key), member) for key, member in keyed(element)])
            | "Group" >> beam.GroupByKey()
            | "Unkey" >> beam.Values()
            | "Run" >> self._then
        )


def _count_in_beam(counts: progress.Counts) -> None:
    for name, amount in counts.items():
        Metrics.counter(progress.NAMESPACE, name).inc(amount)


class _RunStep(beam.DoFn):  # type: ignore[misc]
    """Every step goes through this DoFn. In a local run it hands the elements to a pool of processes."""

    def __init__(self, step: Step, job: Job, gathered: bool) -> None:
        self._step, self._job, self._gathered = step, job, gathered
        self._queue: running.StepQueue | None = None

    def start_bundle(self) -> None:
        progress.count_listeners.add(_count_in_beam)
        self._queue = running.open_queue(self._step) if running.open_queue else None

    def process(self, element: Any) -> Iterable[Any]:
        if self._queue is None:
            return self._run_here(element)
        # Beam's iterable of a group may be lazy, and could then not be sent to another process.
        return self._queue.submit(list(element) if self._gathered else element)

    def _run_here(self, element: Any) -> Iterator[Any]:
        # Only those who run a pipeline of their own see this error. Our launcher reads the one in the work folder.
        with naming_keywords():
            yield from running.run_step(self._step, self._job, element)

    def finish_bundle(self) -> Iterator[Any]:
        if self._queue is not None:
            yield from map(GlobalWindows.windowed_value, self._queue.drain())
