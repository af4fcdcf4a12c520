"""Masks that would pass for classes or for photos, and the commands that pair them with their images."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ....common import storage
from ....common.errors import BadRow, Suggestion, UnclearInput
from ....common.messages import Message
from ....common.storage import patterns
from ....common.text import quoted
from ....records import splits
from ...core import names
from ...images import jpeg, scenes
from .image_sets import AS_CLASSES
from .inventory import Inventory, first_images, parent_of
from .mask_names import Globs, is_named_like_a_mask, pairing_globs
from .reading import Evidence, Reading

_NAMES_SAMPLED = 2000
_MOST_FOLDERS_BESIDE = 8  # Among more folders of ordinary names than this, `masks` is a class.
_HEADER_BYTES = 16_000_000  # A TIFF may keep its header at its end.
_PAIRING = "To pair images with masks"


class _Pair(NamedTuple):
    images: str
    masks: str  # It is empty for a split that has images alone.


def readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    """Masks only stop a build, because only the user knows which files are masks and what their values mean."""
    root = inventory.root
    if any(
        f"{path}/".startswith(f"{root.path}/") and (storage.is_folder(path) or patterns.is_pattern(path))
        for path in root.joined
    ):
        return  # The user has said which of its files go with the images.
    if doubt := _in_folders(inventory) or _beside_images(inventory):
        yield Reading("masks", Evidence.RESEMBLING, "images", ("",), doubt=doubt)


def globs_between(image_folder: str, mask_folder: str, output: str) -> Globs | None:
    first = first_images(image_folder, output, 1)
    return pairing_globs(first[0], first_images(mask_folder, output, _NAMES_SAMPLED)) if first else None


def holds_masks_of(mask_folder: str, image_folder: str, output: str) -> bool:
    if globs_between(image_folder, mask_folder, output) is None:
        return False
    (image,), (mask_name,) = first_images(image_folder, output, 1), first_images(mask_folder, output, 1)
    with suppress(BadRow, OSError):
        mask = storage.read(storage.join(mask_folder, mask_name), 0, _HEADER_BYTES)
        mode = scenes.mode_of(mask)
        other_format = mask_name.rpartition(".")[2].lower() != image.rpartition(".")[2].lower()
        return not mask.startswith(jpeg.MAGIC) and (other_format or mode[0] in "1LPI")
    return False


def _pairs(inventory: Inventory) -> Iterator[_Pair]:
    verdicts: dict[tuple[str, tuple[str, ...]], str | None] = {}  # Folders with the same subfolders are judged once.
    for inside in inventory.folders:
        folders = inventory.image_folders(inside)
        mask_names = list(filter(names.mentions_masks, folders))
        others = tuple(name for name in folders if name not in mask_names) if mask_names else ()
        for mask_name in mask_names:
            if (mask_name, others) not in verdicts:
                verdicts[mask_name, others] = _images_of(inventory, inside, mask_name, others)
            if image_name := verdicts[mask_name, others]:
                images, masks = f"{inside}{image_name}/", f"{inside}{mask_name}/"
                # A folder of masks may hold one for each kind, as in ManualMask/leftMask.
                kinds = set(inventory.image_folders(masks)).difference(inventory.image_folders(images))
                has_kinds = len(kinds) > 1 and all(map(names.mentions_masks, kinds))
                yield from (
                    (_Pair(images, f"{masks}{kind}/") for kind in sorted(kinds))
                    if has_kinds
                    else [_Pair(images, masks)]
                )


def _images_of(inventory: Inventory, inside: str, mask_name: str, others: Sequence[str]) -> str | None:
    containers = list(filter(names.is_image_folder, others))
    candidates = others if len(others) <= _MOST_FOLDERS_BESIDE else containers
    split = splits.named_in(mask_name)
    in_order = sorted(candidates, key=lambda name: (not mask_name.startswith(name), splits.named_in(name) != split))
    path, output = inventory.path_of, inventory.root.output
    paired = next(
        (name for name in in_order if holds_masks_of(path(inside + mask_name), path(inside + name), output)), None
    )
    # Beside folders of other names, `masks` may well be a class, so there the files have to show that it is not.
    if containers and names.is_mask_folder(mask_name) and paired not in containers:
        return next(name for name in in_order if name in containers)
    return paired


def _in_folders(inventory: Inventory) -> UnclearInput | None:
    pairs = list(_pairs(inventory))
    if not pairs:
        return None
    suggestions = []
    choices = [names.base_name(pair.masks) for pair in pairs if pair.images == pairs[0].images]
    for choice in choices:
        masks_of = {
            pair.images: pair.masks for pair in sorted(pairs, key=lambda pair: names.base_name(pair.masks) == choice)
        }
        chosen = [*map(_Pair._make, masks_of.items()), *_splits_without_masks(inventory, pairs)]
        purpose = f"To pair images with the masks in {quoted(choice)}" if choices[1:] else _PAIRING
        inputs, joins = _command(inventory, chosen)
        if len({parent_of(pair.images) for pair in pairs}) > len(
            {splits.named_in_folders(pair.images) for pair in pairs}
        ):
            by_folder = {"join": joins, "from_path": f"{{label}}/{names.base_name(pairs[0].images)}/*"}
            suggestions.append(
                Suggestion(
                    f"{purpose}, with the folders above them as classes", inventory.root.named_as, inputs, by_folder
                )
            )
        suggestions.append(Suggestion(purpose, inventory.root.named_as, inputs, {"join": joins}))
    text = "{masks} seems to hold the masks of {images}, and they would be stored as photos."
    problem = Message.error(
        "masks-in-folders", text, masks=inventory.name_of(pairs[0].masks), images=inventory.name_of(pairs[0].images)
    )
    return UnclearInput(problem, [*suggestions, AS_CLASSES])


def _splits_without_masks(inventory: Inventory, pairs: Sequence[_Pair]) -> Iterator[_Pair]:
    paired = {folder for pair in pairs for folder in pair}
    for inside, images in inventory.images_under.items():
        is_split = splits.named_in(names.base_name(inside)) and not splits.named_in_folders(parent_of(inside))
        if images and is_split and not any(each.startswith(inside) or inside.startswith(each) for each in paired):
            yield _Pair(inside, "")


def _command(inventory: Inventory, pairs: Sequence[_Pair]) -> tuple[tuple[str, ...], list[str]]:
    """The inputs and the joins. Where a split has several such folders, one glob stands for them."""
    by_split: dict[str, list[_Pair]] = {}
    for pair in pairs:
        by_split.setdefault(splits.named_in_folders(pair.images), []).append(pair)
    inputs, joins = [], []
    for split, own in by_split.items():
        prefix, first = f"{split}=" if split else "", own[0]
        images, masks = (inventory.name_of(_glob_of(folders)) for folders in zip(*own, strict=True))
        path = inventory.path_of
        globs = globs_between(path(first.images), path(first.masks), inventory.root.output) if first.masks else None
        if globs and (own[1:] or not globs.have_the_same_stem):
            images, masks = f"{images}/**/{globs.image}", f"{masks}/**/{globs.mask}"
        elif own[1:] or (not first.masks and inventory.image_folders(first.images)):
            images, masks = f"{images}/**/*", f"{masks}/**/*"
        inputs.append(prefix + images)
        if first.masks:
            joins.append(f"{prefix}mask={masks}")
    return tuple(inputs), joins


def _glob_of(folders: Sequence[str]) -> str:
    all_steps = zip(*(folder.split("/") for folder in folders), strict=False)
    return "/".join(steps[0] if len(set(steps)) == 1 else "*" for steps in all_steps)


def _beside_images(inventory: Inventory) -> UnclearInput | None:
    """Class folders such as mask/mask_1.jpg and none/none_1.jpg are not pairs, because pairs share a folder."""
    for inside, folder in inventory.folders.items():
        if len(set(map(is_named_like_a_mask, folder.some_images))) < 2:
            continue
        files = inventory.images(inside)
        masks = list(filter(is_named_like_a_mask, files))
        images = (name for name in files[:_NAMES_SAMPLED] if not is_named_like_a_mask(name))
        first = next(images, "")
        if first and len(masks) * 4 >= len(files) and (globs := pairing_globs(first, masks[:_NAMES_SAMPLED])):
            anywhere = inventory.name_of("**")
            inputs = () if globs.image_is_plain else (f"{anywhere}/{globs.image}",)
            text = "files such as {mask} in {input} seem to be masks, not photos."
            return UnclearInput(
                Message.error("masks-beside-images", text, mask=masks[0], input=inventory.root.name),
                [
                    Suggestion(_PAIRING, inventory.root.named_as, inputs, {"join": [f"mask={anywhere}/{globs.mask}"]}),
                    Suggestion("To store every file as an image", options={"layout": "images"}),
                ],
            )
    return None
