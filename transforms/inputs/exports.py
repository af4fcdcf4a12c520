"""A folder that `export` wrote. Its description gives the splits, kinds and classes, and its files give the rows."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...common import storage
from ...common.errors import ShardwrightError
from ...common.messages import Message
from ...records import export
from ...records.columns import Column
from ...records.columns.points import has_corners, skeleton_of
from ...records.export import Export, find_export
from ...records.schema import Kind
from ..core import names
from ..core.notes import Note
from ..core.objects import BOXES
from ..core.rows import Problem
from ..core.source import Piece, Source, SourceInfo, SourceRow
from .candidate import Candidate
from .detection import yolo
from .detection.box_tables import with_boxes
from .detection.coco_json import entries
from .formats import format_of
from .layouts.opening import OpenedFolder, open_folder
from .listing import list_folder
from .packed import datasets, webdataset
from .reshape import RenamedSource, WrappingSource

_JSON_MEMBER = "\0json"  # No column can have this name.
_CLASS_MEMBER = "\0cls"


def open_export(root: Candidate) -> OpenedFolder | None:
    """Returns None for any other folder, and where the user says how to read it."""
    found = find_export(root.path)
    if found and not found.finished:
        text = "{name} is an export that was not finished."
        raise ShardwrightError.of("export-unfinished", text, "Run that `shardwright export` again.", name=root.name)
    if found is None or root.options.layout or root.options.from_path:
        return None
    datasets.check_exif(root, found.ignore_exif)
    columns = [entry.to_column() for entry in found.schema]
    stored = {datasets.input_name(column): column for column in columns if not column.follows_objects}
    skeleton, corners = skeleton_of(stored.get(BOXES)), has_corners(stored.get(BOXES))
    keypoints = root.options.keypoints or bool(skeleton)
    root = replace(
        root, options=replace(root.options, keypoints=keypoints, oriented_boxes=root.options.oriented_boxes or corners)
    )
    opened = tuple(storage.join(root.path, name) for name in (export.DESCRIPTION, export.CLASS_LIST))
    sources: list[Source | Candidate] = []
    for split in found.splits:
        for source in _open_split(root, found, split, columns):
            info = source.info
            own = {name: column for name, column in stored.items() if name in info.fields}
            if found.layout in ("coco", "yolo"):
                del own[BOXES]  # These list the classes themselves, and the user may have changed that list.
            info = replace(
                info,
                split=split,
                layout=f"an export to {found.format}",
                kinds={name: datasets.kind_of(column) for name, column in own.items()} | _object_kinds(info),
                stored_columns=own,
                skeleton=skeleton or info.skeleton,
                has_corners=corners,
                is_padded=found.is_padded,
                bare_box_format="",
                category_ids=info.category_ids or found.category_ids,
                opened=(*info.opened, *opened),
            )
            sources.append(_Exported(info, source))
    return OpenedFolder(sources, list(_notes_on_class_list(root, columns)))


@dataclass(frozen=True)
class _Exported:
    """It is no `WrappingSource`, because options such as --rename mean its columns, and not those of its files."""

    info: SourceInfo
    rows: Source

    def pieces(self) -> Iterator[Piece]:
        return self.rows.pieces()

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        return self.rows.read(piece)


def _notes_on_class_list(root: Candidate, columns: Sequence[Column]) -> Iterator[Message]:
    file = root.child(export.CLASS_LIST)
    if storage.stat(file.path) and storage.read(file.path).split() != export.class_list(columns).split():
        text = "{name} has been changed, but it is only for other tools, and is not read"
        name = f"{names.base_name(root.name)}/{export.CLASS_LIST}"
        yield Message.warning("class-list-edited", text, "to rename classes, use {--class-map}", name=name)


def _object_kinds(info: SourceInfo) -> dict[str, Kind]:
    return {
        name: kind
        for name, kind in info.kinds.items()
        if kind.column_type.has_objects or kind.column_type.follows_objects
    }


def _open_split(root: Candidate, found: Export, split: str, columns: Sequence[Column]) -> Iterator[Source]:
    images = root.child(export.image_folder(found.layout, split), is_folder=True)
    if found.layout == "class folders":
        folder = replace(images, stated_split=split, options=replace(root.options, layout="classes"))
        for source in open_folder(folder).items:
            assert not isinstance(source, Candidate)
            yield _with_names(source, {"image": columns[0].name, "label": columns[1].name})
    elif found.layout == "coco":
        file = root.child(export.coco_file(split))
        source = _open_file(file, image_root={"": (images.path,)})
        # The categories are listed in the order of the classes, which need not be that of their ids.
        listed = [str(category.get("name")).strip() for category in entries(file.text, "categories")]
        places = {name: place for place, name in enumerate(listed)}
        classes = sorted(source.info.classes.get(BOXES, ()), key=lambda name: places.get(name, len(places)))
        yield _Exported(replace(source.info, root=images.path, classes={BOXES: tuple(classes)}), source)
    elif found.layout == "yolo":
        description = yolo.read_description(root.child(export.YOLO_DESCRIPTION).text)
        if description is None:
            raise root.child(export.YOLO_DESCRIPTION).text.error(
                "it no longer has the `names` of the classes. Put them back, or export the dataset again."
            )
        yield yolo.open_split(root, images.path, split, description.reader)
    else:
        for table in _tables(root, found, split, columns):
            yield _with_own_columns(table, root, found, columns)


def _open_file(file: Candidate, **options: Any) -> Source:
    if storage.stat(file.path) is None:
        raise _lacking(file.name)
    (source,) = format_of(file).open([replace(file, options=replace(file.options, **options))])
    assert not isinstance(source, Candidate)
    return replace(source, info=replace(source.info, opened=(*source.info.opened, file.path)))  # type: ignore[type-var]


def _lacking(name: str) -> ShardwrightError:
    remedy = "Export the dataset again or, to read what is there, add {--layout}."
    return ShardwrightError.of("export-incomplete", "the export lacks {name}.", remedy, name=name)


def _tables(root: Candidate, found: Export, split: str, columns: Sequence[Column]) -> Iterator[Source]:
    if found.layout.startswith("metadata"):
        yield _open_file(root.child(f"{split}/{found.layout}"))
        return
    folder = root.child("data" if found.layout == "parquet" else split, is_folder=True)
    pattern = re.compile(rf"{split}-\d+-of-(\d+)\.(parquet|tar)")
    files = sorted(filter(pattern.fullmatch, list_folder(folder.path, root.output).files))
    if not files or f"-of-{len(files):05d}." not in files[0]:
        raise _lacking(f"some of the files {folder.name}/{split}-*")
    for file in map(folder.child, files):
        yield _open_file(file, select=()) if found.layout == "parquet" else _open_tar(file, columns)


def _open_tar(file: Candidate, columns: Sequence[Column]) -> Source:
    by_extension, short_names = {"json": _JSON_MEMBER, "cls": _CLASS_MEMBER}, export.short_names(columns)
    if caption := export.caption_column(columns):
        by_extension["txt"] = caption
    for place, column in enumerate(filter(export.has_files, columns)):
        start = f"{short_names[column.name]}." if place else ""
        by_extension |= {start + extension: column.name for extension in ("jpg", "png", "tif", "npy")}
    fields = (export.OBJECTS if column.has_objects else column.name for column in columns if not column.follows_objects)
    info = SourceInfo(file.name, file.folder, tuple(fields), opened=(file.path,))
    label = next((column for column in columns if column.has_one_class), None)
    return _WithJson(info, webdataset.WebDatasetSource(info, file.path, by_extension, webdataset.AT_FIRST_DOT), label)


@dataclass(frozen=True)
class _WithJson(WrappingSource):
    """The values in each sample's JSON member become columns."""

    label: Column | None  # The .cls member has its id.

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for item in self.inner.read(piece):
            if isinstance(item, SourceRow) and (reason := self._unpack(item.cells)):
                item = item._replace(problem=item.problem or Problem(reason))
            yield item

    def _unpack(self, cells: dict[str, object]) -> Message | None:
        """Returns why the row is bad, if it is."""
        class_id = str(cells.pop(_CLASS_MEMBER, "")).strip()
        try:
            cells.update(json.loads(str(cells.pop(_JSON_MEMBER, ""))))
        except (ValueError, TypeError, RecursionError):
            return Message.error("member-not-json", "its .json member is absent, or is not a JSON object")
        if self.label and class_id.isdecimal() and int(class_id) < len(self.label.classes):
            named = self.label.classes[int(class_id)]
            if named != cells.get(self.label.name):
                text = "its .cls member means {named!r}, and its .json member has another class"
                return Message.error("members-disagree", text, "Correct both.", named=named)
        return None


@dataclass(frozen=True)
class _WithLabelNames(WrappingSource):
    """Parquet holds a row's several labels as their ids."""

    classes: Mapping[str, Sequence[str]]  # By column.

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for item in self.inner.read(piece):
            if isinstance(item, SourceRow):
                for name, classes in self.classes.items():
                    if isinstance(ids := item.cells.get(name), np.ndarray):
                        item.cells[name] = [
                            classes[each] if 0 <= each < len(classes) else each for each in ids.tolist()
                        ]
            yield item


def _with_names(source: Source, renames: Mapping[str, str]) -> Source:
    fields = tuple(renames.get(name, name) for name in source.info.fields)
    if fields == source.info.fields:
        return source
    return RenamedSource(replace(source.info, fields=fields), source, renames)


def _with_own_columns(table: Source, root: Candidate, found: Export, columns: Sequence[Column]) -> Source:
    with_files = enumerate(filter(export.has_files, columns))
    if found.layout.startswith("metadata"):
        table = _with_names(table, {export.path_field(column, not place): column.name for place, column in with_files})
    several = {each.name: each.classes for each in columns if each.has_classes and not each.has_one_class}
    table = _WithLabelNames(table.info, table, several)
    boxes = next((column for column in columns if column.has_objects), None)
    if boxes is None:
        return table
    table = replace(table, info=replace(table.info, inner_classes={export.OBJECTS: boxes.classes}))
    return with_boxes(table, replace(root.options, boxes="xywh"))
