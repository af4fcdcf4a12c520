"""Finding a dataset's versions. `docs/format.md` describes how they lie on disk.

A dataset that was built once is a plain folder, and is version 1. Each later version is a plain dataset in a folder of
its own under `.versions`, and exists from the moment that its commit, `.versions/N.json`, is written. A commit is never
changed or deleted, so a number is never taken twice. The top of the folder shows a copy of the newest version.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, TypeVar

import msgspec

from ..common import storage
from ..common.errors import ShardwrightError
from ..common.text import printable, quoted
from . import loading
from .manifest import MANIFEST, WORK_FOLDER, Changes, Manifest

T = TypeVar("T")
VERSIONS = ".versions"
TAGS = f"{VERSIONS}/tags"
TAG_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,99}")
FOLDER_NAME = re.compile(r"(\d+)-[0-9a-f]+")
FIRST_WORK = f"{WORK_FOLDER}/0"  # Version 1 is committed in its work folder, so that it leaves only a plain dataset.
_LONGEST_COMMIT_BYTES = 100_000
_NAMED_VERSION = re.compile(rf"(.+)@(\d{{1,18}}|{TAG_NAME.pattern})", re.DOTALL)
_OWN_FOLDER = re.compile(rf"(.+)/{re.escape(VERSIONS)}/{FOLDER_NAME.pattern}", re.DOTALL)
# Only these pass, so that no commit can point outside its dataset.
_FOLDERS = rf"\A(({re.escape(VERSIONS)}|{re.escape(FIRST_WORK)})/{FOLDER_NAME.pattern})?\Z"


class Version(msgspec.Struct, frozen=True):
    """The content of a commit."""

    number: int
    id: str
    fingerprint: str
    time: str
    folder: Annotated[str, msgspec.Meta(pattern=_FOLDERS)]  # From the top. It is empty if the version lies only there.
    keep: int | None = None  # How many versions are to stay once this one is shown. None keeps all.
    changes: Changes | None = None
    restored: int | None = None  # The version of which this one is a copy.
    preserved: "Version | None" = None  # Its parent, if that lay only at the top and has now got a folder.


class Tag(msgspec.Struct, frozen=True):
    number: int
    id: str


@dataclass(frozen=True)
class StoredVersion:
    top: str
    version: Version
    manifest: Manifest

    @property
    def folder(self) -> str:
        return folder_of(self.top, self.version)


def folder_of(top: str, version: Version) -> str:
    return storage.join(top, version.folder) if version.folder else top


def as_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def commit_path(top: str, number: int) -> str:
    return storage.join(top, f"{FIRST_WORK if number == 1 else VERSIONS}/{number}.json")


def is_committed(top: str, number: int) -> bool:
    try:
        return storage.stat(commit_path(top, number)) is not None
    except PermissionError:
        # S3 may refuse a name that does not exist. Storage can tell the two apart once it has found some other file.
        storage.stat(storage.join(top, MANIFEST))
        return storage.stat(commit_path(top, number)) is not None


def read_commit(top: str, number: int) -> Version | None:
    return _read(commit_path(top, number), Version) if is_committed(top, number) else None


def read_tag(top: str, name: str) -> Tag | None:
    path = storage.join(top, f"{TAGS}/{name}")
    return _read(path, Tag) if storage.stat(path) else None


def read_tags(top: str) -> dict[str, Tag]:
    names = sorted(filter(TAG_NAME.fullmatch, storage.names_in(storage.join(top, TAGS))))
    return {name: tag for name in names if (tag := read_tag(top, name))}


def _read(path: str, content_type: type[T]) -> T | None:
    try:
        return msgspec.json.decode(storage.read(path, 0, _LONGEST_COMMIT_BYTES), type=content_type)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise loading.DamagedManifest(path, f"is damaged: {printable(str(error))}. Restore it from a copy") from None


def newest_number(top: str) -> int:
    """It is 1 also where there is no dataset. A search by halves needs no permission to list the folder."""
    present, absent = 1, 2
    while is_committed(top, absent):
        present, absent = absent, absent * 2
    while absent - present > 1:
        middle = (present + absent) // 2
        if is_committed(top, middle):
            present = middle
        else:
            absent = middle
    return present


def describe(top: str, number: int) -> Version | None:
    """What the commits say of a version, even a pruned one. They say nothing of version 1 while it is the newest."""
    child = read_commit(top, number + 1)
    if child and child.preserved:
        return child.preserved
    return read_commit(top, number) if number > 1 else None


def load(top: str, number: int) -> StoredVersion | None:
    """Returns None if there is no such version, or it was pruned, or another dataset was copied over it."""
    at_top = _load_from_top(top) if number == 1 else None
    # The top changes only after a later commit, so this comes second.
    version = describe(top, number)
    if version is None:
        return at_top
    manifest = loading.load(folder_of(top, version))
    if manifest and manifest.id == version.id:
        return StoredVersion(top, version, manifest)
    # Someone may have copied the dataset without the version's own folder, or have deleted that.
    manifest = loading.load(top)
    if manifest and manifest.id == version.id and not is_committed(top, number + 1):
        return StoredVersion(top, msgspec.structs.replace(version, folder=""), manifest)
    return None


def _load_from_top(top: str) -> StoredVersion | None:
    manifest = loading.load(top)
    info = manifest and storage.stat(storage.join(top, MANIFEST))
    if not (manifest and info):
        return None
    return StoredVersion(top, Version(1, manifest.id, manifest.fingerprint, as_time(info.modified), ""), manifest)


def newest(top: str) -> StoredVersion | None:
    """Returns None if the folder holds no dataset."""
    while True:
        number = newest_number(top)
        if found := load(top, number):
            return found
        if not is_committed(top, number + 1):  # Otherwise it was replaced and pruned just now.
            break
    if number > 1:
        remedy = f"Restore an older one, as with `shardwright versions {printable(top)}@{number - 1} --restore`"
        raise loading.DamagedManifest(
            commit_path(top, number), f"commits a version whose files are gone or were replaced. {remedy}"
        )
    return None


def child_of(top: str, parent: Version | None) -> Version | None:
    """The version that was committed after this one or, for None, the first."""
    if parent:
        return read_commit(top, parent.number + 1)
    committed = read_commit(top, 1)
    # The first commit is deleted once its version is shown. A slow run may then write another, which is void.
    at_top = _load_from_top(top)
    shown = describe(top, 1) or (at_top.version if at_top else None)
    if shown and not (committed and committed.fingerprint == shown.fingerprint):
        return shown
    return committed


def is_shown(found: StoredVersion) -> bool:
    """Whether the top has this version's manifest, which is copied there last."""
    try:
        return storage.read(storage.join(found.top, MANIFEST)) == storage.read(storage.join(found.folder, MANIFEST))
    except FileNotFoundError:
        return False


def split_name(path: str) -> tuple[str, str]:
    """The top of `OUT@3` or `OUT@paper`, and what follows the `@`. That is empty if the path names no version."""
    named = _NAMED_VERSION.fullmatch(path)
    if not named or storage.is_folder(path) or storage.stat(path):
        return path, ""
    top = named[1].rstrip("/")
    is_dataset = storage.stat(storage.join(top, MANIFEST)) or is_committed(top, 2)
    return (top, named[2]) if is_dataset else (path, "")


def find(path: str) -> StoredVersion | None:
    """The version that a full path names: `OUT` for the newest, `OUT@3`, `OUT@paper`, or a version's own folder."""
    top, name = split_name(path)
    if name:
        return _named(top, name)
    if own := _OWN_FOLDER.fullmatch(path):
        found = load(own[1], int(own[2]))
        return found if found and found.folder == path else _load_from_top(path)
    return newest(path)


def _named(top: str, name: str) -> StoredVersion:
    tag = None if name.isdigit() else read_tag(top, name)
    number = int(name) if name.isdigit() else tag.number if tag else 0
    found = load(top, number) if number else None
    if found and (tag is None or tag.id == found.version.id):
        return found
    if not found and 0 < number <= newest_number(top):
        problem = f"version {number} of {printable(top)} was pruned, or its files were replaced"
    else:
        problem = f"{printable(top)} has no version {quoted(name)}"
    raise ShardwrightError(f"{problem}. To see which versions remain, run `shardwright versions` on it.")


def require(path: str) -> StoredVersion:
    """It raises an error where `find` returns None."""
    if found := find(path):
        return found
    if storage.is_folder(storage.join(path, WORK_FOLDER)):
        raise ShardwrightError(f"the build of {printable(path)} is unfinished. Run its command again.")
    raise ShardwrightError(
        f"{printable(path)} has no manifest.json. Name the folder that `shardwright build` wrote; "
        "for other TFRecords, `shardwright build` imports them, and `shardwright info` prints a parse function."
    )


def find_manifest(path: str) -> Manifest | None:
    """Like `find`, for a path that may as well be a manifest.json, or hold another program's."""
    try:
        found = find(path.removesuffix(f"/{MANIFEST}"))
    except loading.NotOurManifest:
        return None
    return found.manifest if found else None


def without_version_name(path: str) -> str:
    """The folder of `OUT@3` or `OUT@paper`. Any other path stays as it is."""
    top, name = split_name(path)
    return _named(top, name).folder if name else path


def folders_by_number(top: str) -> dict[int, list[str]]:
    """Every folder that is named like a version's, from the top. Some may be those of runs that never committed."""
    folders: dict[int, list[str]] = {}
    for name in storage.names_in(storage.join(top, VERSIONS)):
        if named := FOLDER_NAME.fullmatch(name):
            folders.setdefault(int(named[1]), []).append(f"{VERSIONS}/{name}")
    return folders


def all_stored(top: str) -> list[StoredVersion]:
    """The versions that can be opened, from the oldest."""
    last = newest_number(top)
    numbers = sorted({number for number in folders_by_number(top) if number < last} | {last})
    return [found for number in numbers if (found := load(top, number))]
