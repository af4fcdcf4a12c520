"""Listing folders, without clutter and without what the build itself writes."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from ...common import storage
from ...common.messages import Message
from ...common.storage import patterns
from ...records.manifest import CATALOGUE, MANIFEST, is_dataset_file
from ..core import names
from ..core.notes import Note

_LOOPS = Message.note(
    "link-loops", "{count:link leads|links lead} in a circle, and {count:is|are} skipped", "nothing needs to be done"
)
_NAMES_GLANCED_AT = 20
_LISTED_AT_ONCE = 32


class Listing(NamedTuple):
    files: list[str]
    folders: list[str]


def list_folder(folder: str, output: str, in_order: bool = True) -> Listing:
    """The names directly inside a folder."""
    folder = folder.rstrip("/") or "/"
    files: list[str] = []
    folders: list[str] = []
    for name, is_folder in storage.entries(folder, names.IMAGE_EXTENSIONS):
        if not is_folder:
            files.append(name)
        elif not names.is_clutter(name, is_folder) and storage.join(folder, name) != output:
            folders.append(name)
    files = names.without_clutter(files)
    if folder == output:
        files = [name for name in files if not is_dataset_file(name) and name != MANIFEST]
        folders = [name for name in folders if name not in ("index", CATALOGUE)]
    return Listing(sorted(files) if in_order else files, sorted(folders))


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
            yield Note(_LOOPS, relative)
            continue
        listing = list_folder(folder, output)
        for name in listing.files:
            yield relative + name
        if deep:
            waiting += (f"{relative}{name}/" for name in reversed(listing.folders))


def holds(root: str, inside: str, output: str, wanted: Callable[[str], bool] = names.is_visible_image) -> bool:
    folder = storage.join(root, inside).rstrip("/") or "/"
    if inside and patterns.is_loop(folder):
        return False
    # Nearly always one of the first few names answers, which spares listing and sorting them all.
    for name, is_folder in islice(storage.entries(folder, names.IMAGE_EXTENSIONS), _NAMES_GLANCED_AT):
        if not is_folder and names.is_visible_image(name) and wanted(inside + name):
            return True
    return any(isinstance(found, str) and wanted(found) for found in walk(root, inside, output))


def all_folders(
    root: str, output: str, deepest: int | None = None, in_order: bool = True
) -> Iterator[tuple[str, Listing | None]]:
    """Each folder under `root`, outermost first, with its listing. That is None if it is closed, or has gone."""

    def listed(inside: str) -> Listing | None:
        patterns.check_depth(root, inside)
        folder = storage.join(root, inside).rstrip("/") or "/"
        try:
            return Listing([], []) if inside and patterns.is_loop(folder) else list_folder(folder, output, in_order)
        except (PermissionError, FileNotFoundError):
            return None

    waiting = deque([""])
    with ThreadPoolExecutor(_LISTED_AT_ONCE) as pool:
        while waiting:
            some = [waiting.popleft() for _ in range(min(len(waiting), _LISTED_AT_ONCE))]
            # In a bucket each listing waits for the network, and on a disk threads would only get in each other's way.
            listings = pool.map(listed, some) if storage.is_remote(root) else map(listed, some)
            for inside, listing in zip(some, listings, strict=True):
                yield inside, listing
                if listing and (deepest is None or inside.count("/") < deepest):
                    waiting += (f"{inside}{name}/" for name in listing.folders)
