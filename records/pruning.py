"""Deleting old versions, and the tags that keep a version from that.

A tag may be added while its version is being pruned. So each side first writes its own file, and then looks for the
other's. At least one of them then sees the other, and gives way.
"""

import os
import re

import msgspec

from ..common import storage
from ..common.errors import ShardwrightError, UsageError
from ..common.text import printable, quoted
from . import versions
from .manifest import MANIFEST, WORK_FOLDER
from .versions import StoredVersion, Tag

_MARKER = re.compile(r"(\d+)\.[0-9a-f]+\.pruning")


def _markers(top: str) -> dict[str, int]:
    """The number of the version that each is about, by its path. Every run that prunes writes its own."""
    folder = storage.join(top, versions.VERSIONS)
    named = filter(None, map(_MARKER.fullmatch, storage.names_in(folder)))
    return {f"{folder}/{each[0]}": int(each[1]) for each in named}


def add_tag(found: StoredVersion, name: str) -> None:
    if not versions.TAG_NAME.fullmatch(name):
        raise UsageError(f"{quoted(name)} cannot be a tag. Start with a letter, and use letters, digits and . _ -")
    top, number = found.top, found.version.number
    tag, path = Tag(number, found.version.id), storage.join(top, f"{versions.TAGS}/{name}")
    staging = storage.join(top, versions.VERSIONS)
    earlier = versions.read_tag(top, name)
    if earlier and (named := versions.load(top, earlier.number)) and named.version.id != earlier.id:
        storage.delete(path)  # Its dataset was deleted by hand, and another was built in the same place.
    is_new = not storage.stat(path) and storage.create_new(path, msgspec.json.encode(tag) + b"\n", staging=staging)
    if (existing := versions.read_tag(top, name)) != tag:
        raise ShardwrightError(
            f"the tag {quoted(name)} already names version {existing.number if existing else '?'} of "
            f"{printable(top)}, and a tag never moves. Choose another name."
        )
    if is_new and (number in _markers(top).values() or not versions.load(top, number)):
        storage.delete(path)
        raise ShardwrightError(f"version {number} of {printable(top)} is being pruned, so it cannot be tagged.")


def remove_tag(top: str, name: str) -> None:
    if not versions.TAG_NAME.fullmatch(name) or not versions.read_tag(top, name):
        raise ShardwrightError(f"{printable(top)} has no tag {quoted(name)}. `shardwright versions` lists its tags.")
    storage.delete(storage.join(top, f"{versions.TAGS}/{name}"))


def prune(top: str, keep: int | None = None) -> None:
    """Deletes all but the tagged and the newest `keep` versions, and the folders of runs that can no longer commit.

    Without `keep`, it follows the newest commit. So it finishes the job of a run that was killed, and no more.
    """
    newest = versions.describe(top, versions.newest_number(top))
    if newest is None:
        return
    keep, begun = keep or newest.keep or newest.number, set(_markers(top).values())
    for number, folders in sorted(versions.folders_by_number(top).items()):
        version = versions.describe(top, number)
        # A run that is still going may be writing the next version, or preserving this one.
        if version is None or (number >= newest.number and version.folder not in folders):
            continue
        for folder in folders:
            if folder != version.folder:
                storage.delete_folder(storage.join(top, folder))
            elif number <= newest.number - keep or number in begun:
                _prune_version(top, number, folder)
    for marker, number in _markers(top).items():
        if not versions.load(top, number):
            storage.delete(marker)


def _prune_version(top: str, number: int, folder: str) -> None:
    if _is_tagged(top, number):
        return
    marker = storage.join(top, f"{versions.VERSIONS}/{number}.{os.urandom(4).hex()}.pruning")
    try:
        storage.write(marker, lambda: [b"\n"], staging=storage.join(top, folder))
    except FileNotFoundError:
        return  # Another run has just pruned it.
    if _is_tagged(top, number):
        storage.delete(marker)
        return
    storage.delete(storage.join(top, f"{folder}/{MANIFEST}"))  # Without it, nobody opens what is left.
    storage.delete_folder(storage.join(top, folder))


def _is_tagged(top: str, number: int) -> bool:
    return any(tag.number == number for tag in versions.read_tags(top).values())


def remove_old_work(top: str) -> None:
    """Work is filed under the version that it builds on. Once that has a child, none of it can be committed."""
    work, newest = storage.join(top, WORK_FOLDER), versions.newest_number(top)
    if storage.stat(storage.join(top, MANIFEST)):
        for name in storage.names_in(work):
            if name.isdigit() and int(name) < newest:
                storage.delete_folder(storage.join(work, name))
        storage.delete_if_empty(work)
