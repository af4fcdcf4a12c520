"""--rename and --combine: sources that change the columns of another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from ...common.errors import BadRow, UsageError
from ...common.messages import Message
from ...common.text import some_of, tidy
from ...records.columns.labels import ClassColumn
from ...records.schema import Kind
from ..core import parsing
from ..core.notes import Note
from ..core.options import Options
from ..core.rows import Problem
from ..core.source import Piece, Source, SourceInfo, SourceRow


@dataclass(frozen=True)
class WrappingSource:
    info: SourceInfo
    inner: Source

    def pieces(self) -> Iterator[Piece]:
        return self.inner.pieces()

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        return self.inner.read(piece)


@dataclass(frozen=True)
class RenamedSource(WrappingSource):
    renames: Mapping[str, str]

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for item in self.inner.read(piece):
            if isinstance(item, SourceRow):
                item = item._replace(cells={self.renames.get(name, name): cell for name, cell in item.cells.items()})
            yield item


@dataclass(frozen=True)
class CombinedSource(WrappingSource):
    """Its columns of 0 and 1 become one column that names those with a 1."""

    name: str
    members: tuple[str, ...]
    allows_several: bool

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for item in self.inner.read(piece):
            if isinstance(item, SourceRow):
                flags = {member: item.cells.pop(member, None) for member in self.members}
                try:
                    item.cells[self.name] = self._labels(flags)
                except BadRow as error:
                    item = item._replace(problem=item.problem or Problem.of(error, column=self.name))
            yield item

    def _labels(self, flags: Mapping[str, object]) -> object:
        chosen = [member for member, flag in flags.items() if parsing.flag(flag, member)]
        if self.allows_several:
            return chosen
        if len(chosen) > 1:
            raise BadRow.of(
                "several-classes",
                "both {chosen!r} and {other_chosen!r} are 1",
                "If a row may have several classes, add {--column:{name}=multilabel}.",
                chosen=chosen[0],
                other_chosen=chosen[1],
                name=self.name,
            )
        return chosen[0] if chosen else None


def with_changed_columns(source: Source, options: Options) -> Source:
    """Applies --rename and --combine, as far as the source has the columns that they name."""
    info = source.info
    if renames := {old: new for old, new in options.rename.items() if old in info.fields}:
        info = replace(
            info,
            fields=tuple(renames.get(name, name) for name in info.fields),
            kinds={renames.get(name, name): kind for name, kind in info.kinds.items()},
            classes={renames.get(name, name): classes for name, classes in info.classes.items()},
            inner_classes={renames.get(name, name): classes for name, classes in info.inner_classes.items()},
            stored_columns={renames.get(name, name): column for name, column in info.stored_columns.items()},
        )
        _check_distinct(info, "rename")
        source = RenamedSource(info, source, renames)
    for name, written_members in options.combine.items():
        if members := _members(written_members, info):
            kind = options.declared_kinds.get(name, Kind(ClassColumn))
            if not kind.column_type.has_classes:
                raise UsageError.of(
                    "combine-kind",
                    "{--combine} makes labels, and {--column} gives {name!r} another kind.",
                    "Declare it as class or multilabel.",
                    name=name,
                )
            info = replace(
                info,
                fields=(*(field for field in info.fields if field not in members), name),
                kinds={**info.kinds, name: kind},
                classes={**info.classes, name: members},
            )
            _check_distinct(info, "combine")
            source = CombinedSource(info, source, name, members, not kind.column_type.has_one_class)
    return source


def innermost(source: Source) -> Source:
    while isinstance(source, WrappingSource):
        source = source.inner
    return source


def with_innermost(source: Source, new: Source) -> Source:
    if isinstance(source, WrappingSource):
        return replace(source, inner=with_innermost(source.inner, new))
    return new


def _members(written: str, info: SourceInfo) -> tuple[str, ...]:
    """The columns that `A,B,C` or `A:C` names. It is empty if the source has none of them."""
    named = [tidy(name) for name in written.split(",")]
    is_range = len(named) == 1 and named[0] not in info.fields and ":" in named[0]
    if is_range:
        named = [tidy(name) for name in written.split(":", 1)]
    absent = [name for name in named if name not in info.fields]
    if len(absent) == len(named):
        return ()
    if absent:
        raise UsageError.of(
            "combine-column-lacking",
            "{--combine} names {absent!r}, which {input!r} lacks. Its columns are {fields}.",
            absent=absent[0],
            input=info.name,
            fields=some_of(info.fields, 30),
        )
    if is_range:
        first, last = sorted(map(info.fields.index, named))
        return info.fields[first : last + 1]
    return tuple(dict.fromkeys(named))


def _check_distinct(info: SourceInfo, option: str) -> None:
    if len(set(info.fields)) < len(info.fields):
        raise UsageError.of(
            "columns-collide",
            "{option} would give {input!r} two columns of one name",
            "Choose another name.",
            option=Message.option(option),
            input=info.name,
        )
