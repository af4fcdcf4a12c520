"""Whether a guessed folder layout makes sense. Where it may not, the error suggests commands that would."""

from collections.abc import Sequence
from contextlib import suppress

from ...common import storage
from ...common.errors import BadRow, Suggestion, UnclearInput
from ...common.text import printable, quoted, some_of
from ...records import splits
from ..core import names
from ..images.decode import opened
from . import pairs
from .folder_layout import ImageSet
from .folder_tree import FOLDERS_EXAMINED, FolderTree

_NAMES_SAMPLED = 2000


def check_layout(tree: FolderTree, sets: Sequence[ImageSet]) -> None:
    root = tree.root
    for image_set in sets:
        if not root.insists_on_classes:
            _check_for_mask_folders(tree, image_set, sets)
            _check_for_containers(tree, image_set)
            _check_for_deeper_splits(tree, image_set)
        if not root.insists_on_images and not root.options.join:
            _check_for_masks_among_images(tree, image_set)


def _check_for_mask_folders(tree: FolderTree, image_set: ImageSet, sets: Sequence[ImageSet]) -> None:
    folders = _image_and_mask_folders(tree, image_set.inside)
    if folders is None:
        return
    inputs, joins = [], []
    for each in sets:
        # A test split may have images alone, in a folder of their own or not.
        images, masks = _image_and_mask_folders(tree, each.inside) or (each.inside, "")
        prefix = f"{each.split}=" if each.split else ""
        image_input, mask_path = tree.name_of(images), tree.name_of(masks)
        first_images = tree.first_images(images, 1)
        if masks and first_images:
            globs = pairs.pairing_globs(first_images[0], tree.first_images(masks, _NAMES_SAMPLED))
            if globs and not globs.have_the_same_stem:
                image_input = f"{image_input}/**/{globs.image}"
                mask_path = f"{mask_path}/**/{globs.mask}"
            joins.append(f"{prefix}mask={mask_path}")
        inputs.append(prefix + image_input)
    images, masks = folders
    raise UnclearInput(
        f"{printable(tree.name_of(masks))} seems to hold the masks of {printable(tree.name_of(images))}, "
        "and both would become classes.",
        [
            Suggestion("To pair images with masks", tree.root.name, tuple(inputs), {"join": joins}),
            tree.root.insist_on_classes(),
        ],
    )


def _image_and_mask_folders(tree: FolderTree, inside: str) -> tuple[str, str] | None:
    folders = tree.image_folders(inside)
    masks = [name for name in folders if names.like(names.MASK_FOLDER, name.lower())]
    others = [name for name in folders if name not in masks]
    if not masks or not others:
        return None
    mask_folder = f"{inside}{masks[0]}/"
    for name in others:
        if names.like(names.IMAGE_FOLDER, name.lower()):
            return f"{inside}{name}/", mask_folder
    # Beside a folder of any other name, `masks` may well be a class, so the files have to show that it is not.
    if len(others) == 1 and _holds_masks_of(tree, mask_folder, f"{inside}{others[0]}/"):
        return f"{inside}{others[0]}/", mask_folder
    return None


def _holds_masks_of(tree: FolderTree, mask_folder: str, image_folder: str) -> bool:
    (image,), masks = tree.first_images(image_folder, 1), tree.first_images(mask_folder, _NAMES_SAMPLED)
    if pairs.pairing_globs(image, masks) is None:
        return False
    with suppress(BadRow, OSError), opened(storage.read(tree.path_of(masks[0]), 0, 1 << 20)) as mask:
        other_format = masks[0].rpartition(".")[2].lower() != image.rpartition(".")[2].lower()
        return mask.format != "JPEG" and (other_format or mask.mode[0] in "1LPI")
    return False


def _check_for_containers(tree: FolderTree, image_set: ImageSet) -> None:
    """Folders such as images_part_1 and images_part_2 only hold the images, and say nothing of them."""
    folders = tree.image_folders(image_set.inside)
    containers = [name for name in folders if names.like(names.IMAGE_FOLDER, name.lower())]
    # Among several ordinary names, `images` may be a class.
    if not containers or len(folders) - len(containers) > 1:
        return
    everything = f"{tree.root.name.rstrip('/')}/**/*"
    suggestions = [Suggestion("To store the images without labels", tree.root.name, (everything,))]
    if len(containers) < len(folders):
        one_folder = tree.name_of(image_set.inside + containers[0])
        suggestions.insert(0, Suggestion(f"To read only {quoted(containers[0])}", tree.root.name, (one_folder,)))
    raise UnclearInput(
        f"the folders in {printable(tree.name_of(image_set.inside))} ({some_of(folders)}) would become classes, "
        "and are not named like classes.",
        [*suggestions, tree.root.insist_on_classes()],
    )


def _check_for_deeper_splits(tree: FolderTree, image_set: ImageSet) -> None:
    """CLASS/train and CLASS/test are read as such, but only if a class folder holds nothing else."""
    if image_set.split or tree.root.stated_split:
        return
    for folder in tree.image_folders(image_set.inside)[:FOLDERS_EXAMINED]:
        inside = f"{image_set.inside}{folder}/"
        found = [name for name in tree.listing(inside).folders if name.lower() in splits.WELL_KNOWN]
        if not found:
            continue
        has_more = tree.images(inside) or set(tree.image_folders(inside)) - set(found)
        is_alone = len(tree.image_folders(image_set.inside)) == 1
        if has_more or is_alone or any(len(tree.image_folders(f"{inside}{name}/")) > 1 for name in found):
            inputs = tuple(f"{name.lower()}={tree.name_of(inside + name)}" for name in found)
            raise UnclearInput(
                f"{printable(tree.name_of(inside))} would become one class, but it has split folders "
                f"({some_of(found)}).",
                [Suggestion("To read those splits", tree.root.name, inputs), tree.root.insist_on_classes()],
            )


def _check_for_masks_among_images(tree: FolderTree, image_set: ImageSet) -> None:
    files = [names.base_name(path) for path in tree.first_images(image_set.inside, _NAMES_SAMPLED)]
    masks = [name for name in files if pairs.is_named_like_a_mask(name)]
    images = [name for name in files if not pairs.is_named_like_a_mask(name)]
    globs = pairs.pairing_globs(images[0], masks) if images and len(masks) * 4 >= len(files) else None
    if globs is None:
        return
    # Class folders such as mask/mask_1.jpg and none/none_1.jpg are not pairs, because pairs share a folder.
    first_folder = tree.first_images(image_set.inside, 1)[0].rpartition("/")[0]
    beside = tree.images(f"{first_folder}/" if first_folder else "")
    if len({pairs.is_named_like_a_mask(name) for name in beside}) < 2:
        return
    anywhere = f"{tree.root.name.rstrip('/')}/**/"
    inputs = () if globs.image_is_plain else (anywhere + globs.image,)
    raise UnclearInput(
        f"files such as {printable(masks[0])} in {printable(tree.root.name)} seem to be masks, not photos.",
        [
            Suggestion("To pair images with masks", tree.root.name, inputs, {"join": [f"mask={anywhere}{globs.mask}"]}),
            tree.root.insist_on_images("To store every file as an image"),
        ],
    )
