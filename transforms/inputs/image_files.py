"""Unlabelled images: those that match a glob, or those that were named one by one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...common import storage
from ...common.storage import patterns
from ...records import splits
from ...records.columns.labels import ClassColumn
from ...records.columns.pictures import ImageColumn
from ...records.schema import Kind
from ..core import names
from ..core.notes import Note
from ..core.source import Piece, Source, SourceInfo, SourceRow
from .candidate import Candidate, InputFormat


@dataclass(frozen=True)
class GlobSource:
    info: SourceInfo

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        is_row = names.is_dicom if names.is_dicom(self.info.pattern) else names.is_visible_image
        for path in filter(is_row, patterns.matches(self.info.root, self.info.pattern)):
            yield _row(self.info, path)


@dataclass(frozen=True)
class NamedFilesSource:
    info: SourceInfo
    files: tuple[str, ...]

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow]:
        for path in self.files:
            yield _row(self.info, path)


def _row(info: SourceInfo, path: str) -> SourceRow:
    cells: dict[str, object] = {"image": path}
    if "label" in info.fields:
        cells["label"] = names.base_name(storage.join(info.root, path).rpartition("/")[0])
    return SourceRow(None, cells, split=splits.named_in_folders(path))


def _info(first: Candidate, name: str, root: str, pattern: str = "") -> SourceInfo:
    """With --layout classes, each image's own folder is its class."""
    kinds, layout = {"image": Kind(ImageColumn)}, "plain images"
    if first.options.layout == "classes":
        kinds["label"], layout = Kind(ClassColumn), "class folders"
    return SourceInfo(name, root, tuple(kinds), is_listing=True, layout=layout, pattern=pattern, kinds=kinds)


def open_glob(glob: Candidate, root: str, pattern: str) -> Source:
    return GlobSource(replace(_info(glob, glob.name, root, pattern), split=glob.folder_split or ""))


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    paths = sorted(candidate.path for candidate in candidates)
    root = "/".join(names.shared_steps([path.rpartition("/")[0] for path in paths]))
    yield NamedFilesSource(
        _info(candidates[0], root, root or "/"), tuple(path[len(root) :].lstrip("/") for path in paths)
    )


def _is_image_file(candidate: Candidate) -> bool:
    return names.is_image(candidate.path) or names.is_dicom(candidate.path)


FORMAT = InputFormat("plain images", _is_image_file, _open, opens_together=True)
