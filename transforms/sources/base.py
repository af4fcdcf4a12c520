"""What every source gives: rows whose cells are plain values, arrays, embedded files or references."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol


class Ref(NamedTuple):
    """Where a picture or an array is, in place of its bytes."""

    name: str  # as the input named it
    path: str
    offset: int = 0
    length: int = 0
    version: str = ""
    dtype: str = ""  # set when the bytes are bare values, not a file with a header
    shape: tuple[int, ...] = ()
    spilled: bool = False  # it is in scratch, and its version is the hash of its bytes
    digest: str = ""  # identifies embedded content, whose name may be anything


class Embedded(NamedTuple):
    """A file's bytes inside a table."""

    data: bytes
    name: str = ""


class SourceRow(NamedTuple):
    position: int | None  # a text file's line, else a row number from 1; none in a folder
    cells: dict[str, Any]
    problem: str = ""
    missing: bool = False  # the problem is an absent file


class Note(NamedTuple):
    """Something that is not a row, and that the user should hear of. Notes of one topic are counted."""

    topic: str
    example: str


@dataclass(frozen=True)
class About:
    name: str  # for messages
    root: str  # where relative paths start
    fields: tuple[str, ...]
    split: str = ""  # from the source's own name
    is_listing: bool = False  # its rows are files that were found, not named
    kinds: Mapping[str, str] = field(default_factory=dict)  # those that the source is sure of
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    delimiter: str = ""


class Source(Protocol):
    @property
    def about(self) -> About: ...

    def pieces(self) -> Iterator[Any]:
        """Parts that workers can read side by side, in order."""

    def read(self, piece: Any) -> Iterator[SourceRow | Note]: ...
