"""manifest.json: the last file that a build writes, and the first that a reader trusts."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any, TypeVar, get_args

from . import limits, splits, storage
from .errors import ShardwrightError
from .schema import ARRAY_DTYPES, PICTURE_KINDS, Column, Kind
from .text import printable, quoted

FORMAT = "shardwright"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
REJECTED = "rejected.csv"
SCRATCH = ".shardwright"  # exists while a build is unfinished
SHARD_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*-\d{5}-of-\d{5}\.tfrecord(\.gz)?")
_TFDS_NAME = re.compile(r"dataset_info\.json|features\.json|[\w. -]+\.labels\.txt")
T = TypeVar("T")


def shard_name(split: str, number: int, total: int, compression: str) -> str:
    return f"{split}-{number:05d}-of-{total:05d}.tfrecord{'.gz' if compression == 'gzip' else ''}"


def index_name(shard: str) -> str:
    return f"index/{shard.partition('.')[0]}.idx"


def is_dataset_file(name: str) -> bool:
    """Whether a build could have written a file of this name. No other is ever deleted."""
    if name.startswith("index/") and name.endswith(".idx"):
        name = name.removeprefix("index/").removesuffix(".idx") + ".tfrecord"
    return bool(name == REJECTED or SHARD_NAME.fullmatch(name) or _TFDS_NAME.fullmatch(name))


@dataclass(frozen=True)
class Shard:
    path: str
    records: int
    bytes: int  # uncompressed
    file_bytes: int
    sha256: str  # of the file


@dataclass(frozen=True)
class Split:
    shards: tuple[Shard, ...]
    class_counts: dict[str, list[int]]  # by column, then by class id

    @property
    def records(self) -> int:
        return sum(shard.records for shard in self.shards)


@dataclass(frozen=True)
class Rows:
    read: int
    written: int
    rejected: int
    missing: int  # those of the rejected whose file is absent


@dataclass(frozen=True)
class Manifest:
    schema: tuple[Column, ...]
    splits: dict[str, Split]
    compression: str
    rows: Rows
    options: dict[str, Any]
    libraries: dict[str, str]
    fingerprint: str  # of the input, options and libraries: equal when a build would change nothing
    notes: tuple[str, ...]
    tfds_files: tuple[str, ...]

    @property
    def shards(self) -> list[Shard]:
        return [shard for split in self.splits.values() for shard in split.shards]

    def files(self) -> list[str]:
        """Every file of the dataset but the manifest."""
        shards = [shard.path for shard in self.shards]
        return [*shards, *map(index_name, shards), *self.tfds_files, REJECTED]

    def to_bytes(self) -> bytes:
        content = {"format": FORMAT, "format_version": FORMAT_VERSION, **asdict(self)}
        for name, split in self.splits.items():
            content["splits"][name]["records"] = split.records
        return json.dumps(content, indent=1, sort_keys=True).encode() + b"\n"


class NotOurManifest(ShardwrightError):
    """A manifest.json that some other program wrote."""


class DamagedManifest(ShardwrightError):
    pass


def load(folder: str) -> Manifest | None:
    """None if the folder has no manifest.json."""
    path = storage.join(folder, MANIFEST)
    info = storage.stat(path)
    if info is None:
        return None
    if not info.regular or info.size > limits.MANIFEST_BYTES:
        raise ShardwrightError(f"{printable(path)} is not a regular file of at most {limits.MANIFEST_BYTES:,} bytes.")
    return parse(storage.read(path), path)


def parse(data: bytes, path: str) -> Manifest:
    path = printable(path)
    try:
        content = json.loads(data)
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise NotOurManifest(f"{path} was not written by Shardwright.")
        version = _typed(content["format_version"], int)
        if version > FORMAT_VERSION:
            raise ShardwrightError(
                f"{path} has format version {version}, and this release reads up to version {FORMAT_VERSION}. "
                "Upgrade Shardwright."
            )
        return _manifest(content)
    except (ValueError, KeyError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DamagedManifest(f"{path} is damaged: {cause}. Restore it, or build the dataset again.") from None


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _typed(value: Any, kind: type[T]) -> T:
    if type(value) is not kind or (isinstance(value, int) and not 0 <= value < 1 << 63):
        raise ValueError(f"{quoted(value)} is not a valid {kind.__name__}")
    return value


def _all_typed(values: Any, kind: type[T]) -> tuple[T, ...]:
    return tuple(_typed(value, kind) for value in _typed(values, list))


def read_column(entry: dict[str, Any]) -> Column:
    _require(entry["kind"] in get_args(Kind), f"{quoted(entry['kind'])} is not a kind of column")
    column = Column(
        name=_typed(entry["name"], str),
        kind=entry["kind"],
        key=_typed(entry["key"], str),
        dtype=_typed(entry["dtype"], str),
        shape=tuple(None if size is None else _typed(size, int) for size in _typed(entry["shape"], list)),
        formats=_all_typed(entry["formats"], str),
        classes=_all_typed(entry["classes"], str),
    )
    if column.kind in PICTURE_KINDS:
        _require(column.dtype in ("uint8", "uint16") and len(column.shape) == 3, "an image's dtype or shape is wrong")
    _require(column.kind != "array" or column.dtype in ARRAY_DTYPES, f"{quoted(column.dtype)} is not a dtype")
    return column


def _split(name: str, entry: dict[str, Any], compression: str, schema: tuple[Column, ...]) -> Split:
    _require(splits.is_valid(name), f"{quoted(name)} is not a split's name")
    listed = _all_typed(entry["shards"], dict)
    _require(0 < len(listed) <= limits.SHARDS_PER_SPLIT, f"split {name} lists {len(listed):,} shards")
    shards = []
    for number, shard in enumerate(listed):
        # Only this exact name passes, so that no manifest can point outside its folder.
        path = shard_name(name, number, len(listed), compression)
        _require(shard["path"] == path, f"it names {quoted(shard['path'])} where {path} belongs")
        records, size, file_size = (_typed(shard[key], int) for key in ("records", "bytes", "file_bytes"))
        shards.append(Shard(path, records, size, file_size, _typed(shard["sha256"], str)))
    counts = {column: list(_all_typed(values, int)) for column, values in _typed(entry["class_counts"], dict).items()}
    lengths = {column.name: len(column.classes) for column in schema if column.classes}
    _require({column: len(values) for column, values in counts.items()} == lengths, "class counts and classes differ")
    split = Split(tuple(shards), counts)
    _require(split.records == entry["records"], f"the shards of split {name} do not add up to its records")
    return split


def _manifest(content: dict[str, Any]) -> Manifest:
    compression = content["compression"]
    _require(compression in ("none", "gzip"), f"{quoted(compression)} is not a compression")
    schema = tuple(read_column(entry) for entry in _all_typed(content["schema"], dict))
    rows = _typed(content["rows"], dict)
    manifest = Manifest(
        schema=schema,
        splits={
            name: _split(name, _typed(entry, dict), compression, schema)
            for name, entry in _typed(content["splits"], dict).items()
        },
        compression=compression,
        rows=Rows(*(_typed(rows[key], int) for key in ("read", "written", "rejected", "missing"))),
        options=_typed(content["options"], dict),
        libraries=_typed(content["libraries"], dict),
        fingerprint=_typed(content["fingerprint"], str),
        notes=_all_typed(content["notes"], str),
        tfds_files=_all_typed(content["tfds_files"], str),
    )
    _require(schema and manifest.splits, "it lists no columns or no splits")
    _require(all(map(_TFDS_NAME.fullmatch, manifest.tfds_files)), "it names a TFDS file that is not one")
    written = sum(shard.records for shard in manifest.shards)
    balanced = manifest.rows.written == written == manifest.rows.read - manifest.rows.rejected
    _require(balanced, "rows read, written and rejected do not add up")
    return manifest
