"""One row as one tf.train.Example."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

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


def make_record(
    job: Job,
    encoders: Sequence[Encoder],
    row: Row,
    file_contents: Iterable[FileContent],
    scenes: Scenes,
    before_decoding: Callable[[FileRef], None] | None = None,
    wants_look: bool = False,
) -> tuple[bytes, RecordDraft]:
    """The framed record, and what the columns said of it. `file_contents` has one item for each of `row.files`."""
    record = RecordDraft(row.input, wants_look=wants_look)
    if row.tiling:
        drop_if_empty(job, encoders, row, scenes)
        record.tile = row.files[0].tile
    if job.options.map_image:
        record.row_for_function = partial(row_for_function, job, row)
    remaining_contents = iter(file_contents)
    for encoder, cell in zip(encoders, row.cells, strict=True):
        try:
            if not isinstance(cell, FileRef):
                encoder.encode(cell, None, record)
            elif isinstance(content := next(remaining_contents), bytes):
                if before_decoding:
                    before_decoding(cell)
                encoder.encode(cell, files.content(cell, content), record)
                record.patient_id = record.patient_id or dicom.patient_id(content)
            elif isinstance(content, FileRef):
                assert isinstance(encoder, PictureEncoder)
                encoder.encode_tile(cell, scenes.tile(encoder, cell), record)
                scenes.describe(encoder.column.name, record)
            else:
                assert row.match and row.match.old
                encoder.reuse(cell, content, row.match.old.entry, record)
        except DroppedRow:
            raise
        except BadRow as error:
            reason = error.message if encoder is encoders[0] else error.message.after(encoder.column.name)
            raise BadRow(reason, cell.name if isinstance(cell, FileRef) else "") from None
    if record.whole_frame:
        return record.whole_frame, record
    size = sum(map(len, record.features))
    if size > limits.RECORD_BYTES - framing.OVERHEAD:
        raise BadRow.of(
            "record-too-large",
            "the record would have {size:,} bytes; the limit is {limit:,}",
            size=size,
            limit=limits.RECORD_BYTES,
        )
    return framing.frame(example.join(record.features)), record


def read_files(row: Row) -> list[FileContent]:
    return [ref if ref.tile else files.read(ref) for ref in row.files]


def try_record(job: Job, row: Row, scenes: Scenes) -> BadRow | None:
    """Why the row would be rejected, if it would. There is no label map yet, and the row's own classes will do."""
    encoders = [
        encoder.widened()
        if encoder.needs_widening(cell)
        else encoder.with_classes(list(dict.fromkeys(encoder.class_names(cell))))
        for encoder, cell in zip(job.encoders, row.cells, strict=True)
    ]
    try:
        make_record(job, encoders, row, read_files(row), scenes)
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
