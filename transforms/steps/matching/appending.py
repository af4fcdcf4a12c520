"""The records that --append keeps. Each passes through the graph as a row, and is copied without being decoded."""

from collections.abc import Sequence

from ....common import storage
from ....common.errors import ShardwrightError
from ....common.paths import is_absolute
from ....records.columns.base import StoredValues
from ....records.example import Feature
from ....records.metadata import without_metadata
from ...core.cells import Cell, FileRef
from ...core.encoder import Encoder, RecordDraft
from ...core.job import Job
from ...core.rows import OldRecord, Row, RowContent
from ..recording.loading import load_ahead, old_features, read_frame


def kept_row(job: Job, old: OldRecord) -> Row:
    entry = old.entry
    cells: list[Cell] = [FileRef(entry.filename, old.path, old.offset, entry.length, version=str(entry.crc))]
    cells += [None] * (len(job.encoders) - 1)
    match = RowContent([], entry.content, old.split, old, is_old=True, is_kept=True)
    return Row(0, None, cells, split=old.split, key=f"{entry.filename} {entry.crc}", match=match)


def largest_source_id(job: Job, rows: Sequence[Row]) -> int:
    """New images get higher ids, because Model Garden's evaluation needs them all to differ."""
    column = next((column for column in job.columns if column.has_objects), None)
    if column is None or job.options.dry_run:
        return 0
    frames = zip(rows, load_ahead(rows, read_frame), strict=True)
    ids = (column.stored_values(_features(job, row, frame))["source_id"] for row, frame in frames)
    return max(map(int, ids), default=0)


def kept_record(job: Job, encoders: Sequence[Encoder], row: Row, frame: bytes) -> RecordDraft:
    """What encoding would have said of the record."""
    features, record = _features(job, row, frame), RecordDraft(whole_frame=frame)
    for encoder in encoders:
        if encoder.column.is_picture:
            _check_is_not_private(job, row, encoder.column.stored_values(features))
        if encoder.column.has_classes:
            stored = encoder.column.stored_values(features)
            record.class_ids[encoder.column.name] = encoder.column.class_ids(stored)
            record.counts |= encoder.count_stored(stored)
    return record


def _check_is_not_private(job: Job, row: Row, picture: StoredValues) -> None:
    """A record is kept byte for byte, with whatever the build that made it let through."""
    if job.options.keep_metadata:
        return
    is_file = picture["format"] != b"raw"
    has_metadata = is_file and without_metadata(picture["value"]) != picture["value"]
    if has_metadata or is_absolute(picture["filename"].decode(errors="replace")):
        raise ShardwrightError.of(
            "kept-record-private",
            "the record of {name} in {output} holds {what}, which {--append} would keep.",
            "To remove that, give {--update} the whole input, or build this dataset into another folder and append "
            "to that. To keep it, add {--keep-metadata}.",
            name=row.files[0].name,
            output=storage.near(job.output),
            what="metadata, such as EXIF" if has_metadata else "an absolute path",
        )


def _features(job: Job, row: Row, frame: bytes) -> dict[str, Feature]:
    features = old_features(row, frame)
    if features is None:
        raise ShardwrightError.of(
            "kept-record-damaged",
            "the record of {name} in {output} is damaged or missing, so {--append} cannot keep it.",
            "Restore the dataset from a copy, or give {--update} the whole input without {--append}.",
            name=row.files[0].name,
            output=storage.near(job.output),
        )
    return features
