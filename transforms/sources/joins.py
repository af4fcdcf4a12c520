"""--join: one more column, matched to the rows by file name or by position."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

from ...records import limits, patterns, storage
from ...records.errors import ShardwrightError, UsageError
from ...records.text import count_of, printable, tidy
from . import arrays, folders, names
from .base import Note, SourceRow
from .text_files import list_lines

_END = object()


class Matcher(Protocol):
    """One pass over the rows."""

    def attach(self, row: SourceRow, image: str, pattern: str) -> SourceRow:
        """The row with the new cell. `image` is its first image's name, and `pattern` the glob that found it."""

    def finish(self, listed: bool) -> Iterator[SourceRow | Note]:
        """Accounts for whatever matched no row."""


@dataclass(frozen=True)
class Join:
    name: str
    path: str
    output: str
    encoding: str | None
    by_name: bool
    array: arrays.ArrayFile | None = None
    of_texts: bool = False  # it matches .txt files, whose content is the cell

    def start(self) -> Matcher:
        return _ByName(self) if self.by_name else _ByPosition(self)


def _is_data(name: str) -> bool:
    return names.is_image(name) or names.is_array_file(name)


def _is_text(name: str) -> bool:
    return name.lower().endswith((".txt", ".caption"))


def open_join(name: str, given: str, output: str, encoding: str | None) -> Join:
    path = storage.absolute(given)
    if storage.is_folder(path) or patterns.is_pattern(path):
        wants_text = (
            names.like(names.TEXT, name) or not folders.holds(path, "", output, _is_data)
            if storage.is_folder(path)
            else _is_text(path)
        )
        return Join(name, path, output, encoding, by_name=True, of_texts=wants_text)
    if storage.stat(path) is None:
        raise ShardwrightError(f"--join {printable(name)}: {printable(given)} does not exist. Check the path.")
    if not path.lower().endswith((".npy", ".npz")):
        return Join(name, path, output, encoding, by_name=False)
    found = arrays.find_arrays(path)
    chosen = [array for array in found if array.shape and (len(found) == 1 or tidy(array.stem) == name)]
    if not chosen:
        raise UsageError(f"--join {printable(name)}: {printable(given)} needs one array of rows, or one of that name.")
    return Join(name, path, output, encoding, by_name=False, array=chosen[0])


class _ByPosition:
    def __init__(self, join: Join) -> None:
        self._join, self._rows, self._used, self._last = join, 0, 0, ""
        array = join.array
        self._values: Iterator[Any] = (
            array.cells(join.name, 0, array.shape[0]) if array else list_lines(join.path, join.encoding)
        )

    def attach(self, row: SourceRow, image: str, pattern: str) -> SourceRow:
        value = next(self._values, _END)
        self._rows += 1
        if row.position is None and self._last < image and names.natural_order(image) < names.natural_order(self._last):
            raise ShardwrightError(
                f"--join {printable(self._join.name)} matches by position, but it is unclear whether "
                f"{printable(self._last)} or {printable(image)} comes first. List the files in their order in a text "
                "file, and give that as the input."
            )
        self._last = image
        self._used += value is not _END
        row.cells[self._join.name] = None if value is _END else value
        return row

    def finish(self, listed: bool) -> Iterator[Note]:
        values = self._used + sum(1 for _ in self._values)
        if values != self._rows:
            raise ShardwrightError(
                f"{printable(self._join.path)} has {count_of(values, 'row' if self._join.array else 'line')}, and the "
                f"input has {count_of(self._rows, 'row')}. --join matches them by position, so make them equal."
            )
        yield from ()


class _ByName:
    def __init__(self, join: Join) -> None:
        self._join = join
        is_glob = not storage.is_folder(join.path)
        self._root, self._pattern = patterns.split(join.path) if is_glob else (join.path, "")
        found = patterns.matches(self._root, self._pattern) if is_glob else folders.walk(join.path, "", join.output)
        self._files: dict[str, list[str]] = {}
        self._passed_over = []
        for name in found:
            if isinstance(name, str) and (_is_text if join.of_texts else _is_data)(name):
                self._files.setdefault(_key(name, self._pattern), []).append(name)
            elif not join.of_texts:
                self._passed_over.append(name if isinstance(name, Note) else Note(folders.PASSED_OVER, name))
        if not self._files:
            raise ShardwrightError(
                f"--join {printable(join.name)}: {printable(join.path)} holds no files to match. Check the path."
            )
        self._owners: dict[str, str] = {}

    def attach(self, row: SourceRow, image: str, pattern: str) -> SourceRow:
        same_stem = self._files.get(_key(image, pattern if self._pattern else ""), [])
        found = [name for name in same_stem if _same_folders(name, image)]
        owners = {self._owners.setdefault(name, image) for name in found}
        cell = storage.join(self._root, found[0]) if found else None
        if self._join.of_texts and cell is None and not row.problem:
            row = row._replace(problem=f"{self._join.name}: no file of --join matches the image", missing=True)
        elif self._join.of_texts and cell:
            cell = "\n".join(islice(list_lines(cell, self._join.encoding), limits.CELL_BYTES))
        row.cells[self._join.name] = cell
        if len(found) > 1:
            return row._replace(problem=f"both {found[0]} and {found[1]} could be its {self._join.name}")
        if owners - {image}:
            return row._replace(problem=f"{found[0]} could be its {self._join.name}, or that of {owners.pop()}")
        return row

    def finish(self, listed: bool) -> Iterator[SourceRow | Note]:
        yield from self._passed_over
        for name in sorted(name for found in self._files.values() for name in found if name not in self._owners):
            if listed:
                cells = {self._join.name: None if self._join.of_texts else storage.join(self._root, name)}
                yield SourceRow(None, cells, problem=f"no image matches the {self._join.name} {name}", missing=True)
            else:  # a manifest may well choose some of a folder's images
                yield Note(f"files of --join {self._join.name} that no row matches", name)


def _key(name: str, pattern: str) -> str:
    if pattern and (stands_for := patterns.wildcard_text(pattern, name)):
        return names.without_extension(names.base_name(stands_for[-1]))
    return names.without_extension(names.base_name(name))


def _same_folders(one: str, other: str) -> bool:
    """Whether the folders above two names agree, as far up as both have any."""
    return all(a == b for a, b in zip(one.split("/")[-2::-1], other.split("/")[-2::-1], strict=False))
