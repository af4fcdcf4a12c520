"""manifest.json: the last file that a build writes, and the first that a reader trusts."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import count
from typing import Annotated, Any, Self

import msgspec

from ..common.text import count_of
from .columns import Column
from .label_map import LABEL_MAP
from .schema import Count

FORMAT = "shardwright"
FORMAT_VERSION = 4
FIRST_SAFE_FORMAT = 4  # Earlier datasets may hold absolute paths, and masks whose object is 255, unasked.
MANIFEST = "manifest.json"
REJECTED = "rejected.csv"
DUPLICATES = "duplicates.csv"
PASSED_OVER = "passed_over.csv"
REMOVED = "removed.csv"
CATALOGUE = "catalogue"
DROPPED_BOXES = "dropped_boxes.csv"
DROPPED_LABELS = "dropped_labels.csv"
LEFT_OUT = (DROPPED_BOXES, DROPPED_LABELS)  # They list what records lack of their rows.
BOX_FILES = (DROPPED_BOXES, LABEL_MAP)
WORK_FOLDER = ".shardwright"  # It exists while a build is unfinished.
ENDING_BYTES = 8
SHARD_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*-\d{5}-of-\d{5}\.tfrecord(\.gz)?")
_WARNING = "warning: "
TFDS_NAME = re.compile(r"dataset_info\.json|features\.json|[\w. -]+\.labels\.txt")


def shard_name(split: str, number: int, total: int, compression: str) -> str:
    return f"{split}-{number:05d}-of-{total:05d}.tfrecord{'.gz' if compression == 'gzip' else ''}"


def index_name(shard: str) -> str:
    return f"index/{shard.partition('.')[0]}.idx"


def catalogue_name(shard: str) -> str:
    return f"{CATALOGUE}/{shard.partition('.')[0]}.parquet"


def is_dataset_file(name: str) -> bool:
    """Whether a build could have written a file of this name. No other is ever deleted."""
    if beside := re.fullmatch(rf"index/(.*)\.idx|{CATALOGUE}/(.*)\.parquet", name):
        name = f"{beside[1] or beside[2]}.tfrecord"
    return bool(
        name in (REJECTED, DUPLICATES, PASSED_OVER, DROPPED_LABELS, REMOVED, *BOX_FILES)
        or SHARD_NAME.fullmatch(name)
        or TFDS_NAME.fullmatch(name)
    )


@dataclass(frozen=True)
class Shard:
    path: str
    records: Count
    bytes: Count  # The size before compression.
    file_bytes: Count
    sha256: str  # The hash of the file as it is stored.
    # The file's last bytes, in hex. The first release did not record them.
    ending: Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{16})?\Z")] = ""


@dataclass(frozen=True)
class Split:
    shards: tuple[Shard, ...]
    class_counts: dict[str, list[Count]]  # By column, then by class id.

    @property
    def records(self) -> int:
        return sum(shard.records for shard in self.shards)


@dataclass(frozen=True)
class Rows:
    read: Count
    written: Count
    rejected: Count
    missing: Count  # Those of the rejected whose file is absent.
    dropped: Count = 0  # Those of the rejected that were left out on purpose.
    kept: Count = 0  # Those of the read and written that --append took from the dataset itself.
    extra: Count = 0  # Those of the read that --map or --tile added, where one row of the input gave several.


@dataclass(frozen=True)
class Boxes:
    read: Count
    written: Count
    dropped: Count  # Each is listed, also where its whole row was rejected.
    clipped: Count  # Written boxes that were clipped. `reordered` counts written boxes too.
    reordered: Count
    empty_records: Count
    repeated: Count = 0  # Those of the read that are counted again, because another tile holds them too.


@dataclass(frozen=True)
class Duplicates:
    groups: Count = 0  # Each is a set of files with the same content.
    copies: Count = 0  # The files beyond the first of each group.
    across_splits: Count = 0  # Groups that lie in several splits. `conflicting` counts groups too.
    conflicting: Count = 0
    dropped: Count = 0  # The rows that were left out as copies, or because they would leak.

    def __str__(self) -> str:
        return (
            f"{count_of(self.copies, 'extra copy', 'extra copies')} in {count_of(self.groups, 'group')}; "
            f"{self.across_splits:,} across splits, {self.conflicting:,} with conflicting labels"
        )


@dataclass(frozen=True)
class Groups:
    """What --split kept together. A record that is linked to no other is in no group."""

    groups: Count = 0
    records: Count = 0
    largest: Count = 0
    linked_by: tuple[str, ...] = ()  # In words.

    def __str__(self) -> str:
        return (
            f"{self.records:,} records in {count_of(self.groups, 'group')} of up to {self.largest:,}, "
            f"linked by {', '.join(self.linked_by)}"
        )


@dataclass(frozen=True)
class Changes:
    """What --update did, in records."""

    added: Count = 0
    removed: Count = 0
    relabelled: Count = 0  # A label, a mask or any other value differs.
    renamed: Count = 0
    reused: Count = 0  # The image was not decoded again.

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {what}" for what, count in asdict(self).items())


@dataclass(frozen=True)
class PassedOver:
    """The files under the inputs that were not read."""

    files: Count = 0
    fingerprint: str = ""  # Of the names of the images and annotations among them. It is empty if there are none.


@dataclass(frozen=True)
class Recipe:
    """How the input was read. It lets --update notice an option that was forgotten."""

    options: dict[str, list[str]] = field(default_factory=dict)  # With their values as the command line spells them.
    class_map: dict[str, str] = field(default_factory=dict)
    corrections: list[str] = field(default_factory=list)  # A hash of each line.
    mask_colours: dict[str, int] = field(default_factory=dict)  # The id of each colour, which is written as rrggbb.
    # By column, the kinds of mask that were met, where those decided what white means.
    mask_contents: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredNote:
    """A note or a warning of the build."""

    code: str
    severity: str
    text: str
    python_text: str = ""  # It is empty unless the text names an option, which Python spells otherwise.

    @property
    def line(self) -> str:
        return f"{self.severity}: {self.text}"

    def plain(self, for_python: bool = False) -> str:
        """The form of `notes`, in `info` and in `BuildResult`."""
        text = (self.python_text or self.text) if for_python else self.text
        return _WARNING + text if self.severity == "warning" else text

    @classmethod
    def from_plain(cls, note: str) -> Self:
        """Formats 1 and 2 have only `notes`."""
        return cls("other", "warning" if note.startswith(_WARNING) else "note", note.removeprefix(_WARNING))


@dataclass(frozen=True)
class Manifest:
    """Until the shards are written, its splits list none."""

    schema: tuple[Column, ...]
    splits: dict[str, Split]
    compression: Annotated[str, msgspec.Meta(pattern=r"\A(none|gzip)\Z")]
    rows: Rows
    options: dict[str, Any]
    libraries: dict[str, str]
    fingerprint: str  # of the input, options and libraries: equal when a build would change nothing
    tfds_files: tuple[str, ...]
    messages: tuple[StoredNote, ...] = ()
    rows_fingerprint: str = ""  # Of the rows alone, without the paths and times of their files.
    boxes: Boxes | None = None
    has_catalogue: bool = False
    duplicates: Duplicates | None = None
    groups: Groups | None = None  # It is set wherever --split was given, from format 4 on.
    update: Changes | None = None
    input_fingerprint: str = ""  # After an update, the fingerprint that a build of the same input would have.
    passed_over: PassedOver = PassedOver()
    dropped_labels: Count = 0
    removed: Count = 0  # The lines of removed.csv.
    recipe: Recipe = Recipe()
    category_ids: dict[str, int] = field(default_factory=dict)  # COCO's own, by the name of a class of the boxes.
    came_padded: bool = False  # Some of its images are those of a padded dataset.
    format_version: Count = FORMAT_VERSION

    @cached_property
    def id(self) -> str:
        """A hash of the shards and the schema. It is the same wherever and whenever they were built."""
        shards = sorted((shard.path, shard.sha256) for shard in self.shards)
        content = json.dumps([shards, [column.to_json() for column in self.schema]], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:32]

    @property
    def has_padding(self) -> bool:
        return self.came_padded or self.options.get("fit") == "pad"

    @property
    def is_tiled(self) -> bool:
        return bool(self.options.get("tile"))

    @property
    def boxes_column(self) -> Column | None:
        return next((column for column in self.schema if column.has_objects), None)

    def all_category_ids(self) -> list[int]:
        """In the order of the boxes' classes. Those that have no id of their own follow the highest."""
        unused = count(max(self.category_ids.values(), default=0) + 1)
        classes = self.boxes_column.classes if self.boxes_column else ()
        return [self.category_ids[name] if name in self.category_ids else next(unused) for name in classes]

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(note.plain() for note in self.messages)

    @property
    def shards(self) -> list[Shard]:
        return [shard for split in self.splits.values() for shard in split.shards]

    def files(self) -> list[str]:
        """Every file of the dataset but the manifest."""
        shards = [shard.path for shard in self.shards]
        return [
            *shards,
            *map(index_name, shards),
            *(map(catalogue_name, shards) if self.has_catalogue else ()),
            *self.tfds_files,
            REJECTED,
            *(BOX_FILES if self.boxes else ()),
            *([DUPLICATES] if self.duplicates else []),
            *([PASSED_OVER] if self.passed_over.files else []),
            *([DROPPED_LABELS] if self.dropped_labels else []),
            *([REMOVED] if self.removed else []),
        ]

    def to_bytes(self) -> bytes:
        content = {"format": FORMAT, **asdict(self)}
        content["schema"] = [column.to_json() for column in self.schema]
        for name, split in self.splits.items():
            content["splits"][name]["records"] = split.records
        # An open reader notices a new dataset by the file's first bytes, so these two must be among those.
        in_order = {"fingerprint": self.fingerprint, "id": self.id} | json.loads(json.dumps(content, sort_keys=True))
        return json.dumps(in_order, indent=1).encode() + b"\n"
