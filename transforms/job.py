"""All that the stages need to know about one build. Its size does not depend on the number of rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..records.schema import Column
from .images.kernel import PictureSettings
from .scratch import Scratch
from .sources.inputs import Inputs


@dataclass(frozen=True)
class Ordering:
    seed: int = 0
    shuffle: bool = True
    shares: tuple[tuple[str, float], ...] = ()  # how --split divides train
    stratify: bool = False
    keep_together: str = ""


@dataclass(frozen=True)
class Sharding:
    counts: Mapping[str, int]  # by split; "" for all
    size: int
    balance: str = "count"
    compression: str = "none"


@dataclass(frozen=True)
class Tolerance:
    rows: int = 0
    percent: float | None = None
    skip_missing: bool = False

    def allows(self, read: int) -> int:
        return self.rows if self.percent is None else int(read * self.percent / 100 + 1e-9)

    def counts(self, rejected: int, missing: int) -> int:
        return rejected - missing * self.skip_missing

    def __str__(self) -> str:
        return f"{self.rows:,}" if self.percent is None else f"{self.percent:g}%"


@dataclass(frozen=True)
class Job:
    inputs: Inputs
    output: str
    pictures: Mapping[str, PictureSettings]  # by column
    ordering: Ordering
    sharding: Sharding
    tolerance: Tolerance
    overwrite: bool
    options: dict[str, Any]  # those that shape the dataset, for its manifest

    @property
    def columns(self) -> list[Column]:
        return self.inputs.columns

    @property
    def scratch(self) -> Scratch:
        return Scratch(self.output)
