"""A folder of images, of class folders, or of split folders. A folder without images is searched for data files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...common import storage
from ...common.errors import ShardwrightError, UnclearInput, UsageError
from ...common.text import printable, some_of
from ...reader.checking import locate
from ...records import manifest, splits
from ...records.columns.labels import ClassColumn
from ...records.columns.pictures import ImageColumn
from ...records.schema import Kind
from ..core import names
from ..core.notes import Note
from ..core.source import Piece, Source, SourceInfo, SourceRow
from .annotations import check_annotations, split_table_suggestions
from .candidate import Candidate, InputFormat
from .detection.search import find_annotated
from .folder_checks import check_layout, layout_notes
from .folder_layout import ImageSet, find_image_sets, top_folder
from .folder_tree import FolderTree
from .listing import PASSED_OVER, holds, is_visible_image, list_folder, walk
from .mask_folders import pairing_suggestions
from .metadata_folders import metadata_file
from .webdataset import is_webdataset

_DATA_EXTENSIONS = (".parquet", ".npy", ".npz")


@dataclass(frozen=True)
class FolderSource:
    """One folder of images, or of class folders."""

    info: SourceInfo
    inside: str  # The folder, relative to the root. It is empty, or ends in a slash.
    output: str
    finds_splits: bool  # A folder such as CLASS/test gives its images their split.

    def pieces(self) -> Iterator[Piece]:
        yield Piece()  # The files that lie directly in the folder.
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
                split = self._split_of(found[len(inside) :]) if self.finds_splits else ""
                yield SourceRow(None, {"image": found, **label}, split=split)
            else:
                yield Note(PASSED_OVER, found)
        if piece.folder and is_empty:
            yield Note("folders passed over, holding no images", inside)

    @staticmethod
    def _split_of(path_in_class: str) -> str:
        for folder in path_in_class.lower().split("/")[:-1]:
            if folder in splits.WELL_KNOWN:
                return folder
        return ""


@dataclass(frozen=True)
class SurroundingsSource:
    """What lies around the image sets. It has no rows, and is counted as passed over."""

    info: SourceInfo
    set_folders: tuple[str, ...]
    output: str

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[Note]:
        for found in walk(self.info.root, "", self.output, skipped=self.set_folders):
            yield found if isinstance(found, Note) else Note(PASSED_OVER, found)


def _folder_source(tree: FolderTree, image_set: ImageSet) -> FolderSource:
    root = tree.root
    kinds = {"image": Kind(ImageColumn)}
    if tree.image_folders(image_set.inside):
        kinds["label"] = Kind(ClassColumn)
    notes = tuple(layout_notes(tree, image_set))
    if image_set.inside != image_set.outer:
        notes += (Note("folders that only wrap others, and are not classes", image_set.inside.rstrip("/")),)
    info = SourceInfo(root.name, root.path, tuple(kinds), image_set.split, is_listing=True, kinds=kinds, notes=notes)
    finds_splits = not (image_set.split or root.stated_split or root.insists_on_classes)
    return FolderSource(info, image_set.inside, root.output, finds_splits)


def _is_manifest_of_ours(root: Candidate, name: str) -> bool:
    return names.base_name(name) == manifest.MANIFEST and bool(manifest.find_dataset(storage.join(root.path, name)))


def _holds_rows(path: str) -> bool:
    return is_webdataset(path) or locate.looks_like_records(path)


def _data_files(root: Candidate) -> list[Candidate]:
    found = [name for name in walk(root.path, "", root.output) if isinstance(name, str)]
    # Another dataset's catalogue is Parquet too.
    datasets = tuple(name.removesuffix(manifest.MANIFEST) for name in found if _is_manifest_of_ours(root, name))
    found = [name for name in found if not name.startswith(datasets)]
    data_files = [name for name in found if name.lower().endswith(_DATA_EXTENSIONS)]
    data_files = data_files or [name for name in found if _holds_rows(storage.join(root.path, name))]
    if not data_files and (packed := [name for name in found if storage.is_archive(name)]):
        raise ShardwrightError(
            f"{printable(root.name)} holds only archives ({some_of(packed, 3)}). Name each of them as an input, "
            "after unpacking any archive that holds them."
        )
    if not data_files:
        raise ShardwrightError(
            f"{printable(root.name)} holds no images, and no Parquet, array, TFRecord or WebDataset files. "
            "Check the path; to read a table such as a CSV, name the file itself."
        )
    return [replace(root.child(name), found_in=root.path) for name in data_files]


def _check_output_hides_no_images(root: Candidate) -> None:
    """The output is never read as input, so it must not be one of the input's own folders."""
    output = root.output
    if not output.startswith(f"{root.path.rstrip('/')}/") or not storage.is_folder(output):
        return
    is_ours = storage.stat(storage.join(output, manifest.MANIFEST)) or storage.is_folder(
        storage.join(output, manifest.WORK_FOLDER)
    )
    if not is_ours and holds(output, "", ""):
        raise UsageError(
            f"the output {printable(output)} is a folder of the input's images, which would be left out. "
            "Choose another output folder."
        )


def _open(candidates: Sequence[Candidate]) -> Iterator[Source | Candidate]:
    (root,) = candidates
    _check_output_hides_no_images(root)
    tree = FolderTree(root)
    if annotated := find_annotated(tree):
        yield from annotated
        return
    if not holds(root.path, "", root.output):
        yield from _data_files(root)
        return
    try:
        all_sets = find_image_sets(tree)
    except UnclearInput as error:
        top = top_folder(tree)
        better_ways = [*split_table_suggestions(tree, top), *pairing_suggestions(tree, top)]
        raise UnclearInput(str(error), [*better_ways, *error.suggestions]) from None
    plain_sets = []
    for image_set in all_sets:
        with_metadata = next((each for each in _chain(image_set) if metadata_file(tree.path_of(each))), None)
        if with_metadata:
            yield replace(root.child(with_metadata.rstrip("/"), is_folder=True), folder_split=image_set.split)
        else:
            plain_sets.append(image_set)
    if plain_sets:
        is_labelled = any(tree.has_class_folders(each.inside) for each in plain_sets)
        check_annotations(tree, plain_sets, is_labelled)
        check_layout(tree, plain_sets)
        yield from (_folder_source(tree, each) for each in plain_sets)
    if all_sets[0].inside:
        info = SourceInfo(root.name, root.path, (), is_listing=True, has_rows=False)
        described = [each.inside if each in plain_sets else each.outer for each in all_sets]
        yield SurroundingsSource(info, tuple(described), root.output)


def _chain(image_set: ImageSet) -> list[str]:
    """The folders below the root that lead to a set, and its own."""
    steps = image_set.inside.split("/")[:-1]
    return ["/".join(steps[:depth]) + "/" for depth in range(max(image_set.outer.count("/"), 1), len(steps) + 1)]


FORMAT = InputFormat(lambda candidate: candidate.is_folder, _open)
