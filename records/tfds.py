"""The files with which `tfds.builder_from_directory` opens a dataset, and the counts that anyone's such files give."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..common import limits, storage
from ..common.errors import ShardwrightError
from .columns import Column, tfds_json
from .schema import supervised_pair

DATASET_INFO = "dataset_info.json"
FEATURES = "features.json"


def obstacle(columns: Sequence[Column], splits: Sequence[str], compression: str) -> str | None:
    """Why TFDS could not read this dataset, if it could not."""
    if compression != "none":
        return "it cannot read gzip shards"
    if "all" in splits or any("-" in split for split in splits):
        return "it allows no split named 'all' or with a '-'"
    for column in columns:
        if found := column.tfds_obstacle():
            return found
    return None


def label_file_name(column: Column) -> str:
    return f"{column.value_key.replace('/', '.')}.labels.txt"


def files(columns: Sequence[Column], shard_lengths: Mapping[str, Sequence[int]]) -> dict[str, bytes]:
    """Each file's content, by its name."""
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
    if (pair := supervised_pair(columns)) and not pair[1].has_objects:
        info["supervisedKeys"] = {"tuple": {"items": [{"featureKey": column.value_key} for column in pair]}}
    features: dict[str, dict[str, Any]] = {}
    contents = {}
    for column in columns:
        features |= column.tfds_features()
        if column.classes:
            contents[label_file_name(column)] = "".join(f"{name}\n" for name in column.tfds_classes).encode()
    contents[FEATURES] = json.dumps(tfds_json.features_dict(features), indent=1, sort_keys=True).encode()
    contents[DATASET_INFO] = json.dumps(info, indent=1, sort_keys=True).encode()
    return contents


def promised_counts(folder: str) -> dict[str, int]:
    """The records that a folder's dataset_info.json promises, by shard path."""
    path = storage.join(folder, DATASET_INFO)
    info = storage.stat(path)
    if info is None or not info.regular or info.size > limits.MANIFEST_BYTES:
        return {}
    counts = {}
    try:
        content = json.loads(storage.read(path))
        if not isinstance(content["splits"], list):
            return {}  # Hugging Face writes a file of the same name, with a dict here.
        for split in content["splits"]:
            for name, length in zip(_shard_names(content, split), split.get("shardLengths", []), strict=True):
                if "/" not in name:
                    counts[storage.join(folder, name)] = int(length)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError):
        raise ShardwrightError("it is not a dataset_info.json that TFDS wrote, or is damaged") from None
    return counts


def _shard_names(content: dict[str, Any], split: dict[str, Any]) -> list[str]:
    shards = len(split.get("shardLengths", []))
    template = split.get("filepathTemplate") or "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
    # str.format would let a template reach the attributes of its values.
    percent_template = re.sub(r"\{(\w+)\}", r"%(\1)s", template.replace("%", "%%"))
    return [
        percent_template
        % {
            "DATASET": content["name"],
            "SPLIT": split["name"],
            "FILEFORMAT": content.get("fileFormat", "tfrecord"),
            "SHARD_INDEX": f"{number:05d}",
            "NUM_SHARDS": f"{shards:05d}",
            "SHARD_X_OF_Y": f"{number:05d}-of-{shards:05d}",
        }
        for number in range(shards)
    ]
