"""What every kind of column does on the way in. The stored half of a kind is its `Column` in `records/columns`."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import msgspec

from ...common import storage
from ...common.errors import BadRow, MissingFile
from ...common.messages import Message
from ...records import example
from ...records.catalogue import Entry
from ...records.columns.base import Column, Shape, StoredValues
from ...records.geometry import Geometry, Size
from ...records.manifest import Recipe
from ...records.schema import Kind, common_shape
from ...records.tiles import Tile
from ..images.boxes import View
from . import names, parsing
from .cells import Array, Cell, FileRef
from .class_map import ClassMap
from .inputs import Input
from .notes import Note
from .objects import Objects
from .options import Options

Content = bytes | Array  # What a cell's file holds: an array if it is one, and otherwise its bytes.


class SampledValue(NamedTuple):
    input: Input
    split: str
    value: object


@dataclass(frozen=True)
class ColumnSample:
    """All that is known of a column before any work starts."""

    name: str
    kind: Kind
    values: list[SampledValue]  # From the first rows of each input, without blanks.
    has_rows: bool  # It is False where there is only a schema.
    is_declared: bool  # The user stated its kind.
    is_first: bool
    own_size: Size | None  # What --resize asks for this column by name.
    main_size: Size | None  # What it asks for the first column by name.
    old: Column | None = None  # The column of that name in the dataset that is being updated.
    old_recipe: Recipe = Recipe()
    old_is_padded: bool = False


class CellContext(NamedTuple):
    """Where a cell came from."""

    input: Input
    may_be_unlabelled: bool  # The row is in a test split.
    is_joined_path: bool  # The cell is the full path of a file that --join found, or blank if it found none.
    is_folder_name: bool
    decimal_comma: bool
    is_listed: bool = False  # The cell is the path of a file that was found under the input.

    def blank_cell(self, reason: str = "the cell is blank") -> BadRow:
        return (
            MissingFile.of("no-joined-file", "no file of {--join} or {--files} matches the image")
            if self.is_joined_path
            else BadRow.of("cell-blank", reason)
        )

    def file_ref(self, value: object) -> FileRef:
        """The file that a cell names. Whether it exists is checked later, for a whole batch at once."""
        if isinstance(value, FileRef):
            value.name = self.input.locator.stored_name(value.name)
            return value
        if parsing.is_blank(value):
            raise self.blank_cell()
        if self.is_joined_path:
            return FileRef(names.base_name(parsing.text(value)), parsing.text(value))
        # A listing's names are exact, but a table's may have stray spaces or backslashes.
        locator = self.input.locator
        if self.is_listed:
            name = parsing.text(value)
            return FileRef(name, storage.join(locator.root, name))
        name = parsing.text(value) if self.input.info.is_listing else locator.name(parsing.path(value))
        return FileRef(locator.stored_name(name), locator.path(name))


class ObservedShape(NamedTuple):
    """The shape that some records share, and the formats that they are stored in."""

    shape: Shape
    formats: tuple[str, ...] = ()


ObservedShapes = dict[str, ObservedShape]  # By column.


def merge_shapes(shapes: ObservedShapes, more: Mapping[str, ObservedShape]) -> None:
    for name, new in more.items():
        old = shapes.setdefault(name, new)
        if old != new:
            formats = tuple(sorted({*old.formats, *new.formats}))
            shapes[name] = ObservedShape(common_shape(old.shape, new.shape), formats)


class RecordDraft(msgspec.Struct, gc=False):
    """One record, while its columns add to it in order."""

    input: int = 0  # The number of the input that its row came from.
    features: list[bytes] = []
    whole_frame: bytes = b""  # A record that is copied as it is has this, and no features.
    geometry: Geometry | None = None  # How the first picture was turned, cropped and scaled.
    exif_orientation: int = 1  # Of that picture's file.
    filename: str = ""  # Of that picture.
    view: View | None = None  # The picture on which its boxes were drawn.
    objects: Objects | None = None  # The objects that were written.
    left_out: list[tuple[str, str]] = []  # The file that lists each thing, and the reason.
    counts: dict[str, int] = {}  # Named counters, which the steps add up.
    shapes: ObservedShapes = {}
    class_ids: dict[str, Sequence[int]] = {}  # By column, the ids that were really written.
    row_for_function: Callable[[], tuple[str, dict[str, object]]] | None = None  # Where the row is, and its values.
    tile: Tile | None = None  # The tile that the record's pictures show.
    scene_hashes: dict[object, str] = {}  # Of the files that the tile was cut from.
    wants_look: bool = False
    look: str = ""  # Of the first picture, if it is wanted.
    patient_id: str = ""  # Of the first picture, if that is a DICOM file.
    was_reshaped: bool = False  # --map-image changed the size of the first picture.
    notes: list[Note] = []
    topics: dict[str, list[str]] = {}  # By column, those of the notes on its file.

    def count(self, name: str) -> None:
        self.counts[name] = self.counts.get(name, 0) + 1


@dataclass(frozen=True)
class Encoder(ABC):
    """Reads one column's cells, and turns them into features.

    Saved records are reused only while the `repr` of every encoder stays the same. So a field that changes only how
    cells are parsed has `repr=False`, because the parsed cells are compared anyway.
    """

    column: Column

    column_type: ClassVar[type[Column]]
    gives_looks: ClassVar[bool] = False
    can_reuse: ClassVar[bool] = False  # It has `reuse`.
    # If a cell holds several items, each of which must be written or listed, this is the file that lists them.
    item_listing: ClassVar[str] = ""
    may_be_absent_from_test: ClassVar[bool] = True  # The input of a test split need not have this column.

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[Message]) -> Self:
        """Settles the dtype, the shape and whatever else the cells need. It runs once, in the launcher."""
        return cls(cls.column_type(sample.name))

    @abstractmethod
    def parse(self, value: object, context: CellContext) -> Cell:
        """What the column makes of a value. Raises BadRow if it does not fit: it never becomes another value."""

    @abstractmethod
    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        """Adds the features of a parsed cell to the record. `content` is there when the cell is a `FileRef`."""

    def reuse(self, cell: FileRef, stored: StoredValues, entry: Entry, record: RecordDraft) -> None:
        """Does what `encode` does, from an old record that was made of the same file with the same settings."""
        raise NotImplementedError

    def count_items(self, value: object) -> int:
        """How many items a source's value holds, even if it cannot be parsed."""
        return 0

    def item_name(self, index: int) -> str:
        raise NotImplementedError

    def tally(self, cells: Iterable[Cell]) -> Counter[str]:
        """Named counters for some parsed cells. `check_tally` gets their sums over each input."""
        return Counter()

    def check_tally(self, source: Input, counts: Counter[str], options: Options) -> None:  # noqa: B027
        """Raises ShardwrightError if the input's cells, taken together, make no sense."""

    def stated_ids(self, counts: Counter[str]) -> dict[str, int]:
        """From a tally, the number that the rows themselves give each class."""
        return {}

    def check_records(self, counts: Counter[str], inputs: Sequence[Input]) -> None:  # noqa: B027
        """Raises ShardwrightError if the sums of the records' `counts` show that a guess was wrong."""

    def meaning(self, cell: Cell) -> object:
        """What must be the same in two parsed cells, for an update to call them equal."""
        return cell

    def class_names(self, cell: Cell) -> Sequence[str]:
        """The classes that a parsed cell names."""
        return ()

    def renamed(self, cell: Cell, class_map: ClassMap) -> Cell:
        """A parsed cell with its classes mapped. Raises DroppedRow if the row cannot do without one that is dropped."""
        return cell

    def labels_in(self, values: Sequence[object]) -> Iterable[str]:
        """The labels that some sampled values hold, as they are written."""
        return ()

    def remark(self, cell: Cell) -> Message | None:
        """The topic of a note that a parsed cell counts towards."""
        return None

    def needs_widening(self, cell: Cell) -> bool:
        """Whether a parsed cell needs a wider kind than the first rows suggested."""
        return False

    def widened(self) -> "Encoder":
        """The encoder for all rows, once any has needed widening."""
        return self

    def with_class_list(self, classes: Sequence[str], first_number: int, is_guess: bool) -> Self:
        """For --labels. The label `first_number` means the first of the classes, if only by a guess."""
        return self.with_classes(classes)

    def decoded(self, cell: FileRef, content: Content) -> Array:
        """What a reader would get of this file. Raises BadRow where a build would."""
        record = RecordDraft()
        self.encode(cell, content, record)
        parsed = example.parse(example.join(record.features))
        assert parsed is not None
        value: Array = self.column.decode(self.column.stored_values(parsed.features))
        return value

    def with_class_map(self, class_map: ClassMap) -> "Encoder":
        return self

    @property
    def holds_only_numbers(self) -> bool:
        """Whether its labels are whole numbers, which nothing names."""
        return False

    @property
    def renamed_ids(self) -> Sequence[str]:
        """The names in --class-map that a mask has taken for its own."""
        return ()

    def with_id_names(self, id_names: Sequence[str]) -> Self:
        return replace(self, column=replace(self.column, id_names=tuple(id_names)))

    def with_classes(self, classes: Sequence[str]) -> Self:
        return replace(self, column=replace(self.column, classes=tuple(classes)))

    @cached_property
    def keys(self) -> dict[str, str]:
        """The column's Example keys, by role."""
        return {role: feature.key for role, feature in self.column.fields().items()}

    @cached_property
    def class_ids(self) -> dict[str, int]:
        ids = {name: class_id for class_id, name in enumerate(self.column.classes)}
        return {names.composed(name): class_id for name, class_id in ids.items()} | ids

    def class_id(self, name: str) -> int:
        """Raises KeyError for a name that is no class, however its accents are spelt."""
        return self.class_ids[name if name in self.class_ids else names.composed(name)]
