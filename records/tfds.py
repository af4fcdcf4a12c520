"""The files with which `tfds.builder_from_directory` opens a dataset."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .schema import LABEL_KINDS, PICTURE_KINDS, Column, Shape, supervised_pair

_MODULE = "tensorflow_datasets.core.features"
_SCALARS = {"bytes": "string", "int64": "int64", "float": "float32"}


def obstacle(columns: Sequence[Column], splits: Sequence[str], compression: str) -> str | None:
    """Why TFDS could not read this dataset, if it could not."""
    if compression != "none":
        return "it cannot read gzip shards"
    if "all" in splits or any("-" in split for split in splits):
        return "it allows no split named 'all' or with a '-'"
    for column in columns:
        if (column.kind == "array" or "raw" in column.formats) and column.shape.count(None) > 1:
            return f"it cannot read {column.name!r}, whose raw values vary in more than one dimension"
        if column.kind in LABEL_KINDS and not re.fullmatch(r"[\w ./-]+", column.key):
            return f"the column name {column.name!r} cannot be part of a file's name"
        if any(name.strip() != name or len(name.splitlines()) != 1 for name in column.classes):
            return "its label files cannot hold a class name with a line break"
    return None


def _tensor(dtype: str, shape: Shape = (), encoding: str = "none") -> dict[str, Any]:
    content = {"dtype": dtype, "shape": _shape(shape), "encoding": encoding}
    return {"pythonClassName": f"{_MODULE}.tensor_feature.Tensor", "tensor": content}


def _shape(shape: Shape) -> dict[str, Any]:
    return {"dimensions": [str(-1 if size is None else size) for size in shape]}


def _value_feature(column: Column) -> dict[str, Any]:
    stored = column.fields()["value"].type
    if column.kind == "array" or "raw" in column.formats:
        return _tensor(column.dtype, column.shape, "bytes" if stored == "bytes" else "none")
    if column.kind in PICTURE_KINDS:
        image = {"dtype": column.dtype, "shape": _shape(column.shape)}
        return {"pythonClassName": f"{_MODULE}.image_feature.Image", "image": image}
    if column.kind not in LABEL_KINDS:
        return _tensor(_SCALARS[stored])
    label = {
        "pythonClassName": f"{_MODULE}.class_label_feature.ClassLabel",
        "classLabel": {"numClasses": str(len(column.classes))},
    }
    sequence = {"feature": label, "length": "-1"}
    return (
        label
        if column.kind == "class"
        else {"pythonClassName": f"{_MODULE}.sequence_feature.Sequence", "sequence": sequence}
    )


def label_files(columns: Sequence[Column]) -> dict[str, bytes]:
    return {
        f"{column.fields()['value'].key.replace('/', '.')}.labels.txt": "\n".join([*column.classes, ""]).encode()
        for column in columns
        if column.classes
    }


def files(columns: Sequence[Column], shard_lengths: Mapping[str, Sequence[int]]) -> dict[str, bytes]:
    features = {column.fields()["value"].key: _value_feature(column) for column in columns}
    features |= {c.fields()["filename"].key: _tensor("string") for c in columns if c.kind == "image"}
    info: dict[str, Any] = {
        "name": "shardwright_dataset",
        "version": "1.0.0",
        "fileFormat": "tfrecord",
        "splits": [
            {
                "name": name,
                "shardLengths": list(map(str, lengths)),
                "filepathTemplate": "{SPLIT}-{SHARD_X_OF_Y}.{FILEFORMAT}",
            }
            for name, lengths in shard_lengths.items()
        ],
    }
    if pair := supervised_pair(columns):
        info["supervisedKeys"] = {"tuple": {"items": [{"featureKey": c.fields()["value"].key} for c in pair]}}
    described = {"pythonClassName": f"{_MODULE}.features_dict.FeaturesDict", "featuresDict": {"features": features}}
    return {
        **label_files(columns),
        "features.json": json.dumps(described, indent=1, sort_keys=True).encode(),
        "dataset_info.json": json.dumps(info, indent=1, sort_keys=True).encode(),
    }
