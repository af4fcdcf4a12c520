"""--join with a table, or a list of `name value` lines: each row is matched to the image that it names."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from ....common import storage
from ....common.errors import BadRow, ShardwrightError
from ....common.messages import Message
from ....common.text import quoted, some_of
from ....records import splits
from ...core import names, parsing
from ...core.inputs import name_in
from ...core.notes import Note
from ...core.options import Options
from ...core.rows import Problem
from ...core.source import ImageName, Join, JoinEntry, Matcher, Named, Piece, Source, SourceRow, all_rows
from ..discover import NamedInput, open_inputs
from ..tables.headers import WrongHeaderWidth
from ..text_files import TextFile
from .name_index import NameIndex

_ROWS_SAMPLED = 1000
_MOST_ROWS_FOR_A_KEY = 10
_FIRST_CELL = re.compile(r'\s*"?(?P<name>[^\t,;|"]*?\.\w{3,4}|[^\s,;|"]+)"?[\s,;|]+\S')


class KnownNames(NamedTuple):
    """What the input's first rows are known by."""

    stems: set[str]  # Of their images.
    ids: dict[str, set[str]]  # By column, where those are not just the stems again.
    are_records: bool  # They are those of our datasets, whose catalogues give each a filename and a source.
    have_folders: bool

    def column_with(self, value: str) -> str:
        return next((column for column, ids in self.ids.items() if value in ids), "")


@dataclass(frozen=True, kw_only=True)
class TableJoin(Join):
    table: Source
    key: str  # The table's column that names the images.
    columns: Mapping[str, str]  # The name that each other column gets.
    is_optional: bool  # An image of any split may lack a row.
    record_keys: tuple[str, ...] = ()  # For a dataset: `filename`, and `source` if the table has that too.

    def pieces(self) -> Iterator[Piece]:
        return self.table.pieces()

    def entries(self, piece: Piece) -> Iterator[JoinEntry]:
        table_name = names.base_name(self.table.info.name)
        for item in self.table.read(piece):
            yield item if isinstance(item, Note) else self._entry(item, f"{table_name}:{item.position}")

    def stem_of(self, image: ImageName) -> str:
        if self.record_keys:
            return self._stem_in(dict(image.ids))
        return dict(image.ids)[self.id_column] if self.id_column else names.stem(image.name)

    def _stem_in(self, cells: Mapping[str, object]) -> str:
        if self.record_keys:
            return "\n".join(
                "" if parsing.is_blank(cells.get(key)) else _name_of(cells[key]) for key in self.record_keys
            )
        name = _name_of(cells.get(self.key))
        return name if self.id_column else names.stem(name)

    def entries_with(self, stems: Set[str], piece: Piece) -> Iterator[Named]:
        """Looking at the key alone takes half as long as making an entry of every row."""
        table_name = names.base_name(self.table.info.name)
        for row in self.table.read(piece):
            if isinstance(row, SourceRow) and names.composed(self._stem_in(row.cells)) in stems:
                entry = self._entry(row, f"{table_name}:{row.position}")
                if isinstance(entry, Named):
                    yield entry

    def _entry(self, row: SourceRow, where: str) -> JoinEntry:
        key = row.cells.get(self.key)
        if row.problem or parsing.is_blank(key):
            reason = row.problem.reason if row.problem else Message.error("names-no-image", "the row names no image")
            return SourceRow(None, {}, Problem(reason, where))
        cells = {new: row.cells.get(old) for old, new in self.columns.items()}
        for column in self.path_fields:
            if not parsing.is_blank(cells[column]):
                cells[column] = storage.join(self.table.info.root, name_in(cells[column]))
        return Named(self._stem_in(row.cells), _name_of(key), where, cells)

    def matcher(self, entries: Iterable[JoinEntry]) -> Matcher:
        return _TableMatcher(self, entries)


class _TableMatcher(Matcher):
    join: TableJoin

    def __init__(self, join: TableJoin, entries: Iterable[JoinEntry]) -> None:
        self.join = join
        self._table_name = names.base_name(join.table.info.name)
        self._index = NameIndex[dict[str, object]]("row", compares_extensions=True)
        self._leftovers: list[SourceRow | Note] = []
        for entry in entries:
            if isinstance(entry, Named):
                self._index.add(entry)
            else:
                self._leftovers.append(entry)

    def look_ahead(self, image: ImageName) -> None:
        self._index.claim(self.join.stem_of(image), self._claimant(image))

    def _claimant(self, image: ImageName) -> ImageName:
        """Several images may have one id, such as a patient's, and then all take its row."""
        return image._replace(name="", path="") if self.join.id_column else image

    def attach(self, row: SourceRow, image: ImageName) -> SourceRow:
        try:
            entry = self._index.match(self.join.stem_of(image), self._claimant(image))
        except BadRow as error:
            return row._replace(problem=Problem.of(error))
        if entry:
            row.cells.update(entry.value)
        elif not row.problem and not (self.join.is_optional or splits.may_be_unlabelled(row.split or image.split)):
            return row._replace(
                problem=Problem(
                    Message.error(
                        "no-joined-row", "no row of {_table_name} matches the image", _table_name=self._table_name
                    ),
                    missing=True,
                )
            )
        return row

    def finish(self, listed: bool) -> Iterator[SourceRow | Note]:
        yield from self._leftovers
        for entry in self._index.unmatched():
            if listed:
                yield SourceRow(
                    None,
                    {},
                    Problem(
                        Message.error("joined-row-unmatched", "no image matches {shown_as}", shown_as=entry.shown_as),
                        entry.name,
                        missing=True,
                    ),
                )
            else:  # An input table may well name only some of the joined table's images.
                yield Note(
                    Message.note(
                        "joined-rows-unmatched",
                        "{count:row|rows} of {_table_name} {count:matches|match} no row of the input, and "
                        "{count:is|are} not used",
                        "if that is unexpected, check the names",
                        _table_name=self._table_name,
                    ),
                    entry.name,
                )


def _name_of(key: object) -> str:
    return parsing.label(key) if isinstance(key, float) else name_in(key)


def _names_an_image(key: object, image_stems: Set[str]) -> bool:
    name = _name_of(key)
    return names.is_image(name) or names.composed(names.stem(name)) in image_stems


def is_keyed_list(file: TextFile, known: KnownNames) -> bool:
    """Whether most lines start with the name or the id of a different image, and go on after it."""
    lines = [line for line in islice(file.list_lines(), _ROWS_SAMPLED) if line and not line.startswith("#")]
    keys = [match["name"] for match in map(_FIRST_CELL.match, lines) if match]
    if sum(map(names.is_image, keys)) * 2 > len(lines):
        return True
    # A bare number or word may be a value that happens to be an image's stem too. But values repeat, and names do not.
    matches = sum(_names_an_image(key, known.stems) or bool(known.column_with(key)) for key in set(keys))
    are_distinct = len(set(keys)) * 10 > len(keys) * 9
    return are_distinct and len(keys) * 2 > len(lines) and matches * 2 > min(len(lines), len(known.stems))


def open_table_join(
    name: str, written_path: str, text: TextFile | None, known: KnownNames, output: str, options: Options
) -> TableJoin:
    """`name` is the one column to take, or is empty for all. `text` is the file, if it is text."""
    table = _open_table(name, written_path, text, known, output, options)
    first_rows = list(islice(all_rows(table), _ROWS_SAMPLED))
    rows = [row for row in first_rows if not row.problem]
    if not rows:
        cause = first_rows[0].problem.reason if first_rows and first_rows[0].problem else "it has no rows"
        raise ShardwrightError.of(
            "join-has-no-rows",
            "{--join:{written_path}}: {cause}",
            "Mend that file, or join another.",
            written_path=written_path,
            cause=cause,
        )
    shared_ids = [field for field in table.info.fields if field in known.ids]
    record_keys = _record_keys(table, rows, known)
    key = record_keys[0] if record_keys else _key_column(table, rows, known.stems, shared_ids)
    others = [field for field in table.info.fields if field not in (key, *record_keys)]
    if not name:
        columns = {field: field for field in others}
    elif name in others or len(others) == 1:
        columns = {name if name in others else others[0]: name}
    else:
        columns = {}
    if not columns:
        raise ShardwrightError.of(
            "join-column-lacking",
            "{--join:{written_path}}: it has no column {name}. Its columns are {fields}.",
            "Without NAME=, all of them are joined.",
            written_path=written_path,
            name=quoted(name) if name else "to add",
            fields=some_of(table.info.fields, 30),
        )
    path_fields = [new for old, new in columns.items() if _holds_paths([row.cells.get(old) for row in rows])]
    return TableJoin(
        fields=tuple(columns.values()),
        path_fields=tuple(path_fields),
        kinds={new: table.info.kinds[old] for old, new in columns.items() if old in table.info.kinds},
        classes={new: table.info.classes[old] for old, new in columns.items() if old in table.info.classes},
        notes=table.info.notes,
        table=table,
        key=key,
        columns=columns,
        id_column=key if key in shared_ids else "",
        record_keys=record_keys,
        is_optional=options.allow_unlabelled,
    )


def _record_keys(table: Source, rows: Sequence[SourceRow], known: KnownNames) -> tuple[str, ...]:
    """A table with bare file names, where the records' have folders, is matched as for any other input."""
    if not known.are_records or "filename" not in table.info.fields:
        return ()
    if known.have_folders and not any("/" in _name_of(row.cells.get("filename")) for row in rows):
        return ()
    return ("filename", "source") if "source" in table.info.fields else ("filename",)


def _open_table(
    name: str, written_path: str, text: TextFile | None, known: KnownNames, output: str, options: Options
) -> Source:
    header = options.header
    # With ids such as `c` and labels such as `dog`, only the images can tell that the first line is not a header.
    first_cell = _FIRST_CELL.match(next(text.list_lines(), "")) if text else None
    first = first_cell["name"] if first_cell and not header else ""
    id_column = "" if names.is_image(first) else known.column_with(first)
    if first and id_column and (not name or _names_an_image(first, known.stems)):
        raise ShardwrightError.of(
            "join-by-id-unclear",
            "{--join:{written_path}}: it has no header, and its lines seem to start with the input's {column!r}.",
            "Add a header line that calls the first column {column} or, if it holds the images' names, image."
            if name
            else "Give the new column a name, as in {--join:NAME={written_path}}.",
            written_path=written_path,
            column=id_column,
        )
    if first and (id_column or _names_an_image(first, known.stems)):
        header = (id_column or "image", name or "label")
    try:
        sources = open_inputs(
            [NamedInput("", written_path)],
            output,
            replace(options, header=header, select=(), boxes=None, layout=None, join=(), files={}),
        ).sources
    except WrongHeaderWidth:
        if options.header:
            raise
        raise ShardwrightError.of(
            "join-needs-header",
            "{--join:{written_path}}: it has no header, and more than two columns.",
            "Add a header line, or name them, as in {--header:image,label,caption}.",
            written_path=written_path,
        ) from None
    if len(sources) != 1:
        raise ShardwrightError.of(
            "join-not-one-table",
            "{--join:{written_path}} is not one table.",
            "Join each file by itself.",
            written_path=written_path,
        )
    return sources[0].source


def _key_column(table: Source, rows: Sequence[SourceRow], image_stems: Set[str], shared_ids: list[str]) -> str:
    """File names are the surest key. Next is an id that the input has too, since numbers match stems by chance."""

    def likeness(field: str) -> tuple[int, bool, int, int]:
        keys = {_name_of(value) for row in rows if isinstance(value := row.cells.get(field), str | int | float)}
        matches = sum(names.composed(names.stem(key)) in image_stems for key in keys)
        # The labels 0 to 9 are also the stems of 0.jpg to 9.jpg. But labels repeat far more often than names do.
        is_varied = len(keys) * _MOST_ROWS_FOR_A_KEY > len(rows)
        is_named_so = names.like(names.PATH, field) or names.like(names.ID, field)
        return matches if is_varied else 0, is_named_so, sum(map(names.is_image, keys)), matches

    key = max(table.info.fields, key=likeness)
    _, is_named_so, image_names, matches = likeness(key)
    if shared_ids and (key in shared_ids or not (matches and (image_names or is_named_so))):
        return key if key in shared_ids else shared_ids[0]
    if not matches and not image_names:
        raise ShardwrightError.of(
            "join-has-no-key",
            "{--join:{input}}: none of its columns ({fields}) holds the names of the images, which are like "
            "{image_stems}.",
            "Add a column with each image's file name, or give its column of ids the name that the input's has.",
            input=table.info.name,
            fields=some_of(table.info.fields, 30),
            image_stems=some_of(sorted(image_stems), 2),
        )
    return key


def _holds_paths(values: Sequence[object]) -> bool:
    texts = [value for value in values if isinstance(value, str) and value.strip()]
    return sum(map(names.is_data_file, texts)) * 2 > len(texts)
