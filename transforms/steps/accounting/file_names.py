"""The names of the files that are there, and of those that were read, on their way to being compared.

Both kinds go to a partition by their folder. So a worker holds the names of one folder at a time, as listing it does.
"""

import os
import posixpath
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

import msgspec

from ....common import storage
from ....common.messages import Message
from ....common.storage import patterns
from ...core import names
from ...core.job import Job, Scope
from ...core.notes import CountedNotes, Note
from ...core.rows import pack
from ...inputs.listing import all_folders
from ..elements import FileNames

_PARTITIONS = 32
_NAMES_SENT_AT_ONCE = 50_000
_NOT_LISTED = Message.warning(
    "folders-not-listed",
    "{count:folder|folders} may not be listed, so the files there are not accounted for",
    "to have them listed, allow reading there",
)


class FolderNames(msgspec.Struct, array_like=True):
    folder: str  # It is the same by whichever path the folder was reached.
    joined: str  # The names, with a slash between them.
    input: str = ""  # Where the files were listed. It is empty if they were read.
    inside: str = ""  # The folder, relative to that input.


def files_read(job: Job, paths: Iterable[str]) -> list[FileNames]:
    if not job.scopes:
        return []
    by_folder: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        folder, _, name = path.rpartition("/")
        by_folder[folder].append(name)
    return _partitioned(job, [FolderNames(_real(folder), "/".join(some)) for folder, some in by_folder.items()])


def files_in(job: Job, scope: Scope) -> Iterator[tuple[list[FileNames], CountedNotes]]:
    """The files of a folder or a glob, in portions. There is always a last portion, which may be empty."""
    waiting: list[FolderNames] = []
    count, notes = 0, CountedNotes()
    for inside, files in _folders(scope, job.output):
        if files is None:
            notes.add(Note(_NOT_LISTED, inside or scope.name))
        elif files:
            waiting.append(FolderNames(_real(storage.join(scope.root, inside)), "/".join(files), scope.name, inside))
            count += len(files)
        if count >= _NAMES_SENT_AT_ONCE:
            yield _partitioned(job, waiting), CountedNotes()
            waiting, count = [], 0
    yield _partitioned(job, waiting), notes


def _folders(scope: Scope, output: str) -> Iterator[tuple[str, list[str] | None]]:
    if not scope.pattern:
        yield from (
            (inside, listing and listing.files) for inside, listing in all_folders(scope.root, output, in_order=False)
        )
        return
    matches = (path.rpartition("/") for path in patterns.matches(scope.root, scope.pattern))
    for inside, some in groupby(matches, key=lambda match: match[0] + match[1]):
        is_output = output and storage.join(scope.root, inside).startswith(f"{output}/")
        if not is_output and not any(names.is_clutter(step, is_folder=True) for step in inside.split("/")):
            yield inside, [name for _, _, name in some if not names.is_clutter(name, is_folder=False)]


def _real(folder: str) -> str:
    if storage.is_plain_file(folder):
        return names.composed(os.path.realpath(folder or "/"))
    return names.composed(posixpath.normpath(folder))


def _partitioned(job: Job, folders: Iterable[FolderNames]) -> list[FileNames]:
    partitions = 1 if job.overview.is_small else _PARTITIONS
    by_partition: dict[int, list[FolderNames]] = defaultdict(list)
    for each in folders:
        by_partition[zlib.crc32(each.folder.encode(errors="replace")) % partitions].append(each)
    return [FileNames(partition, pack(some)) for partition, some in by_partition.items()]
