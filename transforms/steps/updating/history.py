"""The dataset that --update starts from.

Its manifest and catalogue are copied into the work folder before anything is removed. So its class ids and splits
outlive a kill or a full disk, and the next run finds them there.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ...common import compression, storage
from ...common.compression import DamagedStream
from ...common.errors import BadRow, ShardwrightError
from ...common.text import printable
from ...reader import shards
from ...reader.freshness import Freshness
from ...reader.rows import decode_row, features_of
from ...records import catalogue, example, manifest
from ...records.catalogue import Entry
from ...records.columns import Column
from ...records.manifest import MANIFEST, Manifest, Shard, catalogue_name, load_finished
from ...records.schema import main_input
from ..core import files
from ..core.cells import FileRef
from ..core.encoder import RecordDraft
from ..core.job import Job
from ..core.rows import OldRecord, Row
from .elements import MatchTask
from .entries import content_hash
from .ownership import existing_dataset
from .record import row_for_function


class OldDataset(NamedTuple):
    manifest: Manifest
    by_pixels: bool  # It has no catalogue, so its images are known by their stored pixels.


def find_old_dataset(job: Job) -> OldDataset | None:
    """Returns None unless this is an update, and there is something to update."""
    if not job.options.update:
        return None
    if found := existing_dataset(job):
        paths = (storage.join(job.output, catalogue_name(shard.path)) for shard in found.shards)
        return OldDataset(found, by_pixels=not (found.has_catalogue and all(storage.stat_all(paths).values())))
    if history := job.work.find_history():
        return OldDataset(manifest.parse(history.manifest, job.work.path), history.by_pixels)
    return None


def saved_records(job: Job, task: MatchTask) -> Iterator[OldRecord]:
    """An old shard's records, by way of the copy of its catalogue in the work folder."""
    shard = task.old_shard
    assert shard is not None
    copy = job.work.history_path(task.old_fingerprint, catalogue_name(shard.path))
    path = storage.join(job.output, shard.path)
    is_still_there = storage.stat(storage.join(job.output, MANIFEST)) is not None
    if is_still_there:
        with storage.create(copy, durable=True) as file:
            catalogue.write(file, (catalogue.to_lines([each]) for each in entries_of(job, shard, task.plan.by_pixels)))
    elif storage.stat(copy) is None:
        raise job.work.vanished()
    if shard.path.endswith(".gz") and not task.plan.by_pixels:
        # A gzip stream cannot be read from the middle.
        plain_path = job.work.history_path(task.old_fingerprint, shard.path.removesuffix(".gz"))
        if is_still_there:
            with storage.create(plain_path) as file, suppress(DamagedStream, FileNotFoundError):
                file.writelines(compression.inflate(storage.blocks(path), "gzip"))
        path = plain_path
    yield from _located(catalogue.read(copy), task.old_split, path)


def all_records(job: Job, old: OldDataset) -> Iterator[OldRecord]:
    """For a dry run, which writes nothing."""
    for split, content in old.manifest.splits.items():
        for shard in content.shards:
            if storage.stat(storage.join(job.output, MANIFEST)):
                entries = entries_of(job, shard, old.by_pixels)
            else:
                entries = catalogue.read(job.work.history_path(old.manifest.fingerprint, catalogue_name(shard.path)))
            yield from _located(entries, split, storage.join(job.output, shard.path))


def _located(entries: Iterable[Entry], split: str, path: str) -> Iterator[OldRecord]:
    offset = 0
    for entry in entries:
        yield OldRecord(entry, split, path, offset)
        offset += entry.length


def entries_of(job: Job, shard: Shard, by_pixels: bool) -> Iterator[Entry]:
    if by_pixels:
        yield from _entries_from_records(job, shard)
        return
    path, length = storage.join(job.output, catalogue_name(shard.path)), 0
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
    dataset = load_finished(job.output)
    main = main_input(dataset.schema)
    for payload in shards.read_all(Freshness.of(job.output, dataset.fingerprint), shard):
        features = features_of(payload)
        labels = [
            column.classes[class_id]
            for column in dataset.schema
            for class_id in column.class_ids(column.stored_values(features))
        ]
        filename = main.stored_values(features).get("filename", b"").decode(errors="replace")
        yield Entry(filename, sorted(labels), _pixel_hash(main, payload), cells="", files=[])


def _pixel_hash(column: Column, payload: bytes) -> str:
    return content_hash(decode_row([column], features_of(payload))[column.name].tobytes())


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
    return _pixel_hash(main, example.join(record.features))
