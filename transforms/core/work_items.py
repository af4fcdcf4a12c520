"""The values that stages leave for each other in the work folder."""

import msgspec

from ...common.messages import Message
from ...records.manifest import Groups, PassedOver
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
    dropped_from_kept: int  # The old records that --corrections takes out, in an append.
    partitions: int  # The number of hash partitions for finding duplicates.
    widened_columns: list[str]  # The columns in which a later row needed a wider kind.
    notes: list[Message]
    passed_over: PassedOverFiles
    items: int
    removed: RemovedLists
    kept: int  # The rows that --append takes from the old dataset.
    may_copy: bool  # An old record whose row is unchanged has the bytes that encoding would give it.
    has_catalogue: bool
    first_source_id: int  # Unless the images keep their own.
    keeps_source_ids: bool  # The annotations' own ids for their images are all distinct, and small enough.


class Receipt(msgspec.Struct):
    """What encoding a part's rows gave. It is saved last, so its presence means that the part was finished."""

    frames_file: str  # It is empty if the receipt only lists records that lie elsewhere.
    copies: bytes = b""  # A packed table with a `Copy` for each record. Its path is empty if it is in that file.
    crc: int = 0  # Of that whole file.
    problems: dict[int, Problem] = {}  # By the row's index among those that were to be encoded.
    left_out: dict[int, list[tuple[str, str]]] = {}  # By a row's index, its dropped boxes and labels.
    reused: int = 0  # The records whose image came from the dataset that is being updated.


class RejectedRow(msgspec.Struct, array_like=True):
    input: int
    position: int | None
    split: str
    problem: Problem
    classes: list[tuple[str, str]]  # The column and the name of each of its classes.
    origin: str


class Failure(msgspec.Struct):
    """Why a step stopped the build. Each runner mangles errors in its own way, so the launcher reads this instead."""

    message: Message
    is_usage_error: bool


class SavedKeys(msgspec.Struct, frozen=True):
    name: str  # In the work folder.
    rows: dict[str, int]  # By split, as the next is.
    cost: dict[str, int]
    first_row: int = 0  # What turns the numbers of its keys into places in the whole input.

    @property
    def count(self) -> int:
        return sum(self.rows.values())


class BatchGroup(msgspec.Struct, frozen=True):
    """Tables of keys that one worker deals out to parts."""

    fingerprint: str
    number: int
    batches: list[SavedKeys]
    splits: bytes  # What `divide_train` chose for each of their rows, if it had to choose.


class StoredFile(msgspec.Struct, gc=False):
    """What is compared of one record, in the partition where all copies of its image meet."""

    content: str
    split: str
    name: str
    path_version_hash: str  # Rows that name one file on purpose share it. It is empty for a row without a file.
    labels: list[str]
    perceptual_hash: str
    links: list[str]
    is_kept: bool
    # The rest is as in the row's `Key`.
    number: int = 0
    is_old: bool = False
    is_divided: bool = False
    keeps_old_split: bool = False
    classes: list[str] = []


class Leak(msgspec.Struct):
    """A row that is left out, because a model would be scored on what it has seen."""

    file: StoredFile
    reason: Message


class Amendments(msgspec.Struct):
    """What must change in one partition, now that the content of its rows is known."""

    leaks: list[Leak] = []
    moves: dict[int, str] = {}  # By a row's number, its new split.
    groups: Groups | None = None
