"""The inputs of one build, and how their rows are read, renamed and joined."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...common import storage
from ...common.text import quoted
from .cells import Embedded, FileRef
from .files import Locator
from .functions import UserFunction, describe_row
from .notes import Note
from .python_values import cells_of
from .rows import Problem
from .source import ImageName, Join, Matcher, Piece, Source, SourceInfo, SourceRow, all_rows


@dataclass(frozen=True)
class Input:
    source: Source
    locator: Locator
    stated_split: str = ""  # The split that the user gave it, which overrules all else.
    renames: Mapping[str, str] = field(default_factory=dict)
    main_image: str = ""  # The column by which joins match its rows, as the source names it.
    decimal_commas: frozenset[str] = frozenset()  # The columns whose numbers are written as 0,5.
    joins: tuple[int, ...] = ()  # The numbers of the joins that it takes.
    joined_fields: tuple[str, ...] = ()
    joined_paths: tuple[str, ...] = ()  # The joined columns whose cells are full paths.
    joined_classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    function: UserFunction | None = None  # That of --map.
    mapped_fields: tuple[str, ...] | None = None  # The keys that it returns, if they are known yet.
    allows_new_keys: bool = False

    @property
    def info(self) -> SourceInfo:
        return self.source.info

    @property
    def fields(self) -> list[str]:
        """The names of its columns, after joining, mapping and renaming."""
        fields = (*self.info.fields, *self.joined_fields) if self.mapped_fields is None else self.mapped_fields
        return [self.renames.get(name, name) for name in fields]

    @property
    def split(self) -> str:
        """The split of its rows, unless they have one of their own."""
        return self.stated_split or self.info.split or "train"

    def has_folder_names_in(self, column: str) -> bool:
        """Whether its labels are exact names, as those of folders and of datasets are."""
        is_exact = self.info.is_listing or column in self.info.stored_columns
        return is_exact and not self.function and column in self.info.fields

    def listed_classes(self, column: str) -> tuple[str, ...]:
        """The classes that its format states for a column, if it does."""
        if self.function:
            return ()  # It may have merged or renamed them.
        return self.info.classes.get(column) or self.joined_classes.get(column, ())

    def finish(self, row: SourceRow) -> SourceRow:
        """Applies --map, and then gives the lone image column its name."""
        if self.function and not row.problem:
            row = self._mapped(row, self.function)
        for old, new in self.renames.items():
            row.cells[new] = row.cells.pop(old, None)
        return row

    def _mapped(self, row: SourceRow, function: UserFunction) -> SourceRow:
        def describe() -> str:
            return describe_row(f"{self.info.name}:{row.position}" if row.position else self.info.name, row.cells)

        result = function.call("--map", describe, dict(row.cells))
        if result is None:
            image = row.cells.get(self.main_image)
            name = name_in(image) if isinstance(image, str | FileRef | Embedded) else ""
            return row._replace(cells={}, problem=Problem("your --map function dropped it", name, dropped=True))
        if not isinstance(result, Mapping):
            raise function.wrong_result("--map", describe(), f"a {type(result).__name__}", "a dict")
        cells, problem = cells_of(result), None
        if self.mapped_fields is not None and not self.allows_new_keys and (new := cells.keys() - self.mapped_fields):
            remedy = "Return the same keys for every row, or choose the columns with --select."
            problem = Problem(
                f"your --map function returned the key {quoted(min(new))}, which the first rows lack", remedy=remedy
            )
        return SourceRow(row.position, cells, problem, row.split)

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
                yield self.finish(item)
            elif row := self.join(item, matchers):
                yield self.finish(row)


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
        if image := source.image_of(row, matchers):
            for matcher in matchers:
                matcher.look_ahead(image)


def name_in(value: object) -> str:
    """The name of the file that a source's value stands for."""
    name = value.name if isinstance(value, FileRef | Embedded) else str(value)
    return name.strip().replace("\\", "/")


def known_classes(inputs: Iterable[Input], column: str) -> list[str]:
    """The classes of those inputs that are datasets. Unlike listed classes, they may be followed by others."""
    stored = (each.info.stored_columns.get(column) for each in inputs if not each.function)
    return list(dict.fromkeys(name for each in stored if each for name in each.classes))
