"""The dataset that --update starts from.

Its manifest and catalogue are copied into the work folder before anything is removed. So its class ids and splits
outlive a kill or a full disk, and the next run finds them there.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ....common import compression, storage
from ....common.compression import DamagedStream
from ....common.errors import BadRow, ShardwrightError
from ....common.text import printable
from ....reader import shards
from ....reader.pinned import PinnedVersion
from ....reader.rows import decode_row, features_of
from ....records import catalogue, example, framing, loading, removed
from ....records.catalogue import Entry
from ....records.columns import Column
from ....records.loading import load_finished
from ....records.manifest import MANIFEST, REMOVED, Manifest, Shard, catalogue_name
from ....records.schema import main_input
from ...core import files
from ...core.cells import FileRef
from ...core.encoder import RecordDraft
from ...core.job import Job
from ...core.rows import OldRecord, Row, content_hash
from ...core.work_folder import WorkFolder
from ..elements import MatchTask
from ..encoding.one_record import row_for_function
from ..ownership import existing_dataset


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
        return OldDataset(loading.parse(history.manifest, job.work.path), history.by_pixels)
    return None


def find_old_manifest(output: str) -> Manifest | None:
    """For planning an update, before there is a job. A manifest that cannot be used is named later."""
    with suppress(loading.UnusableManifest):
        if found := loading.load(output):
            return found
    history = WorkFolder(output).find_history()
    return loading.parse(history.manifest, output) if history else None


def saved_records(job: Job, task: MatchTask) -> Iterator[OldRecord]:
    """An old shard's records, by way of the copy of its catalogue in the work folder."""
    shard = task.old_shard
    is_still_there = storage.stat(storage.join(job.output, MANIFEST)) is not None
    if shard is None:
        yield from _gone_records(job, task, is_still_there)
        return
    copy = job.work.history_path(task.old_fingerprint, catalogue_name(shard.path))
    entries = catalogue.read(copy)
    if is_still_there and task.plan.by_pixels:
        with storage.create(copy, durable=True) as file:
            catalogue.write(file, (catalogue.to_lines([each]) for each in _entries_from_records(job, shard)))
    elif is_still_there:
        storage.keep_copy(storage.join(job.output, catalogue_name(shard.path)), copy)
        entries = _checked_entries(job, shard)
    elif storage.stat(copy) is None:
        raise job.work.vanished()
    path, offset = _readable_shard(job, task, shard, is_still_there), 0
    for number, entry in enumerate(entries, task.first_record):
        yield OldRecord(entry, task.old_split, path, offset, number)
        offset += entry.length


def _readable_shard(job: Job, task: MatchTask, shard: Shard, is_still_there: bool) -> str:
    """A gzip stream cannot be read from the middle, and what --append keeps must outlive its shard."""
    path, is_compressed = storage.join(job.output, shard.path), shard.path.endswith(".gz")
    if job.options.dry_run or not (job.options.append or (is_compressed and not task.plan.by_pixels)):
        return path
    copy = job.work.history_path(task.old_fingerprint, shard.path.removesuffix(".gz"))
    if is_still_there:
        with suppress(DamagedStream, FileNotFoundError):  # Whoever needs a record of it finds out.
            if is_compressed:
                with storage.create(copy, durable=job.options.append) as file:
                    file.writelines(compression.inflate(storage.blocks(path), "gzip"))
            else:
                storage.keep_copy(path, copy)
    elif job.options.append and storage.stat(copy) is None:
        raise ShardwrightError.of(
            "append-after-cut-short",
            "an update of {output} without {--append} was cut short, so its old records are no longer all there.",
            "Finish that update first, by running its command again.",
            output=storage.near(job.output),
        )
    return copy


def _gone_records(job: Job, task: MatchTask, is_still_there: bool) -> Iterator[OldRecord]:
    """A user who deletes removed.csv only makes the dataset forget."""
    path, copy = storage.join(job.output, REMOVED), job.work.history_path(task.old_fingerprint, REMOVED)
    if is_still_there and storage.stat(path):
        storage.write(copy, partial(storage.blocks, path))
    for number, line in enumerate(removed.read(copy) if storage.stat(copy) else (), task.first_record):
        yield OldRecord(Entry(line.file, [], line.content, "", []), line.split, "", 0, number)


def _checked_entries(job: Job, shard: Shard) -> Iterator[Entry]:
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
    for payload in shards.read_all(PinnedVersion.of(job.output, dataset.fingerprint), shard):
        features = features_of(payload)
        labels = [
            column.classes[class_id]
            for column in dataset.schema
            for class_id in column.class_ids(column.stored_values(features))
        ]
        filename = main.stored_values(features).get("filename", b"").decode(errors="replace")
        frame = framing.frame(payload)
        yield Entry(filename, sorted(labels), _pixel_hash(main, payload), "", [], len(frame), framing.crc_of(frame))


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
