"""`--to parquet`: Hugging Face's layout, whose files describe their own images and classes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ...common import storage
from ...common.messages import Message
from ...common.text import some_of
from ...records import export
from ...records.columns import Column
from ...records.export import Layout
from .items import Item, Run
from .writer import Writer, as_json

_GROUP_ROWS, _GROUP_BYTES = 100, 32_000_000


class _Feature(NamedTuple):
    """One type, as Arrow and as Hugging Face describe it."""

    arrow: Any
    described: Any


def _value(dtype: str) -> _Feature:
    return _Feature(pa.type_for_alias(dtype), {"dtype": dtype, "_type": "Value"})


def _list_of(feature: _Feature) -> _Feature:
    return _Feature(pa.list_(feature.arrow), {"feature": feature.described, "_type": "Sequence"})


def _struct(**fields: _Feature) -> _Feature:
    arrow = pa.struct([(name, field.arrow) for name, field in fields.items()])
    return _Feature(arrow, {name: field.described for name, field in fields.items()})


def _feature_of(column: Column, has_masks: bool) -> _Feature:
    label = _Feature(pa.int64(), {"names": list(column.classes), "_type": "ClassLabel"})
    if column.is_picture:
        # Hugging Face decodes with Pillow, which cannot read most rasters.
        described = {"_type": "Image", "decode": False} if column.has_bands else {"_type": "Image"}
        return _Feature(pa.struct([("bytes", pa.binary()), ("path", pa.string())]), described)
    if column.has_objects:
        real, whole = _list_of(_value("float64")), _list_of(_value("int64"))
        fields = {
            "bbox": _list_of(real),
            "category": _list_of(label),
            "area": real,
            "iscrowd": whole,
            "difficult": whole,
        }
        fields |= {points.name: _list_of(real) for points in column.point_columns()}
        if has_masks:
            # A plain list of dicts is a list of structs in every version of Hugging Face's library.
            mask = _struct(size=whole, counts=_value("string"))
            fields["segmentation"] = _Feature(pa.list_(mask.arrow), [mask.described])
        return _struct(**fields)
    if column.has_classes:
        return label if column.has_one_class else _list_of(label)
    if column.holds_files:
        feature = _value(column.dtype)
        for _ in column.shape:
            feature = _list_of(feature)
        return feature
    return _value({"bytes": "string", "float": "float32", "int64": "int64"}[column.fields()["value"].type])


class ParquetWriter(Writer):
    @property
    def layout(self) -> Layout:
        return "parquet"

    def top_level(self) -> list[str]:
        return ["data"]

    def holds(self, column: Column) -> bool:
        return not column.dtype.startswith("complex")

    def warnings(self) -> Iterator[Message]:
        if odd := [name for name in self.dataset.splits if "-" in name]:
            yield Message.warning(
                "export-split-names",
                "Hugging Face takes no split with a hyphen in its name, as in {splits}",
                "give load_dataset those files as data_files=",
                splits=some_of(odd),
            )

    def write_run(self, run: Run, items: Iterable[Item]) -> None:
        has_masks = any(column.follows_objects for column in self.columns)
        columns = {
            export.OBJECTS if column.has_objects else column.name: column
            for column in self.columns
            if not column.follows_objects
        }
        row = _struct(**{name: _feature_of(column, has_masks) for name, column in columns.items()})
        schema = pa.schema(list(row.arrow), {"huggingface": as_json({"info": {"features": row.described}})})
        rows = ({name: self._cell(item, column) for name, column in columns.items()} for item in items)
        group_rows = max(min(_GROUP_ROWS, _GROUP_BYTES * run.shard.records // run.shard.bytes), 1)
        path = f"{self.root}/data/{run.split}-{run.number:05d}-of-{run.split_runs:05d}.parquet"
        # Images are compressed already, and have no use for dictionaries or statistics.
        with (
            storage.create(path) as file,
            pq.ParquetWriter(file, schema, use_dictionary=False, write_statistics=False) as parquet,
        ):
            while group := list(islice(rows, group_rows)):
                parquet.write_table(pa.Table.from_pylist(group, schema))

    def _cell(self, item: Item, column: Column) -> object:
        stored = item.stored[column.name]
        if column.is_picture:
            file = item.file(column)
            return {"bytes": file.content, "path": f"{item.stem}.{file.extension}"}
        if column.has_objects:
            return item.objects(self.columns)
        if column.has_classes:
            return stored["value"] if column.has_one_class else column.class_ids(stored)
        value = column.decode(stored)
        return _as_lists(value) if column.holds_files else value

    def finish(self, runs: Sequence[Run]) -> None:
        """Each file names the classes itself."""


def _as_lists(array: Any) -> object:
    """Arrow takes NumPy's arrays of one dimension as they are."""
    return list(map(_as_lists, array)) if array.ndim > 1 else array[()]
