"""The records of the version that --update starts from."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ....common import compression, storage
from ....common.compression import DamagedStream
from ....common.errors import BadRow, ShardwrightError
from ....common.tables import Line, Table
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
from ...core.copies import Copy
from ...core.encoder import RecordDraft
from ...core.job import Job
from ...core.keys import name_hash
from ...core.rows import OldRecord, Row
from ..elements import ShardToMatch
from ..ownership import parent_manifest
from ..recording.one_record import row_for_function

_LINES_AT_ONCE = 20_000


class OldDataset(NamedTuple):
    manifest: Manifest
    by_pixels: bool  # It has no catalogue, so its images are known by their stored pixels.


def find_old_dataset(job: Job) -> OldDataset | None:
    """Returns None unless this is an update, and there is something to update."""
    found = parent_manifest(job) if job.options.update else None
    if found is None:
        return None
    return OldDataset(found, by_pixels=not has_whole_catalogue(job.parent_folder, found))


def old_records(job: Job, task: ShardToMatch) -> Iterator[Table[OldRecord]]:
    shard = task.shard
    if shard is None:
        yield from _gone_records(job, task)
        return
    runs = _entries_from_records(job, shard) if task.plan.by_pixels else _checked_entries(job, shard)
    path, offset, number = _readable_shard(job, task, shard), 0, task.first_record
    for entries in runs:
        count, lengths = len(entries), entries.numbers("length")
        offsets = offset + np.cumsum(lengths) - lengths
        yield Table.of_columns(
            OldRecord,
            count,
            copy=Table.of_columns(Copy, count, path=[path] * count, offset=offsets, entry=entries),
            split=[task.split] * count,
            number=np.arange(number, number + count),
            name_hash=list(map(name_hash, entries.values("filename"))),
        )
        offset, number = offset + int(lengths.sum()), number + count


def _readable_shard(job: Job, task: ShardToMatch, shard: Shard) -> str:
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


def _gone_records(job: Job, task: ShardToMatch) -> Iterator[Table[OldRecord]]:
    """A user who deletes removed.csv only makes the dataset forget."""
    path = storage.join(job.parent_folder, REMOVED)
    lines = enumerate(removed.read(path) if storage.stat(path) else (), task.first_record)
    records = (
        OldRecord(Copy("", 0, Entry(line.file, [], line.content, "", [])), line.split, number, name_hash(line.file))
        for number, line in lines
    )
    return _in_tables(OldRecord, records)


def _in_tables(line_type: type[Line], lines: Iterator[Line]) -> Iterator[Table[Line]]:
    while some := list(islice(lines, _LINES_AT_ONCE)):
        yield Table.of(line_type, some)


def _checked_entries(job: Job, shard: Shard) -> Iterator[Table[Entry]]:
    path, length = storage.join(job.parent_folder, catalogue_name(shard.path)), 0
    with suppress(catalogue.DamagedCatalogue):
        for entries in catalogue.read(path):
            length += int(entries.numbers("length").sum())
            yield entries
    if length != shard.bytes:
        raise ShardwrightError(
            f"{printable(path)} is damaged. Delete that file and run the command again: "
            "class ids and splits are then read from the shards, and every image is encoded again."
        )


def _entries_from_records(job: Job, shard: Shard) -> Iterator[Table[Entry]]:
    manifest = parent_manifest(job)
    assert job.parent and manifest
    pinned = PinnedVersion(StoredVersion(job.output, job.parent, manifest))
    return _in_tables(Entry, entries_from_records(pinned, manifest, shard))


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
