"""The inputs of one build, and how their rows are read, renamed and joined."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...common import storage
from .cells import Embedded, FileRef
from .files import Locator
from .notes import Note
from .source import ImageName, Join, Matcher, Piece, Source, SourceInfo, SourceRow, all_rows


@dataclass(frozen=True)
class Input:
    source: Source
    locator: Locator
    stated_split: str = ""  # The split that the user gave it, which overrules all else.
    renames: Mapping[str, str] = field(default_factory=dict)
    main_image: str = ""  # The column by which joins match its rows.
    decimal_commas: frozenset[str] = frozenset()  # The columns whose numbers are written as 0,5.
    joins: tuple[int, ...] = ()  # The numbers of the joins that it takes.
    joined_fields: tuple[str, ...] = ()
    joined_paths: tuple[str, ...] = ()  # The joined columns whose cells are full paths.
    joined_classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def info(self) -> SourceInfo:
        return self.source.info

    @property
    def fields(self) -> list[str]:
        """The names of its columns, after renaming and joining."""
        return [*(self.renames.get(name, name) for name in self.info.fields), *self.joined_fields]

    @property
    def split(self) -> str:
        """The split of its rows, unless they have one of their own."""
        return self.stated_split or self.info.split or "train"

    def has_folder_names_in(self, column: str) -> bool:
        return self.info.is_listing and column in self.info.fields

    def listed_classes(self, column: str) -> tuple[str, ...]:
        """The classes that its format states for a column, if it does."""
        return self.info.classes.get(column) or self.joined_classes.get(column, ())

    def rename(self, row: SourceRow) -> SourceRow:
        for old, new in self.renames.items():
            row.cells[new] = row.cells.pop(old, None)
        return row

    def image_of(self, row: SourceRow, matchers: Sequence[Matcher]) -> ImageName | None:
        """Returns None for a listed file that belongs to a join."""
        name = name_in(row.cells.get(self.main_image))
        path = storage.join(self.locator.root, self.locator.name(name).removeprefix("./"))
        image = ImageName(name, path, self.info.pattern, self.split)
        if self.info.is_listing and any(matcher.is_own_file(image) for matcher in matchers):
            return None
        return image

    def join(self, row: SourceRow, matchers: Sequence[Matcher]) -> SourceRow | None:
        image = self.image_of(row, matchers)
        if image is None:
            return None
        for matcher in matchers:
            row = matcher.attach(row, image)
        return row

    def read(self, piece: Piece, matchers: Sequence[Matcher] = ()) -> Iterator[SourceRow | Note]:
        for item in self.source.read(piece):
            if isinstance(item, Note):
                yield item
            elif not matchers:
                yield self.rename(item)
            elif row := self.join(self.rename(item), matchers):
                yield row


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
    for each in inputs:
        if any(joins[number].by_name for number in each.joins):
            _look_ahead(each, [matchers[number] for number in each.joins])
    for input_number, each in enumerate(inputs):
        for piece in each.source.pieces():
            for item in each.read(piece, [matchers[number] for number in each.joins]):
                yield input_number, item
    for join_number, matcher in enumerate(matchers):
        takers = [number for number, each in enumerate(inputs) if join_number in each.joins]
        for item in matcher.finish(listed=all(inputs[number].info.is_listing for number in takers)):
            yield takers[-1], item


def _look_ahead(source: Input, matchers: Sequence[Matcher]) -> None:
    for row in all_rows(source.source):
        if image := source.image_of(source.rename(row), matchers):
            for matcher in matchers:
                matcher.look_ahead(image)


def name_in(value: object) -> str:
    """The name of the file that a source's value stands for."""
    name = value.name if isinstance(value, FileRef | Embedded) else str(value)
    return name.strip().replace("\\", "/")
