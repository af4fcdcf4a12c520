"""A file or folder that is yet to be opened, and what a format needs in order to open one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ...common import storage
from ...common.compression import GZIP_MAGIC
from ...common.errors import ShardwrightError
from ...records import splits
from ..core import names
from ..core.options import Options
from ..core.source import Source
from .text_files import TextFile, open_text


@dataclass(frozen=True)
class Candidate:
    name: str  # As the user wrote it.
    path: str
    is_folder: bool
    options: Options
    output: str  # What the build writes is never part of its input.
    stated_split: str = ""
    named_as: str = ""  # The input on the command line that led to it.
    found_in: str = ""  # The folder that was searched for it, if the user did not name it.
    pattern: str = ""  # The glob that matched it, relative to `found_in`.
    folder_split: str | None = None  # Set where its folder decides its split, whatever its own name says.
    member: str = ""  # What follows a # in its name, such as a workbook's sheet.
    has_other_inputs: bool = False
    joined: tuple[str, ...] = ()  # The paths that --join names.

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def split(self) -> str:
        """The split that its name suggests, or none."""
        if self.folder_split is not None:
            return self.folder_split
        if self.is_folder:
            return _split_named(self.path)
        own = splits.named_in(names.base_name(self.path))
        return own or (_split_named(self.folder) if self.found_in else "")

    @cached_property
    def head(self) -> bytes:
        """A file's first few bytes."""
        return storage.read(self.path, 0, 8)

    @cached_property
    def text(self) -> TextFile:
        return open_text(self.path, self.options.text_encoding)

    def refuse_if_gzipped(self) -> None:
        """For a format that is read from the middle."""
        if self.head.startswith(GZIP_MAGIC):
            raise ShardwrightError.of(
                "stored-gzipped",
                "{name} is stored gzipped, and such a file must be read from the middle.",
                "Store it plain: upload it without `-Z`, or unpack it.",
                name=self.name,
            )

    def has_extension(self, *extensions: str) -> bool:
        return not self.is_folder and self.path.lower().endswith(extensions)

    def child(self, name: str, *, is_folder: bool = False) -> "Candidate":
        """Something inside this folder."""
        return replace(
            self, name=storage.join(self.name, name), path=storage.join(self.path, name), is_folder=is_folder
        )


def _split_named(folder: str) -> str:
    name = names.base_name(folder).lower()
    return name if name in splits.WELL_KNOWN else ""


class InputFormat(NamedTuple):
    name: str  # What the start of a build calls it.
    recognises: Callable[[Candidate], bool]
    # It gives sources, or else the files inside it, for other formats to open.
    open: Callable[[Sequence[Candidate]], Iterator[Source | Candidate]]
    # Files of this format make a source only together, so `open` gets all of a split's at once. Otherwise it gets one.
    opens_together: bool = False
    layouts: tuple[str, ...] = ()  # The values of --layout that agree with it.
