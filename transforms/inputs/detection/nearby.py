"""Finding the folders around an annotation, and the one among them that holds its images."""

from collections.abc import Sequence
from dataclasses import replace

from ....common import storage
from ....common.errors import ShardwrightError
from ....common.text import printable, some_of
from ....records import splits
from ...core import names
from ...core.files import Locator, extensions_in, first_existing
from ..candidate import Candidate
from ..folder_tree import FOLDERS_EXAMINED, FolderTree
from ..image_roots import stated_roots

_DEEPEST = 4
_MOST_FOLDERS = 100


def shallow_folders(tree: FolderTree, deepest: int = _DEEPEST) -> list[str]:
    """The first few levels, outermost first. Where a folder has many subfolders, those are classes or videos."""
    found = [""]
    for inside in found:
        subfolders = tree.listing(inside).folders
        if inside.count("/") < deepest and len(subfolders) <= FOLDERS_EXAMINED and len(found) < _MOST_FOLDERS:
            found += (f"{inside}{name}/" for name in subfolders)
    return found


def tree_at(candidate: Candidate, folder: str) -> FolderTree:
    return FolderTree(replace(candidate, name=storage.near(folder), path=folder, is_folder=True))


def image_folder_for(candidate: Candidate, folder: str, split: str, image_names: Sequence[str]) -> str | None:
    """The folder from which these names lead to files. `folder` holds the annotation, and is tried first."""
    if roots := stated_roots(candidate.options, candidate.stated_split or split or "train"):
        return roots[0]
    written = [name.replace("\\", "/") for name in image_names]

    def holds_them(root: str) -> bool:
        extensions = () if all(map(names.is_image, written)) else extensions_in(root)
        return bool(first_existing(written, Locator(root, candidate.options.strip_prefix, extensions)))

    if holds_them(folder):
        return folder
    for scope in _scopes(candidate, folder):
        tree = tree_at(candidate, scope)
        found = [inside for inside in shallow_folders(tree, 3) if holds_them(tree.path_of(inside))]
        if best := _likeliest(found, split):
            if len(best) > 1:
                raise ShardwrightError(
                    f"the images of {printable(candidate.name)} could be those in any of "
                    f"{some_of(map(tree.name_of, best))}. Say which with --image-root."
                )
            return tree.path_of(best[0])
    return None


def _scopes(candidate: Candidate, folder: str) -> list[str]:
    """The folder and those above it, as far as they are still part of the dataset."""
    scopes = [folder]
    while len(scopes) < 4:
        last = scopes[-1]
        name = names.base_name(last)
        is_inside_input = bool(candidate.found_in) and last.startswith(f"{candidate.found_in.rstrip('/')}/")
        is_part = names.mentions_masks(name) or splits.named_in(name) or name.lower() in ("xml", "xmls", "json")
        parent = last.rpartition("/")[0]
        if not (is_inside_input or is_part) or not parent or parent.endswith(":/"):
            break
        scopes.append(parent)
    return scopes


def _likeliest(folders: Sequence[str], split: str) -> list[str]:
    """Each split may number its images from 0, and a folder of masks has the images' stems too."""

    def likelihood(inside: str) -> tuple[bool, bool, bool, bool]:
        own_split, name = splits.named_in_folders(inside), names.base_name(inside).lower()
        is_same_split = bool(own_split and splits.find(own_split, [split]))
        return not names.mentions_masks(name), is_same_split, not own_split, names.like(names.IMAGE_FOLDER, name)

    best = max(map(likelihood, folders), default=None)
    return [inside for inside in folders if likelihood(inside) == best]
