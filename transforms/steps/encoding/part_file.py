"""Encoding rows into a file of framed records."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import google_crc32c
import msgspec

from ....common import storage
from ....common.errors import BadRow, ShardwrightError
from ....common.text import printable
from ....records import catalogue, framing
from ...core import files
from ...core.cells import FileRef
from ...core.encoder import Encoder, RecordDraft, merge_shapes
from ...core.job import Job
from ...core.names import COPIED_ENTRY
from ...core.rows import Problem, Row, content_hash
from ...core.work_items import Receipt
from .. import progress
from ..matching.appending import kept_record
from ..recording.crashes import CrashGuard
from ..recording.entries import Describer, add_record, content_of
from ..recording.loading import LoadedFiles, load_ahead, load_files
from ..recording.one_record import make_record
from ..recording.scenes import Scenes

_REPORT_SECONDS = 0.2
# Small rows go through each phase in batches, which the processor's caches reward. A large row is a batch by itself.
_BATCH_ROWS, _BATCH_BYTES = 64, 250_000


class _Loaded(msgspec.Struct):
    number: int
    row: Row
    files: LoadedFiles


def write_frames(job: Job, encoders: Sequence[Encoder], rows: Sequence[Row]) -> tuple[Receipt, list[catalogue.Entry]]:
    writer = _FrameWriter(job, encoders)
    receipt = writer.receipt
    refs = [ref for row in rows for ref in row.files]
    if len(refs) == len(rows) and all(ref.is_record and not storage.is_remote(ref.path) for ref in refs):
        receipt.places = [(ref.path, ref.offset) for ref in refs]
    reporter = _Reporter(receipt)
    with storage.create(job.work.frames_path(receipt.frames_file)) as file:
        for batch in _batches(rows, load_ahead(rows, partial(load_files, job, writer.describer)), receipt):
            frames = writer.encode(batch)
            if not receipt.places:
                file.write(frames)
                receipt.crc = google_crc32c.extend(receipt.crc, frames)
            reporter.report_if_due()
    receipt.entries = catalogue.to_lines(writer.entries)
    for path, version in {(ref.path, ref.version) for ref in refs if ref.dtype or ref.is_record}:
        files.check_unchanged(path, version)
    reporter.report()
    progress.working_on(None)
    return receipt, writer.entries


def _batches(rows: Sequence[Row], loaded: Iterable[LoadedFiles], receipt: Receipt) -> Iterator[list[_Loaded]]:
    """A small file may give a large record, so each batch also goes by the latest record."""
    batch: list[_Loaded] = []
    size, most_rows = 0, 1
    for number, contents in enumerate(loaded):
        batch.append(_Loaded(number, rows[number], contents))
        size += sum([len(each) if isinstance(each, bytes) else _BATCH_BYTES for each in contents])
        if len(batch) >= most_rows or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
            if receipt.frame_lengths:
                most_rows = min(_BATCH_ROWS, _BATCH_BYTES // receipt.frame_lengths[-1])
    if batch:
        yield batch


class _FrameWriter:
    def __init__(self, job: Job, encoders: Sequence[Encoder]) -> None:
        self._job, self._encoders = job, encoders
        self._before_decoding = CrashGuard(job).before_decoding
        self._scenes = Scenes(self._before_decoding)
        self.describer = Describer(job)
        self.entries: list[catalogue.Entry] = []
        self.receipt = Receipt(job.work.new_frames_file())

    def encode(self, batch: Sequence[_Loaded]) -> bytes:
        """Returns the frames of the good rows."""
        made = []
        for loaded in batch:
            row = loaded.row
            if row.match and row.match.is_kept and isinstance(frame := loaded.files[0], bytes):
                made.append((loaded, frame, kept_record(self._job, self._encoders, row, frame)))
                continue
            try:
                frame, record = make_record(
                    self._job, self._encoders, row, loaded.files, self._scenes, self._before_decoding
                )
                made.append((loaded, frame, record))
            except BadRow as error:
                self.receipt.problems[loaded.number] = Problem.of(error, row.files[0].name if row.files else "")
        for loaded, frame, record in made:
            _add_to_receipt(self.receipt, loaded.number, len(frame), record)
            if _kept_entry(loaded.row) or (loaded.files and isinstance(loaded.files[0], dict)):
                self.receipt.reused += 1
        if self._job.copies_records and self._job.gives_entries:
            self.entries += [_copied_entry(self._job, loaded.row, frame) for loaded, frame, _ in made]
        elif not self._job.copies_records:
            for loaded, frame, record in made:
                entry = _kept_entry(loaded.row)
                if entry is None:
                    entry = self.describer.entry(loaded.row, _content_hashes(loaded.row, loaded.files, record))
                    add_record(entry, frame, record)
                self.entries.append(entry)
        return b"".join([frame for _, frame, _ in made])


def _kept_entry(row: Row) -> catalogue.Entry | None:
    return row.match.old.entry if row.match and row.match.is_kept and row.match.old else None


def _copied_entry(job: Job, row: Row, frame: bytes) -> catalogue.Entry:
    assert row.extra is not None
    for entry in catalogue.from_lines(str(row.extra[COPIED_ENTRY]).encode()):
        if (entry.length, entry.crc) == (len(frame), framing.crc_of(frame)):
            return entry
    raise ShardwrightError(
        f"{printable(job.inputs[row.input].info.name)}, record {row.position}: it is not the record that its catalogue "
        "describes. If the dataset was being updated, run the command again. Otherwise restore it from a copy."
    )


def _content_hashes(row: Row, file_contents: LoadedFiles, record: RecordDraft) -> list[str]:
    hashes = []
    for index, each in enumerate(file_contents):
        if isinstance(each, bytes):
            hashes.append(content_hash(each))
        elif isinstance(each, FileRef):
            hashes.append(content_of(each, record.scene_hashes[each.whole_file]))
        else:
            assert row.match
            hashes.append(row.match.contents[index])
    return hashes


def _add_to_receipt(receipt: Receipt, row_index: int, length: int, record: RecordDraft) -> None:
    receipt.frame_lengths.append(length)
    for note in record.notes:
        receipt.notes.add(note)
    merge_shapes(receipt.shapes, record.shapes)
    if record.left_out:
        receipt.left_out[row_index] = record.left_out
    for name, count in record.counts.items():
        receipt.counts[name] = receipt.counts.get(name, 0) + count
    for column, class_ids in record.class_ids.items():
        counts = receipt.class_counts.setdefault(column, {})
        for class_id in class_ids:
            counts[class_id] = counts.get(class_id, 0) + 1


class _Reporter:
    """Tells the launcher how a receipt has grown, a few times a second."""

    def __init__(self, receipt: Receipt) -> None:
        self._receipt = receipt
        self._reported: Counter[str] = Counter()
        self._due = time.monotonic() + _REPORT_SECONDS

    def report_if_due(self) -> None:
        if time.monotonic() > self._due:
            self.report()

    def report(self) -> None:
        records, rejects = len(self._receipt.frame_lengths), len(self._receipt.problems)
        totals = Counter(
            rows=records + rejects, records=records, rejects=rejects, bytes=sum(self._receipt.frame_lengths)
        )
        progress.count(**(totals - self._reported))
        self._reported = totals
        self._due = time.monotonic() + _REPORT_SECONDS
