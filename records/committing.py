"""Adding a version to a dataset: committing it, and then showing it at the top of the folder.

Nothing that exists is changed before the commit. All that follows the commit can be repeated by anyone, at any time.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from ..common import storage
from ..common.errors import LOST_RACE, ShardwrightError, TryAgain
from ..common.text import printable, some_of
from . import loading, rejected, versions
from .manifest import CATALOGUE, MANIFEST, REJECTED, SHARD_NAME, WORK_FOLDER, Manifest
from .versions import StoredVersion, Version


def new_folder(number: int, suffix: str) -> str:
    """Where a run writes a version, from the top. Runs that overlap must have different suffixes."""
    return f"{versions.FIRST_WORK if number == 1 else versions.VERSIONS}/{number}-{suffix}"


def new_version(number: int, folder: str, manifest: Manifest, keep: int | None) -> Version:
    now = versions.as_time(time.time())
    return Version(number, manifest.id, manifest.fingerprint, now, folder, keep, manifest.update)


def lost_race(top: str) -> TryAgain:
    return TryAgain.of(
        LOST_RACE,
        "another run has changed {output} since this one began, so this one has changed nothing.",
        "Run the same command again.",
        output=storage.near(top),
    )


def commit(top: str, version: Version, parent: Version | None) -> None:
    """Raises TryAgain if another version came first, unless that one was made from the same input."""
    winner = versions.child_of(top, parent)
    if winner is None:
        if parent and parent.folder:
            show_newest(top)  # A run that was killed may have left the top half changed.
        elif parent:
            version = msgspec.structs.replace(version, preserved=_preserve(top, parent))
        path = versions.commit_path(top, version.number)
        storage.create_new(path, msgspec.json.encode(version) + b"\n", staging=_staging(top, version.number))
        winner = versions.child_of(top, parent)
        if winner and version.preserved and winner.preserved != version.preserved:
            storage.delete_folder(storage.join(top, version.preserved.folder))
    if winner is None or winner.fingerprint != version.fingerprint:
        raise lost_race(top)


def _staging(top: str, number: int) -> str:
    """A folder for temporary files. It goes with the work that led to this version."""
    return storage.join(top, f"{WORK_FOLDER}/{number - 1}")


def _preserve(top: str, version: Version) -> Version:
    """Copies the version at the top to a folder of its own.

    Each attempt has a new folder. So a slow one, which may copy from a top that has changed since, harms no other.
    """
    manifest = loading.load(top)
    if manifest is None or manifest.id != version.id:
        raise lost_race(top)
    folder = f"{versions.VERSIONS}/{version.number}-{os.urandom(6).hex()}"
    _copy(manifest, top, storage.join(top, folder), _staging(top, version.number + 1))
    return msgspec.structs.replace(version, folder=folder, preserved=None)


def _copy(manifest: Manifest, folder: str, to: str, staging: str, obsolete: Iterable[str] = ()) -> None:
    """The manifest comes last. A user may have deleted a list or the catalogue, and the copy then lacks it too."""
    infos = storage.stat_all(storage.join(folder, name) for name in manifest.files())
    present = [name for name in manifest.files() if infos[storage.join(folder, name)]]
    storage.copy_files(present, folder, to, staging=staging)
    storage.delete_all([storage.join(to, name) for name in sorted(set(obsolete) - set(present))])
    storage.copy_files([MANIFEST], folder, to, staging=staging)


def to_be_shown(top: str) -> StoredVersion | None:
    """The newest version, or a first one that is committed and not yet shown."""
    first = versions.read_commit(top, 1)
    if found := versions.load(top, versions.newest_number(top)):
        return found
    if versions.is_committed(top, 2):
        return None  # A later run has pruned it and shows its own, or its files were lost.
    manifest = first and loading.load(versions.folder_of(top, first))
    return StoredVersion(top, first, manifest) if first and manifest else None


def show_newest(top: str, is_damaged: bool = False) -> None:
    """Makes the top a copy of the newest version.

    A bucket has no locks, so a slow copy may land on top of a newer version. Whoever made it then shows that one again.
    """
    ours: set[str] = set()
    found = to_be_shown(top)
    while found and found.folder != top and (is_damaged or not versions.is_shown(found)):
        with suppress(loading.DamagedManifest):
            if shown := loading.load(top):
                ours.update(shown.files())
        ours.update(found.manifest.files())
        try:
            _copy(found.manifest, found.folder, top, _staging(top, found.version.number), ours)
        except FileNotFoundError:
            # That is no fault if another run has shown this version or a later one, and has then cleared up.
            if not versions.is_committed(top, found.version.number + 1) and not _has_top(found):
                raise
        is_damaged = versions.is_committed(top, found.version.number + 1)
        found = to_be_shown(top) if is_damaged else None


def _has_top(found: StoredVersion) -> bool:
    shown = loading.load(found.top)
    return shown is not None and shown.id == found.manifest.id


def restore(old: StoredVersion) -> Version:
    """Publishes an older version again, unless the newest is the same already. It prunes nothing."""
    top, number = old.top, versions.newest_number(old.top)
    newest = versions.load(top, number)
    is_same = newest and (newest.version.id, newest.version.fingerprint) == (old.version.id, old.version.fingerprint)
    if newest and is_same and not _damaged_shard(newest):
        return newest.version
    if path := _damaged_shard(old):
        raise ShardwrightError(f"{printable(path)} is missing or damaged. Restore another version.")
    folder = new_folder(number + 1, os.urandom(6).hex())
    version = new_version(number + 1, folder, old.manifest, keep=None)
    version = msgspec.structs.replace(version, changes=None, restored=old.version.number)
    try:
        _copy(old.manifest, old.folder, storage.join(top, folder), _staging(top, number + 1))
        commit(top, version, newest.version if newest else versions.describe(top, number))
    except (TryAgain, FileNotFoundError):
        winner = versions.read_commit(top, number + 1)
        if winner is None or winner.folder == folder:
            raise
        storage.delete_folder(storage.join(top, folder))
        raise lost_race(top) from None
    return version


def _damaged_shard(found: StoredVersion) -> str | None:
    """The path of one that is missing or has another size."""
    sizes = {storage.join(found.folder, shard.path): shard.file_bytes for shard in found.manifest.shards}
    return next((path for path, info in storage.stat_all(sizes).items() if not info or info.size != sizes[path]), None)


def _check_top_is_a_version(top: str) -> None:
    """An earlier release knows nothing of versions, and may have written a dataset there that exists nowhere else."""
    shown, newest = loading.load(top), versions.newest_number(top)
    if shown is None or newest == 1:
        return
    described = (versions.describe(top, number) for number in range(newest, 0, -1))
    if not any(version and version.id == shown.id for version in described):
        raise ShardwrightError(
            f"the top of {printable(top)} holds a dataset that is none of its versions, and that is never replaced. "
            "Move the files that are not hidden into another folder, and run the command again."
        )


def _our_files(top: str) -> set[str]:
    """Those that the top shows, and those of a newer version that it is about to show."""
    newest, shown = to_be_shown(top), loading.load(top)
    ours = {*(newest.manifest.files() if newest else ()), *(shown.files() if shown else ())}
    path = storage.join(top, REJECTED)
    if (info := storage.stat(path)) and info.regular and storage.read(path, 0, len(rejected.HEADER)) == rejected.HEADER:
        ours.add(REJECTED)
    return ours


def check_way_is_clear(top: str, wanted: Iterable[str]) -> None:
    """Refuses if someone else's file has a name that we want, or would pass for one of our shards."""
    for folder in (storage.join(top, name) for name in (WORK_FOLDER, versions.VERSIONS, "index", CATALOGUE)):
        if os.path.islink(folder):
            raise ShardwrightError(f"{printable(folder)} is a link, and a build deletes files there. Remove the link.")
    _check_top_is_a_version(top)
    present: set[str] = set()
    for inside in ("", "index/", f"{CATALOGUE}/"):
        folder = storage.join(top, inside).rstrip("/")
        if storage.is_folder(folder):
            present.update(inside + entry.name for entry in storage.entries(folder))
    in_the_way = present.intersection(wanted).union(filter(SHARD_NAME.fullmatch, present))
    if in_the_way and (foreign := sorted(in_the_way - _our_files(top))):
        raise ShardwrightError(
            f"{printable(top)} holds files that no manifest there lists, and that are never replaced: "
            f"{some_of(foreign)}. Move them away, or choose another output folder."
        )
