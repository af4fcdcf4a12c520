"""--join with an array, or a text file of one value a line, in the order of the input's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ....common.errors import ShardwrightError
from ....common.text import count_of
from ...core import names
from ...core.notes import Note
from ...core.source import ImageName, Join, JoinEntry, Matcher, SourceRow
from ..packed.arrays import ArrayFile
from ..text_files import TextFile

_NO_MORE_VALUES = object()


@dataclass(frozen=True, kw_only=True)
class PositionJoin(Join):
    file: TextFile | ArrayFile

    by_name = False

    def matcher(self, entries: Iterable[JoinEntry]) -> Matcher:
        return _PositionMatcher(self)


class _PositionMatcher(Matcher):
    def __init__(self, join: PositionJoin) -> None:
        self.join, self._path = join, join.file.path
        (self._column,) = join.fields
        self._rows = self._values_used = 0
        self._previous_image = ""
        self._values: Iterator[object]
        if isinstance(join.file, TextFile):
            self._values, self._unit = join.file.list_lines(), "line"
        else:
            self._values, self._unit = join.file.cells(self._column, 0, join.file.shape[0]), "row"

    def attach(self, row: SourceRow, image: ImageName) -> SourceRow:
        previous, name = self._previous_image, image.name
        if row.position is None and previous < name and names.natural_order(name) < names.natural_order(previous):
            raise ShardwrightError.of(
                "join-order-unclear",
                "{--join:{column}} matches by position, but it is unclear whether {previous} or {name} comes first.",
                "List the files in their order in a text file, and give that as the input.",
                column=self._column,
                previous=previous,
                name=name,
            )
        self._previous_image = name
        self._rows += 1
        value = next(self._values, _NO_MORE_VALUES)
        if value is _NO_MORE_VALUES:
            value = None
        else:
            self._values_used += 1
        row.cells[self._column] = value
        return row

    def finish(self, listed: bool) -> Iterator[Note]:
        values = self._values_used + sum(1 for _ in self._values)
        if values != self._rows:
            raise ShardwrightError.of(
                "join-lengths-differ",
                "{_path} has {values}, and the input has {_rows}.",
                "{--join} matches them by position, so make them equal.",
                _path=self._path,
                values=count_of(values, self._unit),
                _rows=count_of(self._rows, "row"),
            )
        return iter(())
