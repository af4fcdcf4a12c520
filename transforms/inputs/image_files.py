"""Unlabelled images: those that match a glob, or those that were named one by one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...common.storage import patterns
from ...records import splits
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
                yield SourceRow(None, {"image": path}, split=splits.named_in_folders(path))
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
            yield SourceRow(None, {"image": path}, split=splits.named_in_folders(path))


def _info(name: str, root: str, pattern: str = "") -> SourceInfo:
    return SourceInfo(name, root, ("image",), is_listing=True, pattern=pattern, kinds={"image": Kind(ImageColumn)})


def open_glob(glob: Candidate, root: str, pattern: str) -> Iterator[Source]:
    yield GlobSource(replace(_info(glob.name, root, pattern), split=glob.folder_split or ""))


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    paths = sorted(candidate.path for candidate in candidates)
    root = "/".join(names.shared_steps([path.rpartition("/")[0] for path in paths]))
    yield NamedFilesSource(_info(root, root or "/"), tuple(path[len(root) :].lstrip("/") for path in paths))


FORMAT = InputFormat(lambda candidate: names.is_image(candidate.path), _open, opens_together=True)
