"""Recognising a detection dataset from its root folder."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ....common import storage
from ....common.errors import ShardwrightError, Suggestion, UnclearInput
from ....common.text import printable, some_of
from ....records import splits
from ...core import names
from ...core.notes import Note
from ...core.source import Piece, Source, SourceInfo
from ..candidate import Candidate
from ..folder_tree import FolderTree
from . import coco, voc, yolo
from .coco_json import is_coco
from .nearby import shallow_folders
from .yolo_labels import is_label_file, label_folders

_ROBOFLOW_TABLE = "_annotations.csv"
_MOST_FILES_IN_A_FOLDER = 30  # More JSON files than this are one for each image, and not COCO's.
_LABELS_TRIED = 20
_OTHER_TASKS = re.compile("keypoints|panoptic|stuff|image_info|captions")

Found = list[Source | Candidate]


@dataclass(frozen=True)
class NotesSource:
    """It has no rows, and only carries notes on how a folder was read."""

    info: SourceInfo

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[Note]:
        yield from ()


def find_annotated(tree: FolderTree) -> Found:
    """What to read in place of the folder's images. It is empty if the folder is no detection dataset."""
    root = tree.root
    if root.options.join or root.insists_on_images or root.insists_on_classes:
        return []
    folders = shallow_folders(tree)
    files = [inside + name for inside in folders for name in _few_files(tree, inside)]
    for name, search in (
        ("COCO", _coco_files),
        ("YOLO", _yolo_descriptions),
        ("Pascal VOC", _voc_folders),
        ("Roboflow's CSV", _roboflow_tables),
        ("YOLO", _yolo_folders),
    ):
        if found := search(tree, folders, files):
            return [*found, _notes(tree, name, found, folders, files)]
    return []


def _few_files(tree: FolderTree, inside: str) -> list[str]:
    files = [name for name in tree.listing(inside).files if name.lower().endswith((".json", ".csv", *yolo.EXTENSIONS))]
    return files if len(files) <= _MOST_FILES_IN_A_FOLDER else []


def _split_of(tree: FolderTree, path: str) -> str:
    return splits.named_in_path(path) or tree.root.split


def _file(tree: FolderTree, path: str) -> Candidate:
    root = tree.root
    return replace(root.child(path), found_in=root.path, folder_split=_split_of(tree, path))


def _notes(tree: FolderTree, format_name: str, found: Found, folders: Sequence[str], files: Sequence[str]) -> Source:
    root = tree.root
    read_as = f"folders read as {format_name} (for their images alone, add --column image=image)"
    notes = [Note(read_as, names.base_name(root.path))]
    used = {each.path for each in found if isinstance(each, Candidate)}
    notes += (Note("tables and annotation files passed over", path) for path in files if tree.path_of(path) not in used)
    if not any(each.split if isinstance(each, Candidate) else each.info.split for each in found):
        topic = "unused tables of splits, so every image is in train (to use them, give them as inputs and add --boxes)"
        notes += (Note(topic, path) for path in files if path.lower().endswith(".csv") and _split_of(tree, path))
    images = {
        tree.path_of(inside): len(tree.images(inside))
        for inside in folders
        if not names.mentions_masks(names.base_name(inside))
    }
    return NotesSource(
        SourceInfo(root.name, root.path, (), has_rows=False, notes=tuple(notes), images_by_folder=images)
    )


def _coco_files(tree: FolderTree, folders: Sequence[str], files: Sequence[str]) -> Found:
    candidates = []
    for path in files:
        with suppress(ShardwrightError):  # It is not even text.
            if path.lower().endswith(".json") and is_coco((candidate := _file(tree, path)).text):
                candidates.append(candidate)
    of_objects = [each for each in candidates if not _OTHER_TASKS.search(names.base_name(each.path).lower())]
    verdicts = [(each, coco.has_boxes(each.text)) for each in of_objects or candidates]
    chosen = [each for each, has_boxes in verdicts if has_boxes is not False]
    if not any(has_boxes for _, has_boxes in verdicts):
        return []
    by_split = {(each.split, each.folder): each for each in chosen}
    if len(by_split) < len(chosen) or (len(chosen) > 1 and len({bool(each.split) for each in chosen}) > 1):
        raise _several(tree, chosen)
    return list(chosen)


def _several(tree: FolderTree, candidates: Sequence[Candidate]) -> UnclearInput:
    with_splits = tuple(each.name for each in candidates if each.split)
    suggestions = [
        Suggestion(f"To read {names.base_name(each.name)}", tree.root.name, (each.name,)) for each in candidates[:4]
    ]
    if 1 < len(with_splits) < len(candidates):
        suggestions.insert(0, Suggestion("To read those of the splits", tree.root.name, with_splits))
    return UnclearInput(
        f"{printable(tree.root.name)} has several annotation files that may be for the same images: "
        f"{some_of(each.name for each in candidates)}. Name those to read.",
        suggestions,
    )


def _yolo_descriptions(tree: FolderTree, folders: Sequence[str], files: Sequence[str]) -> Found:
    found = []
    for path in files:
        if path.lower().endswith(yolo.EXTENSIONS):
            description = yolo.find_description(tree.path_of(path), tree.root)
            if description and description.paths_by_split:
                found.append(replace(_file(tree, path), folder_split=""))
    if len(found) > 1:
        raise _several(tree, found)
    return list(found)


def _roboflow_tables(tree: FolderTree, folders: Sequence[str], files: Sequence[str]) -> Found:
    options = replace(tree.root.options, boxes=tree.root.options.boxes or "xyxy")
    return [replace(_file(tree, path), options=options) for path in files if names.base_name(path) == _ROBOFLOW_TABLE]


def _are_in_class_folders(tree: FolderTree, image_folders: Sequence[str]) -> bool:
    """Boxes may lie beside the images of a classification dataset, which is then still read as that."""
    last_steps = {names.base_name(inside).lower() for inside in image_folders}
    ordinary = [
        step for step in last_steps if step and not splits.named_in(step) and not names.like(names.IMAGE_FOLDER, step)
    ]
    return len(ordinary) > 1


def _voc_folders(tree: FolderTree, folders: Sequence[str], files: Sequence[str]) -> Found:
    found = []
    for inside in folders:
        xml_files = [name for name in tree.listing(inside).files if name.lower().endswith(".xml")]
        if any(voc.is_voc(tree.path_of(inside + name)) for name in xml_files[:3]):
            found.append(inside)
    if not found or _are_in_class_folders(tree, found) or _has_class_folders(tree):
        return []
    root = replace(tree.root, found_in=tree.root.path)
    return [
        source for inside in found for source in voc.open_folder(root, tree.path_of(inside), _split_of(tree, inside))
    ]


def _has_class_folders(tree: FolderTree) -> bool:
    folders = tree.image_folders("")
    is_container = any(names.like(names.IMAGE_FOLDER, name.lower()) for name in folders)
    return not is_container and _are_in_class_folders(
        tree, [name for name in folders if not names.mentions_masks(name)]
    )


def _yolo_folders(tree: FolderTree, folders: Sequence[str], files: Sequence[str]) -> Found:
    found = [inside for inside in folders if _has_yolo_labels(tree, inside)]
    if not found or _are_in_class_folders(tree, found):
        return []
    root = tree.root
    near = [root.path, *label_folders(tree.path_of(found[0]))]
    if root.stated_split or root.split:
        near.append(root.folder)  # The root is one split of a dataset.
    reader = yolo.reader_near(near, root)
    lists = {name[:-4]: name for name in tree.listing("").files if name.removesuffix(".txt") in splits.WELL_KNOWN}
    if lists and not any(_split_of(tree, inside) for inside in found):
        return [yolo.open_split(root, tree.path_of(name), split, reader) for split, name in lists.items()]
    return [yolo.open_split(root, tree.path_of(inside), _split_of(tree, inside), reader) for inside in found]


def _has_yolo_labels(tree: FolderTree, inside: str) -> bool:
    """Labels outside the folder that the user named do not count, so naming the images alone still gives those."""
    for place in label_folders(tree.path_of(inside)):
        if f"{place}/".startswith(f"{tree.root.path}/") and storage.is_folder(place):
            labels = [
                name
                for name in tree.listing(f"{place}/".removeprefix(f"{tree.root.path}/")).files
                if name.endswith(".txt")
            ]
            stems = set(map(names.stem, tree.images(inside))) if labels else set()
            paired = [name for name in labels if names.stem(name) in stems]
            if any(is_label_file(storage.join(place, name)) for name in paired[:_LABELS_TRIED]):
                return True
    return False
