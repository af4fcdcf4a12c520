"""--join with a folder or a glob: each file is matched to the image that has its stem."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from ....common import limits, storage
from ....common.errors import BadRow, ShardwrightError
from ....common.messages import Message
from ....common.storage import patterns
from ....common.text import printable
from ...core import names
from ...core.notes import Note
from ...core.rows import Problem
from ...core.source import ImageName, Join, JoinEntry, Matcher, Named, Piece, SourceRow
from ..listing import walk
from ..text_files import UnreadableFile, open_text
from .name_index import NameIndex


@dataclass(frozen=True, kw_only=True)
class FileJoin(Join):
    root: str
    pattern: str  # It is empty for a folder.
    output: str
    encoding: str | None
    of_texts: bool  # The files are text, and their content is the cell.

    def files(self) -> Iterator[str | Note]:
        return patterns.matches(self.root, self.pattern) if self.pattern else walk(self.root, "", self.output)

    def _is_wanted(self, name: str) -> bool:
        return names.is_text_file(name) if self.of_texts else names.is_data_file(name)

    def entries(self, piece: Piece) -> Iterator[JoinEntry]:
        has_files = False
        for name in self.files():
            if isinstance(name, str) and self._is_wanted(name):
                has_files = True
                yield Named(_stem(name, self.pattern), name, name, storage.join(self.root, name))
        if not has_files:
            raise ShardwrightError.of(
                "join-has-no-files",
                "{--join:{column}}: {where} holds no files to match.",
                "Check the path.",
                column=self.fields[0],
                where=printable(storage.join(self.root, self.pattern).rstrip("/")),
            )

    def stem_of(self, image: ImageName) -> str:
        return _stem(image.name, image.pattern if self.pattern else "")

    def is_own_file(self, image: ImageName) -> bool:
        name = image.path.removeprefix(storage.join(self.root, ""))
        if not self.pattern or name == image.path or not (self._is_wanted(name) and patterns.fits(self.pattern, name)):
            return False
        if any(names.is_mask_folder(step) for step in self.pattern.split("/")[:-1]):
            return True
        # An image may also be joined to itself, as when it is stored at two sizes.
        return _stem(name, self.pattern) != self.stem_of(image)

    def matcher(self, entries: Iterable[JoinEntry]) -> Matcher:
        return _FileMatcher(self, entries)


class _FileMatcher(Matcher):
    join: FileJoin

    def __init__(self, join: FileJoin, entries: Iterable[JoinEntry]) -> None:
        self.join = join
        (self._column,) = join.fields
        self._index = NameIndex[str](self._column, compares_extensions=False)
        self._notes: list[Note] = []
        for entry in entries:
            assert isinstance(entry, Named)
            self._index.add(entry)

    def look_ahead(self, image: ImageName) -> None:
        self._index.claim(self.join.stem_of(image), image)

    def attach(self, row: SourceRow, image: ImageName) -> SourceRow:
        row.cells[self._column] = None
        try:
            entry = self._index.match(self.join.stem_of(image), image)
        except BadRow as error:
            return row._replace(problem=Problem.of(error))
        if entry:
            row = row._replace(opened=(*row.opened, entry.value))
            try:
                row.cells[self._column] = self._text_in(entry.value) if self.join.of_texts else entry.value
            except UnreadableFile as error:
                return row._replace(problem=row.problem or Problem(error.cause))
        elif self.join.of_texts and not row.problem:
            return row._replace(
                problem=Problem(
                    Message.error(
                        "no-joined-file", "{column}: no file of {--join} matches the image", column=self._column
                    ),
                    missing=True,
                )
            )
        return row

    def _text_in(self, path: str) -> str:
        file = open_text(path, self.join.encoding)
        self._notes += file.notes
        return "\n".join(islice(file.list_lines(), limits.CELL_BYTES))

    def finish(self, listed: bool) -> Iterator[SourceRow | Note]:
        yield from self._notes
        if not listed:
            return  # A table may well choose only some of a folder's images, and the rest are passed over.
        for entry in sorted(self._index.unmatched(), key=lambda entry: entry.name):
            cells: dict[str, object] = {self._column: None if self.join.of_texts else entry.value}
            text = "no image matches the {column} {name}"
            reason = Message.error("joined-file-unmatched", text, column=self._column, name=entry.name)
            yield SourceRow(None, cells, Problem(reason, missing=True), opened=(entry.value,))


def _stem(name: str, pattern: str) -> str:
    """A file's name without its extension or, under a glob, what the last * stands for."""
    if pattern and (wildcards := patterns.wildcard_text(pattern, name)):
        name = wildcards[-1]
    return names.stem(name)
