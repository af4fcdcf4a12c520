"""Images that several inputs of one split annotate. Each becomes one record, with the objects of them all."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from ....common import storage
from ....common.messages import Message
from ....records import splits
from ...core import names
from ...core.cells import Embedded
from ...core.files import Locator
from ...core.inputs import name_in
from ...core.notes import Note
from ...core.objects import BOXES, MASKS, Objects
from ...core.options import Options
from ...core.rows import Problem
from ...core.source import Piece, Source, SourceRow, all_rows, quick_rows
from ...images.outlines import Outline, read_outlines
from ..image_search import stated_roots
from ..reshape import WrappingSource, innermost
from .per_image import PerImageSource


class _Annotations(NamedTuple):
    """An input with boxes, and how its rows name their images."""

    source: Source
    column: str
    locator: Locator

    def path_of(self, name: object) -> str:
        return names.composed(posixpath.normpath(storage.join(self.locator.root, self.locator.name(name_in(name)))))

    def paths(self) -> set[str]:
        inner = innermost(self.source)
        if isinstance(inner, PerImageSource):  # Its files need not be opened for this.
            return {self.path_of(pair.image) for pair in inner.pairing.pairs(inner.reader.extension) if pair.label_path}
        return {self.path_of(row.cells[self.column]) for row in quick_rows(self.source) if row.cells.get(self.column)}


@dataclass(frozen=True)
class _Merging(WrappingSource):
    """The first input that has an image stores it, and the later ones hand it their rows."""

    own: _Annotations
    earlier: tuple[_Annotations, ...]
    later: tuple[_Annotations, ...]

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        if piece == self.info.sample_piece:
            yield from self.inner.read(piece)
            return
        taken = {path for other in self.earlier for path in other.paths()}
        own_paths = self.own.paths() - taken
        more: dict[str, list[tuple[_Annotations, SourceRow]]] = defaultdict(list)
        for other in self.later:
            for row in all_rows(other.source):
                if (path := other.path_of(row.cells.get(other.column))) in own_paths:
                    more[path].append((other, row))
        for item in self.inner.read(piece):
            if isinstance(item, Note):
                yield item
            elif (path := self.own.path_of(item.cells.get(self.own.column))) not in taken:
                for other, row in more.get(path, ()):
                    item = _merged(item, row, other)
                yield item


def merging_images(sources: Sequence[tuple[str, Source]], options: Options) -> list[Source]:
    """Takes each source with its split. Only those that share an image are changed."""
    merged = [source for _, source in sources]
    by_split: dict[str, list[int]] = defaultdict(list)
    for number, (split, source) in enumerate(sources):
        if BOXES in source.info.kinds and not any(names.like(names.SPLIT, name) for name in source.info.fields):
            by_split[splits.meaning(split or "train")].append(number)
    for split, numbers in by_split.items():
        found = {
            number: each for number in numbers if numbers[1:] and (each := _annotations(merged[number], split, options))
        }
        paths = {number: each.paths() for number, each in found.items()} if len(found) > 1 else {}
        for number in paths:
            if others := [other for other in paths if other != number and not paths[other].isdisjoint(paths[number])]:
                earlier = tuple(found[other] for other in others if other < number)
                later = tuple(found[other] for other in others if other > number)
                merged[number] = _Merging(merged[number].info, merged[number], found[number], earlier, later)
    return merged


def _annotations(source: Source, split: str, options: Options) -> _Annotations | None:
    """Returns None for a source whose images are embedded."""
    first = next((row.cells for row in quick_rows(source) if not row.problem), {})
    with_names = (name for name, value in first.items() if isinstance(value, str) and names.is_image(value))
    column = getattr(source, "key", "") or next(with_names, "")
    root = next(iter(stated_roots(options, split)), source.info.root)
    return _Annotations(source, column, Locator(root, options.strip_prefix)) if column else None


def _merged(row: SourceRow, other_row: SourceRow, other: _Annotations) -> SourceRow:
    row = row._replace(opened=row.opened + other_row.opened, problem=row.problem or other_row.problem)
    objects, more = row.cells.get(BOXES), other_row.cells.get(BOXES)
    if not (isinstance(objects, Objects) and isinstance(more, Objects)):
        return row
    outlines, more_outlines = _outlines(row), _outlines(other_row)
    shared = (row.cells.keys() & other_row.cells.keys()) - {BOXES, MASKS, other.column}
    sizes = {objects.declared_size, more.declared_size} - {None}
    is_alike = (objects.is_relative, objects.point_names) == (more.is_relative, more.point_names)
    can_merge = len(sizes) < 2 and (is_alike or not more.boxes or not objects.boxes)
    if not can_merge or any(str(row.cells[name]) != str(other_row.cells[name]) for name in shared):
        text = "{other} annotates this image too, with another unit, size or value, so the two cannot be merged"
        reason = Message.error(
            "annotations-differ", text, "Convert one input to the other's format.", other=other.source.info.name
        )
        row = row._replace(problem=row.problem or Problem(reason))
    if not objects.boxes:
        objects = msgspec.structs.replace(more, boxes=[], source_id=objects.source_id)
    objects.declared_size = next(iter(sizes), None)
    present = [box.meaning for box in objects.boxes]
    for box in more.boxes:
        if box.fault or box.meaning not in present:
            box.outline = None if box.outline is None else box.outline + len(outlines)
            objects.boxes.append(box)
    row.cells[BOXES] = objects
    if more_outlines:
        row.cells[MASKS] = Embedded(msgspec.msgpack.encode(outlines + more_outlines))
    return row


def _outlines(row: SourceRow) -> list[Outline]:
    packed = row.cells.get(MASKS)
    return read_outlines(packed.data) if isinstance(packed, Embedded) else []
