"""Loading a dataset's manifest.json, and refusing one that is damaged, too new or another program's."""

import json
from dataclasses import replace
from typing import Any

import msgspec

from ..common import limits, storage
from ..common.errors import ShardwrightError
from ..common.text import printable, quoted
from . import splits
from .columns import Column
from .manifest import (
    FORMAT,
    FORMAT_VERSION,
    MANIFEST,
    TFDS_NAME,
    Manifest,
    Split,
    StoredNote,
    shard_name,
)
from .schema import ColumnEntry, Count


class UnusableManifest(ShardwrightError):
    """`problem` is what is wrong with the file, in words that follow its name."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(path, problem)
        self.path, self.problem = path, problem

    def __str__(self) -> str:
        return f"{printable(self.path)} {self.problem}."


class NotOurManifest(UnusableManifest):
    """A manifest.json that some other program wrote."""


class DamagedManifest(UnusableManifest):
    pass


class _Version(msgspec.Struct):
    format_version: Count


class _StatedSplit(msgspec.Struct):
    records: Count


class _OtherForms(msgspec.Struct):
    """What the file spells otherwise than `Manifest` holds it."""

    schema: list[ColumnEntry]
    splits: dict[str, _StatedSplit]
    notes: tuple[str, ...] = ()  # Formats 1 and 2 have these in place of messages.


def load(folder: str) -> Manifest | None:
    """None if the folder has no manifest.json."""
    path = storage.join(folder, MANIFEST)
    info = storage.stat(path)
    if info is None:
        return None
    if not info.regular or info.size > limits.MANIFEST_BYTES:
        raise UnusableManifest(path, f"is not a regular file of at most {limits.MANIFEST_BYTES:,} bytes")
    return parse(storage.read(path), path)


def find_dataset(path: str) -> Manifest | None:
    """The manifest that lies in this very folder, or None if there is none of ours. `versions` finds the newest."""
    try:
        return load(path.removesuffix(f"/{MANIFEST}"))
    except NotOurManifest:
        return None


def parse(data: bytes, path: str) -> Manifest:
    try:
        content = json.loads(data)
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise NotOurManifest(path, "was not written by Shardwright")
        version = msgspec.convert(content, _Version).format_version
        if version > FORMAT_VERSION:
            raise UnusableManifest(
                path,
                f"has format version {version}, and this release reads up to version {FORMAT_VERSION}. "
                "Upgrade Shardwright",
            )
        return _checked(from_json(content))
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        cause = printable(str(error))
        raise DamagedManifest(path, f"is damaged: {cause}. Restore it, or build the dataset again") from None


def from_json(content: dict[str, Any]) -> Manifest:
    """Only the types and the splits' totals are checked, so this also reads a manifest that has no shards yet."""
    other, manifest = msgspec.convert(content, _OtherForms), msgspec.convert(content | {"schema": []}, Manifest)
    for name, split in manifest.splits.items():
        _require(
            split.records == other.splits[name].records, f"the shards of split {name} do not add up to its records"
        )
    return replace(
        manifest,
        schema=tuple(entry.to_column() for entry in other.schema),
        messages=manifest.messages or tuple(map(StoredNote.from_plain, other.notes)),
    )


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _check_split(name: str, entry: Split, compression: str, schema: tuple[Column, ...]) -> None:
    _require(splits.is_valid(name), f"{quoted(name)} is not a split's name")
    _require(0 < len(entry.shards) <= limits.SHARDS_PER_SPLIT, f"split {name} lists {len(entry.shards):,} shards")
    for number, shard in enumerate(entry.shards):
        # Only this exact name passes, so that no manifest can point outside its folder.
        path = shard_name(name, number, len(entry.shards), compression)
        _require(shard.path == path, f"it names {quoted(shard.path)} where {path} belongs")
    classes = {column.name: len(column.classes) for column in schema if column.classes}
    counted_classes = {column: len(counts) for column, counts in entry.class_counts.items()}
    _require(counted_classes == classes, "class counts and classes differ")


def _checked(manifest: Manifest) -> Manifest:
    schema = manifest.schema
    for name, split in manifest.splits.items():
        _check_split(name, split, manifest.compression, schema)
    _require(schema and manifest.splits, "it lists no columns or no splits")
    _require(all(map(TFDS_NAME.fullmatch, manifest.tfds_files)), "it names a TFDS file that is not one")
    written = sum(shard.records for shard in manifest.shards)
    balanced = manifest.rows.written == written == manifest.rows.read - manifest.rows.rejected
    _require(balanced, "rows read, written and rejected do not add up")
    if boxes := manifest.boxes:
        of_objects = [column.name for column in schema if column.has_objects and column.classes]
        counted = sum(sum(split.class_counts[name]) for split in manifest.splits.values() for name in of_objects)
        _require(
            boxes.written == counted == boxes.read - boxes.dropped, "boxes read, written and dropped do not add up"
        )
    return manifest
