"""Whether a guessed folder layout makes sense. Where it may not, the error suggests commands that would."""

from collections.abc import Iterator, Sequence

from ...common.errors import Suggestion, UnclearInput
from ...common.text import printable, quoted, some_of
from ...records import splits
from ..core import names
from ..core.notes import Note
from . import pairs
from .folder_layout import ImageSet
from .folder_tree import FOLDERS_EXAMINED, FolderTree
from .mask_folders import check_for_mask_folders, check_for_masks_inside_classes

_NAMES_SAMPLED = 2000
_CLASSES_COMPARED = 3


def check_layout(tree: FolderTree, sets: Sequence[ImageSet]) -> None:
    root = tree.root
    for image_set in sets:
        if not root.insists_on_classes:
            check_for_mask_folders(tree, image_set, sets)
            _check_for_containers(tree, image_set)
            _check_for_deeper_splits(tree, image_set)
            check_for_masks_inside_classes(tree, image_set)
        if not root.insists_on_images and not root.options.join:
            _check_for_masks_among_images(tree, image_set)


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
            raise UnclearInput(
                f"{printable(tree.name_of(inside))} would become one class, but it has split folders "
                f"({some_of(found)}).",
                [*_read_deeper_splits(tree, image_set), tree.root.insist_on_classes()],
            )


def _read_deeper_splits(tree: FolderTree, image_set: ImageSet) -> Iterator[Suggestion]:
    folders = tree.image_folders(image_set.inside)
    inputs = tuple(
        f"{name.lower()}={tree.name_of(f'{image_set.inside}{folder}/{name}')}"
        for folder in folders[:FOLDERS_EXAMINED]
        for name in tree.listing(f"{image_set.inside}{folder}/").folders
        if name.lower() in splits.WELL_KNOWN
    )
    if len(folders) <= FOLDERS_EXAMINED:
        yield Suggestion(f"To read only the split folders of {some_of(folders)}", tree.root.name, inputs)


def layout_notes(tree: FolderTree, image_set: ImageSet) -> Iterator[Note]:
    """Where every class folder holds the same subfolders, those may be the real classes."""
    layouts = set()
    folders = tree.image_folders(image_set.inside)[:_CLASSES_COMPARED]
    for folder in folders:
        inside = f"{image_set.inside}{folder}/"
        while len(subfolders := tree.image_folders(inside)) == 1:
            inside += f"{subfolders[0]}/"
        layouts.add(tuple(name for name in subfolders if name.lower() not in splits.WELL_KNOWN))
    if len(folders) > 1 and len(layouts) == 1 and (shared := layouts.pop()) and not tree.root.options.join:
        topic = "layouts whose classes hold the same subfolders (if those are classes, name their parents as inputs)"
        yield Note(topic, some_of(shared, 3))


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
