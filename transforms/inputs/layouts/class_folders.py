"""The layouts that names alone suggest: class folders, and images without labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ....common.errors import ShardwrightError, Suggestion, UnclearInput
from ....common.messages import Message
from ....common.text import quoted, some_of
from ....records import splits, versions
from ....records.columns.labels import ClassColumn
from ....records.columns.pictures import ImageColumn
from ....records.schema import Kind
from ...core import names
from ...core.notes import Note
from ...core.source import Source, SourceInfo
from ..folder_source import FolderSource, split_inside_class
from .data_files import has_only_stray_images
from .image_sets import AS_CLASSES, FROM_PATH, WITHOUT_LABELS, ImageSet, find_image_sets
from .inventory import Inventory, is_ordinary
from .reading import Evidence, Reading

_BY_INNERMOST_FOLDER = "{label}/*"
_PIECE_OF_A_COLUMN = re.compile(
    r"(x|y|data|images?|imgs?|labels?|targets?|masks?|features?|arr|part|chunk|shard|batch)?"
)
_WRAPPERS = Message.note("wrapping-folders", "folders that only wrap others, and are not classes")
_EMPTY = Message.note("empty-folders", "folders that hold no images, and are skipped")
_LIKE_SPLITS = Message.warning("classes-like-splits", "folders that are read as classes, and are named like splits")
_DEEPER = Message.note(
    "folders-in-classes",
    "classes that each hold several folders (if those are the classes, add {--from-path:{pattern}})",
    pattern=_BY_INNERMOST_FOLDER,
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
        for each in sets if not is_named else ():
            _check_for_containers(inventory, each)
            _check_for_deeper_splits(inventory, each)
            _check_for_initials(inventory, each)
        if not is_named:
            _check_for_loose_images(inventory, sets)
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
        notes += _notes_on_classes(inventory, inside)
        # A few images beside the class folders are passed over. More are rows, and are bad for want of a label.
        if not inventory.has_own_images(inside) and not root.options.may_be_unlabelled(image_set.split):
            skipped.add("")
    elif not (root.options.from_path or root.options.layout or root.options.join or root.options.map):
        notes += _notes_on_names(inventory.folders[inside].some_images)
    has_splits = finds_splits and not (image_set.split or root.stated_split)
    has_splits = has_splits and any(split_inside_class(each[len(inside) :]) for each in inventory.folders)
    split_of = split_inside_class if has_splits else None
    yield FolderSource(
        replace(_info(inventory, image_set, has_classes, notes), has_one_split=not has_splits),
        inside,
        root.output,
        inventory.is_image,
        split_of,
        frozenset(skipped),
    )


def _open_everything(inventory: Inventory) -> Iterator[Source]:
    root = inventory.root
    info = _info(inventory, ImageSet("", root.split, ""), False, ())
    yield FolderSource(info, "", root.output, inventory.is_image, splits.named_in_folders)


def _notes_on_classes(inventory: Inventory, inside: str) -> Iterator[Note]:
    classes = inventory.image_folders(inside)
    like_splits = {name: name.lower().replace(split, "") for name in classes if (split := splits.named_in(name))}
    rests = [rest for rest in like_splits.values() if rest]
    # Two differ only in their split, as box_train and box_test do, or all of them name one.
    if len(set(rests)) < len(rests) or len(rests) == len(classes) > 1:
        yield from (Note(_LIKE_SPLITS, name) for name in like_splits)
    inner = (_inner_folders(inventory, f"{inside}{name}/") for name in classes)
    if all(len(each) > 1 for each in inner):
        yield Note(_DEEPER, some_of(_inner_folders(inventory, f"{inside}{classes[0]}/"), 3))


def _notes_on_names(file_names: Sequence[str]) -> Iterator[Note]:
    """As in cat.1.jpg and dog.1.jpg."""
    matches = [match for name in file_names if (match := re.fullmatch(r"([^\W\d_]{2,})([._-])\d+(\.\w+)", name))]
    if len(matches) == len(file_names) and 1 < len({match[1] for match in matches}) < len(matches):
        text = "folders whose files' names may hold their classes (to read those, add {--from-path:{pattern}})"
        yield Note(
            Message.note("classes-in-names", text, pattern=f"{{label}}{matches[0][2]}*{matches[0][3]}"), file_names[0]
        )


def _inner_folders(inventory: Inventory, inside: str) -> list[str]:
    while len(subfolders := inventory.image_folders(inside)) == 1:
        inside += f"{subfolders[0]}/"
    return list(filter(is_ordinary, subfolders))


def _check_for_containers(inventory: Inventory, image_set: ImageSet) -> None:
    """Folders such as images_part_1 and images_part_2 only hold the images, and say nothing of them."""
    folders = inventory.image_folders(image_set.inside)
    containers = list(filter(names.is_image_folder, folders))
    # Among several ordinary names, `images` may be a class.
    if not containers or len(folders) - len(containers) > 1:
        return
    suggestions = [WITHOUT_LABELS, AS_CLASSES]
    if len(containers) < len(folders):
        one_folder = inventory.name_of(image_set.inside + containers[0])
        suggestions.insert(
            0, Suggestion(f"To read only {quoted(containers[0])}", inventory.root.named_as, (one_folder,))
        )
    text = "the folders in {folder} ({names}) would become classes, and are not named like classes."
    raise UnclearInput(
        Message.error("not-class-names", text, folder=inventory.name_of(image_set.inside), names=some_of(folders)),
        suggestions,
    )


def _check_for_deeper_splits(inventory: Inventory, image_set: ImageSet) -> None:
    """CLASS/train and CLASS/test are read as such, but only if a class folder holds nothing else."""
    if image_set.split or inventory.root.stated_split:
        return
    classes = [f"{image_set.inside}{name}/" for name in inventory.image_folders(image_set.inside)]
    found = {
        inside: [name for name in inventory.folders[inside].subfolders if name.lower() in splits.WELL_KNOWN]
        for inside in classes
    }
    for inside, own in found.items():
        has_more = inventory.has_own_images(inside) or set(inventory.image_folders(inside)) - set(own)
        if own and (
            has_more or len(classes) == 1 or any(inventory.image_folders(f"{inside}{name}/")[1:] for name in own)
        ):
            any_class = inventory.name_of(f"{image_set.inside}*")
            inputs = tuple(
                f"{name.lower()}={any_class}/{name}"
                for name in sorted({name for some in found.values() for name in some})
            )
            text = "{folder} would become one class, but it has split folders ({splits})"
            problem = Message.error(
                "splits-in-class",
                text,
                FROM_PATH,
                folder=inventory.name_of(inside),
                splits=some_of(own),
                example="{split}/{label}/*",
            )
            raise UnclearInput(
                problem, [Suggestion("To read only the split folders", inventory.root.named_as, inputs), AS_CLASSES]
            )


def _check_for_loose_images(inventory: Inventory, sets: Sequence[ImageSet]) -> None:
    """Where most images lie beside the subfolders, as they do beside `thumbnails`, those are hardly classes."""
    root, with_folders = inventory.root, [each.inside for each in sets if inventory.image_folders(each.inside)]
    are_loose = all(inventory.folders[inside].images * 2 >= inventory.images_under[inside] for inside in with_folders)
    if with_folders and are_loose and not (root.options.map or root.options.allow_unlabelled):
        folder, subfolders = inventory.name_of(with_folders[0]), some_of(inventory.image_folders(with_folders[0]))
        text = "the folders in {folder} ({names}) would become classes, but most of its images lie beside them."
        only_loose = Suggestion("To store only the images beside them", root.named_as, (f"{folder}/*",))
        problem = Message.error("images-beside-classes", text, folder=folder, names=subfolders)
        raise UnclearInput(problem, [WITHOUT_LABELS] if sets[1:] else [WITHOUT_LABELS, only_loose])


def _check_for_initials(inventory: Inventory, image_set: ImageSet) -> None:
    """In a/abbey and b/bakery, the outer folders are only an index."""
    folders = inventory.image_folders(image_set.inside)
    for name in folders:
        inner = inventory.image_folders(f"{image_set.inside}{name}/")
        if (
            not inner
            or not all(re.match(rf"{re.escape(name)}[a-z_]{{2}}", each, re.IGNORECASE) for each in inner)
            or name[1:]
        ):
            return
    if folders:
        text = "the folders in {folder} ({names}) would become classes, and are only the initials of those inside them"
        problem = Message.error(
            "initials",
            text,
            FROM_PATH,
            folder=inventory.name_of(image_set.inside),
            names=some_of(folders),
            example=_BY_INNERMOST_FOLDER,
        )
        innermost = [
            names.base_name(inside)
            for inside, folder in inventory.folders.items()
            if folder.images and inside.startswith(image_set.inside)
        ]
        by_folder = Suggestion(
            "To take each image's own folder as its class", options={"from_path": _BY_INNERMOST_FOLDER}
        )
        # Where two classes end in a folder of one name, such as `outdoor`, that pattern would merge them.
        raise UnclearInput(problem, [by_folder, AS_CLASSES] if len(set(innermost)) == len(innermost) else [AS_CLASSES])
