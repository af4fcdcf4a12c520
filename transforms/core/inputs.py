"""The inputs of one build, and how their rows are read, renamed and joined."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import structs

from ...common import storage
from ...common.errors import BadRow, DroppedRow
from ...common.messages import Message
from ...records.geometry import Geometry, plan_geometry
from ...records.links import LinkKind, link
from ...records.pixel_maps import UNKNOWN
from ..images.boxes import View, annotated_view
from . import listed_boxes
from .cells import Embedded, FileRef
from .files import Locator, image_header
from .functions import UserFunction, describe_row
from .given_objects import GivenObjects
from .notes import Note
from .objects import BOXES, Objects, Wanted
from .path_columns import PathColumns
from .python_values import cells_of
from .rows import Earlier, Problem, digest
from .source import DATASET_LAYOUT, ImageName, Join, Matcher, Piece, Source, SourceInfo, SourceRow, all_rows
from .split_cells import split_in_path


@dataclass(frozen=True)
class Input:
    source: Source
    locator: Locator
    stated_split: str = ""  # The split that the user gave it, which overrules all else.
    renames: Mapping[str, str] = field(default_factory=dict)
    main_image: str = ""  # The column by which joins match its rows, as the source names it.
    decimal_commas: frozenset[str] = frozenset()  # The columns whose numbers are written as 0,5.
    joins: tuple[int, ...] = ()  # The numbers of the joins that it takes.
    id_columns: tuple[str, ...] = ()  # Its columns of ids by which tables are joined.
    joined_fields: tuple[str, ...] = ()
    joined_paths: tuple[str, ...] = ()  # The joined columns whose cells are full paths.
    joined_classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    source_name: str = ""  # As the catalogue knows it.
    qualifies_sources: bool = False  # It is a dataset whose own sources have the names of another input's.
    path_columns: PathColumns | None = None
    function: UserFunction | None = None  # The function of --map.
    mapped_fields: tuple[str, ...] | None = None  # The keys that it returns, if they are known yet.
    allows_new_keys: bool = False
    takes_listed_boxes: bool = False  # The function may return boxes as the reader gives them.
    wanted: Wanted = Wanted()  # What it may return with them.
    ignore_exif: bool = False  # As the option says.
    tool_ignores_exif: bool = False  # One of its images has proved that its boxes are drawn on the stored pixels.

    @property
    def info(self) -> SourceInfo:
        return self.source.info

    @property
    def fields(self) -> list[str]:
        """The names of its columns, after joining, mapping and renaming."""
        fields = (*self.info.fields, *self.joined_fields) if self.mapped_fields is None else self.mapped_fields
        return [self.renames.get(name, name) for name in fields]

    @property
    def is_dataset(self) -> bool:
        return self.info.layout == DATASET_LAYOUT

    @property
    def split(self) -> str:
        """The split of its rows, unless they have one of their own."""
        return self.split_of("")

    @cached_property
    def has_splits_in_paths(self) -> bool:
        """A table that nothing gives a split may list train/1.jpg beside test/2.jpg."""
        return not (self.info.is_listing or self.info.is_schema or self.info.split or self.stated_split)

    def split_of(self, own_split: str) -> str:
        """The split of a row whose own cell or folder names one, or does not."""
        return self.stated_split or own_split or self.info.split or "train"

    def source_of(self, earlier: Earlier | None) -> str:
        if not (earlier and earlier.source):
            return self.source_name
        return f"{self.source_name}/{earlier.source}" if self.qualifies_sources else earlier.source

    def has_folder_names_in(self, column: str) -> bool:
        """Whether its labels are exact names, as those of folders and of datasets are."""
        is_exact = self.info.is_listing or column in self.info.stored_columns
        is_in_path = self.path_columns is not None and column in self.path_columns.names
        return not self.function and (is_in_path or (is_exact and column in self.info.fields))

    def listed_classes(self, column: str) -> tuple[str, ...]:
        """The classes that its format states for a column, if it does. Its rows have no others."""
        if self.function:
            return ()  # It may give others.
        return self.info.classes.get(column) or self.joined_classes.get(column, ())

    def declared_classes(self, column: str) -> tuple[str, ...]:
        """The classes whose order the input itself gives, whatever a function makes of them."""
        stored = self.info.stored_columns.get(column)
        return stored.classes if stored else self.info.classes.get(column) or self.joined_classes.get(column, ())

    def apply_exif_proof(self, objects: Objects) -> None:
        """Boxes that are upright without stating a size come from the user's own function, and need no proof."""
        if self.tool_ignores_exif and (objects.declared_size or not objects.is_upright):
            objects.is_as_stored = True

    def finish(self, row: SourceRow) -> list[SourceRow]:
        """Applies --from-path and --map, which may give several rows, and then names the lone image column."""
        if self.path_columns and self.main_image in row.cells:
            row = self._with_path_columns(row, self.path_columns)
        if self.has_splits_in_paths and not row.split and isinstance(image := row.cells.get(self.main_image), str):
            path = self.locator.stored_name(self.locator.name(name_in(image)))
            row = row._replace(split=split_in_path(path, row.cells.values()))
        rows = self._mapped(row, self.function) if self.function and not row.problem else [row]
        for old, new in self.renames.items():
            for each in rows:
                each.cells[new] = each.cells.pop(old, None)
        return rows

    def _with_path_columns(self, row: SourceRow, columns: PathColumns) -> SourceRow:
        image = row.cells[self.main_image]
        path = self.locator.name(name_in(image))
        if isinstance(image, str | int):
            whole = storage.join(self.locator.root, path.removeprefix("./"))
            if columns.base and whole.startswith(columns.base):
                path = whole.removeprefix(columns.base).replace("!/", "/")
        if cells := columns.cells(path):
            row.cells.update(cells)
            return row
        if columns.are_optional:
            row.cells.update(dict.fromkeys(columns.names))
            return row
        text = "its path, {path}, does not match {--from-path:{pattern}}"
        reason = Message.error("path-does-not-match", text, path=path, pattern=columns.pattern)
        return row._replace(problem=row.problem or Problem(reason))

    def _mapped(self, row: SourceRow, function: UserFunction) -> list[SourceRow]:
        def describe() -> str:
            return describe_row(f"{self.info.name}:{row.position}" if row.position else self.info.name, row.cells)

        own_objects = self._objects_in(row)
        try:
            given = (
                GivenObjects(row.cells, own_objects, self.wanted, self._view_of(row, own_objects))
                if own_objects
                else None
            )
            result = function.call("map", describe, given.listed_cells() if given else dict(row.cells))
            results = result if isinstance(result, list) else [] if result is None else [result]
            if not results:
                raise DroppedRow.of("dropped-by-map", "your {--map} function dropped it")
            if wrong := [type(each).__name__ for each in results if not isinstance(each, Mapping)]:
                raise function.wrong_result("map", describe(), f"a {wrong[0]}", "a dict, a list of dicts")
            all_cells = (
                given.restored(list(map(cells_of, results))) if given else list(map(self._returned_cells, results))
            )
        except BadRow as error:
            return [self._rejected(row, error)]
        if len(all_cells) > 1:
            earlier = row.earlier or Earlier([], "")
            links = [*earlier.links, link(LinkKind.ROW, self._origin_of(row))]
            row = row._replace(earlier=structs.replace(earlier, links=links))
        return [
            row._replace(
                cells=cells, problem=self._new_key_problem(cells), repeat=number, earlier=self._still_known(row, cells)
            )
            for number, cells in enumerate(all_cells)
        ]

    def _still_known(self, row: SourceRow, cells: Mapping[str, object]) -> Earlier | None:
        """Nothing tells where the pixels of an image that a function has replaced once were."""
        before, after = row.cells.get(self.main_image), cells.get(self.main_image)
        is_same = isinstance(after, Embedded) and isinstance(before, Embedded) and after.data == before.data
        if not (row.earlier and row.earlier.pixel_map) or is_same:
            return row.earlier
        return structs.replace(row.earlier, pixel_map=UNKNOWN)

    def _origin_of(self, row: SourceRow) -> str:
        """It is the same for the rows that name one image, and another once that file is replaced."""
        image = row.cells.get(self.main_image)
        if isinstance(image, Embedded | np.ndarray):
            return digest(image.data if isinstance(image, Embedded) else image.tobytes())
        if isinstance(image, str):
            path = storage.join(self.locator.root, self.locator.name(name_in(image)))
            return f"{path} {storage.stat(path)}"
        return repr(image or row.cells)

    def _objects_in(self, row: SourceRow) -> Objects | None:
        objects = row.cells.get(BOXES)
        if not isinstance(objects, Objects):
            return None
        self.apply_exif_proof(objects)
        return objects

    def _view_of(self, row: SourceRow, objects: Objects) -> tuple[View, Geometry] | None:
        """The picture that the boxes were drawn on, and the upright image. The function may yet have to find it."""
        if (header := image_header(row.cells.get(self.main_image), self.locator)) is None:
            return None
        size, orientation = header
        to_be_stored = plan_geometry(size, 1 if self.ignore_exif else orientation, None)
        with suppress(BadRow):
            return annotated_view(to_be_stored, orientation, objects), plan_geometry(size, orientation, None)
        return None

    def _returned_cells(self, result: object) -> dict[str, object]:
        cells = cells_of(result)
        if self.takes_listed_boxes and listed_boxes.has_listed_boxes(cells, self.wanted):
            return listed_boxes.as_objects(cells, self.wanted)
        return cells

    def _rejected(self, row: SourceRow, error: BadRow) -> SourceRow:
        """A rejected row still marks its image as read, and its boxes still count in the totals."""
        image = row.cells.get(self.main_image)
        name = name_in(image) if isinstance(image, str | FileRef | Embedded) else ""
        path = storage.join(self.locator.root, self.locator.name(name))
        opened = (*row.opened, path, *self.locator.alternatives(path))
        cells: dict[str, object] = {BOXES: row.cells[BOXES]} if isinstance(row.cells.get(BOXES), Objects) else {}
        return row._replace(cells=cells, problem=Problem.of(error, name), opened=opened)

    def _new_key_problem(self, cells: Mapping[str, object]) -> Problem | None:
        if self.mapped_fields is None or self.allows_new_keys or not (new := cells.keys() - self.mapped_fields):
            return None
        text = "your {--map} function returned the key {first!r}, which the first rows lack"
        remedy = "Return the same keys for every row, or choose the columns with {--select}."
        return Problem(Message.error("new-key-from-map", text, remedy, first=min(new)))

    def image_of(self, row: SourceRow, joins: Iterable[Join]) -> ImageName | None:
        """Returns None for a listed file that belongs to a join."""
        name = name_in(row.cells.get(self.main_image))
        path = storage.join(self.locator.root, self.locator.name(name).removeprefix("./"))
        ids = tuple((column, name_in(row.cells.get(column))) for column in self.id_columns)
        if self.is_dataset:  # Its records are known as its catalogue lists them.
            source = row.earlier.source if row.earlier else ""
            ids, path = (*ids, ("filename", name), ("source", source)), f"{self.info.name}/{source}/{name}"
        image = ImageName(name, path, self.info.pattern, self.split, ids)
        if self.info.is_listing and any(join.is_own_file(image) for join in joins):
            return None
        return image

    def join(self, row: SourceRow, matchers: Sequence[Matcher]) -> SourceRow | None:
        image = self.image_of(row, (matcher.join for matcher in matchers))
        if image is None:
            return None
        for matcher in matchers:
            row = matcher.attach(row, image)
        return row

    def read(self, piece: Piece, matchers: Sequence[Matcher] = ()) -> Iterator[SourceRow | Note]:
        for item in self.source.read(piece):
            if isinstance(item, Note):
                yield item
            elif not matchers:
                yield from self.finish(item)
            elif row := self.join(item, matchers):
                yield from self.finish(row)


class ReadTask(NamedTuple):
    """What one worker reads: one piece of one input or, without a piece, all inputs in turn."""

    input: int = 0
    piece: Piece | None = None


def list_read_tasks(inputs: Sequence[Input], joins: Sequence[Join]) -> list[ReadTask]:
    if joins:
        return [ReadTask()]  # Only a reader that sees every row can tell what matched nothing.
    return [ReadTask(number, piece) for number, each in enumerate(inputs) for piece in each.source.pieces()]


def read_task(inputs: Sequence[Input], joins: Sequence[Join], task: ReadTask) -> Iterator[tuple[int, SourceRow | Note]]:
    """Rows and notes, each with the number of its input."""
    if task.piece is not None:
        for item in inputs[task.input].read(task.piece):
            yield task.input, item
        return
    matchers = [join.start() for join in joins]
    for each in inputs:
        if any(joins[number].by_name for number in each.joins):
            _look_ahead(each, [matchers[number] for number in each.joins])
    for input_number, each in enumerate(inputs):
        for piece in each.source.pieces():
            for item in each.read(piece, [matchers[number] for number in each.joins]):
                yield input_number, item
    for join_number, matcher in enumerate(matchers):
        takers = [number for number, each in enumerate(inputs) if join_number in each.joins]
        for item in matcher.finish(listed=all(inputs[number].info.is_listing for number in takers)):
            yield takers[-1], item


def _look_ahead(source: Input, matchers: Sequence[Matcher]) -> None:
    for row in all_rows(source.source):
        if image := source.image_of(row, (matcher.join for matcher in matchers)):
            for matcher in matchers:
                matcher.look_ahead(image)


def name_in(value: object) -> str:
    """The name of the file that a source's value stands for."""
    name = value.name if isinstance(value, FileRef | Embedded) else str(value)
    return name.strip().replace("\\", "/")


def declared_classes(inputs: Iterable[Input], column: str) -> list[str]:
    """Datasets come first, because models may have been trained on their ids, and then the lists of train."""
    in_order = sorted(inputs, key=lambda each: (column not in each.info.stored_columns, each.split != "train"))
    return list(dict.fromkeys(name for each in in_order for name in each.declared_classes(column)))
