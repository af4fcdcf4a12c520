"""The description of an export, and where each format puts its files. `export` writes it, and `build` reads it.

The file is written first, as unfinished, and again last. It is hidden, so that other tools pass over it.
"""

import re
from collections.abc import Sequence
from typing import Literal

import msgspec

from ..common import limits, storage
from ..common.errors import ShardwrightError
from ..common.text import printable
from . import splits
from .columns import Column
from .schema import ColumnEntry, main_classes

DESCRIPTION = ".shardwright-export.json"
CLASS_LIST = "classes.txt"
OBJECTS = "objects"  # Hugging Face's name for the column of boxes.
YOLO_DESCRIPTION = "data.yaml"
_CAPTION = re.compile(r"(.*_)?(caption|text|txt|prompt|description)s?")
Layout = Literal["class folders", "metadata.csv", "metadata.jsonl", "coco", "yolo", "parquet", "webdataset"]


class Export(msgspec.Struct):
    format: str  # As --to names it.
    layout: Layout
    fingerprint: str  # The dataset's fingerprint.
    splits: list[str]
    schema: list[ColumnEntry]  # The columns that the export holds.
    category_ids: dict[str, int]
    ignore_exif: bool
    is_padded: bool
    finished: bool = False


def find_export(folder: str) -> Export | None:
    path = storage.join(folder, DESCRIPTION)
    if storage.stat(path) is None:
        return None
    try:
        found = msgspec.json.decode(storage.read(path, 0, limits.MANIFEST_BYTES), type=Export)
        if [entry.to_column() for entry in found.schema] and found.splits and all(map(splits.is_valid, found.splits)):
            return found
    except (msgspec.DecodeError, ValueError):
        pass
    raise ShardwrightError(f"{printable(path)} is damaged. Export the dataset again, into another folder.")


def image_folder(layout: Layout, split: str) -> str:
    return f"images/{split}" if layout in ("coco", "yolo") else split


def coco_file(split: str) -> str:
    return f"annotations/instances_{split}.json"


def class_list(columns: Sequence[Column]) -> bytes:
    """The content of classes.txt, which is empty if no column names any classes."""
    return "".join(f"{printable(name)}\n" for name in main_classes(columns)).encode()


def short_names(columns: Sequence[Column]) -> dict[str, str]:
    """By column, a name that is safe for a folder, or for a part of a file's extension."""
    names: dict[str, str] = {}
    for place, column in enumerate(columns):
        name = re.sub("[^a-z0-9]", "_", column.name.lower())[:40]
        names[column.name] = f"{name}-{place}" if name in names.values() else name
    return names


def has_files(column: Column) -> bool:
    """Whether each of its values is a file of its own, in the formats that have those."""
    return column.holds_files and not column.follows_objects


def caption_column(columns: Sequence[Column]) -> str:
    """The name of the column that a WebDataset holds as .txt, where trainers such as OpenCLIP look for it."""
    return next((each.name for each in columns if each.is_text and _CAPTION.fullmatch(each.name)), "")


def path_field(column: Column, is_first: bool) -> str:
    """The field of a metadata file that names a column's files. These are Hugging Face's names."""
    return "file_name" if is_first else f"{column.name}_file_name"
