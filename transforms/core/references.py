"""The reference that stands for an image or an array in the rows that `ReadInputs` gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...common import storage
from ...common.errors import BadRow, MissingFile
from . import files
from .cells import WHOLE_FILE, Array, Embedded, FileRef
from .keywords import for_python
from .rows import Problem


@dataclass(frozen=True)
class ImageRef:
    """An image or an array that has not been read yet. `WriteDataset` stores it under its `name`.

    Example:
        rows | beam.Filter(lambda row: row["image"].name.startswith("cat/"))
    """

    name: str  # As the input gave it.
    content: FileRef | Embedded | None = field(default=None, repr=False, hash=False)
    source: str = field(default="", repr=False)  # The input and the line, for rejected.csv.
    position: int | None = field(default=None, repr=False)
    rejection: Problem | None = field(default=None, repr=False, hash=False)
    decode: Callable[[FileRef, Array | bytes], Array] | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return self.name

    @property
    def path(self) -> str | None:
        """Where its file is. An image that is embedded in a table has none."""
        return self.content.path if isinstance(self.content, FileRef) else None

    @property
    def problem(self) -> str | None:
        """Why its row could not be read. `WriteDataset` then lists the row as a reject."""
        return for_python(self.rejection.reason.without_remedy) if self.rejection else None

    def read(self) -> bytes:
        """The bytes of its file or, for one row of an array file, of its values."""
        if isinstance(self.content, Embedded):
            return self.content.data
        if self.content is None:
            raise FileNotFoundError(f"{self.name}: {self.problem}")
        return storage.read(self.content.path) if self.content.length == WHOLE_FILE else files.read(self.content)

    def pixels(self) -> Array:
        """The image as `build` would store it without `resize`: decoded and upright, as [height, width, channels].

        It raises BadRow if that fails. The reference then has that `problem`, so its row can still be passed on to
        `WriteDataset`, which lists it as a reject.
        """
        try:
            if self.rejection or self.content is None or self.decode is None:
                raise BadRow(self.rejection.reason if self.rejection else "it names no image", self.name)
            cell = self.content if isinstance(self.content, FileRef) else FileRef(self.name, "")
            if cell is self.content and not cell.version and storage.stat(cell.path) is None:
                raise MissingFile.of("file-missing", "the file is missing")
            return self.decode(cell, files.content(cell, self.read()))
        except BadRow as error:
            # A reference is otherwise frozen, so that it can be a key. This field is no part of its hash.
            object.__setattr__(self, "rejection", self.rejection or Problem.of(error, self.name))
            error.file = self.name
            raise
