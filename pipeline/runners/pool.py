"""The steps of one job, run in a pool of processes."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager
from typing import Any

from ...common import storage
from ...common.errors import ShardwrightError, describe_failure
from ...transforms.core.job import Job
from ...transforms.steps.elements import NumberedTask
from ...transforms.steps.progress import Counts, ImageInHand
from ...transforms.steps.reading.join_shuffle import needs_name_shuffle
from ...transforms.steps.reading.read import list_tasks, read_batches
from ...transforms.steps.running import Step
from . import worker
from .processes import Outputs, Processes
from .shelf import Shelf

_ELEMENTS_IN_FLIGHT_PER_WORKER = 4


class WorkerPool(Processes):
    def __init__(self, job: Job, size: int, on_counts: Callable[[Counts], None]) -> None:
        super().__init__(size, job, on_counts, job.options.verbose)
        self._job, self._size = job, size
        self._shelf = Shelf(None if storage.is_remote(job.output) else job.work.path)
        self._listed: Outputs | None = None
        self._started_early: dict[int, Outputs] = {}  # By the number of a task.

    def open_queue(self, step: Step) -> "_Queue":
        return _Queue(self, step, self._size * _ELEMENTS_IN_FLIGHT_PER_WORKER)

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

    def start_reading(self) -> None:
        """Gives the workers the first tasks of the graph, which keeps them busy while the driver imports Beam."""
        self._listed = self.submit(list_tasks, None)
        wait({self._listed, self._failure}, return_when=FIRST_COMPLETED)
        if self._listed.done() and not self._listed.exception():
            for task in self._listed.result()[: self._size * _ELEMENTS_IN_FLIGHT_PER_WORKER]:
                if isinstance(task, NumberedTask) and not needs_name_shuffle(self._job):
                    self._started_early[task.number] = self.submit(read_batches, task)

    def submit(self, step: Step, element: object) -> Outputs:
        if step is list_tasks and self._listed:
            return self._listed
        if step is read_batches and isinstance(element, NumberedTask) and element.number in self._started_early:
            return self._started_early.pop(element.number)
        return self.start(worker.run, step, element)

    def _remember_crash(self, image: ImageInHand, signal_name: str) -> None:
        self._job.work.add_crash(image.key, signal_name)


class _Queue:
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
