"""The values that stages leave for each other in the work folder."""

from typing import Any

import msgspec

from ...common.messages import Message
from ...records.manifest import Boxes, Changes, Duplicates, PassedOver, Recipe, Rows
from ...records.schema import ColumnEntry
from .encoder import ObservedShape
from .notes import CountedNotes
from .rows import Problem


class PassedOverFiles(msgspec.Struct, frozen=True):
    totals: PassedOver = PassedOver()
    lists: tuple[str, ...] = ()  # The names under which their lines wait in the work folder.
    notes: tuple[Message, ...] = ()


class RemovedLists(msgspec.Struct, frozen=True):
    lines: int = 0  # Of removed.csv.
    names: tuple[str, ...] = ()  # Under these, they wait in the work folder.


class Survey(msgspec.Struct):
    """What can be settled only after every row has been checked."""

    fingerprint: str  # A hash of the rows, the options and the libraries. It names the dataset that is being built.
    rows_fingerprint: str  # A hash of the rows alone, which a copy of the input also has.
    input_fingerprint: str  # The fingerprint without the dataset that is being updated.
    old_records: int | None  # In that dataset, if there is one.
    rows: int
    rows_by_input: dict[int, int]
    splits: list[str]
    split_spellings: dict[str, str]  # The new name of each split that joins another.
    classes: dict[str, list[str]]  # By column, in order of id.
    part_bits: dict[str, int]  # By split, how many bits of a row's hash choose its part.
    part_rows: int  # The rows in each part, when they are not shuffled.
    partitions: int  # The number of hash partitions for finding duplicates.
    widened_columns: list[str]  # The columns in which a later row needed a wider kind.
    notes: list[Message]
    passed_over: PassedOverFiles
    items: int
    removed: RemovedLists
    kept: int  # The rows that --append takes from the old dataset.
    has_catalogue: bool
    first_source_id: int  # Unless the images keep their own.
    keeps_source_ids: bool  # The annotations' own ids for their images are all distinct, and small enough.


class Receipt(msgspec.Struct):
    """What encoding a part gave. It is saved last, so its presence means that the part was finished."""

    frames_file: str
    crc: int = 0  # Of that whole file.
    frame_lengths: list[int] = []
    problems: dict[int, Problem] = {}  # By the row's index among those that were to be encoded.
    shapes: dict[str, ObservedShape] = {}
    class_counts: dict[str, dict[int, int]] = {}  # By column, then by class id.
    notes: CountedNotes = msgspec.field(default_factory=CountedNotes)
    entries: bytes = b""  # The catalogue's `Entry` for each record, as JSON lines.
    left_out: dict[int, list[tuple[str, str]]] = {}  # By a row's index, its dropped boxes and labels.
    # If every record lies whole in another file, as for `reshard` and for shuffled tiles, this has their paths and
    # offsets, and the file of frames is not used.
    places: list[tuple[str, int]] = []
    reused: int = 0  # The records whose image came from the dataset that is being updated.
    counts: dict[str, int] = msgspec.field(default_factory=dict)


class RejectedRow(msgspec.Struct, array_like=True):
    input: int
    position: int | None
    split: str
    problem: Problem
    classes: list[tuple[str, str]]  # The column and the name of each of its classes.
    origin: str


class Draft(msgspec.Struct):
    """All of the manifest that is known before the shards are written."""

    rows_fingerprint: str
    input_fingerprint: str
    rows: Rows
    schema: list[ColumnEntry]
    class_counts: dict[str, dict[str, list[int]]]  # By split, then by column, then by class id.
    options: dict[str, Any]
    notes: list[Message]
    tfds_files: list[str]
    boxes: Boxes | None
    duplicates: Duplicates | None
    update: Changes | None
    passed_over: PassedOver
    dropped_labels: int
    removed: int
    has_catalogue: bool
    recipe: Recipe
    category_ids: dict[str, int]
    came_padded: bool


class Failure(msgspec.Struct):
    """Why a step stopped the build. Each runner mangles errors in its own way, so the launcher reads this instead."""

    message: Message
    is_usage_error: bool


class SplitFacts(msgspec.Struct):
    """What --split must know of one batch. The other bytes are arrays of uint64, for the rows that it divides."""

    hashed_splits: bytes  # For every row, the number of the split that it is in so far.
    places: bytes  # In the batch.
    images: bytes
    groups: bytes
    ranks: bytes
    are_old: bytes
    class_counts: bytes
    classes: bytes  # As places in `class_names`, for one row after another.
    class_names: list[str]
