"""The first stage: from sources, or from a user's PCollection, to packed batches of rows without pixels."""

import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from .job import Job
from .scratch import digest, pack, unpack
from .sources import names, tables
from .sources.base import Embedded, Note, Ref, SourceRow
from .sources.inputs import Task
from .steps import Spread, Stage, each

_SEEDS = 256  # Dask never has more partitions than the graph's first collection has elements
_BATCH_ROWS = 4096
_BATCH_TEXT = 4_000_000
_BATCH_SPILL = 24_000_000
_LARGEST_INLINE_ARRAY = 64
_REPEAT_SLOTS = 1 << 22
_USER_ROW_BUCKETS = 1024
Notes = dict[str, tuple[int, list[str]]]  # by topic: how many, and the first few
Place = tuple[int, int]  # a batch's task, and its number in that task: the order of the input
START, END = (0, 0), (-1, -1)


class Batch(NamedTuple):
    place: Place
    next_place: Place  # so that a lost batch is noticed
    rows: bytes  # packed: input number, position, problem, missing, repeat, cells
    notes: Notes


def add_notes(notes: Notes, topic: str, count: int, examples: list[str]) -> None:
    before, first = notes.get(topic, (0, []))
    notes[topic] = before + count, (first + examples)[:4]


class Packer:
    """Collects rows into a batch. Pixels and large arrays go to a file in scratch, and leave a reference."""

    def __init__(self, job: Job, count_repeats: bool = True) -> None:
        self._job = job
        extra = [job.inputs.split_column, job.ordering.keep_together]
        self._fields = [column.name for column in job.columns] + extra
        self._spills = [column.kind in ("image", "mask", "array") for column in job.columns] + [False, False]
        # Counting repeats of a name in a table of fixed size keeps memory flat. A collision only reorders a row.
        self._may_repeat = [count_repeats and not given.source.about.is_listing for given in job.inputs.inputs]
        self._repeats = np.zeros(_REPEAT_SLOTS if any(self._may_repeat) else 0, np.uint32).data
        self._start()

    def _start(self) -> None:
        self.rows: list[list[Any]] = []
        self.notes: Notes = {}
        self._spilled: list[tuple[dict[str, Any], bytes]] = []
        self._text = self._spill_bytes = 0

    @property
    def is_full(self) -> bool:
        return len(self.rows) >= _BATCH_ROWS or self._text > _BATCH_TEXT or self._spill_bytes > _BATCH_SPILL

    def add(self, number: int, row: SourceRow) -> None:
        cells = list(map(row.cells.get, self._fields))
        problem = row.problem
        for place, cell in enumerate(cells):
            if type(cell) is str:
                self._text += len(cell)
            elif cell is not None and not isinstance(cell, int | float):
                try:
                    cells[place] = self._portable(cell, self._spills[place], number, row.position)
                except (TypeError, ValueError):
                    cells[place] = None
                    problem = problem or f"{self._fields[place]}: the value cannot be stored as its column's kind"
        # Rows that repeat an image would otherwise hash alike, and stay side by side in the shuffle.
        first = cells[0].get("digest") if isinstance(cells[0], dict) else cells[0]
        repeat = 0
        if self._may_repeat[number] and isinstance(first, str | int) and first != "":
            slot = zlib.crc32(str(first).strip().replace("\\", "/").encode(errors="replace")) % _REPEAT_SLOTS
            repeat = self._repeats[slot]
            self._repeats[slot] = repeat + 1
        self.rows.append([number, row.position, problem, row.missing, repeat, cells])

    def _portable(self, cell: Any, spills: bool, number: int, position: int | None) -> Any:
        """A JSON value. Only a reference is a JSON object, so no cell of a user's can pass for one."""
        if isinstance(cell, Ref) and spills:
            return cell._asdict()
        if isinstance(cell, np.ndarray) and (
            not spills or (cell.nbytes <= _LARGEST_INLINE_ARRAY and cell.ndim < 2 and cell.dtype.kind != "c")
        ):
            return cell.tolist()
        if isinstance(cell, np.ndarray | Embedded) and spills:
            data = cell.data if isinstance(cell, Embedded) else tables.npy_bytes(cell)
            content = digest(data)
            name = f"{names.base_name(self._job.inputs.inputs[number].source.about.name)}:{position or content}"
            ref = Ref(
                getattr(cell, "name", "") or name, "", self._spill_bytes, len(data), content, spilled=True
            )._asdict()
            ref["digest"] = content if isinstance(cell, Embedded) else ""
            self._spilled.append((ref, data))
            self._spill_bytes += len(data)
            return ref
        if isinstance(cell, Ref | Embedded):
            raise TypeError
        written = json.dumps(cell, ensure_ascii=False)
        self._text += len(written)
        return cell if isinstance(cell, list) else written

    def take(self, place: Place = START, next_place: Place = END, save: bool = True) -> Batch:
        if self._spilled:
            name = "spill/" + digest("".join(ref["version"] for ref, _ in self._spilled).encode())
            if save:
                self._job.scratch.put(name, b"".join(data for _, data in self._spilled))
            for ref, _ in self._spilled:
                ref["path"] = self._job.scratch.path(name)
        batch = Batch(place, next_place, pack(self.rows), self.notes)
        self._start()
        return batch

    @property
    def spilled(self) -> bytes:
        return b"".join(data for _, data in self._spilled)


def _after(task: int, tasks: int) -> Place:
    return (task + 1, 0) if task + 1 < tasks else END


def list_tasks(job: Job, seed: int) -> Iterator[tuple[str, tuple[int, Task, Place]]]:
    tasks = list(job.inputs.tasks()) if seed == 0 else []
    for number, task in enumerate(tasks):
        yield str(number), (number, task, _after(number, len(tasks)))


def read_batches(job: Job, numbered: tuple[int, Task, Place]) -> Iterator[tuple[str, Batch]]:
    task_number, task, next_task = numbered
    packer, count = Packer(job), 0
    for number, row in job.inputs.rows(task):
        if isinstance(row, Note):
            add_notes(packer.notes, row.topic, 1, [row.example])
            continue
        packer.add(number, row)
        if packer.is_full:
            yield f"{task_number}.{count}", packer.take((task_number, count), (task_number, count + 1))
            count += 1
    yield f"{task_number}.{count}", packer.take((task_number, count), next_task)


class ReadRows(Stage):
    """Lists and reads the job's inputs on workers. Starts a pipeline, and gives batches for `SurveyRows`."""

    def expand(self, begin: Any) -> Any:
        return (
            begin
            | "Seed" >> beam.Create(range(_SEEDS), reshuffle=False)
            | "ListTasks" >> each(list_tasks, self.job)
            | "SpreadTasks" >> Spread()
            | "Read" >> each(read_batches, self.job)
            | "SpreadBatches" >> Spread()
        )


def _bucket_row(job: Job, row: Any) -> Iterator[tuple[str, list[Any]]]:
    if row is None:  # every bucket then gives a batch, so the survey can tell a lost one from an empty one
        yield from ((str(bucket), []) for bucket in range(_USER_ROW_BUCKETS))
        return
    cells = tables.cells_of(row)
    for old, new in job.inputs.inputs[0].renames.items():
        cells[new] = cells.pop(old, None)
    packer = Packer(job, count_repeats=False)  # they are counted in each bucket
    packer.add(0, SourceRow(None, cells))
    rows = unpack(packer.take().rows)
    yield str(zlib.crc32(repr(rows[0][-1][0]).encode()) % _USER_ROW_BUCKETS), rows


def _batch_bucket(job: Job, bucket: tuple[str, Iterable[list[Any]]]) -> Iterator[Batch]:
    rows = sorted((row for some in bucket[1] for row in some), key=repr)  # a PCollection has no order of its own
    for before, row in pairwise(rows):
        row[-2] = before[-2] + 1 if row[-1][0] == before[-1][0] else 0
    number = int(bucket[0])
    for count, start in enumerate(range(0, len(rows) or 1, _BATCH_ROWS)):
        next_place = (number, count + 1) if start + _BATCH_ROWS < len(rows) else _after(number, _USER_ROW_BUCKETS)
        yield Batch((number, count), next_place, pack(rows[start : start + _BATCH_ROWS]), {})


class PackRows(Stage):
    """Takes the place of `ReadRows` for a PCollection of dicts, named tuples or `beam.Row`s."""

    def expand(self, rows: Any) -> Any:
        marker = rows.pipeline | "Marker" >> beam.Create([None], reshuffle=False)
        return (
            (rows, marker)
            | "Merge" >> beam.Flatten()
            | "Bucket" >> each(_bucket_row, self.job)
            | "Group" >> beam.GroupByKey()
            | "Batch" >> each(_batch_bucket, self.job)
        )
