"""The steps of one job, run in a pool of processes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ...common import storage
from ...common.errors import ShardwrightError, describe_failure
from ...transforms.core.job import Job
from ...transforms.links import Each, Link
from ...transforms.steps.progress import Counts, ImageInHand
from ...transforms.steps.running import Step
from . import worker
from .processes import Outputs, Processes
from .shelf import Shelf

_ELEMENTS_IN_FLIGHT_PER_WORKER = 4


_POOLS: WeakValueDictionary[int, "WorkerPool"] = WeakValueDictionary()


def _pool_with_id(pool_id: int) -> "WorkerPool":
    return _POOLS[pool_id]


class _Started(NamedTuple):
    step: Step
    element: object
    outputs: Outputs


class WorkerPool(Processes):
    def __init__(self, job: Job, size: int, on_counts: Callable[[Counts], None]) -> None:
        super().__init__(size, job, on_counts, job.options.verbose)
        self._job, self._size = job, size
        self._shelf = Shelf(None if storage.is_remote(job.output) else job.work.path)
        self._started_early: list[_Started] = []
        _POOLS[id(self)] = self

    def __reduce__(self) -> tuple[object, ...]:
        """Beam pickles every DoFn, even to run it in the same process. There it must find this very pool again."""
        return _pool_with_id, (id(self),)

    def open_queue(self, step: Step) -> "StepQueue":
        return StepQueue(self, step, self._size * _ELEMENTS_IN_FLIGHT_PER_WORKER)

    def set_aside(self, group: str, member: object) -> bool:
        with self._noting_failure():
            return self._shelf.put(group, member)

    def take_group(self, group: str) -> list[Any]:
        with self._noting_failure():
            return self._shelf.take(group)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._fail(ShardwrightError(describe_failure(error)))
            raise

    def get_ahead(self, links: Sequence[Link], seed: object) -> None:
        """Starts on the chain's first two links, which keeps the workers busy while the driver imports Beam."""
        first, second = links[:2]
        outputs = self.submit(first.step, seed)
        started = [_Started(first.step, seed, outputs)]
        wait({outputs, self._failure}, return_when=FIRST_COMPLETED)
        if outputs.done() and not outputs.exception() and isinstance(second, Each):
            for element in outputs.result()[: self._size * _ELEMENTS_IN_FLIGHT_PER_WORKER]:
                started.append(_Started(second.step, element, self.submit(second.step, element)))
        self._started_early = started

    def submit(self, step: Step, element: object) -> Outputs:
        for index, started in enumerate(self._started_early):
            if started.step is step and started.element is element:
                return self._started_early.pop(index).outputs
        return self.start(worker.run, step, element)

    def _remember_crash(self, image: ImageInHand, signal_name: str) -> None:
        self._job.work.add_crash(image.key, signal_name)


class StepQueue:
    """The elements of one step that are with the workers."""

    def __init__(self, pool: WorkerPool, step: Step, most_in_flight: int) -> None:
        self._pool, self._step, self._most_in_flight = pool, step, most_in_flight
        self._pending: set[Outputs] = set()

    def submit(self, element: object) -> Iterator[object]:
        self._pending.add(self._pool.submit(self._step, element))
        if len(self._pending) >= self._most_in_flight:
            yield from self._pool.collect(self._pending)

    def drain(self) -> Iterator[object]:
        while self._pending:
            yield from self._pool.collect(self._pending)
