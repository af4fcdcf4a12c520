"""Encoding rows into a file of framed records."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import google_crc32c
import numpy as np

from ....common import storage
from ....common.tables import Table
from ....records import framing
from ....records.catalogue import Entry
from ...core import files
from ...core.cells import FileRef
from ...core.copies import Copy
from ...core.encoder import Encoder, RecordDraft
from ...core.job import Job
from ...core.rows import Problem, Row, content_hash
from ...core.work_items import Receipt
from .. import progress
from ..recording.crashes import CrashGuard
from ..recording.entries import Describer, add_record, content_of
from ..recording.loading import LoadedFiles, load_ahead, load_files
from ..recording.one_record import FileContent, RowToEncode, make_records
from ..recording.scenes import Scenes
from ..recording.whole_records import copied_entry

_REPORT_SECONDS = 0.2
# Small rows go through each phase in batches, which the processor's caches reward. A large row is a batch by itself.
_BATCH_ROWS, _BATCH_BYTES = 64, 250_000


def write_frames(job: Job, encoders: Sequence[Encoder], rows: Sequence[Row], row_hashes: Sequence[str]) -> Receipt:
    writer = _FrameWriter(job, encoders, row_hashes)
    receipt, reporter = writer.receipt, _Reporter(writer)
    with storage.create(job.work.frames_path(receipt.frames_file)) as file:
        for batch in _batches(rows, load_ahead(rows, partial(load_files, job, writer.describer)), writer.entries):
            frames = writer.encode(batch)
            file.write(frames)
            receipt.crc = google_crc32c.extend(receipt.crc, frames)
            reporter.report_if_due()
    entries = Table.of(Entry, writer.entries)
    lengths = entries.numbers("length")
    copies = Table.of_columns(
        Copy, len(entries), path=[""] * len(entries), offset=np.cumsum(lengths) - lengths, entry=entries
    )
    receipt.copies = copies.packed()
    refs = (cell for row in rows for cell in row.cells if type(cell) is FileRef)
    for path, version in {(ref.path, ref.version) for ref in refs if ref.dtype}:
        files.check_unchanged(path, version)
    reporter.report()
    progress.working_on(None)
    return receipt


def _batches(rows: Sequence[Row], loaded: Iterable[LoadedFiles], made: Sequence[Entry]) -> Iterator[list[RowToEncode]]:
    """A small file may give a large record, so each batch also goes by the latest record."""
    batch: list[RowToEncode] = []
    size, most_rows = 0, 1
    for row, contents in zip(rows, loaded, strict=True):
        batch.append(RowToEncode(row, contents, RecordDraft(row.input)))
        for each in contents:
            size += len(each) if type(each) is bytes else _BATCH_BYTES
        if len(batch) >= most_rows or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
            if made:
                most_rows = min(_BATCH_ROWS, _BATCH_BYTES // made[-1].length)
    if batch:
        yield batch


class _FrameWriter:
    def __init__(self, job: Job, encoders: Sequence[Encoder], row_hashes: Sequence[str]) -> None:
        self._job, self._encoders, self._row_hashes = job, encoders, row_hashes
        self._copies_records, self._wants_looks = job.copies_records, job.wants_looks
        self._before_decoding = CrashGuard(job).before_decoding
        self._scenes = Scenes(self._before_decoding, job.wants_looks)
        self.describer = Describer(job)
        self.entries: list[Entry] = []
        self.bytes_written = 0
        self.receipt = Receipt(job.work.new_frames_file())

    def encode(self, batch: Sequence[RowToEncode]) -> bytes:
        """Returns the frames of the good rows."""
        if self._wants_looks:
            for each in batch:
                each.record.wants_look = not self.describer.known_look(each.row)
        make_records(self._job, self._encoders, batch, self._scenes, self._before_decoding)
        for number, each in enumerate(batch, len(self.entries) + len(self.receipt.problems)):
            if each.error:
                self.receipt.problems[number] = Problem.of(each.error, each.row.files[0].name if each.row.files else "")
            else:
                self.entries.append(self._describe(number, each))
        frames = b"".join([each.frame for each in batch])
        self.bytes_written += len(frames)
        return frames

    def _describe(self, number: int, made: RowToEncode) -> Entry:
        frame, record = made.frame, made.record
        if self._copies_records:
            return copied_entry(self._job, made.row, len(frame), framing.crc_of(frame))
        entry = self.describer.entry(made.row, _content_hashes(made.row, made.files, record))
        add_record(entry, frame, record)
        if record.left_out:
            self.receipt.left_out[number] = record.left_out  # Only encoding lists these, so it is never copied.
        else:
            entry.row_hash = self._row_hashes[number]
        if made.files and isinstance(made.files[0], dict):
            self.receipt.reused += 1
        return entry


def _content_hashes(row: Row, file_contents: Sequence[FileContent], record: RecordDraft) -> list[str]:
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


class _Reporter:
    """Tells the launcher how far a part has come, a few times a second."""

    def __init__(self, writer: _FrameWriter) -> None:
        self._writer = writer
        self._reported: Counter[str] = Counter()
        self._due = time.monotonic() + _REPORT_SECONDS

    def report_if_due(self) -> None:
        if time.monotonic() > self._due:
            self.report()

    def report(self) -> None:
        records, rejects = len(self._writer.entries), len(self._writer.receipt.problems)
        totals = Counter(rows=records + rejects, records=records, rejects=rejects, bytes=self._writer.bytes_written)
        progress.count(**(totals - self._reported))
        self._reported = totals
        self._due = time.monotonic() + _REPORT_SECONDS
