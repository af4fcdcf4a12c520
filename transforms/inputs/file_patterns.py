"""--files: the rows of a folder whose layout the user has stated. `joins/by_pattern.py` adds the later patterns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ...common.errors import UsageError
from ...records.columns.labels import ClassColumn
from ...records.columns.pictures import ImageColumn
from ...records.schema import Kind
from ..core import names
from ..core.notes import Note
from ..core.path_columns import PathColumns
from ..core.source import Piece, SourceInfo, SourceRow, all_rows
from .candidate import Candidate
from .listing import list_folder, walk


@dataclass(frozen=True)
class FilePattern:
    column: str
    pattern: str

    @cached_property
    def _parts(self) -> PathColumns:
        return PathColumns(self.pattern)

    @property
    def names(self) -> tuple[str, ...]:
        return self._parts.names

    @property
    def columns(self) -> tuple[str, ...]:
        """A name that starts with _ is only for matching."""
        return tuple(name for name in self.names if not name.startswith("_"))

    @cached_property
    def _takes_any_file(self) -> bool:
        return not self.pattern.endswith(("*", "}"))

    def values(self, path: str) -> dict[str, object] | None:
        """Returns None for no match. Unless its extension is spelt out, a file must be an image or an array."""
        if not (self._takes_any_file or names.is_data_file(path) or names.is_dicom(path)):
            return None
        return None if path[path.rfind("/") + 1] == "." else self._parts.cells(path)


def patterns_of(files: Mapping[str, str]) -> list[FilePattern]:
    return [FilePattern(column, pattern) for column, pattern in files.items()]


def pieces_in(root: str, output: str) -> Iterator[Piece]:
    return (Piece(folder=name) for name in ["", *list_folder(root, output).folders])


def files_in(root: str, piece: Piece, output: str) -> Iterator[str | Note]:
    return walk(root, f"{piece.folder}/" if piece.folder else "", output, deep=bool(piece.folder))


@dataclass(frozen=True)
class PatternSource:
    info: SourceInfo
    output: str
    first: FilePattern
    later: tuple[FilePattern, ...]

    def pieces(self) -> Iterator[Piece]:
        return pieces_in(self.info.root, self.output)

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        columns = self.first.columns
        for found in files_in(self.info.root, piece, self.output):
            if isinstance(found, Note):
                yield found
            elif (values := self.first.values(found)) is not None and not self._is_taken(found):
                yield SourceRow(None, {self.first.column: found, **{name: values[name] for name in columns}})

    def _is_taken(self, path: str) -> bool:
        """A pattern that is given twice stores one file in two columns, as at two sizes."""
        return any(each.pattern != self.first.pattern and each.values(path) is not None for each in self.later)


def open_patterns(root: Candidate) -> PatternSource:
    first, *later = patterns_of(root.options.files)
    made = [name for each in (first, *later) for name in each.columns]
    if clashing := [name for name in made if name in root.options.files]:
        text = "{--files} has {name!r} both as a column of files and inside a pattern."
        raise UsageError.of("files-name-twice", text, "Choose another name for one of them.", name=clashing[0])
    kinds = {name: Kind(ClassColumn) for name in first.columns if names.like(names.CLASS, name)}
    if not names.is_array_file(first.pattern):
        kinds[first.column] = Kind(ImageColumn)
    fields = (first.column, *first.columns)
    info = SourceInfo(root.name, root.path, fields, root.split, is_listing=True, layout="your patterns", kinds=kinds)
    source = PatternSource(info, root.output, first, tuple(later))
    if next(all_rows(source), None) is None:
        raise UsageError.of(
            "files-match-nothing",
            "no file in {input} matches {pattern}, or a later pattern takes all that do.",
            "A pattern is compared with the end of each path under the input. Check it, and its extension.",
            input=root.name,
            pattern=first.pattern,
        )
    return source
