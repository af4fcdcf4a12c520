"""A later pattern of --files: each file joins the rows that agree with it in every name that the two patterns share."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from ....common import limits, storage
from ....common.errors import UsageError
from ....common.messages import Message
from ....records import splits
from ...core import names
from ...core.notes import Note
from ...core.rows import Problem
from ...core.source import ImageName, Join, JoinEntry, Matcher, Named, Piece, SourceRow
from ..file_patterns import FilePattern, PatternSource, files_in, pieces_in
from ..text_files import UnreadableFile, open_text


@dataclass(frozen=True, kw_only=True)
class PatternJoin(Join):
    root: str
    output: str
    encoding: str | None
    of_rows: FilePattern
    own: FilePattern
    shared: tuple[str, ...]

    def pieces(self) -> Iterator[Piece]:
        return pieces_in(self.root, self.output)

    def entries(self, piece: Piece) -> Iterator[JoinEntry]:
        for path in files_in(self.root, piece, self.output):
            if isinstance(path, str) and (values := self.own.values(path)) is not None:
                yield Named(self._key(values), path, path, values)

    def stem_of(self, image: ImageName) -> str:
        return self._key(self.of_rows.values(image.name) or {})

    def _key(self, values: Mapping[str, object]) -> str:
        """0 agrees with 00000, and val with Validation."""
        steps = []
        for name in self.shared:
            text = names.composed(str(values.get(name, "")))
            if name == "split":
                text = splits.meaning(text.lower())
            steps.append(text.lstrip("0") if text.isdecimal() else text)
        return "/".join(steps)

    def is_for(self, root: str) -> bool:
        return root == self.root

    def matcher(self, entries: Iterable[JoinEntry]) -> Matcher:
        return _PatternMatcher(self, entries)


class _PatternMatcher(Matcher):
    join: PatternJoin

    def __init__(self, join: PatternJoin, entries: Iterable[JoinEntry]) -> None:
        self.join = join
        self._by_key: dict[str, list[str]] = {}
        self._notes: list[Note] = []
        for entry in entries:
            assert isinstance(entry, Named)
            self._by_key.setdefault(entry.stem, []).append(entry.name)

    def attach(self, row: SourceRow, image: ImageName) -> SourceRow:
        join, found = self.join, self._by_key.get(self.join.stem_of(image), [])
        column = join.own.column
        row.cells.update(dict.fromkeys(join.fields))
        if len(found) > 1:
            text = "both {one} and {other} could be its {column}"
            remedy = "Give the two patterns of {--files} more names in common, or make this one narrower."
            reason = Message.error("several-matches", text, remedy, one=found[0], other=found[1], column=column)
            return row._replace(problem=row.problem or Problem(reason))
        if not found:
            # A column of files decides for itself, since a test split may do without masks.
            reason = Message.error("no-joined-file", "{column}: no file matches the image", column=column)
            return row if join.path_fields else row._replace(problem=row.problem or Problem(reason, missing=True))
        path, values = storage.join(join.root, found[0]), join.own.values(found[0]) or {}
        row.cells.update({name: values[name] for name in join.fields[1:]})
        row = row._replace(opened=(*row.opened, path))
        try:
            row.cells[column] = path if join.path_fields else self._text_in(path)
        except UnreadableFile as error:
            return row._replace(problem=row.problem or Problem(error.cause))
        return row

    def _text_in(self, path: str) -> str:
        file = open_text(path, self.join.encoding)
        self._notes += file.notes
        return "\n".join(islice(file.list_lines(), limits.CELL_BYTES))

    def finish(self, listed: bool) -> Iterator[SourceRow | Note]:
        """Files that no row took are listed as passed over, like all others in the folder."""
        return iter(self._notes)


def joins_of(source: PatternSource, encoding: str | None) -> Iterator[PatternJoin]:
    known = set(source.first.names)
    for pattern in source.later:
        shared = tuple(name for name in pattern.names if name in source.first.names)
        if not shared:
            raise UsageError.of(
                "files-share-no-name",
                "{pattern} shares no name with the first pattern of {--files}, so its files can join no row.",
                "Write the part that they have in common as {example} in both.",
                pattern=pattern.pattern,
                example="{_n}",
            )
        holds_files = pattern.pattern.endswith(("*", "}")) or names.is_data_file(pattern.pattern)
        yield PatternJoin(
            fields=(pattern.column, *(name for name in pattern.columns if name not in known)),
            path_fields=(pattern.column,) if holds_files or names.is_dicom(pattern.pattern) else (),
            root=source.info.root,
            output=source.output,
            encoding=encoding,
            of_rows=source.first,
            own=pattern,
            shared=shared,
        )
        known.update(pattern.names)
