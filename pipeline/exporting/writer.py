"""What every format of an export has to say and do."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

from ...common import storage
from ...common.messages import Message
from ...common.storage.cloud import THREADS
from ...records import export
from ...records.columns import Column
from ...records.columns.points import skeleton_of, with_points
from ...records.export import Layout
from ...records.manifest import Manifest
from .inspection import infinite_count
from .items import Item, Run


@dataclass(frozen=True)
class Writer(ABC):
    dataset: Manifest
    counts: Counter[str]  # What the first pass found.
    root: str  # Where the files go.
    work: str  # A folder for the pieces of files that several runs contribute to.

    needs_boxes: ClassVar[bool] = False
    allows_dots: ClassVar[bool] = True  # In the names of its files.

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @abstractmethod
    def top_level(self) -> list[str]:
        """The names of all that it puts directly into the output."""

    @abstractmethod
    def write_run(self, run: Run, items: Iterable[Item]) -> None:
        """It runs in a worker, beside other runs."""

    def holds(self, column: Column) -> bool:
        return True

    @property
    def holds_corners(self) -> bool:
        return True

    def warnings(self) -> Iterator[Message]:
        """Of whatever else the format cannot hold."""
        return iter(())

    def finish(self, runs: Sequence[Run]) -> None:
        """Writes the files that need every run. By default that is the list of classes."""
        if content := export.class_list(self.columns):
            self.write(export.CLASS_LIST, content)

    @cached_property
    def columns(self) -> list[Column]:
        held = filter(self.holds, self.dataset.schema)
        if self.holds_corners:
            return list(held)
        return [with_points(each, skeleton_of(each), corners=False) if each.has_objects else each for each in held]

    def values_of(self, item: Item) -> dict[str, Any]:
        """All that a record holds but its files."""
        plain = (column for column in self.columns if not column.holds_files and not column.has_objects)
        values = {column.name: item.value(column) for column in plain}
        if self.dataset.boxes_column:
            values[export.OBJECTS] = item.objects(self.columns)
        return values

    def json_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """JSON has no infinity. A column that holds it is written as text throughout, since loaders need one type."""
        infinite = (name for name, value in values.items() if value is not None and self.counts[infinite_count(name)])
        return {**values, **{name: str(values[name]) for name in infinite}}

    def write(self, name: str, content: bytes) -> None:
        with storage.create(storage.join(self.root, name)) as file:
            file.write(content)

    def write_files(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Takes names and contents. A bucket gets several at a time."""
        remaining = iter(files)
        with ThreadPoolExecutor(THREADS) as pool:
            each = pool.map if storage.is_remote(self.root) else map
            while some := list(islice(remaining, THREADS)):
                list(each(self.write, *zip(*some, strict=True)))

    def save_piece(self, run: Run, name: str, content: bytes) -> None:
        with storage.create(self._piece_path(run, name)) as file:
            file.write(content)

    def pieces(self, runs: Sequence[Run], split: str, name: str) -> Iterator[bytes]:
        return (storage.read(self._piece_path(run, name)) for run in runs if run.split == split)

    def _piece_path(self, run: Run, name: str) -> str:
        return f"{self.work}/{name}.{run.split}.{run.number}"


def as_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode()
