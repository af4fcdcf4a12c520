"""Opening a folder, an archive or a glob of a whole folder, by the readings that were chosen for it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ....common import storage
from ....common.errors import UsageError
from ....common.messages import Message
from ....common.text import printable, some_of
from ....records import loading, manifest, splits
from ....records.export import DESCRIPTION
from ...core import names
from ...core.source import Source
from ..candidate import Candidate
from ..listing import holds, list_folder
from . import unread_labels
from .choose import check_losers, choose, propose
from .description import Description
from .inventory import Inventory
from .reading import Evidence, NotPlain, Reading
from .showing import shape_of, stop_with_shape
from .tables import glance_at

_OF_BARE_IMAGES = ("images", "classes", "kinds")
WHOLE_FOLDER_GLOBS = ("*", "**", "**/*")


class OpenedFolder(NamedTuple):
    items: list[Source | Candidate]
    notes: list[Message]


def folder_in_archive(archive: Candidate) -> Candidate:
    root = replace(archive, path=storage.input_path(archive.path), is_folder=True)
    if (stem := names.base_name(archive.path).lower().partition(".")[0]) in splits.WELL_KNOWN:
        root = replace(root, folder_split=stem)
    listing = list_folder(root.path, root.output)
    if len(listing.folders) == 1 and all(name.startswith(".") and name != DESCRIPTION for name in listing.files):
        return root.child(listing.folders[0], is_folder=True)  # Packing a folder puts that folder at the top.
    return root


def open_folder(root: Candidate) -> OpenedFolder:
    inventory = _inventory(root)
    return _open(inventory, propose(inventory))


def describe_folder(root: Candidate) -> str:
    return shape_of(Description(_inventory(root)))


def open_glob_as_folder(root: Candidate, pattern: str) -> OpenedFolder | None:
    """Returns None where the matches say all that the folder would, and are read one by one."""
    if root.output == root.path or loading.find_dataset(root.path):
        return None
    inventory = _inventory(root)
    readings = propose(inventory)
    if root.options.layout:
        return _open(inventory, readings)
    if not readings or not (inventory.images_under[""] or readings[0].layout == "classes"):
        return None
    is_by_name = readings[0].evidence < Evidence.SOLE
    if pattern == "**/*":  # This is how to ask for every image, whatever its folder is called.
        return None if is_by_name or readings[0].layout == "kinds" else _open(inventory, readings)
    if is_by_name and pattern == "*" and _has_tables_of_rows(inventory, has_classes=readings[0].layout == "classes"):
        return None
    if is_by_name and _matches_are_inputs(inventory, readings[0], pattern):
        if not readings[0].doubt:
            _open(inventory, readings)  # It stops if labels would be passed over.
        return None
    return _open(inventory, readings)


def _has_tables_of_rows(inventory: Inventory, has_classes: bool) -> bool:
    """A bare list of paths does not count beside class folders, whose labels it would lose."""
    paths = filter(names.may_hold_annotations, inventory.for_many_images("", inventory.others_in("")))
    glances = filter(None, (glance_at(inventory.candidate(path)) for path in paths))
    are_found = (each for each in glances if each.leads_to_files or inventory.root.options.image_root)
    return not inventory.has_own_images("") and any(
        each.source.info.fields[1:] or not has_classes for each in are_found
    )


def _matches_are_inputs(inventory: Inventory, best: Reading, pattern: str) -> bool:
    """Whether the matches are images, or splits, or each a set of its own, and so are no classes of the folder."""
    if inventory.has_own_images(""):
        return True
    if best.doubt:
        return best.doubt.message.code in ("not-class-names", "several-levels")
    folders = inventory.image_folders("")
    if pattern == "**" or not folders:
        return False
    are_splits = all(name.lower() in splits.WELL_KNOWN for name in folders)
    return are_splits or (
        len(folders) > 1 and not best.claims[0] and not any(inventory.folders[f"{name}/"].images for name in folders)
    )


def _inventory(root: Candidate) -> Inventory:
    output = root.output
    if output.startswith(f"{root.path.rstrip('/')}/") and storage.is_folder(output):
        is_ours = storage.stat(storage.join(output, manifest.MANIFEST)) or storage.is_folder(
            storage.join(output, manifest.WORK_FOLDER)
        )
        if not is_ours and holds(output, "", ""):
            raise UsageError(
                f"the output {printable(output)} is a folder of the input's images, which would be left out. "
                "Choose another output folder."
            )
    taken = {*root.joined, *root.options.named_files}
    inventory = Inventory(root, taken)
    # DICOM files often lie beside PNGs that were made of them, and count only where they are clearly the more.
    dicom_files = sum(len(paths) for _, paths in inventory.others(names.DICOM_EXTENSIONS))
    if dicom_files > 2 * inventory.images_under[""] and all(
        each.layout in _OF_BARE_IMAGES for each in propose(inventory)
    ):
        return Inventory(root, taken, names.is_dicom)
    return inventory


def _open(inventory: Inventory, readings: Sequence[Reading]) -> OpenedFolder:
    try:
        chosen = choose(inventory, readings)
        check_losers(inventory, readings, chosen)
        items = [item for reading in chosen for item in reading.open()]
        _check_labels(inventory, items)
    except NotPlain as doubt:
        annotated = (each for each in readings if each.evidence > Evidence.PRESENT and not each.doubt)
        layouts = dict.fromkeys(each.layout for each in annotated if each.layout not in _OF_BARE_IMAGES)
        raise stop_with_shape(inventory, doubt.message, layouts) from None
    _check_splits(inventory, items)
    notes = []
    if chosen[0].gives == "boxes":
        notes += _notes_on_boxes(inventory, chosen[0].layout, items)
    return OpenedFolder(items, notes)


def _has_other_labels(root: Candidate) -> bool:
    """Whether the user has said where the labels come from, or that none are wanted."""
    options = root.options
    return any((options.layout, options.from_path, options.join, options.map, options.select))


def _check_labels(inventory: Inventory, items: Sequence[Source | Candidate]) -> None:
    listings = [item.info for item in items if not isinstance(item, Candidate) and item.info.is_listing]
    if len(listings) < len(items) or _has_other_labels(inventory.root):
        return
    if not any(info.has_class_folders for info in listings):
        unread_labels.check_unlabelled(inventory)
    else:
        unread_labels.check_agree_with_folders(inventory)
    for info in listings:
        if (
            any(each.has_class_folders for each in listings)
            and not info.has_class_folders
            and not inventory.root.options.may_be_unlabelled(info.split)
        ):
            unread_labels.check_unlabelled_split(
                inventory, f"{info.images_in}/".removeprefix(f"{info.root}/"), info.split
            )


def _check_splits(inventory: Inventory, items: Sequence[Source | Candidate]) -> None:
    root = inventory.root
    infos = [item.info for item in items if not isinstance(item, Candidate)]
    is_told = root.stated_split or root.split or "{split}" in root.options.from_path or root.options.map
    has_own_splits = any(
        info.split or "split" in info.fields or (info.is_listing and not info.has_one_split) for info in infos
    )
    if (
        len(infos) == len(items)
        and not is_told
        and not has_own_splits
        and all(info.is_listing or info.labels_in for info in infos)
    ):
        unread_labels.check_split_lists(inventory)


def _notes_on_boxes(inventory: Inventory, layout: str, items: Sequence[Source | Candidate]) -> list[Message]:
    text = "the folder is read as {--layout:{layout}} reads it"
    notes = [Message.note("read-as-boxes", text, "for its images alone, add {--layout:images}", layout=layout)]
    if layout == "coco" and not inventory.root.options.keypoints:
        paths = (path for _, paths in inventory.others((".json",)) for path in paths)
        if of_points := [path for path in paths if "keypoints" in names.base_name(path).lower()]:
            notes.append(
                Message.note(
                    "keypoint-files-unused",
                    "the keypoints in {files} are not read",
                    "to read them, add {--keypoints}",
                    files=some_of(of_points, 2),
                )
            )
    label_maps = [path for _, paths in inventory.others((".pbtxt",)) for path in paths]
    if label_maps and layout in ("voc", "roboflow-csv") and not inventory.root.options.labels:
        text = "the label map of {input} is not read"
        notes.append(
            Message.note(
                "label-map-unused",
                text,
                "to take the ids from {path}, name that file with {--labels}, if it has the classes of all inputs",
                input=names.base_name(inventory.root.name),
                path=label_maps[0],
            )
        )
    return notes
