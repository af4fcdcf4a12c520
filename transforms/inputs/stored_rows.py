"""From the rows that the reader gives back to those that a build takes, for `WriteDataset(like=...)`."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_hexdigest

from ...common.errors import BadRow
from ...reader.pinned import PinnedVersion
from ...reader.rows import decode_row, features_of
from ...records.columns import Column
from ...records.columns.labels import UNLABELLED
from ...records.columns.points import skeleton_of
from ...records.pixel_maps import UNKNOWN
from ...records.schema import reader_columns
from ..core import listed_boxes, npy
from ..core.cells import Embedded
from ..core.fields import wanted_fields
from ..core.objects import BOXES, MASKS
from ..core.python_values import cells_of
from ..core.rows import Earlier
from .packed.datasets import stored_row, wanted_by


class Record(NamedTuple):
    version: PinnedVersion
    split: str
    box_format: str
    payload: bytes


class StoredRow(dict[str, Any]):
    """A row of `ReadDataset`. It keeps its record, so that whatever is unchanged is stored again byte for byte."""

    record: Record


class Origin(NamedTuple):
    file: dict[str, Any]  # The stored bytes and their name, as an input would give them.
    pixels_hash: str
    earlier: Earlier | None  # Only a record's first picture has it.


class StoredPixels(np.ndarray):
    """A picture of `ReadDataset`. It keeps its file in whatever dict it is put, and anything made from it does not."""

    origin: Origin | None = None

    @classmethod
    def of(cls, pixels: Any, origin: Origin | None) -> "StoredPixels":
        view: StoredPixels = pixels.view(cls)
        view.origin = origin
        return view

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return StoredPixels.of, (np.asarray(self), self.origin)

    def __array_wrap__(self, result: Any, context: object = None, return_scalar: bool = False) -> Any:
        return np.asarray(result)[()]


def pixels_hash(pixels: Any) -> str:
    return f"{pixels.shape} {pixels.dtype} {xxh3_128_hexdigest(np.ascontiguousarray(pixels).data)}"


def with_stored_files(row: object, has_like: bool) -> tuple[object, Earlier | None]:
    """Puts its file in the place of each picture that is unchanged. Also gives what is known of the first's past."""
    values = row._asdict() if hasattr(row, "_asdict") else row
    if not isinstance(values, Mapping):
        return row, None
    files, earlier = {}, None
    for name, value in values.items():
        if isinstance(value, StoredPixels) and value.origin and pixels_hash(value) == value.origin.pixels_hash:
            files[name], earlier = value.origin.file, earlier or value.origin.earlier
            if value.origin.earlier and isinstance(values.get("filename"), str):
                files[name] = value.origin.file | {"path": values["filename"]}
    has_new_pixels = any(isinstance(each, np.ndarray) and each.ndim == 3 for each in values.values())
    if earlier is None and has_new_pixels and (has_like or isinstance(row, StoredRow)):
        earlier = Earlier([], "", pixel_map=UNKNOWN)
    return {**values, **files} if files and not (has_like and isinstance(row, StoredRow)) else row, earlier


@lru_cache(maxsize=16)
def _schema(version: PinnedVersion) -> tuple[Column, ...]:
    return version.manifest().schema


def as_input(row: object, like: Sequence[Column]) -> dict[str, object]:
    """`like` has the columns by which ids are read, unless the row knows its own dataset."""
    cells = cells_of(row)
    if not isinstance(row, StoredRow):
        return _with_names(cells, like, "xyxy")
    record = row.record
    columns = _schema(record.version)
    features = features_of(record.payload)
    decoded = decode_row(reader_columns(columns, record.box_format), features)
    unchanged = {name for name, value in decoded.items() if name in row and _is_same(row[name], value)}
    of_objects = {BOXES, MASKS, "labels", "is_crowd", *(field.name for field in wanted_fields(wanted_by(columns)))}
    of_objects = of_objects.intersection(decoded) if _has_boxes(columns) else set()
    # Boxes are stored as fractions of their image, so they are the same only while that is.
    if not of_objects | {columns[0].name} <= unchanged:
        unchanged -= of_objects
    changed = {name: value for name, value in cells.items() if name not in unchanged}
    stored = stored_row(columns, features).cells
    if isinstance(image := stored[columns[0].name], Embedded) and "filename" not in decoded:
        changed.setdefault("filename", image.name)
    same = {name: value for name, value in stored.items() if name in unchanged}
    return {"split": record.split} | _with_names(changed, columns, record.box_format) | same


def _has_boxes(columns: Sequence[Column]) -> bool:
    return any(column.has_objects for column in columns)


def _is_same(value: object, decoded: Any) -> bool:
    if isinstance(decoded, str):
        return isinstance(value, str) and value == decoded
    value = np.asarray(value) if isinstance(value, StoredPixels) else value
    return type(value) is type(decoded) and np.array_equal(value, decoded, equal_nan=True)  # type: ignore[arg-type]


def _with_names(row: Mapping[str, object], columns: Sequence[Column], box_format: str) -> dict[str, object]:
    """Ids become the names of their classes, and the first image takes the key `filename` for its name."""
    cells = dict(row)
    if columns and columns[0].is_picture and all(column.name != "filename" for column in columns):
        name, pixels = cells.pop("filename", None), cells.get(columns[0].name)
        if name and isinstance(pixels, np.ndarray):
            cells[columns[0].name] = Embedded(npy.to_bytes(pixels), str(name))
    for column in columns:
        value = cells.get(column.name)
        if column.has_objects:
            if listed_boxes.has_listed_boxes(cells, wanted := wanted_by(columns)):
                if skeleton := skeleton_of(column):
                    cells.setdefault(listed_boxes.KEYPOINT_NAMES, skeleton.names)
                cells = listed_boxes.as_objects(cells, wanted, column.classes, box_format)
        elif column.has_one_class and type(value) is int:
            cells[column.name] = None if value == UNLABELLED else listed_boxes.class_name(value, column.classes)
        elif column.has_classes and isinstance(value, np.ndarray) and value.dtype.kind in "fb":
            if value.shape != (len(column.classes),) or not np.isin(value, (0, 1)).all():
                text = "{column}: it does not hold a 0 or a 1 for each of the {count:,} classes"
                raise BadRow.of("not-multi-hot", text, column=column.name, count=len(column.classes))
            cells[column.name] = [column.classes[class_id] for class_id in np.flatnonzero(value)]
    return cells
