"""--run-lengths: a table with pairs of a start and a length, in a row for each image, object or class."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from ....common.errors import BadRow, ShardwrightError, UsageError
from ....common.messages import Message
from ....records import versions
from ....records.columns.pictures import ImageColumn, MaskColumn
from ....records.schema import Kind
from ...core import names, parsing
from ...core import runs as drawing
from ...core.cells import Embedded
from ...core.inputs import name_in
from ...core.notes import Note
from ...core.objects import BOXES, Box, Objects, Runs
from ...core.options import Options
from ...core.rows import Problem
from ...core.source import Piece, Source, SourceInfo, SourceRow, all_rows
from ..candidate import Candidate
from ..image_search import image_folders_for
from ..reshape import WrappingSource
from . import rows
from .image_rows import Cells, ImageRows, first_good_rows, image_column, rows_by_image, varying_columns
from .run_cells import find_runs_column, is_named_for_runs, read_pairs
from .table_columns import LABELS, column_named, size_columns

_NAMES_TRIED = 32
_IMAGE_AND_CLASS = re.compile(r"(.+\.[A-Za-z]{3,4})_([^./]+)")  # As in 0002cc93b.jpg_1.
_CLASS = "\0class"  # The column for a class that is taken from the image's name.
_LEFT_OUT = Message.note(
    "run-values-left-out",
    "{count:column is|columns are} left out, because the rows of one image differ there",
    "to keep such a column, give it one value for each image",
)
_GUESSED = Message.note(
    "runs-column-guessed",
    "{count:column is|columns are} taken for the run lengths by the values alone",
    "check the masks in the report",
)


class _Columns(NamedTuple):
    image: str
    runs: str
    label: str  # It is empty if there is none.
    kept: tuple[str, ...]  # The columns that describe the whole image, including its name.
    left_out: tuple[str, ...]


@dataclass(frozen=True)
class _ClassInName(WrappingSource):
    key: str

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for item in self.inner.read(piece):
            if isinstance(item, SourceRow) and (match := _IMAGE_AND_CLASS.fullmatch(name_in(item.cells.get(self.key)))):
                item.cells[self.key], item.cells[_CLASS] = match.groups()
            yield item


@dataclass(frozen=True)
class RunTableSource(WrappingSource):
    columns: _Columns
    mask_name: str  # It is empty if each row is an object with a mask of its own.
    along_rows: bool

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for item in rows_by_image(self.inner, self.columns.image):
            yield self._row_of_image(item) if isinstance(item, ImageRows) else item

    def _row_of_image(self, image: ImageRows) -> SourceRow:
        columns, cells = self.columns, image.own_cells(self.columns.kept)
        name, size = name_in(cells[columns.image]), rows.declared_size(*map(cells.get, size_columns(columns.kept)))
        found, problem = {}, None
        if image.unreadable_row:
            text = "its mask would lack the runs of row {row}, which cannot be read"
            problem = Problem(Message.error("run-row-unreadable", text, row=image.unreadable_row), name)
        for position, own in image.rows:
            try:
                if pairs := read_pairs(own.get(columns.runs)):
                    runs = Runs(pairs, self.along_rows, size)
                    found[position] = drawing.ClassRuns(_label_in(own, columns.label), runs)
            except BadRow as error:
                where = f"row {position}" if image.rows[1:] else columns.runs
                problem = problem or Problem.of(error, name, column=where)
        if self.mask_name:
            cells[self.mask_name] = Embedded(drawing.pack(list(found.values())), name)
        else:
            boxes = [Box(each.label or rows.ONLY_CLASS, name=f"row {at}", runs=each.runs) for at, each in found.items()]
            cells |= dict.fromkeys(rows.object_kinds(with_masks=True)) | {BOXES: Objects(boxes)}
        return SourceRow(image.rows[0][0], cells, problem)


def _label_in(cells: Cells, column: str) -> str:
    if column and parsing.is_blank(cells.get(column)):
        raise BadRow.of("cell-blank", "it has runs, and no class")
    return names.composed(parsing.label(cells[column])) if column else ""


def with_run_lengths(source: Source, options: Options, output: str) -> Source:
    """A table that has no run lengths, such as one of test images, stays as it is."""
    info = source.info
    if not options.run_lengths or info.is_listing or info.stored_columns or BOXES in info.kinds:
        return source
    sample = first_good_rows(source)
    runs_column = find_runs_column(info, sample, options)
    if not runs_column:
        return source
    if options.boxes:
        text = "{input} cannot be read with both {--boxes} and {--run-lengths}."
        remedy = "With {--instance-masks} instead of {--boxes}, each row's runs give a box and a mask."
        raise UsageError.of("boxes-and-run-lengths", text, remedy, input=info.name)
    table, columns = _find_columns(source, sample, runs_column, options)
    if columns.label == _CLASS:
        sample = first_good_rows(table)  # The images' names no longer end in their class.
    kinds = {name: kind for name, kind in info.kinds.items() if name in columns.kept}
    notes = [Note(_LEFT_OUT, name) for name in columns.left_out]
    is_users_name = runs_column in (*options.column, *options.rename.values())
    if not is_users_name and not is_named_for_runs(runs_column):
        notes.append(Note(_GUESSED, runs_column))
    if options.instance_masks:
        mask_name, added, classes = "", rows.object_kinds(with_masks=True), {}
    else:
        mask_name = runs_column if is_users_name or "mask" in columns.kept else "mask"
        added = {mask_name: Kind(MaskColumn)}
        classes = {mask_name: _id_names(table, columns.label, options, output)}
    info = replace(
        info,
        root=_image_root(info, sample, columns.image, options, output),
        fields=(*columns.kept, *added),
        kinds=kinds | {columns.image: Kind(ImageColumn)} | added,
        classes={**info.classes, **classes},
        notes=(*info.notes, *notes),
    )
    return RunTableSource(info, table, columns, mask_name, along_rows=options.run_lengths == "rows")


def _find_columns(source: Source, sample: Sequence[Cells], runs: str, options: Options) -> tuple[Source, _Columns]:
    """If the class ends the image's name, the source that is returned has it in a column of its own."""
    others = [name for name in source.info.fields if name != runs]
    if image := next((name for name in others if _has_class_in_name(sample, name)), ""):
        source, label = _ClassInName(source.info, source, image), _CLASS
    else:
        image = others[0] if len(others) == 1 else image_column(source.info, sample, {runs}, options)
        label = column_named((name for name in others if name != image), *LABELS)
    left_out = varying_columns([name for name in others if name != label], source, image)
    kept = tuple(name for name in others if name != label and name not in left_out)
    return source, _Columns(image, runs, label, kept, tuple(left_out))


def _has_class_in_name(sample: Sequence[Cells], column: str) -> bool:
    matches = (_IMAGE_AND_CLASS.fullmatch(str(cells.get(column))) for cells in sample)
    return sum(bool(match and names.is_image(match[1])) for match in matches) * 2 > len(sample)


def _image_root(info: SourceInfo, sample: Sequence[Cells], column: str, options: Options, output: str) -> str:
    """Where that is unclear, planning offers commands. A table that is joined needs no root."""
    first_names = [name_in(cells.get(column)) for cells in sample[:_NAMES_TRIED]]
    with suppress(ShardwrightError):
        roots = image_folders_for(
            Candidate(info.name, info.root, True, options, output), info.root, info.split, first_names
        )
        if len(roots) == 1:
            return roots[0]
    return info.root


def _id_names(table: Source, label_column: str, options: Options, output: str) -> tuple[str, ...]:
    """Numbers are their own ids, and need no names. In an update, new names come after those of the dataset."""
    labels = set()
    if label_column:
        for row in all_rows(table):
            with suppress(BadRow):
                labels.add(_label_in(row.cells, label_column))
    has_names = not all(map(parsing.is_number, labels))
    old = versions.find_manifest(output) if options.update and not options.labels else None
    old_mask = next((each for each in old.schema if each.is_picture and each.is_target), None) if old else None
    known = old_mask.id_names if old_mask else ()
    if old_mask and ((has_names and not known) or (not labels and len(known) > 2)):
        raise ShardwrightError.of(
            "run-classes-unmatched",
            "only one of {input} and the dataset names its classes, so the ids in their masks cannot be matched.",
            "List the name of every id with {--labels}, or build into another folder.",
            input=table.info.name,
        )
    new_names = sorted(labels, key=names.natural_order) if has_names else ()
    if has_names and not known:
        known = ("background",)
    return tuple(dict.fromkeys([*known, *new_names]))
