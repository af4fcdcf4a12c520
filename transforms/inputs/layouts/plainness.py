"""Whether a tree of images is plain enough to be read without a flag: one kind of image, all at one level."""

from collections.abc import Iterator, Sequence

from ....common import storage
from ....common.storage import patterns
from ....common.text import some_of
from ....records import splits
from ...core import names
from .description import Description, are_takes, is_holder
from .image_sets import ImageSet
from .inventory import Inventory
from .reading import Evidence, NotPlain, Reading

_STRAY_SHARE = 0.05


def kind_readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    """This only stops a build, because only the user knows what each kind of file is for."""
    root = inventory.root
    is_joined = any(
        f"{path}/".startswith(f"{root.path}/") and (storage.is_folder(path) or patterns.is_pattern(path))
        for path in root.joined
    )
    if not is_joined and Description(inventory).has_several_kinds:
        text = "{input} holds several kinds of image, so it is unclear which files make one record."
        doubt = NotPlain.of("several-kinds", text, input=root.name)
        yield Reading("kinds", Evidence.RESEMBLING, "images", ("",), doubt=doubt)


def doubt_about_classes(inventory: Inventory, sets: Sequence[ImageSet]) -> NotPlain | None:
    name, options = inventory.root.name, inventory.root.options
    with_folders = [each for each in sets if inventory.image_folders(each.inside)]
    for each in with_folders:
        folders = inventory.image_folders(each.inside)
        holders = list(filter(is_holder, folders))
        # Among several ordinary names, `images` may be a class.
        if holders and len(folders) - len(holders) <= 1:
            text = "{input} has folders that are not named like classes ({names})."
            return NotPlain.of("not-class-names", text, input=name, names=some_of(folders))
        if _are_sources(inventory, each.inside, folders):
            text = "{input} has folders that seem to hold one scene or clip each ({names}), and may not be classes."
            return NotPlain.of("folders-of-scenes", text, input=name, names=some_of(folders))
        has_splits = not (each.split or inventory.root.stated_split) and len(folders) > 1
        deeper = sum(_deeper_images(inventory, f"{each.inside}{folder}/", has_splits) for folder in folders)
        if deeper > _STRAY_SHARE * inventory.images_under[each.inside]:
            text = "{input} has folders inside its folders ({names}), and either level may hold the classes."
            return NotPlain.of("several-levels", text, input=name, names=some_of(folders))
    are_loose = all(
        inventory.folders[each.inside].images * 2 >= inventory.images_under[each.inside] for each in with_folders
    )
    if with_folders and are_loose and not (options.map or options.allow_unlabelled):
        text = "{input} has most of its images beside its folders ({names}), which may therefore not be classes."
        folders = inventory.image_folders(with_folders[0].inside)
        return NotPlain.of("images-beside-classes", text, input=name, names=some_of(folders))
    return None


def _are_sources(inventory: Inventory, inside: str, folders: Sequence[str]) -> bool:
    """Whether each folder is one take, scene or clip. Such folders often have a file of one name each."""
    if len(folders) < 2:
        return False
    some = [f"{inside}{name}/" for name in folders[:: len(folders) // 4 + 1]]
    side_files = (
        filter(names.may_hold_annotations, inventory.for_many_images(each, inventory.others_in(each))) for each in some
    )
    in_each = set.intersection(*({names.base_name(path) for path in own} for own in side_files))
    if are_takes(folders) or in_each:
        return True
    return Description(inventory).hold_one_scene_each(some)


def _deeper_images(inventory: Inventory, inside: str, may_have_splits: bool) -> int:
    """The images of a class that lie below its own level. A lone wrapper is no level, and nor are its split folders."""
    subfolders = inventory.image_folders(inside)
    if inventory.folders[inside].images > _STRAY_SHARE * inventory.images_under[inside]:
        return inventory.images_under[inside] - inventory.folders[inside].images
    if may_have_splits and all(name.lower() in splits.WELL_KNOWN for name in subfolders):
        return sum(_deeper_images(inventory, f"{inside}{name}/", False) for name in subfolders)
    is_wrapper = len(subfolders) == 1 and (
        names.like(names.CONTAINER_FOLDER, subfolders[0].lower()) or subfolders[0] == names.base_name(inside)
    )
    return (
        _deeper_images(inventory, f"{inside}{subfolders[0]}/", False) if is_wrapper else inventory.images_under[inside]
    )
