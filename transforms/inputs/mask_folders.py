"""Folders of masks that would pass for classes or for photos, and the commands that pair them with their images."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...common import storage
from ...common.errors import BadRow, Suggestion, UnclearInput
from ...common.text import printable, quoted
from ...records import splits
from ..core import names
from ..images.decode import opened
from . import pairs
from .candidate import Candidate
from .folder_layout import ImageSet
from .folder_tree import FolderTree

_NAMES_SAMPLED = 2000
_MOST_FOLDERS_COMPARED = 8
_CLASSES_EXAMINED = 3


class FolderPair(NamedTuple):
    images: str
    masks: str  # It is empty for a split that has images alone.
    split: str = ""


def check_for_mask_folders(tree: FolderTree, image_set: ImageSet, sets: Sequence[ImageSet]) -> None:
    if found := _pairs_in(tree, image_set.inside):
        suggestions = list(_suggestions_for_sets(tree, found, sets))
        if len(sets) == 1 and len({pair.images for pair in found}) > 1:
            suggestions = list(pairing_suggestions(tree, image_set.inside))
        raise UnclearInput(
            f"{_seems_to_hold(tree, found[0])}, and both would become classes.",
            [*suggestions, tree.root.insist_on_classes()],
        )


def check_for_masks_inside_classes(tree: FolderTree, image_set: ImageSet) -> None:
    if tree.root.options.join:
        return
    for folder in tree.image_folders(image_set.inside)[:_CLASSES_EXAMINED]:
        if found := _pairs_in(tree, f"{image_set.inside}{folder}/"):
            raise UnclearInput(
                f"{_seems_to_hold(tree, found[0])}, and they would be stored as photos.",
                [*_suggestions_inside_classes(tree, image_set, found[0]), tree.root.insist_on_classes()],
            )


def check_for_masks_among_inputs(inputs: Sequence[Candidate]) -> None:
    """For a command such as `build images masks`. Each input is a folder."""
    folders = [each for each in inputs if not (each.insists_on_images or each.insists_on_classes)]
    mask_folders = [each for each in folders if names.mentions_masks(names.base_name(each.path))]
    others = [each for each in folders if not names.mentions_masks(names.base_name(each.path))]
    for masks in mask_folders[:_MOST_FOLDERS_COMPARED]:
        tree, split = FolderTree(replace(masks, path=masks.folder or "/")), _likely_split(masks)
        beside = [each for each in others if each.folder == masks.folder and _likely_split(each) == split]
        for images in beside[:_MOST_FOLDERS_COMPARED]:
            if _holds_masks_of(tree, f"{names.base_name(masks.path)}/", f"{names.base_name(images.path)}/"):
                raise UnclearInput(
                    f"{printable(masks.name)} seems to hold the masks of {printable(images.name)}, and they would be "
                    "stored as photos.",
                    [_joining_an_input(masks, images, inputs), masks.insist_on_images("If they really are photos")],
                )


def _joining_an_input(masks: Candidate, images: Candidate, inputs: Sequence[Candidate]) -> Suggestion:
    split = images.stated_split or images.split
    join = f"{split}=mask={masks.name}" if split else f"mask={masks.name}"
    pairing = Suggestion("To pair images with masks", options={"join": [join]}, becomes_a_join=masks.name)
    if masks.name == masks.named_as:
        return pairing
    # A glob has found the masks, and gives way to its other matches.
    other_matches = [each.name for each in inputs if each.named_as == masks.named_as and each is not masks]
    return pairing._replace(replaces=masks.named_as, inputs=tuple(other_matches))


def _likely_split(folder: Candidate) -> str:
    return folder.stated_split or folder.split or splits.named_in(names.base_name(folder.path)) or "train"


def pairing_suggestions(tree: FolderTree, inside: str) -> Iterator[Suggestion]:
    """For folders that lie side by side, such as train, train_masks and test."""
    masks_of = {pair.images: pair.masks for pair in _pairs_in(tree, inside)}
    chosen = []
    for name in tree.image_folders(inside):
        folder, split = f"{inside}{name}/", splits.named_in(name) or ""
        if folder in masks_of or (split and folder not in masks_of.values()):
            chosen.append(FolderPair(folder, masks_of.get(folder, ""), split))
    if masks_of:
        yield _pairing(tree, "To pair images with masks", chosen)


def _seems_to_hold(tree: FolderTree, pair: FolderPair) -> str:
    return f"{printable(tree.name_of(pair.masks))} seems to hold the masks of {printable(tree.name_of(pair.images))}"


def _suggestions_for_sets(
    tree: FolderTree, found: Sequence[FolderPair], sets: Sequence[ImageSet]
) -> Iterator[Suggestion]:
    """One for each folder of masks, because only the user knows which holds the labels."""
    for mask_name in (names.base_name(pair.masks) for pair in found):
        chosen = []
        for each in sets:
            own = sorted(_pairs_in(tree, each.inside), key=lambda pair: names.base_name(pair.masks) != mask_name)
            # A test split may have images alone, in a folder of their own or not.
            chosen.append((own[0] if own else FolderPair(each.inside, ""))._replace(split=each.split))
        which = "masks" if len(found) == 1 else f"the masks in {quoted(mask_name)}"
        yield _pairing(tree, f"To pair images with {which}", chosen)


def _pairing(tree: FolderTree, purpose: str, folder_pairs: Sequence[FolderPair]) -> Suggestion:
    inputs, joins = [], []
    for images, masks, split in folder_pairs:
        prefix = f"{split}=" if split else ""
        image_input, mask_path = tree.name_of(images), tree.name_of(masks)
        if masks:
            globs = _globs(tree, images, masks)
            if globs and not globs.have_the_same_stem:
                image_input = f"{image_input}/**/{globs.image}"
                mask_path = f"{mask_path}/**/{globs.mask}"
            joins.append(f"{prefix}mask={mask_path}")
        inputs.append(prefix + image_input)
    return Suggestion(purpose, tree.root.name, tuple(inputs), {"join": joins})


def _suggestions_inside_classes(tree: FolderTree, image_set: ImageSet, pair: FolderPair) -> Iterator[Suggestion]:
    any_class = f"{tree.root.name.rstrip('/')}/{'**' if image_set.inside else '*'}"
    globs = _globs(tree, pair.images, pair.masks)
    if globs and globs.image_is_plain:
        masks = f"mask={any_class}/{names.base_name(pair.masks)}/{globs.mask}"
        yield Suggestion("To pair images with masks", options={"join": [masks]})
    only_images = f"{any_class}/{names.base_name(pair.images)}/*"
    yield Suggestion("To store only the images, without labels", tree.root.name, (only_images,))


def _pairs_in(tree: FolderTree, inside: str) -> list[FolderPair]:
    folders = tree.image_folders(inside)
    masks = [name for name in folders if names.mentions_masks(name)]
    others = [name for name in folders if name not in masks]
    containers = [name for name in others if names.like(names.IMAGE_FOLDER, name.lower())]
    found = []
    for mask_name in masks[:_MOST_FOLDERS_COMPARED]:
        mask_folder = f"{inside}{mask_name}/"
        # Beside folders of other names, `masks` may well be a class, so the files have to show that it is not.
        candidates = sorted(others, key=lambda name: not mask_name.startswith(name))
        paired = (name for name in candidates if _holds_masks_of(tree, mask_folder, f"{inside}{name}/"))
        image_name = next(paired, None) if len(others) <= _MOST_FOLDERS_COMPARED else None
        if containers and names.like(names.MASK_FOLDER, mask_name.lower()) and image_name not in containers:
            image_name = containers[0]
        if image_name:
            found.append(FolderPair(f"{inside}{image_name}/", mask_folder))
    return found


def _globs(tree: FolderTree, image_folder: str, mask_folder: str) -> pairs.Globs | None:
    first_images = tree.first_images(image_folder, 1)
    return (
        pairs.pairing_globs(first_images[0], tree.first_images(mask_folder, _NAMES_SAMPLED)) if first_images else None
    )


def _holds_masks_of(tree: FolderTree, mask_folder: str, image_folder: str) -> bool:
    if _globs(tree, image_folder, mask_folder) is None:
        return False
    (image,), (mask_path,) = tree.first_images(image_folder, 1), tree.first_images(mask_folder, 1)
    with suppress(BadRow, OSError), opened(storage.read(tree.path_of(mask_path), 0, 1 << 20)) as mask:
        other_format = mask_path.rpartition(".")[2].lower() != image.rpartition(".")[2].lower()
        return mask.format != "JPEG" and (other_format or mask.mode[0] in "1LPI")
    return False
