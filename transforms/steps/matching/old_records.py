"""The records of the version that --update starts from."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ....common import compression, storage
from ....common.compression import DamagedStream
from ....common.errors import BadRow, ShardwrightError
from ....common.text import printable
from ....reader.entries import entries_from_records, has_whole_catalogue, pixel_hash
from ....reader.pinned import PinnedVersion
from ....records import catalogue, example, removed
from ....records.catalogue import Entry
from ....records.manifest import REMOVED, Manifest, Shard, catalogue_name
from ....records.schema import main_input
from ....records.versions import StoredVersion
from ...core import files
from ...core.cells import FileRef
from ...core.encoder import RecordDraft
from ...core.job import Job
from ...core.rows import OldRecord, Row
from ..elements import MatchTask
from ..ownership import parent_manifest
from ..recording.one_record import row_for_function


class OldDataset(NamedTuple):
    manifest: Manifest
    by_pixels: bool  # It has no catalogue, so its images are known by their stored pixels.


def find_old_dataset(job: Job) -> OldDataset | None:
    """Returns None unless this is an update, and there is something to update."""
    found = parent_manifest(job) if job.options.update else None
    if found is None:
        return None
    return OldDataset(found, by_pixels=not has_whole_catalogue(job.parent_folder, found))


def old_records(job: Job, task: MatchTask) -> Iterator[OldRecord]:
    shard = task.old_shard
    if shard is None:
        yield from _gone_records(job, task)
        return
    entries = _entries_from_records(job, shard) if task.plan.by_pixels else _checked_entries(job, shard)
    path, offset = _readable_shard(job, task, shard), 0
    for number, entry in enumerate(entries, task.first_record):
        yield OldRecord(entry, task.old_split, path, offset, number)
        offset += entry.length


def _readable_shard(job: Job, task: MatchTask, shard: Shard) -> str:
    """A gzip stream cannot be read from the middle, so it is inflated first if any of its records may be copied."""
    assert job.parent is not None
    path = storage.join(job.parent_folder, shard.path)
    if job.options.dry_run or not path.endswith(".gz") or (task.plan.by_pixels and not job.options.append):
        return path
    copy = job.work.inflated_path(job.parent.id, shard.path)
    # Whoever needs a record of a damaged shard finds out.
    with suppress(DamagedStream, FileNotFoundError), storage.create(copy) as file:
        file.writelines(compression.inflate(storage.blocks(path), "gzip"))
    return copy


def _gone_records(job: Job, task: MatchTask) -> Iterator[OldRecord]:
    """A user who deletes removed.csv only makes the dataset forget."""
    path = storage.join(job.parent_folder, REMOVED)
    for number, line in enumerate(removed.read(path) if storage.stat(path) else (), task.first_record):
        yield OldRecord(Entry(line.file, [], line.content, "", []), line.split, "", 0, number)


def _checked_entries(job: Job, shard: Shard) -> Iterator[Entry]:
    path, length = storage.join(job.parent_folder, catalogue_name(shard.path)), 0
    with suppress(catalogue.DamagedCatalogue):
        for entry in catalogue.read(path):
            length += entry.length
            yield entry
    if length != shard.bytes:
        raise ShardwrightError(
            f"{printable(path)} is damaged. Delete that file and run the command again: "
            "class ids and splits are then read from the shards, and every image is encoded again."
        )


def _entries_from_records(job: Job, shard: Shard) -> Iterator[Entry]:
    manifest = parent_manifest(job)
    assert job.parent and manifest
    return entries_from_records(PinnedVersion(StoredVersion(job.output, job.parent, manifest)), manifest, shard)


def pixel_identity(job: Job, row: Row, read: Callable[[FileRef], bytes]) -> str | None:
    """A hash of the pixels that the row's record would hold, or None if it would be rejected."""
    main = main_input(job.columns)
    index = job.columns.index(main)
    cell = row.cells[index]
    record = RecordDraft(row_for_function=partial(row_for_function, job, row))
    try:
        job.encoders[index].encode(cell, files.content(cell, read(cell)) if isinstance(cell, FileRef) else None, record)
    except BadRow:
        return None
    return pixel_hash(main, example.join(record.features))
