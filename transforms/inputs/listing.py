"""Listing folders, without clutter and without what the build itself writes."""

from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import NamedTuple

from ...common import storage
from ...common.storage import patterns
from ...records.manifest import CATALOGUE, MANIFEST, is_dataset_file
from ..core import names
from ..core.notes import Note

PASSED_OVER = "files passed over, not being images"
_NAMES_GLANCED_AT = 20


class Listing(NamedTuple):
    files: list[str]
    folders: list[str]


def list_folder(folder: str, output: str) -> Listing:
    """The names directly inside a folder, in order."""
    folder = folder.rstrip("/") or "/"
    listing = Listing([], [])
    for name, is_folder in storage.entries(folder, names.IMAGE_EXTENSIONS):
        if names.is_clutter(name, is_folder):
            continue
        if is_folder and storage.join(folder, name) == output:
            continue
        if folder == output and (
            name in ("index", CATALOGUE) if is_folder else is_dataset_file(name) or name == MANIFEST
        ):
            continue
        (listing.folders if is_folder else listing.files).append(name)
    listing.files.sort()
    listing.folders.sort()
    return listing


def walk(
    root: str, inside: str, output: str, *, deep: bool = True, skipped: Collection[str] = ()
) -> Iterator[str | Note]:
    """The files under `root`/`inside`, relative to `root`. `inside` is empty, or ends in a slash."""
    waiting = [inside]
    while waiting:
        relative = waiting.pop()
        if relative in skipped:
            continue
        patterns.check_depth(root, relative)
        folder = storage.join(root, relative).rstrip("/") or "/"
        if relative and patterns.is_loop(folder):
            yield Note("links passed over, being loops", relative)
            continue
        listing = list_folder(folder, output)
        for name in listing.files:
            yield relative + name
        if deep:
            waiting += (f"{relative}{name}/" for name in reversed(listing.folders))


def is_visible_image(path: str) -> bool:
    return names.is_image(path) and path[path.rfind("/") + 1] != "."


def holds(root: str, inside: str, output: str, wanted: Callable[[str], bool] = is_visible_image) -> bool:
    folder = storage.join(root, inside).rstrip("/") or "/"
    if inside and patterns.is_loop(folder):
        return False
    # Nearly always one of the first few names answers, which spares listing and sorting them all.
    for name, is_folder in islice(storage.entries(folder, names.IMAGE_EXTENSIONS), _NAMES_GLANCED_AT):
        if not is_folder and is_visible_image(name) and wanted(inside + name):
            return True
    return any(isinstance(found, str) and wanted(found) for found in walk(root, inside, output))
