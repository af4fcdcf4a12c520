"""`Dataset.catalogue()`: what is known of each record without reading it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..common import storage
from ..records import catalogue
from ..records.columns import Column
from ..records.manifest import Manifest, Shard, catalogue_name
from ..records.pixel_maps import UNKNOWN, PixelMap
from ..records.schema import main_input
from . import shards
from .pinned import PinnedVersion
from .rows import features_of

_FILES_AT_ONCE = 16
_CLASS_IDS = pa.list_(pa.int32())
_SCHEMA = pa.schema(
    {"filename": pa.string(), "source": pa.string(), "width": pa.int64(), "height": pa.int64(), "class_ids": _CLASS_IDS}
)
EVERY_COLUMN = tuple(_SCHEMA.names)


class _Tally(msgspec.Struct):
    class_ids: dict[str, list[int]] = {}


def listing(pinned: PinnedVersion, dataset: Manifest, listed: Sequence[Shard], wanted: Sequence[str]) -> Any:
    """An Arrow table with a line for each record. `class_ids` are those of the first label column."""
    labelled = next((column for column in dataset.schema if column.has_classes), None)

    def of_shard(shard: Shard) -> Any:
        columns = _from_catalogue(pinned, dataset, shard, labelled, wanted) if dataset.has_catalogue else {}
        if lacking := [name for name in wanted if name not in columns]:
            from_records = pa.Table.from_pylist(list(_from_records(pinned, dataset, shard, labelled)), _SCHEMA)
            columns |= {name: from_records[name] for name in lacking}
        return pa.table([columns[name] for name in wanted], schema=pa.schema(map(_SCHEMA.field, wanted)))

    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        return pa.concat_tables(pool.map(of_shard, listed))


def with_class_names(table: Any, classes: Sequence[str]) -> Any:
    ids = table["class_ids"].combine_chunks()
    labels = pa.ListArray.from_arrays(ids.offsets, pa.array(classes, pa.string()).take(ids.values))
    return table.drop_columns("class_ids").add_column(2, "labels", labels)


def _from_catalogue(
    pinned: PinnedVersion, dataset: Manifest, shard: Shard, labelled: Column | None, wanted: Sequence[str]
) -> dict[str, Any]:
    """Those of the columns that the shard's catalogue can give. There are none if it has been deleted."""
    plain = [name for name in wanted if name != "class_ids"]
    to_read = [*plain, "length", "earlier_map"]
    if "class_ids" in wanted:
        to_read += ["tally", "labels"]

    def read(folder: str) -> Any:
        path = storage.join(folder, catalogue_name(shard.path))
        try:
            table = catalogue.read_table(path, *to_read)
        except FileNotFoundError:
            table = None
        except catalogue.DamagedCatalogue:
            raise pinned.fault(shard, f"its catalogue, {path}, is damaged") from None
        pinned.check_manifest(folder)
        if table is not None and (len(table), pc.sum(table["length"]).as_py()) != (shard.records, shard.bytes):
            raise pinned.fault(shard, f"its catalogue, {path}, describes another shard")
        return table

    if (table := pinned.retrying(read)) is None:
        return {}
    columns = {name: table[name] for name in plain}
    if "width" in wanted and pc.any(pc.not_equal(table["earlier_map"], "")).as_py():
        sizes = list(map(_original_size, *(table[name].to_pylist() for name in ("width", "height", "earlier_map"))))
        columns |= {"width": [size[0] for size in sizes], "height": [size[1] for size in sizes]}
    if "class_ids" in wanted and (class_ids := _class_ids(table, dataset, labelled)) is not None:
        columns["class_ids"] = class_ids
    return columns


def _original_size(width: int, height: int, earlier_map: str) -> tuple[int | None, int | None]:
    if earlier_map == UNKNOWN:
        return None, None
    return PixelMap.from_text(earlier_map).original if earlier_map else (width, height)


def _class_ids(table: Any, dataset: Manifest, labelled: Column | None) -> Any:
    """Returns None where only the records can tell."""
    if labelled is None:
        return pa.array([[]], _CLASS_IDS).take(np.zeros(len(table), int))
    tallies = table["tally"].combine_chunks().dictionary_encode()
    texts = tallies.dictionary.to_pylist()
    if all(texts):
        decode = msgspec.json.Decoder(_Tally).decode
        distinct = pa.array([decode(text).class_ids.get(labelled.name, []) for text in texts], _CLASS_IDS)
        return distinct.take(tallies.indices)
    # Releases up to 0.3 list only names, in which all columns are mixed, and boxes that were dropped still count.
    if labelled.has_objects or sum(column.has_classes or column.is_number for column in dataset.schema) > 1:
        return None
    ids = {name: class_id for class_id, name in enumerate(labelled.classes)}
    return pa.array([[ids[name] for name in own if name in ids] for own in table["labels"].to_pylist()], _CLASS_IDS)


def _from_records(
    pinned: PinnedVersion, dataset: Manifest, shard: Shard, labelled: Column | None
) -> Iterator[dict[str, object]]:
    """The original size is known only if the image was stored at that size."""
    main = main_input(dataset.schema)
    has_own_size = not (dataset.options.get("resize") or dataset.is_tiled)
    for payload in shards.read_all(pinned, shard):
        features = features_of(payload, dataset.schema)
        stored = main.stored_values(features)
        yield {
            "filename": stored.get("filename", b"").decode(errors="replace"),
            "source": "",
            "width": stored.get("width") if has_own_size else None,
            "height": stored.get("height") if has_own_size else None,
            "class_ids": labelled.class_ids(labelled.stored_values(features)) if labelled else [],
        }
