"""--join: one more column, matched to the rows by file name or by position."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ...common import limits, storage
from ...common.errors import ShardwrightError, UsageError
from ...common.storage import patterns
from ...common.text import count_of, printable, tidy
from ...records.schema import Kind
from ..core import names
from ..core.notes import Note
from ..core.rows import Problem
from ..core.source import Join, Matcher, SourceInfo, SourceRow
from . import arrays
from .listing import PASSED_OVER, holds, walk
from .text_files import TextFile, open_text

_NO_MORE_VALUES = object()


def open_join(name: str, written_path: str, output: str, encoding: str | None) -> Join:
    path = storage.absolute(written_path)
    if storage.is_folder(path):
        of_texts = names.like(names.TEXT, name) or not holds(path, "", output, _is_data_file)
        return FileJoin(name, path, "", output, encoding, of_texts)
    if patterns.is_pattern(path):
        return FileJoin(name, *patterns.split(path), output, encoding, of_texts=_is_text_file(path))
    if storage.stat(path) is None:
        raise ShardwrightError(f"--join {printable(name)}: {printable(written_path)} does not exist. Check the path.")
    if not path.lower().endswith(arrays.EXTENSIONS):
        return PositionJoin(name, open_text(path, encoding))
    found = arrays.find_arrays(path)
    for array in found:
        if array.shape and (len(found) == 1 or tidy(array.stem) == name):
            return PositionJoin(name, array)
    raise UsageError(
        f"--join {printable(name)}: {printable(written_path)} needs one array of rows, or one of that name."
    )


def _is_data_file(name: str) -> bool:
    return names.is_image(name) or names.is_array_file(name)


def _is_text_file(name: str) -> bool:
    return name.lower().endswith((".txt", ".caption"))


@dataclass(frozen=True)
class PositionJoin:
    """The lines of a text file, or the rows of an array, in the order of the input's rows."""

    name: str
    file: TextFile | arrays.ArrayFile

    needs_image = False
    gives_paths = False

    @property
    def kind(self) -> Kind | None:
        return self.file.kind(self.name) if isinstance(self.file, arrays.ArrayFile) else None

    def start(self) -> Matcher:
        return _PositionMatcher(self)


class _PositionMatcher:
    def __init__(self, join: PositionJoin) -> None:
        self._join = join
        self._rows = self._values_used = 0
        self._previous_image = ""
        self._values: Iterator[object]
        if isinstance(join.file, TextFile):
            self._values, self._unit = join.file.list_lines(), "line"
        else:
            self._values, self._unit = join.file.cells(join.name, 0, join.file.shape[0]), "row"

    def attach(self, row: SourceRow, image: str, source: SourceInfo) -> SourceRow:
        previous, self._previous_image = self._previous_image, image
        if row.position is None and previous < image and names.natural_order(image) < names.natural_order(previous):
            raise ShardwrightError(
                f"--join {printable(self._join.name)} matches by position, but it is unclear whether "
                f"{printable(previous)} or {printable(image)} comes first. List the files in their order in a text "
                "file, and give that as the input."
            )
        self._rows += 1
        value = next(self._values, _NO_MORE_VALUES)
        if value is _NO_MORE_VALUES:
            value = None
        else:
            self._values_used += 1
        row.cells[self._join.name] = value
        return row

    def finish(self, listed: bool) -> Iterator[Note]:
        values = self._values_used + sum(1 for _ in self._values)
        if values != self._rows:
            raise ShardwrightError(
                f"{printable(self._join.file.path)} has {count_of(values, self._unit)}, and the input has "
                f"{count_of(self._rows, 'row')}. --join matches them by position, so make them equal."
            )
        return iter(())


@dataclass(frozen=True)
class FileJoin:
    """The files of a folder or a glob, each matched to the image that has its stem."""

    name: str
    root: str
    pattern: str  # It is empty for a folder.
    output: str
    encoding: str | None
    of_texts: bool  # The files are text, and their content is the cell.

    needs_image = True
    kind = None

    @property
    def gives_paths(self) -> bool:
        return not self.of_texts

    def start(self) -> Matcher:
        return _FileMatcher(self)


class _FileMatcher:
    def __init__(self, join: FileJoin) -> None:
        self._join = join
        self._files_by_stem: dict[str, list[str]] = {}
        self._passed_over: list[Note] = []
        self._image_by_file: dict[str, str] = {}
        is_wanted = _is_text_file if join.of_texts else _is_data_file
        for name in patterns.matches(join.root, join.pattern) if join.pattern else walk(join.root, "", join.output):
            if isinstance(name, str) and is_wanted(name):
                self._files_by_stem.setdefault(_stem(name, join.pattern), []).append(name)
            elif not join.of_texts:
                self._passed_over.append(name if isinstance(name, Note) else Note(PASSED_OVER, name))
        if not self._files_by_stem:
            where = printable(storage.join(join.root, join.pattern).rstrip("/"))
            raise ShardwrightError(f"--join {printable(join.name)}: {where} holds no files to match. Check the path.")

    def attach(self, row: SourceRow, image: str, source: SourceInfo) -> SourceRow:
        join = self._join
        same_stem = self._files_by_stem.get(_stem(image, source.pattern if join.pattern else ""), [])
        files = [name for name in same_stem if _same_folders(name, image)]
        other_images = {self._image_by_file.setdefault(name, image) for name in files} - {image}
        row.cells[join.name] = self._cell(files[0]) if files else None
        if len(files) > 1:
            return row._replace(problem=Problem(f"both {files[0]} and {files[1]} could be its {join.name}"))
        if other_images:
            return row._replace(
                problem=Problem(f"{files[0]} could be its {join.name}, or that of {other_images.pop()}")
            )
        if join.of_texts and not files and not row.problem:
            return row._replace(problem=Problem(f"{join.name}: no file of --join matches the image", missing=True))
        return row

    def _cell(self, name: str) -> str:
        path = storage.join(self._join.root, name)
        if not self._join.of_texts:
            return path
        return "\n".join(islice(open_text(path, self._join.encoding).list_lines(), limits.CELL_BYTES))

    def finish(self, listed: bool) -> Iterator[SourceRow | Note]:
        join = self._join
        yield from self._passed_over
        all_files = (name for files in self._files_by_stem.values() for name in files)
        for name in sorted(name for name in all_files if name not in self._image_by_file):
            if listed:
                cells: dict[str, object] = {join.name: None if join.of_texts else storage.join(join.root, name)}
                yield SourceRow(None, cells, Problem(f"no image matches the {join.name} {name}", missing=True))
            else:  # A manifest may well choose only some of a folder's images.
                yield Note(f"files of --join {join.name} that no row matches", name)


def _stem(name: str, pattern: str) -> str:
    """A file's name without its extension or, under a glob, what the last * stands for."""
    if pattern and (wildcards := patterns.wildcard_text(pattern, name)):
        name = wildcards[-1]
    return names.without_extension(names.base_name(name))


def _same_folders(one: str, other: str) -> bool:
    """Whether the folders above two names agree, as far up as both have any."""
    upwards = (reversed(name.split("/")[:-1]) for name in (one, other))
    return all(folder == other_folder for folder, other_folder in zip(*upwards, strict=False))
