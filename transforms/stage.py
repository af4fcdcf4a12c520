"""The few Beam shapes that every stage is made of.

The graph is one chain with no side inputs, tagged outputs or Reshuffle, because Beam's Dask runner mishandles them.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows

from .core.job import Job
from .core.keywords import naming_keywords
from .steps import progress, running
from .steps.running import Step

_gather_numbers = count()
SEEDS = 256  # Dask never has more partitions than the graph's first collection has elements.


class Stage(beam.PTransform):  # type: ignore[misc]
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job

    def seed(self, begin: beam.pvalue.PBegin | beam.Pipeline) -> beam.PCollection:
        """One element, from which a step can start."""
        if running.local:
            return begin | "Seed" >> beam.Impulse()
        return (
            begin
            | "Seed" >> beam.Create(range(SEEDS), reshuffle=False)
            | "KeepOneSeed" >> beam.Filter(lambda seed: seed == 0)
        )

    def each(self, step: Step) -> beam.PTransform:
        """Runs a step on every element, side by side."""
        return beam.ParDo(_RunStep(step, self.job, takes_groups=False))

    def once(self, step: Step) -> beam.PTransform:
        """Waits for every element, and runs a step on all of them, on one worker."""
        return self.grouped(step, lambda element: [("", element)])

    def grouped(self, step: Step, keyed: Callable[[Any], Iterable[tuple[object, Any]]]) -> beam.PTransform:
        """Runs a step on each group, side by side. `keyed` turns an element into pairs of a key and a member."""
        return Gather(keyed, beam.ParDo(_RunStep(step, self.job, takes_groups=True)))


class Spread(beam.PTransform):  # type: ignore[misc]
    """Deals elements out to the workers by a key. Without it, a fan-out stays on the worker that made it."""

    def __init__(self, key_of: Callable[[Any], str]) -> None:
        super().__init__()
        self._key_of = key_of

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        if running.local:
            return elements  # The pool of a local run deals out every step's elements anyway.
        key_of = self._key_of
        return (
            elements
            | "Key" >> beam.Map(lambda element: (key_of(element), element))
            | "Group" >> beam.GroupByKey()
            | "Ungroup" >> beam.FlatMap(lambda group: group[1])
        )


class Gather(beam.PTransform):  # type: ignore[misc]
    """Groups members by their keys, and gives the groups to a transform, which opens each with `members_of`."""

    def __init__(self, keyed: Callable[[Any], Iterable[tuple[object, Any]]], then: beam.PTransform) -> None:
        super().__init__()
        self._keyed, self._then = keyed, then

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        keying = _Key(self._keyed, prefix=f"{next(_gather_numbers)} " if running.local else "")
        return elements | "Key" >> beam.ParDo(keying) | "Group" >> beam.GroupByKey() | "Run" >> self._then


def members_of(group: tuple[str, Iterable[Any]]) -> Iterable[Any]:
    key, members = group
    return running.local.take_group(key) if running.local else members


class _PlainDoFn(beam.DoFn):  # type: ignore[misc]
    def __dir__(self) -> list[str]:
        """Beam searches each of these for state and timers many times, which took a tenth of a small build."""
        return ["process"]


class _Key(_PlainDoFn):
    """Beam's local runner would hold every member in memory, so there it groups only the keys."""

    def __init__(self, keyed: Callable[[Any], Iterable[tuple[object, Any]]], prefix: str) -> None:
        self._keyed, self._prefix = keyed, prefix

    def process(self, element: Any) -> Iterator[tuple[str, Any]]:
        for key, member in self._keyed(element):
            if not running.local:
                yield str(key), member
            elif running.local.set_aside(f"{self._prefix}{key}", member):
                yield f"{self._prefix}{key}", None


def _count_in_beam(counts: progress.Counts) -> None:
    for name, amount in counts.items():
        Metrics.counter(progress.NAMESPACE, name).inc(amount)


class _RunStep(_PlainDoFn):
    """Every step goes through this DoFn. In a local run it hands the elements to a pool of processes."""

    def __init__(self, step: Step, job: Job, takes_groups: bool) -> None:
        self._step, self._job, self._takes_groups = step, job, takes_groups
        self._queue: running.StepQueue | None = None

    def start_bundle(self) -> None:
        progress.count_listeners.add(_count_in_beam)
        self._queue = running.local.open_queue(self._step) if running.local else None

    def process(self, element: Any) -> Iterable[Any]:
        if self._takes_groups:
            element = members_of(element)
        return self._run_here(element) if self._queue is None else self._queue.submit(element)

    def _run_here(self, element: Any) -> Iterator[Any]:
        # Only those who run a pipeline of their own see this error. Our launcher reads the one in the work folder.
        with naming_keywords():
            yield from running.run_step(self._step, self._job, element)

    def finish_bundle(self) -> Iterator[Any]:
        if self._queue is not None:
            yield from map(GlobalWindows.windowed_value, self._queue.drain())
