"""A folder of images, of class folders, or of split folders. A folder without images is searched for data files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...common import storage
from ...common.errors import ShardwrightError, UsageError
from ...common.text import printable, some_of
from ...records import splits
from ...records.columns.labels import ClassColumn
from ...records.columns.pictures import ImageColumn
from ...records.schema import Kind
from ..core import names
from ..core.notes import Note
from ..core.source import Piece, Source, SourceInfo, SourceRow
from .candidate import Candidate, InputFormat
from .listing import PASSED_OVER, holds, is_visible_image, list_folder, walk
from .metadata_folders import metadata_file

_DATA_EXTENSIONS = (".parquet", ".npy", ".npz")


@dataclass(frozen=True)
class FolderSource:
    """One folder of images, or of class folders."""

    info: SourceInfo
    inside: str  # The folder, relative to the root. It is empty, or ends in a slash.
    output: str
    deep: bool = True

    def pieces(self) -> Iterator[Piece]:
        yield Piece()  # The files that lie directly in the folder.
        if self.deep:
            for name in list_folder(storage.join(self.info.root, self.inside), self.output).folders:
                yield Piece(folder=name)

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        label = {"label": piece.folder or None} if "label" in self.info.fields else {}
        inside = f"{self.inside}{piece.folder}/" if piece.folder else self.inside
        is_empty = True
        for found in walk(self.info.root, inside, self.output, deep=bool(piece.folder)):
            if isinstance(found, Note):
                yield found
            elif is_visible_image(found):
                is_empty = False
                yield SourceRow(None, {"image": found, **label})
            else:
                yield Note(PASSED_OVER, found)
        if piece.folder and is_empty:
            yield Note("folders passed over, holding no images", inside)


def _folder_source(root: Candidate, inside: str, split: str, deep: bool = True) -> FolderSource:
    kinds = {"image": Kind(ImageColumn)}
    if deep:
        subfolders = list_folder(storage.join(root.path, inside), root.output).folders
        if any(holds(root.path, f"{inside}{name}/", root.output) for name in subfolders):
            kinds["label"] = Kind(ClassColumn)
    info = SourceInfo(root.name, root.path, tuple(kinds), split, is_listing=True, kinds=kinds)
    return FolderSource(info, inside, root.output, deep)


def _split_folders(root: Candidate) -> dict[str, str]:
    """The split of each subfolder, if that is what they are. A class may be called `train` too."""
    folders = list_folder(root.path, root.output).folders
    mentioned = {name: split for name in folders if (split := splits.named_in(name))}
    if not mentioned:
        return {}
    others = [name for name in folders if name not in mentioned and holds(root.path, f"{name}/", root.output)]
    if not others and len(set(mentioned.values())) == len(mentioned):
        return mentioned
    exact = [name for name in mentioned if name.lower() in splits.WELL_KNOWN]
    if len(exact) > 1 or (exact and list_folder(storage.join(root.path, exact[0]), root.output).folders):
        example = " ".join(f"{name.lower()}={printable(storage.join(root.path, name))}" for name in exact)
        raise ShardwrightError(
            f"{printable(root.path)} has split folders ({some_of(exact)}) beside other folders of images "
            f"({some_of(name for name in folders if name not in exact)}). Name each input with its split: {example}"
        )
    return {}


def _data_files(root: Candidate) -> list[Candidate]:
    found = [name for name in walk(root.path, "", root.output) if isinstance(name, str)]
    data_files = [name for name in found if name.lower().endswith(_DATA_EXTENSIONS)]
    if not data_files:
        raise ShardwrightError(
            f"{printable(root.name)} holds no images, Parquet or array files. Check the path; "
            "to read a manifest, name the file itself."
        )
    return [replace(root.child(name), found_in=root.path) for name in data_files]


def _open(candidates: Sequence[Candidate]) -> Iterator[Source | Candidate]:
    (root,) = candidates
    if not holds(root.path, "", root.output):
        yield from _data_files(root)
        return
    split_by_folder = _split_folders(root)
    if not split_by_folder:
        yield _folder_source(root, "", root.split)
        return
    if root.stated_split and len(split_by_folder) > 1:
        raise UsageError(
            f"{printable(root.name)} has split folders of its own. Leave out {root.stated_split}=, or name one."
        )
    if any(map(names.is_image, list_folder(root.path, root.output).files)):
        raise ShardwrightError(
            f"{printable(root.name)} has images beside its split folders. Move them into a split, or name the inputs "
            f"one by one, as in train={printable(storage.join(root.name, next(iter(split_by_folder))))}."
        )
    for folder, split in split_by_folder.items():
        if metadata_file(storage.join(root.path, folder)):
            yield replace(root.child(folder, is_folder=True), folder_split=split)
        else:
            yield _folder_source(root, f"{folder}/", split)
    # What lies beside the splits is still counted as passed over.
    yield _folder_source(root, "", "", deep=False)


FORMAT = InputFormat(lambda candidate: candidate.is_folder, _open)
