"""The rows of a folder of images, or of class folders."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...common import storage
from ...records import splits
from ..core import names
from ..core.notes import Note
from ..core.source import Piece, SourceInfo, SourceRow
from .listing import list_folder, walk


@dataclass(frozen=True)
class FolderSource:
    info: SourceInfo
    inside: str  # The folder, relative to the root. It is empty, or ends in a slash.
    output: str
    is_row: Callable[[str], bool] = names.is_visible_image
    split_of: Callable[[str], str] | None = None  # From a file's path under the folder to its split.
    skipped: frozenset[str] = frozenset()  # Subfolders that give no rows. The folder itself has the empty name.
    unlabelled: frozenset[str] = frozenset()  # Subfolders whose name says that they are no class.

    def pieces(self) -> Iterator[Piece]:
        subfolders = list_folder(storage.join(self.info.root, self.inside), self.output).folders
        return (Piece(folder=name) for name in ["", *subfolders] if name not in self.skipped)

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        column = self.info.fields[0]
        name = None if piece.folder in self.unlabelled else piece.folder or None
        label = {"label": name} if self.info.has_class_folders else {}
        inside = f"{self.inside}{piece.folder}/" if piece.folder else self.inside
        for found in walk(self.info.root, inside, self.output, deep=bool(piece.folder)):
            if isinstance(found, Note):
                yield found
            elif self.is_row(found):
                split = self.split_of(found[len(self.inside) :]) if self.split_of else ""
                yield SourceRow(None, {column: found, **label}, split=split)


def split_inside_class(path: str) -> str:
    """As in cat/test/1.jpg."""
    for step in path.split("/")[1:-1]:
        if step.lower() in splits.WELL_KNOWN:
            return step.lower()
    return ""
