"""Encoding a part into a file of framed records, or reusing the file that an earlier run made."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import google_crc32c

from ....common import storage
from ....records import catalogue
from ...core.encoder import Encoder
from ...core.job import Job
from ...core.rows import Problem, Row, digest_of, without_spill_location
from ...core.work_items import Receipt, RejectedRow, Survey
from .. import progress
from ..accounting.tallies import left_out
from ..elements import EncodedPart, Part
from ..matching.leftovers import lines_for_rejects
from ..ownership import survey_unless_finished
from ..publishing.duplicates import deal_copies
from ..recording.entries import IDENTICAL, Describer, changes_of, is_identical
from ..recording.one_record import record_settings
from ..recording.scenes import replaces_a_record
from .order import rows_in_order
from .part_file import write_frames


def encode_part(job: Job, parcels: Iterable[Part]) -> Iterator[EncodedPart]:
    parcels = list(parcels)
    part = Part(parcels[0].id, [packed for parcel in parcels for packed in parcel.packed_rows])
    survey = survey_unless_finished(job, part.id.fingerprint)
    if survey is None:
        return
    encoders = job.settled_encoders(survey)
    rows = rows_in_order(part)
    good_rows = [row for row in rows if not row.problem]
    receipt_name = _receipt_name(job, encoders, good_rows)
    receipt = job.work.find_receipt(receipt_name)
    if receipt and _is_intact(job, receipt):
        entries = catalogue.from_lines(receipt.entries)
        progress.count(
            rows=len(good_rows),
            reused=len(good_rows),
            records=len(receipt.frame_lengths),
            rejects=len(receipt.problems),
            bytes=sum(receipt.frame_lengths),
        )
    else:
        receipt, entries = write_frames(job, encoders, good_rows)
        job.work.save_receipt(receipt_name, receipt)
    if already_bad := len(rows) - len(good_rows):
        progress.count(rows=already_bad, rejects=already_bad)
    copies, changes = _look_at_entries(job, survey, rows, receipt, entries)
    bad_from_the_start = [row for row in rows if row.problem]
    for row_index, problem in receipt.problems.items():
        good_rows[row_index].problem = problem
    rejects = [_rejected(encoders, row, row.problem) for row in rows if row.problem]
    if rejects:
        job.work.save_rejects(part.id.name, rejects)
    listings = left_out(encoders, good_rows + bad_from_the_start, receipt.left_out)
    for listing, lines in listings.items():
        job.work.save_rejects(part.id.name_in(listing), lines)
    yield EncodedPart(
        id=part.id,
        receipt=receipt_name,
        records=len(receipt.frame_lengths),
        bytes=sum(receipt.frame_lengths),
        rejected=len(rejects),
        missing=sum(reject.problem.missing for reject in rejects),
        dropped=sum(reject.problem.dropped for reject in rejects),
        extra=sum(row.is_extra for row in rows),
        repeated_objects=sum(row.tiling.repeated for row in rows if row.tiling),
        class_counts=receipt.class_counts,
        shapes=receipt.shapes,
        counts=receipt.counts,
        left_out={listing: len(lines) for listing, lines in listings.items()},
        notes=receipt.notes,
        changes=changes,
        removed=job.work.save_removed(lines_for_rejects(good_rows[index] for index in receipt.problems)),
        copies=copies,
    )


def _look_at_entries(
    job: Job, survey: Survey, rows: Sequence[Row], receipt: Receipt, entries: Sequence[catalogue.Entry]
) -> tuple[dict[int, bytes], Counter[str]]:
    """Deals the part's files into the partitions where duplicates meet, and counts what an update changed."""
    changes: Counter[str] = Counter()
    if job.copies_records:
        return {}, changes
    if survey.old_records is not None:
        good_rows = (row for row in rows if not row.problem)
        written = (row for index, row in enumerate(good_rows) if index not in receipt.problems)
        for row, entry in zip(written, entries, strict=True):
            changes.update(changes_of(row, entry))
            changes[IDENTICAL] += is_identical(job, row, entry)
        changes["reused"] = receipt.reused
    describer = Describer(job)
    dropped = [
        (describer.entry(row, row.match.contents), "" if row.divided else row.split)
        for row in rows
        if row.match and row.problem and row.problem.duplicate
    ]
    return deal_copies(rows[0].split, entries, dropped, survey.partitions), changes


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
    other_cells = [(row.split, row.extra) for row in rows] if job.options.map_image or job.original else []
    emptiness = (
        [(row.split, row.tiling, replaces_a_record(job, row)) for row in rows]
        if job.options.empty_tiles == "drop"
        else []
    )
    return digest_of([record_settings(encoders), cells, class_ids, other_cells, job.options.similar, emptiness])


def _is_intact(job: Job, receipt: Receipt) -> bool:
    try:
        blocks = storage.blocks(job.work.frames_path(receipt.frames_file))
        return reduce(google_crc32c.extend, blocks, 0) == receipt.crc
    except FileNotFoundError:
        return False
