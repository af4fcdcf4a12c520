"""Listing folders, without clutter and without what the build itself writes."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from ...common import storage
from ...common.storage import patterns
from ...records.manifest import CATALOGUE, MANIFEST, is_dataset_file
from ..core import names
from ..core.notes import Note

PASSED_OVER = "files passed over, not being images"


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
    return any(isinstance(found, str) and wanted(found) for found in walk(root, inside, output))
