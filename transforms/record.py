"""One row as one tf.train.Example."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..records import example, limits
from ..records.errors import BadRow
from ..records.manifest import FORMAT_VERSION
from ..records.schema import UNLABELLED, Column, Shape, common_shape
from .images.kernel import Stored, library_versions, store_image
from .images.masks import store_mask, unlabelled_mask
from .job import Job
from .scratch import digest
from .sources import cells, files
from .sources.base import Ref

Looks = dict[str, tuple[Shape, tuple[str, ...]]]  # by column: the shape that all records share, and their formats


class BadFile(BadRow):
    def __init__(self, reason: str, file: str) -> None:
        super().__init__(reason)
        self.file = file


def merge_looks(looks: Looks, more: Mapping[str, Any]) -> None:
    for name, (shape, formats) in more.items():
        if (before := looks.get(name)) != (shape, formats):
            before = before or (shape, formats)
            looks[name] = common_shape(before[0], shape), tuple(sorted({*before[1], *formats}))


def record_settings(job: Job) -> str:
    """A hash of all that decides a record's bytes, or its rejection, but for its row and its labels' ids."""
    columns = [(replace(rule.column, classes=()), rule.may_round) for rule in job.inputs.rules]
    return digest(repr([FORMAT_VERSION, library_versions(), job.pictures, columns]).encode())


class RecordMaker:
    def __init__(self, job: Job, columns: Sequence[Column]) -> None:
        self._job, self._columns = job, columns
        self._keys = [{role: field.key for role, field in column.fields().items()} for column in columns]
        self._ids = [{name: number for number, name in enumerate(column.classes)} for column in columns]

    def label_ids(self, row_cells: Sequence[Any]) -> dict[str, list[int]]:
        return {
            column.name: [ids[name] for name in (cell if isinstance(cell, list) else [cell])]
            for column, ids, cell in zip(self._columns, self._ids, row_cells, strict=True)
            if ids and cell is not None
        }

    def make(
        self,
        row_cells: Sequence[Any],
        loaded: Mapping[int, tuple[Ref, bytes]],
        before_decoding: Callable[[Ref], None] | None = None,
    ) -> tuple[bytes, Looks]:
        """`loaded` has the bytes of each cell that is a reference, by the column's place."""
        features: list[bytes] = []
        looks: Looks = {}
        main: Stored | None = None
        for place, (column, keys, cell) in enumerate(zip(self._columns, self._keys, row_cells, strict=True)):
            ref, data = loaded.get(place, (None, b""))
            try:
                if ref and before_decoding:
                    before_decoding(ref)
                content = files.content(ref, data) if ref else None
                if column.kind in ("image", "mask"):
                    stored = self._picture(column, content, main)
                    main = main or stored
                    features += _picture_features(keys, stored, ref.name if ref else "")
                    looks[column.name] = stored.shape, (stored.format,)
                elif column.kind == "array":
                    array = self._array(
                        place, content if ref else np.array(cell["values"], column.dtype).reshape(cell["shape"])
                    )
                    stored_as = column.fields()["value"].type
                    values = (
                        [array.astype(array.dtype.newbyteorder("<")).tobytes()]
                        if stored_as == "bytes"
                        else array.ravel().tolist()
                    )
                    features += (
                        example.feature(keys["value"], stored_as, values),
                        example.feature(keys["shape"], "int64", array.shape),
                    )
                    looks[column.name] = array.shape, ()
                else:
                    features += self._plain_features(place, cell)
            except BadRow as error:
                raise BadFile(f"{column.name}: {error}" if place else str(error), ref.name if ref else "") from None
        if (size := sum(map(len, features))) > limits.RECORD_BYTES - 16:
            raise BadRow(f"the record would have {size:,} bytes; the limit is {limits.RECORD_BYTES:,}")
        return example.join(features), looks

    def _picture(self, column: Column, content: Any, main: Stored | None) -> Stored:
        settings = self._job.pictures[column.name]
        if column.kind == "image":
            return store_image(content, settings)
        if content is not None:
            return store_mask(content, main.geometry if main else None, settings, column.padding)
        if main is None:
            raise BadRow("it has no mask, and no image to give an empty one its size")
        return unlabelled_mask(main, settings, column.padding)

    def _array(self, place: int, content: Any) -> Any:
        if isinstance(content, bytes):
            raise BadRow("the file is not a .npy array")
        rule = self._job.inputs.rules[place]
        if content.dtype.kind == "f" and content.itemsize > np.dtype(rule.column.dtype).itemsize and not rule.may_round:
            raise BadRow(
                f"it is {content.dtype.name}, and the column is {rule.column.dtype}; choose one with --column "
                f"{rule.column.name}=array:DTYPE"
            )
        return cells.conform(content, rule)

    def _plain_features(self, place: int, cell: Any) -> list[bytes]:
        column, keys, ids = self._columns[place], self._keys[place], self._ids[place]
        if column.kind == "class":
            label = UNLABELLED if cell is None else ids[cell]
            return [example.common_feature(keys["value"], label), example.common_feature(keys["text"], cell or "")]
        if column.kind == "multilabel":
            names = sorted(set(cell), key=ids.__getitem__)
            return [
                example.feature(keys["value"], "int64", [ids[name] for name in names]),
                example.feature(keys["text"], "bytes", [name.encode() for name in names]),
            ]
        return [
            example.feature(
                keys["value"], column.fields()["value"].type, [cell.encode() if column.kind == "text" else cell]
            )
        ]


def _picture_features(keys: Mapping[str, str], stored: Stored, name: str) -> list[bytes]:
    return [
        example.feature(keys["value"], "bytes", [stored.data]),
        example.common_feature(keys["height"], stored.shape[0]),
        example.common_feature(keys["width"], stored.shape[1]),
        example.common_feature(keys["channels"], stored.shape[2]),
        example.common_feature(keys["format"], stored.format),
        example.feature(keys["filename"], "bytes", [name.encode(errors="replace")]),
    ]
