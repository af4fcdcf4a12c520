"""Unlabelled images: those that match a glob, or those that were named one by one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...common.storage import patterns
from ...records.columns.pictures import ImageColumn
from ...records.schema import Kind
from ..core import names
from ..core.notes import Note
from ..core.source import Piece, Source, SourceInfo, SourceRow
from .candidate import Candidate, InputFormat
from .listing import PASSED_OVER, is_visible_image


@dataclass(frozen=True)
class GlobSource:
    info: SourceInfo

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for path in patterns.matches(self.info.root, self.info.pattern):
            if is_visible_image(path):
                yield SourceRow(None, {"image": path})
            elif not names.is_clutter(names.base_name(path), is_folder=False):
                yield Note(PASSED_OVER, path)


@dataclass(frozen=True)
class NamedFilesSource:
    info: SourceInfo
    files: tuple[str, ...]

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow]:
        for path in self.files:
            yield SourceRow(None, {"image": path})


def _info(name: str, root: str, pattern: str = "") -> SourceInfo:
    return SourceInfo(name, root, ("image",), is_listing=True, pattern=pattern, kinds={"image": Kind(ImageColumn)})


def open_glob(glob: Candidate, root: str, pattern: str) -> Iterator[Source]:
    yield GlobSource(_info(glob.name, root, pattern))


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    paths = sorted(candidate.path for candidate in candidates)
    # A folder that holds the first and the last of the sorted paths holds them all.
    root = paths[0].rpartition("/")[0]
    while root and not paths[-1].startswith(f"{root}/"):
        root = root.rpartition("/")[0]
    yield NamedFilesSource(_info(root, root or "/"), tuple(path[len(root) :].lstrip("/") for path in paths))


FORMAT = InputFormat(lambda candidate: names.is_image(candidate.path), _open, opens_together=True)
