"""The inputs of one build, ready for workers: their sources, columns and joins."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...records.schema import Column
from .base import Note, Source, SourceRow
from .cells import Rule
from .files import Locator
from .joins import Join

Task = tuple[int, Any] | None  # an input's number and one of its pieces; None is all of them in turn


@dataclass(frozen=True)
class Input:
    source: Source
    locator: Locator
    split: str = ""  # given by the user; it overrules all else
    renames: Mapping[str, str] = field(default_factory=dict)
    decimal_commas: frozenset[str] = frozenset()  # by column

    @property
    def fields(self) -> list[str]:
        return [self.renames.get(name, name) for name in self.source.about.fields]

    def rows(self, piece: Any) -> Iterator[SourceRow | Note]:
        for row in self.source.read(piece):
            if isinstance(row, SourceRow):
                for old, new in self.renames.items():
                    row.cells[new] = row.cells.pop(old, None)
            yield row


@dataclass(frozen=True)
class Inputs:
    inputs: tuple[Input, ...]
    rules: tuple[Rule, ...]  # the main image, if there is one, comes first
    joins: tuple[Join, ...] = ()
    split_column: str = ""
    is_small: bool = False
    notes: tuple[str, ...] = ()
    sampled_files: tuple[str, ...] = ()  # one for each input and column of paths

    @property
    def columns(self) -> list[Column]:
        return [rule.column for rule in self.rules]

    def tasks(self) -> Iterator[Task]:
        if self.joins:  # only one reader can tell what matched nothing
            yield None
            return
        for number, given in enumerate(self.inputs):
            yield from ((number, piece) for piece in given.source.pieces())

    def rows(self, task: Task) -> Iterator[tuple[int, SourceRow | Note]]:
        """Rows and notes, each with its input's number."""
        if task is not None:
            yield from ((task[0], row) for row in self.inputs[task[0]].rows(task[1]))
            return
        matchers = [(join, join.start()) for join in self.joins]
        main = self.rules[0].column.name
        for number, given in enumerate(self.inputs):
            own = [matcher for join, matcher in matchers if join.name not in given.fields]
            pattern = getattr(given.source, "pattern", "")
            for row in (row for piece in given.source.pieces() for row in given.rows(piece)):
                for matcher in own:
                    if isinstance(row, SourceRow):
                        row = matcher.attach(row, name_in(row.cells.get(main)), pattern)
                yield number, row
        listed = all(given.source.about.is_listing for given in self.inputs)
        for _, matcher in matchers:
            yield from ((len(self.inputs) - 1, row) for row in matcher.finish(listed))


def name_in(cell: Any) -> str:
    return str(getattr(cell, "name", cell)).strip().replace("\\", "/")
