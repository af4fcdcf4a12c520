"""The links of the chain as plain Beam transforms: a `ParDo` for each step, after a `GroupByKey` if it takes groups."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics

from .core.job import Job
from .core.keywords import naming_keywords
from .links import Grouped, Link
from .steps import progress, running

SEEDS = 256  # Dask never has more partitions than the graph's first collection has elements.


class Seed(beam.PTransform):  # type: ignore[misc]
    """One element, from which a chain can start."""

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        return begin | beam.Create(range(SEEDS), reshuffle=False) | "KeepOne" >> beam.Filter(lambda seed: seed == 0)


class Spread(beam.PTransform):  # type: ignore[misc]
    """Deals elements out to the workers by a key. Without it, a fan-out stays on the worker that made it."""

    def __init__(self, key_of: Callable[[Any], object]) -> None:
        super().__init__()
        self._key_of = key_of

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        key_of = self._key_of
        return (
            elements
            | "Key" >> beam.Map(lambda element: (str(key_of(element)), element))
            | "Group" >> beam.GroupByKey()
            | "Ungroup" >> beam.FlatMap(lambda group: group[1])
        )


class RunLink(beam.PTransform):  # type: ignore[misc]
    def __init__(self, link: Link, job: Job) -> None:
        super().__init__(link.name)
        self.link, self._job = link, job

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        link = self.link
        if isinstance(link, Grouped):
            elements = elements | "Key" >> beam.ParDo(_Key(link)) | "Group" >> beam.GroupByKey()
        elif link.spread_by:
            elements = elements | Spread(link.spread_by)
        return elements | "Run" >> beam.ParDo(_RunStep(link, self._job))


def run_links(job: Job, links: Iterable[Link], elements: beam.PCollection) -> beam.PCollection:
    for link in links:
        elements = elements | RunLink(link, job)
    return elements


class _Key(beam.DoFn):  # type: ignore[misc]
    def __init__(self, link: Grouped) -> None:
        self._link = link

    def process(self, element: Any) -> Iterator[tuple[str, Any]]:
        for key, member in self._link.keyed(element):
            yield str(key), member


def _count_in_beam(counts: progress.Counts) -> None:
    for name, amount in counts.items():
        Metrics.counter(progress.NAMESPACE, name).inc(amount)


class _RunStep(beam.DoFn):  # type: ignore[misc]
    def __init__(self, link: Link, job: Job) -> None:
        self._link, self._job = link, job

    def process(self, element: Any) -> Iterator[Any]:
        progress.count_listeners.add(_count_in_beam)
        if isinstance(self._link, Grouped):
            _, element = element
        # Only those who run a pipeline of their own see this error. Our launcher reads the one in the work folder.
        with naming_keywords():
            yield from running.run_step(self._link.step, self._job, element)
