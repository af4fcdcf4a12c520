"""--join: one more column, matched to the rows by file name or by position."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from ...records import patterns, storage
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

    def start(self) -> Matcher:
        return _ByName(self) if self.by_name else _ByPosition(self)


def open_join(name: str, given: str, output: str, encoding: str | None) -> Join:
    path = storage.absolute(given)
    if storage.is_folder(path) or patterns.is_pattern(path):
        return Join(name, path, output, encoding, by_name=True)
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
        self._join, self._rows, self._used = join, 0, 0
        array = join.array
        self._values: Iterator[Any] = (
            array.cells(join.name, 0, array.shape[0]) if array else list_lines(join.path, join.encoding)
        )

    def attach(self, row: SourceRow, image: str, pattern: str) -> SourceRow:
        value = next(self._values, _END)
        self._rows += 1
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
            if isinstance(name, str) and (names.is_image(name) or names.is_array_file(name)):
                self._files.setdefault(_key(name, self._pattern), []).append(name)
            else:
                self._passed_over.append(name if isinstance(name, Note) else Note(folders.PASSED_OVER, name))
        if not self._files:
            raise ShardwrightError(
                f"--join {printable(join.name)}: {printable(join.path)} holds no images or .npy files."
            )
        self._owners: dict[str, str] = {}

    def attach(self, row: SourceRow, image: str, pattern: str) -> SourceRow:
        same_stem = self._files.get(_key(image, pattern if self._pattern else ""), [])
        found = [name for name in same_stem if _same_folders(name, image)]
        owners = {self._owners.setdefault(name, image) for name in found}
        row.cells[self._join.name] = storage.join(self._root, found[0]) if found else None
        if len(found) > 1:
            return row._replace(problem=f"both {found[0]} and {found[1]} could be its {self._join.name}")
        if owners - {image}:
            return row._replace(problem=f"{found[0]} could be its {self._join.name}, or that of {owners.pop()}")
        return row

    def finish(self, listed: bool) -> Iterator[SourceRow | Note]:
        yield from self._passed_over
        for name in sorted(name for found in self._files.values() for name in found if name not in self._owners):
            if listed:
                cells = {self._join.name: storage.join(self._root, name)}
                yield SourceRow(None, cells, problem=f"no image matches this {self._join.name}", missing=True)
            else:  # a manifest may well choose some of a folder's images
                yield Note(f"files of --join {self._join.name} that no row matches", name)


def _key(name: str, pattern: str) -> str:
    if pattern and (stands_for := patterns.wildcard_text(pattern, name)):
        return names.without_extension(names.base_name(stands_for[-1]))
    return names.without_extension(names.base_name(name))


def _same_folders(one: str, other: str) -> bool:
    """Whether the folders above two names agree, as far up as both have any."""
    return all(a == b for a, b in zip(one.split("/")[-2::-1], other.split("/")[-2::-1], strict=False))
