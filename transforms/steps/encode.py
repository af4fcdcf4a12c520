"""Encoding a part into a file of framed records, or reusing the file that an earlier run made."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial, reduce

import google_crc32c

from ...common import storage
from ...common.errors import BadRow
from ...records import catalogue
from ..core import files
from ..core.cells import FileRef
from ..core.encoder import Encoder, RecordDraft, merge_shapes
from ..core.job import Job
from ..core.notes import CountedNotes
from ..core.rows import Problem, Row, digest_of, without_spill_location
from ..core.work_items import Receipt, RejectedRow, Survey
from . import progress
from .box_totals import dropped_boxes
from .duplicates import deal_copies
from .elements import EncodedPart, Part
from .entries import OTHER_SPLIT, Describer, add_record, changes_of, content_hash
from .loading import LoadedFiles, load_ahead, load_files
from .order import rows_in_order
from .ownership import survey_unless_finished
from .record import make_record, record_settings

_REPORT_SECONDS = 0.2
_LONGEST_NAME_REPORTED = 1000


def encode_part(job: Job, part: Part) -> Iterator[EncodedPart]:
    survey = survey_unless_finished(job, part.id.fingerprint)
    if survey is None:
        return
    encoders = job.settled_encoders(survey)
    rows = rows_in_order(part)
    good_rows = [row for row in rows if not row.problem]
    receipt_name = _receipt_name(job, encoders, good_rows)
    receipt = job.work.find_receipt(receipt_name)
    if receipt and _is_intact(job, receipt):
        progress.count(
            rows=len(good_rows),
            reused=len(good_rows),
            records=len(receipt.frame_lengths),
            rejects=len(receipt.problems),
            bytes=sum(receipt.frame_lengths),
        )
    else:
        receipt = _encode(job, encoders, good_rows)
        job.work.save_receipt(receipt_name, receipt)
    if already_bad := len(rows) - len(good_rows):
        progress.count(rows=already_bad, rejects=already_bad)
    copies, changes = _look_at_entries(job, survey, rows, receipt)
    bad_from_the_start = [row for row in rows if row.problem]
    for row_index, problem in receipt.problems.items():
        good_rows[row_index].problem = problem
    rejects = [_rejected(encoders, row, row.problem) for row in rows if row.problem]
    if rejects:
        job.work.save_rejects(part.id.name, rejects)
    box_counts = receipt.box_counts
    if job.has_boxes and (dropped := dropped_boxes(good_rows + bad_from_the_start, receipt.dropped_boxes)):
        job.work.save_rejects(part.id.name_for_boxes, dropped)
        box_counts = box_counts | {"dropped": len(dropped)}
    yield EncodedPart(
        id=part.id,
        receipt=receipt_name,
        records=len(receipt.frame_lengths),
        bytes=sum(receipt.frame_lengths),
        rejected=len(rejects),
        missing=sum(reject.problem.missing for reject in rejects),
        dropped=sum(reject.problem.dropped for reject in rejects),
        class_counts=receipt.class_counts,
        shapes=receipt.shapes,
        box_counts=box_counts,
        notes=receipt.notes,
        changes=changes,
        copies=copies,
    )


def _look_at_entries(
    job: Job, survey: Survey, rows: Sequence[Row], receipt: Receipt
) -> tuple[dict[int, bytes], Counter[str]]:
    """Deals the part's files into the buckets where duplicates meet, and counts what an update changed."""
    changes: Counter[str] = Counter()
    if job.copies_records:
        return {}, changes
    entries = catalogue.from_lines(receipt.entries)
    if survey.old_records is not None:
        good_rows = (row for row in rows if not row.problem)
        written = (row for index, row in enumerate(good_rows) if index not in receipt.problems)
        for row, entry in zip(written, entries, strict=True):
            changes.update(changes_of(row, entry))
            if row.match and row.match.old_split not in ("", row.split):
                changes[OTHER_SPLIT] += 1
        changes["reused"] = receipt.reused
    describer = Describer(job)
    dropped = [
        describer.entry(row, row.match.contents) for row in rows if row.match and row.problem and row.problem.duplicate
    ]
    return deal_copies(rows[0].split, entries, dropped, survey.buckets), changes


def _rejected(encoders: Sequence[Encoder], row: Row, problem: Problem) -> RejectedRow:
    classes = [
        (encoder.column.name, encoder.column.classes[encoder.class_id(name)])
        for encoder, cell in zip(encoders, row.cells, strict=True)
        for name in encoder.class_names(cell)
    ]
    return RejectedRow(row.input, row.position, row.split, problem, classes, row.origin)


def _receipt_name(job: Job, encoders: Sequence[Encoder], rows: Sequence[Row]) -> str:
    """A hash of all that decides the part's bytes. Line numbers are left out, so mending one line redoes one part."""
    cells = [[without_spill_location(cell) for cell in row.cells] for row in rows]
    class_ids = [
        [encoder.class_id(name) for row in rows for name in encoder.class_names(row.cells[column_index])]
        for column_index, encoder in enumerate(encoders)
        if encoder.column.has_classes
    ]
    seen_by_function = [(row.split, row.extra) for row in rows] if job.options.map_image else []
    return digest_of([record_settings(encoders), cells, class_ids, seen_by_function])


def _is_intact(job: Job, receipt: Receipt) -> bool:
    try:
        blocks = storage.blocks(job.work.frames_path(receipt.frames_file))
        return reduce(google_crc32c.extend, blocks, 0) == receipt.crc
    except FileNotFoundError:
        return False


def _encode(job: Job, encoders: Sequence[Encoder], rows: Sequence[Row]) -> Receipt:
    crashes, settings = job.work.load_crashes(), record_settings(encoders)

    def before_decoding(ref: FileRef) -> None:
        image = progress.ImageInHand(f"{settings}+{ref.version}+{ref.offset}", ref.name[:_LONGEST_NAME_REPORTED])
        if crashes and image.key in crashes:
            raise BadRow(f"decoding it crashed a worker ({crashes[image.key]})")
        progress.working_on(image)

    receipt = Receipt(
        job.work.new_frames_file(),
        crc=0,
        frame_lengths=[],
        problems={},
        shapes={},
        class_counts={},
        notes=CountedNotes(),
        entries=b"",
    )
    reporter = _Reporter(receipt)
    describer = Describer(job)
    entries = []
    if all(row.files and row.files[0].is_record and not storage.is_remote(row.files[0].path) for row in rows):
        receipt.places = [(row.files[0].path, row.files[0].offset) for row in rows]
    with storage.create(job.work.frames_path(receipt.frames_file)) as file:
        for row_index, file_contents in enumerate(load_ahead(rows, partial(load_files, job, describer))):
            row = rows[row_index]
            try:
                frame, record = make_record(job, encoders, row, file_contents, before_decoding)
            except BadRow as error:
                receipt.problems[row_index] = Problem.of(error, row.files[0].name if row.files else "")
            else:
                if not receipt.places:
                    file.write(frame)
                    receipt.crc = google_crc32c.extend(receipt.crc, frame)
                _add_to_receipt(receipt, row_index, len(frame), record)
                if not job.copies_records:
                    entries.append(describer.entry(row, _content_hashes(row, file_contents)))
                    add_record(entries[-1], frame, record)
                if file_contents and not isinstance(file_contents[0], bytes):
                    receipt.reused += 1
            reporter.report_if_due()
    receipt.entries = catalogue.to_lines(entries)
    for path, version in {(ref.path, ref.version) for row in rows for ref in row.files if ref.dtype or ref.is_record}:
        files.check_unchanged(path, version)
    reporter.report()
    progress.working_on(None)
    return receipt


def _content_hashes(row: Row, file_contents: LoadedFiles) -> list[str]:
    known = row.match.contents if row.match else []
    return [content_hash(each) if isinstance(each, bytes) else known[index] for index, each in enumerate(file_contents)]


def _add_to_receipt(receipt: Receipt, row_index: int, length: int, record: RecordDraft) -> None:
    receipt.frame_lengths.append(length)
    for note in record.notes:
        receipt.notes.add(note)
    merge_shapes(receipt.shapes, record.shapes)
    if record.dropped_boxes:
        receipt.dropped_boxes[row_index] = record.dropped_boxes
    for name, count in record.box_counts.items():
        receipt.box_counts[name] = receipt.box_counts.get(name, 0) + count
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
