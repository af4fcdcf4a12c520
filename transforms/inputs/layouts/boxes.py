"""The layouts of detection datasets."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from ....common import storage
from ....common.errors import ShardwrightError, UnclearInput
from ....records import splits
from ...core import names
from ...core.source import Source
from ..candidate import Candidate
from ..detection import coco, coco_captions, dota, labelme, voc, yolo
from ..detection.coco_json import is_coco
from ..detection.rows import UNREAD_FORMAT
from ..detection.sidecars import OpenFolder
from ..detection.yolo_labels import YoloReader, is_label_file, label_folders
from .inventory import Inventory, count_ordinary, is_ordinary, parent_of, stem_of_sidecar
from .reading import Evidence, Reading

_OTHER_TASKS = ("keypoints", "panoptic", "stuff", "image_info", "captions")
_FILES_TRIED = 20


def _declared(inventory: Inventory, layout: str, files: dict[str, Candidate]) -> Reading:
    claims = tuple(inventory.home_of(parent_of(path)) for path in files)
    return Reading(layout, Evidence.DECLARED, "boxes", claims, files.values, tuple(files))


def coco_readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    files = {}
    for inside, paths in inventory.others((".json",)):
        for path in inventory.for_many_images(inside, paths):
            with suppress(ShardwrightError, OSError):  # It is not even text.
                if is_coco((candidate := inventory.candidate(path)).text):
                    files[path] = candidate
    of_objects = [path for path in files if not any(task in names.base_name(path).lower() for task in _OTHER_TASKS)]
    if inventory.root.options.keypoints:
        of_objects = [path for path in files if "keypoints" in names.base_name(path).lower()] or of_objects
    has_boxes: dict[str, bool | None] = {}
    for path in of_objects or files:
        try:
            has_boxes[path] = coco.has_boxes(files[path].text)
        except ShardwrightError:
            has_boxes[path] = True  # Opening it says what is wrong.
    if panoptic := [path for path in has_boxes if has_boxes[path] is False and coco.is_panoptic(files[path].text)]:
        doubt = UnclearInput(UNREAD_FORMAT.after(inventory.name_of(panoptic[0])))
        yield Reading("coco", Evidence.PAIRED, "boxes", ("",), doubt=doubt)
    if True not in has_boxes.values() and not (is_named and None in has_boxes.values()):
        captions = {path: files[path] for path in has_boxes if coco_captions.has_captions(files[path].text)}
        if captions:
            evidence = Evidence.BESIDE if inventory.looks_like_classes else Evidence.SOLE
            yield _declared(inventory, "coco", captions)._replace(evidence=evidence, gives="images")
        return
    for of_splits in (True, False):
        group = {
            path: files[path]
            for path in has_boxes
            if has_boxes[path] is not False and bool(files[path].split) == of_splits
        }
        if len({(each.split, each.folder) for each in group.values()}) < len(group):
            yield from (_declared(inventory, "coco", {path: each}) for path, each in group.items())
        elif group:
            yield _declared(inventory, "coco", group)


def roboflow_readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    options = replace(inventory.root.options, boxes=inventory.root.options.boxes or "xyxy")
    paths = [
        path for _, some in inventory.others((".csv",)) for path in some if names.base_name(path) == "_annotations.csv"
    ]
    if paths:
        yield _declared(
            inventory, "roboflow-csv", {path: replace(inventory.candidate(path), options=options) for path in paths}
        )


def voc_readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    return _sidecar_readings(inventory, "voc", ".xml", voc.is_voc, voc.open_folder, Evidence.PAIRED)


def labelme_readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    if _may_be_sole(inventory, ".json", is_named):
        yield from _sidecar_readings(
            inventory, "labelme", ".json", labelme.is_labelme, labelme.open_folder, Evidence.SOLE
        )


def dota_readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    if _may_be_sole(inventory, ".txt", is_named):
        recognises = partial(dota.is_dota, is_named=is_named)
        yield from _sidecar_readings(inventory, "dota", ".txt", recognises, dota.open_folder, Evidence.SOLE)


def _may_be_sole(inventory: Inventory, extension: str, is_named: bool) -> bool:
    """A few stray files do not make a folder of images a detection dataset, unless the options ask for one."""
    options = inventory.root.options
    if is_named or any(options.wanted):
        return True
    count = sum(len(paths) for _, paths in inventory.others((extension,)))
    return count >= min(inventory.images_under[""] / 5, _FILES_TRIED)


def _sidecar_readings(
    inventory: Inventory,
    layout: str,
    extension: str,
    recognises: Callable[[str], bool],
    open_folder: OpenFolder,
    evidence: Evidence,
) -> Iterator[Reading]:
    stems_by_folder = {
        inside: set(map(stem_of_sidecar, paths[:: len(paths) // _FILES_TRIED + 1]))
        for inside, paths in inventory.others((extension,))
        if any(recognises(inventory.path_of(path)) for path in paths[:_FILES_TRIED])
    }
    paired = inventory.stems_among(set().union(*stems_by_folder.values())) if len(stems_by_folder) > 1 else set()
    # If no annotation has its image here, they may all be elsewhere.
    found = [inside for inside, stems in stems_by_folder.items() if stems & paired or not paired]
    are_classes = count_ordinary(found) > 1
    if are_classes:
        found = [parent_of(inside) if is_ordinary(names.base_name(inside)) else inside for inside in found]
    if found := _outermost(found):
        evidence = Evidence.BESIDE if are_classes or inventory.looks_like_classes else evidence
        opener = partial(_open_sidecars, inventory, found, open_folder)
        yield Reading(layout, evidence, "boxes", tuple(map(inventory.home_of, found)), opener)


def _open_sidecars(inventory: Inventory, folders: Sequence[str], open_folder: OpenFolder) -> Iterator[Source]:
    root = replace(inventory.root, found_in=inventory.root.path)
    for inside in folders:
        yield from open_folder(root, inventory.path_of(inside), inventory.split_of(inside), ())


def yolo_readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    described = [
        path for _, paths in inventory.others(yolo.EXTENSIONS) for path in paths if _describes_splits(inventory, path)
    ]
    for path in described:
        yield _declared(inventory, "yolo", {path: replace(inventory.candidate(path), folder_split="")})
    labelled = {
        inside: _labelled_images(inventory, inside) for inside, folder in inventory.folders.items() if folder.images
    }
    if described or not (found := _outermost([inside for inside, count in labelled.items() if count])):
        return
    lie_beside = [inside for inside in found if len(_label_places(inventory, inside)) == 1]
    are_few = inventory.looks_like_classes and sum(labelled.values()) * 2 <= inventory.images_under[""]
    evidence = Evidence.BESIDE if count_ordinary(lie_beside) > 1 or are_few else Evidence.PAIRED
    yield Reading("yolo", evidence, "boxes", tuple(found), partial(_open_yolo, inventory, found))


def _describes_splits(inventory: Inventory, path: str) -> bool:
    try:
        description = yolo.find_description(inventory.path_of(path), inventory.root)
    except ShardwrightError:
        return True  # Opening it says what is wrong.
    return bool(description and description.paths_by_split)


def _label_places(inventory: Inventory, inside: str) -> list[str]:
    """Labels outside the folder that the user named do not count, so naming the images alone still gives those."""
    places = (f"{place}/".removeprefix(f"{inventory.root.path}/") for place in label_folders(inventory.path_of(inside)))
    return [place for place in places if place in inventory.folders]


def _labelled_images(inventory: Inventory, inside: str) -> int:
    for place in _label_places(inventory, inside):
        if labels := inventory.others_in(place, (".txt",)):
            stems = set(map(names.stem, inventory.images(inside)))
            paired = [inventory.path_of(path) for path in labels if names.stem(path) in stems]
            # The file of an image without objects is empty, and says nothing.
            telling = (path for path in paired if (info := storage.stat(path)) and info.regular and info.size > 2)
            if any(map(is_label_file, islice(telling, _FILES_TRIED))):
                return len(paired)
    return 0


def _open_yolo(inventory: Inventory, folders: Sequence[str]) -> Iterator[Source]:
    root = inventory.root
    readers = {}
    for inside in folders:
        near = [*label_folders(inventory.path_of(inside)), *map(inventory.path_of, _above(inside))]
        # The root may be one split of a dataset.
        readers[inside] = yolo.reader_near([*near, root.folder] if root.stated_split or root.split else near, root)
    usual = next(filter(None, readers.values()), YoloReader(()))
    lists = {path[:-4]: path for path in inventory.others_in("", (".txt",)) if path[:-4] in splits.WELL_KNOWN}
    if lists and not any(map(inventory.split_of, folders)):
        sources = [yolo.open_split(root, inventory.path_of(path), split, usual) for split, path in lists.items()]
    else:
        sources = [
            yolo.open_split(root, inventory.path_of(each), inventory.split_of(each), readers[each] or usual)
            for each in folders
        ]
    yolo.check_long_lines(sources, root)
    yield from sources


def _above(inside: str) -> Iterator[str]:
    while inside:
        inside = parent_of(inside)
        yield inside


def _outermost(folders: Sequence[str]) -> list[str]:
    """A source reads its folder at any depth."""
    among = set(folders)
    return [inside for inside in dict.fromkeys(folders) if among.isdisjoint(_above(inside))]
