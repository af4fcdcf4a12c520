"""The layouts that names alone suggest: class folders, and images without labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ....common.errors import ShardwrightError, UnclearInput
from ....common.messages import Message
from ....records import splits, versions
from ....records.columns.labels import ClassColumn
from ....records.columns.pictures import ImageColumn
from ....records.schema import Kind
from ...core import names
from ...core.notes import Note
from ...core.options import ALLOW_UNLABELLED
from ...core.source import Source, SourceInfo
from ..folder_source import FolderSource, split_inside_class
from .data_files import has_only_stray_images
from .image_sets import AS_CLASSES, ImageSet, find_image_sets
from .inventory import Inventory, is_ordinary
from .plainness import doubt_about_classes
from .reading import Evidence, Reading

_PIECE_OF_A_COLUMN = re.compile(
    r"(x|y|data|images?|imgs?|labels?|targets?|masks?|features?|arr|part|chunk|shard|batch)?"
)
_NO_LABEL = re.compile(r"no[_ -]?labels?|un[_-]?label(l?ed)?", re.IGNORECASE)
_WRAPPERS = Message.note(
    "wrapping-folders",
    "{count:folder only wraps|folders only wrap} others, and {count:is|are} not read as a class",
    "if that is wrong, add {--layout:classes}",
)
_EMPTY = Message.note(
    "empty-folders",
    "{count:folder holds|folders hold} no images, and {count:is|are} skipped",
    "to give such a class an id, list all classes with {--labels}",
)


def class_readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    evidence = Evidence.NAMED
    if arrays := _as_arrays(inventory):
        inventory = arrays
        stems = {
            re.sub(r"[\W\d_]", "", names.stem(name).lower())
            for each in arrays.folders.values()
            for name in each.some_images
        }
        ordinary = {
            re.sub(r"\d", "", names.base_name(inside))
            for inside in arrays.folders
            if is_ordinary(names.base_name(inside))
        }
        if not is_named and all(stem and _PIECE_OF_A_COLUMN.fullmatch(stem) for stem in stems):
            evidence = Evidence.PRESENT if len(ordinary) > 1 else Evidence.LAST_RESORT  # As in run1/x.npy run2/x.npy
    try:
        sets = find_image_sets(inventory, is_named) if inventory.images_under[""] else []
        if not is_named and (doubt := doubt_about_classes(inventory, sets)):
            raise doubt
    except ShardwrightError as error:
        if not arrays:
            yield Reading("classes", evidence, "images", ("",), doubt=error)
        return
    fewest = 1 if is_named or sets[1:] or (not arrays and _wants_a_lone_class(inventory)) else 2
    if any(len(inventory.image_folders(each.inside)) >= fewest for each in sets):
        for each in sets:
            has_classes = bool(inventory.image_folders(each.inside))
            open_set = partial(_open, inventory, each, has_classes, finds_splits=not is_named)
            # A split without classes, such as test, is part of this reading unless it has a table of its own.
            yield Reading("classes", evidence, "images", (each.outer,), open_set)


def image_readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    if is_named and not inventory.images_under[""]:
        inventory = _as_arrays(inventory) or inventory
    if not inventory.images_under[""]:
        return
    try:
        sets = find_image_sets(inventory)
    except ShardwrightError:
        yield Reading("images", Evidence.PRESENT, "images", ("",), partial(_open_everything, inventory))
        return
    if is_named and len(sets) == 1 and not sets[0].outer:
        sets = [sets[0]._replace(inside="")]  # The user asks for every image, and that includes any strays.
    for each in sets:
        yield Reading("images", Evidence.PRESENT, "images", (each.outer,), partial(_open, inventory, each, False, True))


def _as_arrays(inventory: Inventory) -> Inventory | None:
    """The same folder with .npy files in the place of images, if it holds those instead."""
    if has_only_stray_images(inventory) and any(inside for inside, _ in inventory.others((".npy",))):
        return Inventory(inventory.root, is_image=names.is_array_file)
    return None


def _wants_a_lone_class(inventory: Inventory) -> bool:
    """One folder of images, as in UTKFace/, is a class only where others are known from elsewhere."""
    root = inventory.root
    if root.has_other_inputs or root.options.labels:
        return True
    old = versions.find_manifest(root.output) if root.options.update else None
    return old is not None and any(column.name == "label" for column in old.schema)


def _info(inventory: Inventory, image_set: ImageSet, has_classes: bool, notes: Sequence[Note]) -> SourceInfo:
    root, are_arrays = inventory.root, inventory.is_image is names.is_array_file
    kinds = {} if are_arrays else {"image": Kind(ImageColumn)}
    fields = ("array",) if are_arrays else ("image",)
    info = SourceInfo(
        root.name,
        root.path,
        fields,
        image_set.split,
        is_listing=True,
        kinds=kinds,
        notes=tuple(notes),
        images_in=inventory.path_of(image_set.inside),
    )
    if has_classes:
        return replace(
            info,
            fields=(*fields, "label"),
            kinds={**kinds, "label": Kind(ClassColumn)},
            has_class_folders=True,
            layout="class folders",
        )
    return replace(info, layout="plain images")


def _open(inventory: Inventory, image_set: ImageSet, has_classes: bool, finds_splits: bool) -> Iterator[Source]:
    root, inside = inventory.root, image_set.inside
    notes = [Note(_WRAPPERS, inside.rstrip("/"))] if inside != image_set.outer else []
    skipped: set[str] = set()
    if has_classes:
        skipped = set(inventory.folders[inside].subfolders).difference(inventory.image_folders(inside))
        notes += (Note(_EMPTY, f"{inside}{name}/") for name in sorted(skipped))
        # A few images beside the class folders are passed over. More are rows, and are bad for want of a label.
        if not inventory.has_own_images(inside) and not root.options.may_be_unlabelled(image_set.split):
            skipped.add("")
    elif not (root.options.from_path or root.options.layout or root.options.join or root.options.map):
        notes += _notes_on_names(inventory.folders[inside].some_images)
    has_splits = finds_splits and not (image_set.split or root.stated_split)
    has_splits = has_splits and any(split_inside_class(each[len(inside) :]) for each in inventory.folders)
    split_of = split_inside_class if has_splits else None
    unlabelled = sorted(filter(_NO_LABEL.fullmatch, inventory.image_folders(inside))) if finds_splits else []
    if has_classes and unlabelled and not root.options.may_be_unlabelled(image_set.split):
        text = "the images in {folder} seem to have no class."
        problem = Message.error("folder-without-class", text, folder=inventory.name_of(inside + unlabelled[0]))
        raise UnclearInput(problem, [ALLOW_UNLABELLED, AS_CLASSES._replace(purpose="If that folder is a class")])
    yield FolderSource(
        replace(_info(inventory, image_set, has_classes, notes), has_one_split=not has_splits),
        inside,
        root.output,
        inventory.is_image,
        split_of,
        frozenset(skipped),
        frozenset(unlabelled),
    )


def _open_everything(inventory: Inventory) -> Iterator[Source]:
    root = inventory.root
    info = _info(inventory, ImageSet("", root.split, ""), False, ())
    yield FolderSource(info, "", root.output, inventory.is_image, splits.named_in_folders)


def _notes_on_names(file_names: Sequence[str]) -> Iterator[Note]:
    """As in cat.1.jpg and dog.1.jpg."""
    matches = [match for name in file_names if (match := re.fullmatch(r"([^\W\d_]{2,})([._-])\d+(\.\w+)", name))]
    if len(matches) == len(file_names) and 1 < len({match[1] for match in matches}) < len(matches):
        yield Note(
            Message.note(
                "classes-in-names",
                "{count:folder has|folders have} files whose names may hold their classes",
                "to read those, add {--from-path:{pattern}}",
                pattern=f"{{label}}{matches[0][2]}*{matches[0][3]}",
            ),
            file_names[0],
        )
