"""Doubts that only several inputs, or several splits, together can raise."""

import shlex
from collections.abc import Sequence

from ....common import storage
from ....common.errors import ShardwrightError, Suggestion, UnclearInput
from ....common.messages import Message
from ....common.text import some_of
from ....records import splits
from ...core import names
from ...core.options import Options
from ...core.source import Source, SourceInfo, class_folders
from ..candidate import Candidate
from .glimpses import PHOTOS, glimpse
from .image_sets import AS_CLASSES, WITHOUT_LABELS
from .inventory import first_images

_NAMES_COMPARED = 100


def check_for_masks(folders: Sequence[Candidate], options: Options) -> None:
    """For a command such as `build images masks`."""
    if options.layout:
        return
    for masks in (each for each in folders if names.mentions_masks(names.base_name(each.path))):
        for images in folders:
            is_beside = images.folder == masks.folder and _likely_split(images) == _likely_split(masks)
            if is_beside and not names.mentions_masks(names.base_name(images.path)) and _holds_masks_of(masks, images):
                text = "{masks} seems to hold the masks of {images}, and they would be stored as photos."
                problem = Message.error("masks-in-folders", text, masks=masks.name, images=images.name)
                raise UnclearInput(
                    problem,
                    [
                        _joining(masks, images, folders),
                        Suggestion("If they really are photos", options={"layout": "images"}),
                    ],
                )


def _holds_masks_of(masks: Candidate, images: Candidate) -> bool:
    some_masks, some_images = (first_images(each.path, each.output, _NAMES_COMPARED) for each in (masks, images))
    have_same_names = not set(map(names.stem, some_masks)).isdisjoint(map(names.stem, some_images))
    kinds = {glimpse(storage.join(masks.path, name)).kind for name in some_masks[:3]}
    return bool(some_images) and PHOTOS not in kinds and (have_same_names or any(kinds))


def _joining(masks: Candidate, images: Candidate, folders: Sequence[Candidate]) -> Suggestion:
    split = images.stated_split or images.split
    join = f"{split}=mask={masks.name}" if split else f"mask={masks.name}"
    pairing = Suggestion("To pair images with masks", options={"join": [join]}, becomes_a_join=masks.name)
    if masks.name == masks.named_as:
        return pairing
    # A glob has found the masks, and gives way to its other matches.
    other_matches = [each.name for each in folders if each.named_as == masks.named_as and each is not masks]
    return pairing._replace(replaces=masks.named_as, inputs=tuple(other_matches))


def _likely_split(folder: Candidate) -> str:
    return folder.stated_split or folder.split or splits.named_in(names.base_name(folder.path)) or "train"


def check_splits_share_classes(sources: Sequence[Source], options: Options) -> None:
    """Folders that differ from split to split are more likely cities, patients or videos than classes."""
    guessed = [source for source in sources if source.info.has_class_folders and source.info.split]
    guessed = [source for source in guessed if not source.info.stored_columns]  # An export states its classes.
    if len(guessed) < 2 or options.layout or options.labels or options.map:
        return
    first, *others = sorted(guessed, key=lambda source: not source.info.split.startswith("train"))
    first_classes = class_folders(first)
    for other in others:
        classes = class_folders(other)
        if other.info.split != first.info.split and set(classes).isdisjoint(first_classes):
            problem = Message.error(
                "splits-share-no-class",
                "in {input}, the folders of {first} ({first_names}) and of {other} ({other_names}) would become "
                "classes, but they share none.",
                input=first.info.name,
                first=first.info.split,
                first_names=some_of(first_classes, 3),
                other=other.info.split,
                other_names=some_of(classes, 3),
            )
            raise UnclearInput(problem, [WITHOUT_LABELS, AS_CLASSES])


def check_splits_are_named(sources: Sequence[Source]) -> None:
    """Beside `train` and `val`, a file or a folder of another name is more likely a third split than more of train."""
    by_folder: dict[str, list[SourceInfo]] = {}
    for info in (source.info for source in sources):
        if not info.stored_columns and not any(names.like(names.SPLIT, name) for name in info.fields):
            by_folder.setdefault(storage.absolute(info.name).rpartition("/")[0], []).append(info)
    for beside in by_folder.values():
        training = [info.name for info in beside if splits.meaning(info.split) == "train"]
        unnamed = [info.name for info in beside if not info.split and info.name not in training]
        if training and unnamed:
            raise split_not_named(unnamed[0], training[0])


def split_not_named(unnamed: str, training: str) -> ShardwrightError:
    return ShardwrightError.of(
        "split-not-named",
        "{unnamed} names no split, and lies beside {training}, so it may be held out.",
        "Name each of them as an input, and write its split before this one, as in train={path} or test={path}.",
        unnamed=storage.near(unnamed),
        training=storage.near(training),
        path=shlex.quote(storage.near(unnamed)),
    )
