"""What an input format gives: rows of named values."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol

from ...records.columns import Column
from ...records.schema import Kind
from ...records.skeleton import Skeleton
from . import names
from .notes import Note
from .rows import Earlier, Problem

SECTION_LINES = 50_000  # Workers share a large table in sections of this many lines. It is part of the format.


def section_of(position: int) -> int:
    return (position - 1) // SECTION_LINES


DATASET_LAYOUT = "a Shardwright dataset"


class SourceRow(NamedTuple):
    position: int | None  # A text file's line, or else a row number from 1. A folder's rows have none.
    # A value is text, a number, a list, a dict, a NumPy array, an `Embedded` file, a `FileRef` or None.
    cells: dict[str, object]
    problem: Problem | None = None
    split: str = ""  # The split that its own folder names, in a listing.
    opened: tuple[str, ...] = ()  # The paths of the files that went into it, other than those that its cells name.
    repeat: int = 0  # Its place among the rows that a function made of one.
    earlier: Earlier | None = None


class Piece(NamedTuple):
    """A part of a source that one worker reads. Each format uses the fields that it needs."""

    folder: str = ""
    group: int = 0
    start: int = 0
    stop: int = 0
    line: int = 1  # In a text file, `start` is the offset of this line.


@dataclass(frozen=True)
class SourceInfo:
    name: str  # What messages call the source.
    root: str  # The folder where its relative paths start.
    fields: tuple[str, ...]
    split: str = ""  # The split that its own name suggests.
    is_listing: bool = False  # Its rows are files that were found, and not files that someone named.
    is_schema: bool = False  # It stands for rows that are yet to come, and has only their columns.
    layout: str = ""  # What it was recognised as.
    has_one_split: bool = False  # None of its rows names a split of its own.
    group_column: str = ""  # What --keep-together was, if it is a dataset of ours that remembers its groups.
    has_class_folders: bool = False  # The folder of each piece is the label of its rows.
    pattern: str = ""  # The glob that found those files, relative to `root`.
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # The kinds that the format itself states.
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # The classes that the format states.
    inner_classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # As in objects.category.
    stored_columns: Mapping[str, Column] = field(default_factory=dict)  # By name, if it is a dataset of ours.
    category_ids: Mapping[str, int] = field(default_factory=dict)  # COCO's, by the name of a class.
    skeleton: Skeleton | None = None  # It is set if its objects' keypoints are read, and it says what they are.
    has_corners: bool = False  # Its objects keep their oriented corners unasked.
    is_padded: bool = False  # Its images come from a dataset of ours that padded them.
    has_unsettled_masks: bool = False  # They come from an early dataset, in which 255 may be an object.
    is_tiled: bool = False  # Its images are the tiles of a dataset of ours.
    sample_piece: Piece | None = None  # Rows that will do for inferring columns, and are quick to get.
    opened: tuple[str, ...] = ()  # The paths of the tables and annotation files that it reads.
    images_in: str = ""  # The folder of its images, where that lies under `root`.
    labels_in: str = ""  # The folder of its annotation files, where each image has one.
    bare_box_format: str = ""  # What --boxes says of a table whose coordinates have no names to bear that out.
    skips_unannotated: bool = False  # An image without an annotation file is listed, and not stored.
    delimiter: str = ""
    has_guessed_names: bool = False  # The file has no header, so its columns were named by their values.
    notes: tuple[Note, ...] = ()  # What was guessed in order to open it.


class Source(Protocol):
    """One input, ready to be read.

    It is pickled into the graph, so it holds paths and no rows. It gives the same rows in the same order each time,
    and each is a new object that the caller may change.
    """

    @property
    def info(self) -> SourceInfo: ...

    def pieces(self) -> Iterator[Piece]:
        """The parts that workers can read side by side, in order."""

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        """A row that cannot be read is given with its problem, and is never left out."""


def all_rows(source: Source) -> Iterator[SourceRow]:
    return (item for piece in source.pieces() for item in source.read(piece) if isinstance(item, SourceRow))


def quick_rows(source: Source) -> Iterator[SourceRow]:
    """A row for every image, which may lack its objects."""
    if source.info.sample_piece is None:
        return all_rows(source)
    return (item for item in source.read(source.info.sample_piece) if isinstance(item, SourceRow))


def class_folders(source: Source) -> list[str]:
    pieces = source.pieces() if source.info.has_class_folders else ()
    return [names.composed(piece.folder.strip()) for piece in pieces if piece.folder]


class ImageName(NamedTuple):
    """The main image of a row, by which joins match it."""

    name: str
    path: str  # It tells apart two images that have the same name in different inputs.
    pattern: str  # The glob that found it, if one did.
    split: str  # The split of the image's input.
    ids: tuple[tuple[str, str], ...] = ()  # The row's values in the columns of ids by which tables are joined.


class Named(NamedTuple):
    """A file or a table's row that a join has for an image."""

    stem: str
    name: str  # A relative path, with or without an extension.
    shown_as: str
    value: object


JoinEntry = Named | SourceRow | Note  # The last two match nothing, and only have to be reported.


class Matcher(ABC):
    """One join's pass over the rows."""

    join: "Join"

    def look_ahead(self, image: ImageName) -> None:  # noqa: B027
        """A join by name is shown every image first, so that it knows what would fit more than one."""

    @abstractmethod
    def attach(self, row: SourceRow, image: ImageName) -> SourceRow:
        """Returns the row with the joined cells."""

    @abstractmethod
    def finish(self, listed: bool) -> Iterator[SourceRow | Note]:
        """Accounts for whatever matched no row. `listed` says that the rows were a folder's files."""


@dataclass(frozen=True, kw_only=True)
class Join(ABC):
    """The columns that one --join adds to the inputs that lack them."""

    fields: tuple[str, ...]
    split: str = ""  # It is empty if the join is for all splits.
    path_fields: tuple[str, ...] = ()  # The columns whose cells are the full paths of files.
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # The kinds that the joined file states.
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    opened: tuple[str, ...] = ()  # The path of its table or array.
    id_column: str = ""  # The column that it shares with the input, if it matches by that and not by the image's name.

    by_name: ClassVar[bool] = True  # It matches by the name of the row's image, and not by position.

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def entries(self, piece: Piece) -> Iterator[JoinEntry]:
        """What a join by name has to offer."""
        return iter(())

    def entries_with(self, stems: Set[str], piece: Piece) -> Iterator[Named]:
        """Only the entries that have one of these stems."""
        named = (entry for entry in self.entries(piece) if isinstance(entry, Named))
        return (entry for entry in named if names.composed(entry.stem) in stems)

    def stem_of(self, image: ImageName) -> str:
        """An image can match only the entries that have this stem."""
        return names.stem(image.name)

    def is_for(self, root: str) -> bool:
        """Whether the input that has this root takes it."""
        return True

    def is_own_file(self, image: ImageName) -> bool:
        """Whether a listed file is one that this join adds, such as a mask beside its image, and so is no row."""
        return False

    @abstractmethod
    def matcher(self, entries: Iterable[JoinEntry]) -> Matcher: ...

    def start(self) -> Matcher:
        return self.matcher(entry for piece in self.pieces() for entry in self.entries(piece))
