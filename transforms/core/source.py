"""What an input format gives: rows of named values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ...records.schema import Kind
from .notes import Note
from .rows import Problem


class SourceRow(NamedTuple):
    position: int | None  # A text file's line, or else a row number from 1. A folder's rows have none.
    # A value is text, a number, a list, a dict, a NumPy array, an `Embedded` file, a `FileRef` or None.
    cells: dict[str, object]
    problem: Problem | None = None


class Piece(NamedTuple):
    """A part of a source that one worker reads. Each format uses the fields that it needs."""

    folder: str = ""
    group: int = 0
    start: int = 0
    stop: int = 0


@dataclass(frozen=True)
class SourceInfo:
    name: str  # What messages call the source.
    root: str  # The folder where its relative paths start.
    fields: tuple[str, ...]
    split: str = ""  # The split that its own name suggests.
    is_listing: bool = False  # Its rows are files that were found, and not files that someone named.
    pattern: str = ""  # The glob that found those files, relative to `root`.
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # The kinds that the format itself states.
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Likewise, the classes of a column.
    delimiter: str = ""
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


class Matcher(Protocol):
    """One pass of a join over the rows."""

    def attach(self, row: SourceRow, image: str, source: SourceInfo) -> SourceRow:
        """Returns the row with the joined cells. `image` is the name of the row's main image."""

    def finish(self, listed: bool) -> Iterator[SourceRow | Note]:
        """Accounts for whatever matched no row. `listed` says that the rows were a folder's files."""


class Join(Protocol):
    """A column that --join adds to the rows of the inputs that lack it."""

    @property
    def name(self) -> str: ...

    @property
    def needs_image(self) -> bool:
        """Whether it matches by the name of the row's image, and not by position."""

    @property
    def gives_paths(self) -> bool:
        """Whether its cells are the full paths of files that it found."""

    @property
    def kind(self) -> Kind | None:
        """The column's kind, if the joined file states it."""

    def start(self) -> Matcher: ...
