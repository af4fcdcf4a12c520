"""--run-lengths: a table with pairs of a start and a length, in a row for each image, object or class."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from ....common.errors import BadRow, UsageError
from ....common.messages import Message
from ....common.text import quoted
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
from ...core.source import Piece, Source, SourceRow, all_rows
from ..candidate import Candidate
from ..image_search import image_folders_for
from ..reshape import WrappingSource
from . import rows
from .image_rows import Cells, ImageRows, image_column, rows_by_image, varying_columns
from .table_columns import LABELS, column_named
from .tables import as_list

_ROWS_SAMPLED = 1000
_NAMED_FOR_RUNS = re.compile(r"(?<![a-z])rle|encod|run.?length|segmentation|mask|annotation", re.IGNORECASE)
_IMAGE_AND_CLASS = re.compile(r"(.+\.[A-Za-z]{3,4})_([^./]+)")  # As in 0002cc93b.jpg_1.
_CLASS = "\0class"  # The column for a class that is taken from the image's name.


def read_pairs(value: object) -> tuple[int, ...]:
    """The runs in order. A blank cell or -1 has none."""
    numbers = as_list(value)
    if parsing.is_missing_number(numbers) or numbers == [] or rows.as_number(numbers) == -1:
        return ()
    are_whole = isinstance(numbers, list) and all(type(each) in (int, float) and each % 1 == 0 for each in numbers)
    if (
        not isinstance(numbers, list)
        or not are_whole
        or len(numbers) % 2
        or not 1 <= min(numbers) <= max(numbers) < 2**48
    ):
        text = "{value} is not pairs of a start and a length, which are whole numbers from 1"
        raise BadRow.of("not-run-lengths", text, value=quoted(value))
    pairs = sorted(zip(map(int, numbers[::2]), map(int, numbers[1::2]), strict=True))
    for (start, length), (next_start, _) in pairwise(pairs):
        if start + length > next_start:
            text = "its runs overlap at pixel {pixel:,}, so they are not starts and lengths"
            raise BadRow.of("runs-overlap", text, pixel=next_start)
    return tuple(number for pair in pairs for number in pair)


def holds_runs(values: Sequence[object]) -> bool:
    """Whether most of these values, leaving out the blank ones, are run lengths."""
    good = bad = 0
    for value in values:
        try:
            good += bool(read_pairs(value))
        except BadRow:
            bad += 1
    return good > bad


def is_named_for_runs(column: str) -> bool:
    return _NAMED_FOR_RUNS.search(column) is not None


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
    key: str
    runs_column: str
    label_column: str
    own_fields: tuple[str, ...]  # The columns that are about the image.
    mask_column: str  # It is empty if each row is an object with a mask of its own.
    along_rows: bool

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for item in rows_by_image(self.inner, self.key):
            yield self._row_of_image(item) if isinstance(item, ImageRows) else item

    def _row_of_image(self, image: ImageRows) -> SourceRow:
        cells = image.own_cells(self.own_fields)
        found, problem = {}, None
        for position, own in image.rows:
            try:
                if pairs := read_pairs(own.get(self.runs_column)):
                    label = _label_in(own, self.label_column)
                    found[position] = drawing.ClassRuns(label, Runs(pairs, self.along_rows))
            except BadRow as error:
                where = f"row {position}" if image.rows[1:] else self.runs_column
                problem = problem or Problem.of(error, name_in(cells[self.key]), column=where)
        if self.mask_column:
            cells[self.mask_column] = Embedded(drawing.pack(list(found.values())), name_in(cells[self.key]))
        else:
            boxes = [Box(each.label or rows.ONLY_CLASS, name=f"row {at}", runs=each.runs) for at, each in found.items()]
            cells |= dict.fromkeys(rows.object_kinds(with_masks=True)) | {BOXES: Objects(boxes).to_plain()}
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
    sample = [row.cells for row in islice(all_rows(source), _ROWS_SAMPLED) if not row.problem]
    runs_column = _runs_column(info.fields, sample)
    if not runs_column:
        return source
    if options.boxes:
        text = "{input} cannot be read with both {--boxes} and {--run-lengths}."
        remedy = "With {--instance-masks} instead of {--boxes}, each row's runs give a box and a mask."
        raise UsageError.of("boxes-and-run-lengths", text, remedy, input=info.name)
    free = [name for name in info.fields if name != runs_column]
    key = next((name for name in free if _has_class_in_name(sample, name)), "")
    if key:
        source, label_column = _ClassInName(info, source, key), _CLASS
        sample = [row.cells for row in islice(all_rows(source), _ROWS_SAMPLED) if not row.problem]
    else:
        key = image_column(info, sample, {runs_column}, options) if free[1:] else "".join(free)
        label_column = column_named((name for name in free if name != key), *LABELS)
    free = [name for name in free if name != label_column]
    left_out = varying_columns(free, source, key)
    own_fields = tuple(name for name in free if name not in left_out)
    mask_column = runs_column if "mask" in own_fields or runs_column in options.rename.values() else "mask"
    kinds = rows.object_kinds(with_masks=True) if options.instance_masks else {mask_column: Kind(MaskColumn)}
    id_names = _id_names(source, label_column) if label_column and not options.instance_masks else ()
    table = Candidate(info.name, f"{info.root}/", False, options, output)
    roots = image_folders_for(table, info.root, info.split, [name_in(cells.get(key)) for cells in sample[:32]])
    topic = Message.note(
        "run-values-left-out", "columns that are left out, because the rows of one image differ in them"
    )
    info = replace(
        info,
        root=roots[0] if len(roots) == 1 else info.root,
        fields=(*own_fields, *kinds),
        kinds={name: kind for name, kind in info.kinds.items() if name in own_fields}
        | {key: Kind(ImageColumn)}
        | kinds,
        classes={**info.classes, mask_column: id_names},
        notes=(*info.notes, *(Note(topic, name) for name in left_out)),
    )
    along_rows = options.run_lengths == "rows"
    return RunTableSource(
        info,
        source,
        key,
        runs_column,
        label_column,
        own_fields,
        "" if options.instance_masks else mask_column,
        along_rows,
    )


def _runs_column(fields: Sequence[str], sample: Sequence[Cells]) -> str:
    """A column with a telling name may be blank in all of the first rows."""
    values = {
        name: [cells.get(name) for cells in sample] for name in sorted(fields, key=is_named_for_runs, reverse=True)
    }
    blank = (name for name in values if is_named_for_runs(name) and all(map(parsing.is_missing_number, values[name])))
    return next((name for name in values if holds_runs(values[name])), "") or next(blank, "")


def _has_class_in_name(sample: Sequence[Cells], column: str) -> bool:
    matches = (_IMAGE_AND_CLASS.fullmatch(str(cells.get(column))) for cells in sample)
    return sum(bool(match and names.is_image(match[1])) for match in matches) * 2 > len(sample)


def _id_names(source: Source, label_column: str) -> tuple[str, ...]:
    """Numbers from 1 are their own ids, and need no names."""
    labels = set()
    for row in all_rows(source):
        with suppress(BadRow):
            labels.add(_label_in(row.cells, label_column))
    if all(parsing.is_number(label) and int(label) for label in labels):
        return ()
    return "background", *sorted(labels - {"background"}, key=names.natural_order)
