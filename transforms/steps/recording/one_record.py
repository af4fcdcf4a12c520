"""One row as one tf.train.Example."""

from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from ....common import limits
from ....common.errors import BadRow, DroppedRow
from ....records import example, framing
from ....records.columns.base import StoredValues
from ...core import files
from ...core.cells import FileRef, InlineArray, to_plain
from ...core.encoder import Encoder, RecordDraft
from ...core.job import Job
from ...core.libraries import library_versions
from ...core.rows import Row, digest
from ...encoders.pictures import PictureEncoder
from ...images import dicom
from .scenes import Scenes, drop_if_empty

# A file's bytes, or the features that the row's old record has for it, or the cell of a tile that is yet to be cut.
FileContent = bytes | StoredValues | FileRef


def record_settings(encoders: Sequence[Encoder]) -> str:
    """A hash of all that decides a record's bytes, or its rejection, except for its row and its class ids."""
    without_classes = [encoder.with_classes(()) for encoder in encoders]
    return digest(repr([library_versions(), without_classes]).encode())


class RowToEncode(msgspec.Struct, gc=False):
    row: Row
    files: Sequence[FileContent]  # There is one for each of `row.files`.
    record: RecordDraft
    frame: bytes = b""
    error: BadRow | None = None
    files_used: int = 0


def make_records(
    job: Job,
    encoders: Sequence[Encoder],
    batch: Sequence[RowToEncode],
    scenes: Scenes,
    before_decoding: Callable[[FileRef], None] | None = None,
) -> None:
    """Gives each row its frame or its error. It goes column by column, which the processor's caches reward."""
    if job.options.tile or job.options.map_image:
        for each in batch:
            try:
                _prepare(job, encoders, each, scenes)
            except BadRow as error:
                each.error = error
    for index, encoder in enumerate(encoders):
        for each in batch:
            if each.error:
                continue
            cell = each.row.cells[index]
            try:
                if type(cell) is FileRef:
                    _add_file(encoder, cell, each, scenes, before_decoding)
                else:
                    encoder.encode(cell, None, each.record)
            except DroppedRow as error:
                each.error = error
            except BadRow as error:
                reason = error.message.after(encoder.column.name) if index else error.message
                each.error = BadRow(reason, cell.name if isinstance(cell, FileRef) else "")
    for each in batch:
        size = sum(map(len, each.record.features))
        if size > limits.RECORD_BYTES - framing.OVERHEAD and not each.error:
            text = "the record would have {size:,} bytes; the limit is {limit:,}"
            each.error = BadRow.of("record-too-large", text, size=size, limit=limits.RECORD_BYTES)
        if not each.error:
            each.frame = each.record.whole_frame or framing.frame(example.join(each.record.features))


def _prepare(job: Job, encoders: Sequence[Encoder], each: RowToEncode, scenes: Scenes) -> None:
    if each.row.tiling:
        drop_if_empty(job, encoders, each.row, scenes)
        each.record.tile = each.row.files[0].tile
    if job.options.map_image:
        each.record.row_for_function = partial(row_for_function, job, each.row)


def _add_file(
    encoder: Encoder,
    cell: FileRef,
    each: RowToEncode,
    scenes: Scenes,
    before_decoding: Callable[[FileRef], None] | None,
) -> None:
    record, loaded = each.record, each.files[each.files_used]
    each.files_used += 1
    if isinstance(loaded, bytes):
        if before_decoding:
            before_decoding(cell)
        content = files.content(cell, loaded)
        encoder.encode(cell, content, record)
        if isinstance(content, bytes) and not record.patient_id:
            record.patient_id = dicom.patient_id(content)
    elif isinstance(loaded, FileRef):
        assert isinstance(encoder, PictureEncoder)
        encoder.encode_tile(cell, scenes.tile(encoder, cell), record)
        scenes.describe(encoder.column.name, record)
    else:
        assert each.row.match and each.row.match.old
        encoder.reuse(cell, loaded, each.row.match.old.entry, record)


def make_record(job: Job, encoders: Sequence[Encoder], row: Row, scenes: Scenes) -> tuple[bytes, RecordDraft]:
    """The framed record of one row, and what the columns said of it."""
    one = RowToEncode(row, [ref if ref.tile else files.read(ref) for ref in row.files], RecordDraft(row.input))
    make_records(job, encoders, [one], scenes)
    if one.error:
        raise one.error
    return one.frame, one.record


def try_record(job: Job, row: Row, scenes: Scenes) -> BadRow | None:
    """Why the row would be rejected, if it would. There is no label map yet, and the row's own classes will do."""
    encoders = [
        encoder.widened()
        if encoder.needs_widening(cell)
        else encoder.with_classes(list(dict.fromkeys(encoder.class_names(cell))))
        for encoder, cell in zip(job.encoders, row.cells, strict=True)
    ]
    try:
        make_record(job, encoders, row, scenes)
    except BadRow as error:
        return error
    return None


def row_for_function(job: Job, row: Row) -> tuple[str, dict[str, object]]:
    source = row.origin or job.inputs[row.input].info.name
    values = {
        column.name: cell.to_numpy().copy() if isinstance(cell, InlineArray) else to_plain(cell)
        for column, cell in zip(job.columns, row.cells, strict=True)
    }
    return f"{source}:{row.position}" if row.position else source, {**(row.extra or {}), **values, "split": row.split}
