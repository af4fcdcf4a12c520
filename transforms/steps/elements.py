"""The elements that go from one stage to the next, in the order of the graph. None of them holds pixels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...common.messages import Message
from ...records.manifest import Groups, Shard
from ..core.corrections import Matches
from ..core.inputs import ReadTask
from ..core.job import Scope
from ..core.notes import CountedNotes
from ..core.source import Piece
from ..core.work_items import BatchGroup, PassedOverFiles, RemovedLists, SavedKeys
from .accounting.split_names import SplitNames
from .recording.tally import Totals


@dataclass(frozen=True, order=True)
class BatchId:
    """Sorting these gives the order of the input."""

    task: int
    number: int


FIRST_BATCH = BatchId(0, 0)
NO_MORE_BATCHES = BatchId(-1, -1)


def first_batch_after(task: int, task_count: int) -> BatchId:
    return BatchId(task + 1, 0) if task + 1 < task_count else NO_MORE_BATCHES


@dataclass(frozen=True)
class NumberedTask:
    task: ReadTask | Scope  # Rows to read, or files to list.
    number: int
    task_count: int
    joined: Sequence["Joined"] = ()  # What the joins add to its rows, if that was worked out beforehand.


@dataclass(frozen=True)
class JoinTask:
    """A piece of what a join reads."""

    join: int
    piece: Piece
    number: int  # Among the join's pieces.


@dataclass(frozen=True)
class NameParcel:
    """What one task sends to a partition of one join's names: images, or else the join's own entries."""

    join: int
    partition: int
    task: int
    # Both lists are pickled by the worker that makes them, so that whoever moves them handles only bytes.
    images: bytes = b""  # Of `ImageToMatch`.
    entries: bytes = b""  # Of `JoinEntry`.


@dataclass(frozen=True)
class Joined:
    """What one partition of a join found for the rows of one task."""

    task: int
    join: int
    rows: bytes  # A pickled list: what the join adds to each row or, for the last task, what matched no image.
    partition: int = 0


@dataclass(frozen=True)
class FileNames:
    """Some files of the folders that fall in one hash partition."""

    partition: int
    packed: bytes  # A packed list of `FolderNames`.


@dataclass(frozen=True)
class Batch:
    """Up to a few thousand rows, as they were read, for another worker to check."""

    id: BatchId
    next_id: BatchId  # Each batch names the next, so that a lost one is noticed.
    name: str  # Of its rows in the work folder. It is empty if there are none.
    notes: CountedNotes
    files: Sequence[FileNames] = ()  # The files that were listed, or that rows were read from.


@dataclass(frozen=True)
class BatchSummary:
    """What one checked batch adds to the survey. Its rows wait in the work folder."""

    id: BatchId
    next_id: BatchId
    name: str  # Of its keys in the work folder. It is empty if there are no rows.
    rows: Counter[str]  # By split.
    rows_by_input: Counter[int]
    fingerprint: str
    rows_fingerprint: str  # It leaves out the paths and times of files.
    widened_columns: set[str]
    items: int
    tallies: dict[tuple[int, int], Counter[str]]  # By the numbers of a column and an input.
    source_ids: bytes
    cost: Counter[str]  # By split, in bytes of input.
    undivided_splits: set[str]  # The splits that rows came with, as opposed to those that --split makes.
    labels: dict[tuple[str, int], set[str]]  # By column and input.
    classes_used: dict[tuple[str, bool], set[str]]  # After any class map, by column and by whether in train.
    origins: set[str]
    split_names: SplitNames
    notes: CountedNotes
    corrected: Matches
    files: Sequence[FileNames] = ()  # The batch's files, and the files that its rows name.
    files_sent: int = 0  # How many of those it had, once they have gone to their partitions.
    passed_over: PassedOverFiles = PassedOverFiles()  # The first batch carries this for the whole input.


@dataclass(frozen=True)
class MatchPlan:
    """What every step of matching needs to know."""

    partitions: int
    by_pixels: bool
    rows: int  # In the whole input.


@dataclass(frozen=True)
class BatchToMatch:
    plan: MatchPlan
    number: int
    batch: BatchSummary
    first_row: int


@dataclass(frozen=True)
class ShardToMatch:
    """A shard of the dataset that is being updated or, without one, that dataset's removed.csv."""

    plan: MatchPlan
    number: int
    first_record: int
    split: str = ""
    shard: Shard | None = None


@dataclass(frozen=True)
class MatchParcel:
    """What one worker sends to one partition."""

    plan: MatchPlan
    partition: int
    keys: bytes = b""  # A packed table of `Key`.
    old_records: bytes = b""  # A packed table of `OldRecord`.
    looks: bytes = b""  # A packed dict with the look of each identity here, on its way to the search.
    groups: Mapping[str, str] = field(default_factory=dict)  # The group of each identity here that resembles another.


@dataclass(frozen=True)
class UnmatchedRecords:
    """What becomes of one partition's old records, as far as no row of the input takes their place."""

    seen: int  # With those whose place a row has taken.
    leaving: int
    removed: RemovedLists
    kept: SavedKeys  # By --append.
    largest_source_id: int
    corrected: Matches
    dropped: int  # By --corrections, from those that --append would keep.


@dataclass(frozen=True)
class MatchedRows:
    """One partition's rows, which now know their old records."""

    partition: int
    keys: SavedKeys
    unmatched: UnmatchedRecords


@dataclass(frozen=True, order=True)
class PartId:
    fingerprint: str
    split: str
    number: int

    @property
    def name(self) -> str:
        return f"{self.fingerprint}-{self.split}-{self.number}"

    def name_in(self, listing: str) -> str:
        """Under it, the part's lines of a file such as dropped_boxes.csv are saved as rejects."""
        return f"{self.name}.{listing}"


@dataclass(frozen=True)
class PartParcel:
    """Some rows or finished tiles, on their way to a part: a run of a few hundred rows of the final order."""

    id: PartId
    packed: bytes  # A table.
    is_amended: bool = False  # The part is being made a second time.


PackedFiles = dict[int, bytes]  # By partition, a packed table of `StoredFile`.


@dataclass(frozen=True)
class EncodedPart:
    """The totals of a part. Its records wait in the work folder."""

    id: PartId
    receipt: str
    records: int
    bytes: int
    made: str = ""  # The receipt of the rows that were encoded for it, as opposed to copied.
    rejected: int = 0
    missing: int = 0
    dropped: int = 0
    extra: int = 0
    repeated_objects: int = 0
    totals: Totals = field(default_factory=Totals)
    left_out: dict[str, int] = field(default_factory=dict)  # By the file that lists them.
    changes: Counter[str] = field(default_factory=Counter)  # What an update changed.
    removed: RemovedLists = RemovedLists()  # The old images among its rejects.
    files: PackedFiles = field(default_factory=dict)


@dataclass(frozen=True)
class StoredFiles:
    """What one part sends to one of the partitions where duplicates meet."""

    fingerprint: str
    partition: int
    packed: bytes


@dataclass(frozen=True)
class FoundDuplicates:
    """The totals of one partition. Its lines of duplicates.csv wait in the work folder."""

    name: str
    records: int  # How many records this partition compared.
    counts: Counter[str]  # By a field of the manifest's `Duplicates`.
    notes: Sequence[Message] = ()
    groups: Groups | None = None
    amended: int = 0  # The rows that must move or leave. The work folder has their `Amendments`, under `name`.
    training_rows: int = 0
    training_leaks: int = 0  # Those of them that are identical to held-out ones.


@dataclass(frozen=True)
class GroupToAmend:
    group: BatchGroup
    amendments: list[str]  # Their names in the work folder.
    made: dict[str, str]  # By the name of a part, its `made`.


@dataclass(frozen=True)
class Bypass:
    """The elements that pass by the second making of parts, where nothing has to be amended."""

    elements: list[EncodedPart | FoundDuplicates]


@dataclass(frozen=True)
class RecordRange:
    receipt: str
    start: int
    stop: int


@dataclass(frozen=True)
class ShardPlan:
    fingerprint: str
    split: str
    path: str
    ranges: list[RecordRange]


@dataclass(frozen=True)
class DatasetPlan:
    """A dataset whose rows are all encoded and accepted."""

    fingerprint: str
    shards: list[ShardPlan]
    files: list[str]  # All but the manifest.
    duplicates: list[str]  # The names of the lines of duplicates.csv in the work folder.
    removed: list[str]  # The work folder's names for the lines of removed.csv.
    parts_with_rejects: list[PartId]
    left_out: dict[str, list[PartId]]  # By each file such as dropped_boxes.csv, the parts that have lines of it.


@dataclass(frozen=True)
class Unchanged:
    """It takes the place of the shards where the output turns out to hold the dataset already."""

    path: str = ""  # No shard has this one.


@dataclass(frozen=True)
class WrittenShard:
    fingerprint: str
    split: str
    shard: Shard
