"""The inputs of one build, and how their rows are read, renamed and joined."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .cells import Embedded, FileRef
from .files import Locator
from .notes import Note
from .source import Join, Matcher, Piece, Source, SourceInfo, SourceRow


@dataclass(frozen=True)
class Input:
    source: Source
    locator: Locator
    stated_split: str = ""  # The split that the user gave it, which overrules all else.
    renames: Mapping[str, str] = field(default_factory=dict)
    main_image: str = ""  # The column by which joins match its rows.
    decimal_commas: frozenset[str] = frozenset()  # The columns whose numbers are written as 0,5.

    @property
    def info(self) -> SourceInfo:
        return self.source.info

    @property
    def fields(self) -> list[str]:
        """The names of its own columns, after renaming."""
        return [self.renames.get(name, name) for name in self.info.fields]

    @property
    def split(self) -> str:
        """The split of its rows, unless a column gives them another."""
        return self.stated_split or self.info.split or "train"

    def takes(self, join: Join) -> bool:
        return join.name not in self.fields

    def prepare(self, row: SourceRow, matchers: Iterable[Matcher] = ()) -> SourceRow:
        """Turns a row of the source into a row of the build. Sampling and reading both come through here."""
        for old, new in self.renames.items():
            row.cells[new] = row.cells.pop(old, None)
        for matcher in matchers:
            row = matcher.attach(row, name_in(row.cells.get(self.main_image)), self.info)
        return row

    def read(self, piece: Piece, matchers: Sequence[Matcher] = ()) -> Iterator[SourceRow | Note]:
        for item in self.source.read(piece):
            yield self.prepare(item, matchers) if isinstance(item, SourceRow) else item


class ReadTask(NamedTuple):
    """What one worker reads: one piece of one input or, without a piece, all inputs in turn."""

    input: int = 0
    piece: Piece | None = None


def list_read_tasks(inputs: Sequence[Input], joins: Sequence[Join]) -> list[ReadTask]:
    if joins:
        return [ReadTask()]  # Only a reader that sees every row can tell what matched nothing.
    return [ReadTask(number, piece) for number, each in enumerate(inputs) for piece in each.source.pieces()]


def read_task(inputs: Sequence[Input], joins: Sequence[Join], task: ReadTask) -> Iterator[tuple[int, SourceRow | Note]]:
    """Rows and notes, each with the number of its input."""
    if task.piece is not None:
        for item in inputs[task.input].read(task.piece):
            yield task.input, item
        return
    matchers = [join.start() for join in joins]
    for number, each in enumerate(inputs):
        own_matchers = [matcher for join, matcher in zip(joins, matchers, strict=True) if each.takes(join)]
        for piece in each.source.pieces():
            for item in each.read(piece, own_matchers):
                yield number, item
    listed = all(each.info.is_listing for each in inputs)
    for matcher in matchers:
        for item in matcher.finish(listed):
            yield len(inputs) - 1, item


def name_in(value: object) -> str:
    """The name of the file that a source's value stands for."""
    name = value.name if isinstance(value, FileRef | Embedded) else str(value)
    return name.strip().replace("\\", "/")
