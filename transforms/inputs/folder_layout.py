"""Finding a folder's splits, and going down through the folders that only wrap them or their classes."""

from typing import NamedTuple

from ...common.errors import Suggestion, UnclearInput, UsageError
from ...common.text import printable, some_of
from ...records import splits
from ..core import names
from .folder_tree import FolderTree


class ImageSet(NamedTuple):
    """A folder of images, or of class folders."""

    inside: str
    split: str
    outer: str  # The folder at which the search began. Any between it and `inside` only wrap.


def find_image_sets(tree: FolderTree) -> list[ImageSet]:
    root = tree.root
    if root.stated_split and root.insists_on_classes:
        return [ImageSet("", root.split, "")]
    top = top_folder(tree)
    split_by_folder = _split_folders(tree, top)
    if not split_by_folder:
        return [ImageSet(top, root.split, "")]
    if tree.images(top):
        raise UnclearInput(
            f"{printable(tree.name_of(top))} has images beside its split folders. Move them into a split.",
            [_one_by_one(tree, top, split_by_folder)],
        )
    # A split may hold just one of the classes that the others have, and that folder is then no wrapper.
    classes: set[str] = set()
    for folder in split_by_folder:
        subfolders = tree.image_folders(_unwrap(tree, f"{top}{folder}/", above_splits=False, classes=set()))
        if len(subfolders) > 1:
            classes.update(map(names.composed, subfolders))
    return [
        ImageSet(_unwrap(tree, f"{top}{folder}/", above_splits=False, classes=classes), split, f"{top}{folder}/")
        for folder, split in split_by_folder.items()
    ]


def top_folder(tree: FolderTree) -> str:
    """The folder that holds the splits, the classes or the images."""
    return _unwrap(tree, "", above_splits=True, classes=set())


def _unwrap(tree: FolderTree, start: str, above_splits: bool, classes: set[str]) -> str:
    """Goes down for as long as a folder holds nothing but one other folder of images."""
    inside = start
    only_containers = start  # It goes as far as the names alone say that the folders are not classes.
    while len(subfolders := tree.image_folders(inside)) == 1 and not tree.images(inside):
        (name,) = subfolders
        if above_splits and splits.named_in(name):
            return inside
        if names.composed(name) in classes:
            return inside
        repeats_parent = name == names.base_name(tree.path_of(inside)) and not above_splits
        is_container = repeats_parent or names.like(names.CONTAINER_FOLDER, name.lower()) or splits.named_in(name)
        if is_container and only_containers == inside and not tree.root.insists_on_classes:
            only_containers = f"{inside}{name}/"
        inside = f"{inside}{name}/"
    return inside if len(subfolders) > 1 else only_containers


def _split_folders(tree: FolderTree, top: str) -> dict[str, str]:
    """The split of each subfolder, if that is what they are. A class may be called `train` too."""
    root = tree.root
    folders = tree.listing(top).folders
    mentioned = {name: split for name in folders if (split := splits.named_in(name))}
    with_images = tree.image_folders(top)
    if len(set(mentioned.values())) < len(mentioned):
        # Labels may lie in folders of their own, as in train_images beside train_labels.
        mentioned = {name: split for name, split in mentioned.items() if name in with_images}
    if not mentioned:
        return {}
    others = [name for name in with_images if name not in mentioned]
    exact = {name: split for name, split in mentioned.items() if name.lower() in splits.WELL_KNOWN}
    have_subfolders = any(tree.image_folders(f"{top}{name}/") for name in exact)
    if not others and len(set(mentioned.values())) == len(mentioned):
        if not root.stated_split or len(mentioned) == 1:
            return mentioned
        if have_subfolders:
            raise UsageError(
                f"{printable(root.name)} has split folders of its own. Leave out {root.stated_split}=, or name one. "
                "If they are classes, add --column label=class."
            )
        return {}
    could_be_classes = len(exact) < 2 and not have_subfolders
    # Among many ordinary names, `bullet_train` and `test_tube` are classes.
    mostly_splits = len(set(mentioned.values())) > 1 and len(mentioned) > len(others)
    if root.stated_split or root.insists_on_classes or ((not exact or could_be_classes) and not mostly_splits):
        return {}
    if len(exact) < 2 and mostly_splits:
        raise UnclearInput(
            f"the folders in {printable(tree.name_of(top))} ({some_of(with_images)}) would become classes, and are "
            "named like splits.",
            [_one_by_one(tree, top, mentioned), tree.root.insist_on_classes()],
        )
    raise UnclearInput(
        f"{printable(tree.name_of(top))} has split folders ({some_of(exact)}) beside other folders of images "
        f"({some_of(name for name in with_images if name not in exact)}).",
        [_one_by_one(tree, top, exact), tree.root.insist_on_classes()],
    )


def _one_by_one(tree: FolderTree, top: str, split_by_folder: dict[str, str]) -> Suggestion:
    inputs = tuple(f"{split}={tree.name_of(top + folder)}" for folder, split in split_by_folder.items())
    return Suggestion("To read only the split folders", tree.root.name, inputs)
