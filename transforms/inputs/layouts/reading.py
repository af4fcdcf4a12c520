"""What a layout answers when it is shown a folder."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import NamedTuple

from ....common.errors import ShardwrightError
from ...core.source import Source
from ..candidate import Candidate
from .inventory import Inventory


class Evidence(IntEnum):
    LAST_RESORT = 0  # There is a table, and nothing else to read.
    PRESENT = 1  # There are images, or data files.
    BESIDE = 2  # Annotations lie in what seem to be class folders.
    NAMED = 3  # The names of the folders say it.
    SOLE = 4  # Annotations in a format that counts only if there are no others, being often the source of those.
    RESEMBLING = 5  # Files are named and made like the masks of others.
    PAIRED = 6  # Annotation files have the stems of images.
    DECLARED = 7  # A file lists the images, or says where they are.


class NotPlain(ShardwrightError):
    """Why a tree of images is not read without a flag. The folder's shape is added before the user sees it."""


class Reading(NamedTuple):
    layout: str  # Its name for --layout.
    evidence: Evidence
    gives: str  # "images", "boxes" or "data". Only readings that give the same can be combined.
    claims: tuple[str, ...]  # The folders that it explains, with all that is under them.
    # It gives sources, or files for the formats to open.
    open: Callable[[], Iterable[Source | Candidate]] = tuple
    files: tuple[str, ...] = ()  # Naming these as the inputs asks for this very reading.
    doubt: ShardwrightError | None = None  # If it is chosen, the build stops with this.

    def overlaps(self, other: "Reading") -> bool:
        mine, theirs = self.claims, other.claims
        return (
            self.gives != other.gives
            or any(each.startswith(theirs) for each in mine)
            or any(each.startswith(mine) for each in theirs)
        )


# A layout raises no error of ours. It is told whether the user has named it, and then keeps its doubts to itself.
Layout = Callable[[Inventory, bool], Iterable[Reading]]
