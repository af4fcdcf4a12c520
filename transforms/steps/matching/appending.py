"""The records that --append keeps. Each passes through the graph as a key without a row, and is copied."""

from collections.abc import Sequence

import numpy as np

from ....common import storage
from ....common.errors import ShardwrightError
from ....common.paths import is_absolute
from ....common.tables import Numbers, Table
from ....records import example, framing
from ....records.catalogue import Entry
from ....records.columns.base import Column, StoredValues
from ....records.example import Feature
from ....records.links import LinkKind, link, links_in_name
from ....records.metadata import without_metadata
from ....records.schema import main_input
from ...core.assign_splits import order_hash
from ...core.copies import Copy, read_frames
from ...core.encoder import RecordDraft
from ...core.job import Job
from ...core.keys import Key, Keys, signed
from ...core.python_values import plain_value
from ...core.rows import OldRecord
from ...images.kernel import look_of_source
from ...images.looks import BLANK
from ..ownership import parent_manifest
from ..reading.keying import ROW_COST
from ..reading.packing import group_name
from ..recording.tally import tally_of


def kept_keys(job: Job, old: Table[OldRecord], first_number: int, is_relabelled: Numbers) -> Keys:
    """They are numbered after the rows of the input."""
    options, count = job.options, len(old)
    relabelled = old.numbers("number")[is_relabelled]
    if count and not options.dry_run:
        old = completed(job, old)
    names = zip(old.values("copy.entry.filename"), old.values("copy.entry.crc"), strict=True)
    ranks = [0 if options.no_shuffle else signed(order_hash(options.seed, 0, f"{name} {crc}")) for name, crc in names]
    shares = dict(options.split)
    is_divided = [split in shares for split in old.values("split")]
    return Table.of_columns(
        Key,
        count,
        number=old.numbers("number") + first_number,
        split=old.column("split"),
        rank=ranks,
        cost=old.numbers("copy.entry.length") + ROW_COST,
        is_old=np.ones(count, bool),
        is_corrected=np.isin(old.numbers("number"), relabelled),
        is_divided=is_divided,
        keeps_old_split=is_divided,
        source_id=old.column("copy.entry.source_id"),
        old=old.in_lists(np.ones(count, int)),
    )


def completed(job: Job, old: Table[OldRecord]) -> Table[OldRecord]:
    """Opens the records whose entries lack something, or which may hold metadata that is no longer to be kept."""
    manifest = parent_manifest(job)
    assert manifest is not None
    may_be_private = "keep_metadata" in manifest.recipe.options and not job.options.keep_metadata
    facts = zip(old.values("copy.entry.tally"), old.values("copy.entry.look"), strict=True)
    must_open = np.array([may_be_private or not tally or (job.wants_looks and not look) for tally, look in facts])
    to_open = old.where(must_open)
    opened = to_open.lines()
    for record, frame in zip(opened, read_frames(to_open.inner("copy", Copy)), strict=True):
        _complete(job, manifest.schema, record.entry, frame)
    return Table.joined(OldRecord, [old.where(~must_open), Table.of(OldRecord, opened)])


def _complete(job: Job, columns: Sequence[Column], entry: Entry, frame: bytes | None) -> None:
    payload = framing.unframe(frame) if frame else None
    parsed = example.parse(payload) if payload else None
    if parsed is None:
        raise cannot_keep(job, entry.filename)
    record = RecordDraft()
    for column in columns:
        if column.is_picture:
            _check_is_not_private(job, entry.filename, column.stored_values(parsed.features))
        if column.has_classes:
            stored = column.stored_values(parsed.features)
            record.class_ids[column.name] = list(column.class_ids(stored))
            if column.has_objects:
                entry.source_id, record.counts["written"] = int(stored["source_id"]), len(stored["value"])
        if column.name == job.options.group_column and not entry.tally:
            value = plain_value(column.as_input(column.stored_values(parsed.features)))
            entry.links.append(link(LinkKind.COLUMN, group_name(value)))
    if job.wants_looks and not entry.look:
        entry.look = BLANK if job.options.tile else _look_as_stored(main_input(columns), parsed.features)
    entry.links = sorted({*entry.links, *links_in_name(entry.filename)})
    entry.tally = entry.tally or tally_of(record)


def _look_as_stored(column: Column, features: dict[str, Feature]) -> str:
    """The original is gone. A record that was cropped or padded will not be found to look like it."""
    return look_of_source(column.decode(column.stored_values(features)))


def _check_is_not_private(job: Job, name: str, picture: StoredValues) -> None:
    """A record is kept byte for byte, with whatever the build that made it let through."""
    if job.options.keep_metadata:
        return
    is_file = picture["format"] != b"raw"
    has_metadata = is_file and without_metadata(picture["value"]) != picture["value"]
    if has_metadata or is_absolute(picture["filename"].decode(errors="replace")):
        raise ShardwrightError.of(
            "kept-record-private",
            "the record of {name} in {output} holds {what}, which {--append} would keep.",
            "To remove that, give {--update} all the images, old and new, or build this dataset into another folder "
            "and append to that. To keep it, add {--keep-metadata}.",
            name=name,
            output=storage.near(job.output),
            what="metadata, such as EXIF" if has_metadata else "an absolute path",
        )


def cannot_keep(job: Job, name: str) -> ShardwrightError:
    return ShardwrightError.of(
        "kept-record-damaged",
        "the record of {name} in {output} is damaged or missing, so {--append} cannot keep it.",
        "Restore the dataset from a copy, or give {--update} all the images, old and new, without {--append}.",
        name=name,
        output=storage.near(job.output),
    )
