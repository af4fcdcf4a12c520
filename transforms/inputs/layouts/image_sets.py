"""Finding a folder's splits, and going down through the folders that only wrap them or their classes."""

from collections.abc import Set
from typing import NamedTuple

from ....common.errors import Suggestion, UsageError
from ....common.text import some_of
from ....records import splits
from ...core import names
from .inventory import Inventory
from .reading import NotPlain

AS_CLASSES = Suggestion("If they really are classes", options={"layout": "classes"})
WITHOUT_LABELS = Suggestion("To store the images without labels", options={"layout": "images"})
_ONE_BY_ONE = "If they are splits, give the folders as the inputs, as in train={example} test={example}."


class ImageSet(NamedTuple):
    """A folder of images, or of class folders."""

    inside: str
    split: str
    outer: str  # The folder at which the search began. Any between it and `inside` only wrap.


def find_image_sets(inventory: Inventory, are_classes: bool = False) -> list[ImageSet]:
    """`are_classes` says that the user insists on class folders, whatever their names."""
    root = inventory.root
    if root.stated_split and are_classes:
        return [ImageSet("", root.split, "")]
    top = _unwrap(inventory, "", are_classes, above_splits=True)
    split_by_folder = _split_folders(inventory, top, are_classes)
    if not split_by_folder:
        return [ImageSet(top, root.split, "")]
    if inventory.has_own_images(top):
        text = "{folder} has images beside its split folders."
        raise NotPlain.of("images-beside-splits", text, "Move them into a split.", folder=inventory.name_of(top))
    # A split may hold just one of the classes that the others have, and that folder is then no wrapper.
    classes: set[str] = set()
    for name in split_by_folder:
        subfolders = inventory.image_folders(_unwrap(inventory, f"{top}{name}/", are_classes))
        if len(subfolders) > 1:
            classes.update(map(names.composed, subfolders))
    return [
        ImageSet(_unwrap(inventory, f"{top}{name}/", are_classes, classes=classes), split, f"{top}{name}/")
        for name, split in split_by_folder.items()
    ]


def _unwrap(
    inventory: Inventory, inside: str, are_classes: bool, above_splits: bool = False, classes: Set[str] = frozenset()
) -> str:
    """Goes down for as long as a folder holds nothing but one other folder of images."""
    container = inside  # The deepest folder that is reached through names such as `images` or `data` alone.
    while len(subfolders := inventory.image_folders(inside)) == 1 and not inventory.has_own_images(inside):
        (name,) = subfolders
        if (above_splits and splits.named_in(name)) or names.composed(name) in classes:
            return inside
        is_container = names.like(names.CONTAINER_FOLDER, name.lower()) or splits.named_in(name)
        if is_container and container == inside and not are_classes:
            container = f"{inside}{name}/"
        inside = f"{inside}{name}/"
    return inside if len(subfolders) > 1 else container


def _split_folders(inventory: Inventory, top: str, are_classes: bool) -> dict[str, str]:
    """The split of each subfolder, if that is what they are. A class may be called `train` too."""
    root, with_images = inventory.root, inventory.image_folders(top)
    mentioned = {name: split for name in inventory.folders[top].subfolders if (split := splits.named_in(name))}
    if len(set(mentioned.values())) < len(mentioned):
        # Labels may lie in folders of their own, as in train_images beside train_labels.
        mentioned = {name: mentioned[name] for name in with_images if name in mentioned}
    if not mentioned:
        return {}
    others = [name for name in with_images if name not in mentioned]
    exact = {name: split for name, split in mentioned.items() if name.lower() in splits.WELL_KNOWN}
    have_subfolders = any(inventory.image_folders(f"{top}{name}/") for name in exact)
    are_all_splits = not others and len(set(mentioned.values())) == len(mentioned)

    if are_all_splits and (not root.stated_split or len(mentioned) < 2):  # train/ test/
        return mentioned
    if are_all_splits and have_subfolders:  # train=DIR, where DIR has train/cat/ test/cat/
        raise UsageError.of(
            "splits-inside-split",
            "{input} has split folders of its own",
            "Leave out {split}=, or name one. If they are classes, add {--layout:classes}.",
            input=root.name,
            split=root.stated_split,
        )
    if root.stated_split or are_classes:
        return {}
    folder = inventory.name_of(top)
    if len(exact) > 1 or have_subfolders:  # train/ test/ extra/
        text = "{folder} has split folders ({splits}) beside other folders of images ({others})."
        beside = some_of(name for name in with_images if name not in exact)
        facts = {"folder": folder, "splits": some_of(exact), "others": beside, "example": f"{folder}/FOLDER"}
        raise NotPlain.of("splits-beside-others", text, _ONE_BY_ONE, **facts)
    like_classes = [name for name in others if not any(map(names.mentions_masks, name.split("_")))]
    if len(set(mentioned.values())) > 1 and len(mentioned) > len(like_classes):  # box_train/ box_test/ query/
        text = "the folders in {folder} ({names}) would become classes, and are named like splits."
        facts = {"folder": folder, "names": some_of(with_images), "example": f"{folder}/FOLDER"}
        raise NotPlain.of("classes-like-splits", text, _ONE_BY_ONE, **facts)
    return {}  # bullet_train/ test_tube/ cat/ dog/
