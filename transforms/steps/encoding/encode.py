"""Finishing a part: copying what is unchanged, and encoding the rest, unless an earlier run has."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import google_crc32c
import numpy as np

from ....common import storage
from ....common.tables import Numbers, Table
from ....records.catalogue import Entry
from ...core.copies import Copy
from ...core.encoder import Encoder
from ...core.job import Job
from ...core.keys import Keys, rows_of
from ...core.rows import LEAK, Problem, Row, digest_of
from ...core.work_items import Receipt, RejectedRow, StoredFile, Survey
from .. import progress
from ..accounting.tallies import left_out
from ..elements import EncodedPart, PartId, PartParcel
from ..matching.leftovers import lines_for_rejects
from ..ownership import survey_unless_finished
from ..recording.entries import IDENTICAL, Describer, changes_of, is_identical
from ..recording.one_record import record_settings
from ..recording.scenes import replaces_a_record
from ..recording.tally import Totals
from .order import keys_in_order
from .part_file import write_frames
from .stored_files import dealt_by_content, stored_files
from .unchanged import are_kept, are_unchanged, old_copies, records_made_before


def encode_part(job: Job, parcels: Iterable[PartParcel]) -> Iterator[EncodedPart]:
    parcels = list(parcels)
    if survey := survey_unless_finished(job, parcels[0].id.fingerprint):
        with progress.silenced(parcels[0].is_amended):
            encoded = _finish_part(job, survey, parcels[0].id, keys_in_order(parcels))
        yield encoded


def _finish_part(job: Job, survey: Survey, part: PartId, keys: Keys) -> EncodedPart:
    encoders = job.settled_encoders(survey)
    is_unchanged, is_bad = are_unchanged(job, survey, keys), keys.numbers("is_bad")
    copied, bad_rows = old_copies(keys.where(is_unchanged)), rows_of(keys.where(is_bad))
    size = int(copied.numbers("entry.length").sum())
    progress.count(rows=len(copied) + len(bad_rows), records=len(copied), rejects=len(bad_rows), bytes=size)

    # Where the part is made a second time, most of its rows have been encoded already.
    others = np.flatnonzero(~is_unchanged & ~is_bad)
    is_made, made_before = records_made_before(job, keys.take(others))
    rows, made_name, receipt = _encode_rows(job, encoders, keys.take(others[~is_made]))
    for index, problem in receipt.problems.items():
        rows[index].problem = problem
    made, receipt_name = job.work.copies_in(receipt), made_name
    places_made = np.delete(others[~is_made], list(receipt.problems))
    places = np.concatenate([np.flatnonzero(is_unchanged), others[is_made], places_made])
    copies = Table.joined(Copy, [copied, made_before, made]).take(np.argsort(places))
    if copied or made_before:
        receipt_name = job.work.save_listing(copies)

    rejects = [_rejected(encoders, row, row.problem) for row in rows + bad_rows if row.problem]
    if rejects:
        job.work.save_rejects(part.name, rejects)
    listings = left_out(encoders, rows + bad_rows, receipt.left_out)
    for listing, lines in listings.items():
        job.work.save_rejects(part.name_in(listing), lines)
    leaks = [row for row in bad_rows if row.problem and row.problem.reason.code == LEAK]
    encoded = EncodedPart(
        id=part,
        receipt=receipt_name,
        records=len(copies),
        bytes=int(copies.numbers("entry.length").sum()),
        made=made_name,
        rejected=len(rejects),
        missing=sum(reject.problem.missing for reject in rejects),
        dropped=sum(reject.problem.dropped for reject in rejects),
        extra=int(keys.numbers("is_extra").sum()),
        repeated_objects=int(keys.numbers("repeated_objects").sum()),
        left_out={listing: len(lines) for listing, lines in listings.items()},
        removed=job.work.save_removed(lines_for_rejects([*(rows[index] for index in receipt.problems), *leaks])),
    )
    if not job.copies_records:
        of_records = keys.take(np.sort(places))
        _add_up(encoded.totals, copies.inner("entry", Entry), are_kept(of_records))
        encoded.files.update(dealt_by_content(job, _files(job, of_records, copies, bad_rows), survey.partitions))
    if survey.old_records is not None:
        rows_before, describer = _opened(job, keys.take(others[is_made])), Describer(job)
        reused = receipt.reused + sum(bool(describer.reusable_columns(row)) for row in rows_before)
        corrected = int(keys.numbers("is_corrected").sum())
        encoded.changes.update(
            {IDENTICAL: len(copied) - corrected, "relabelled": corrected, "reused": len(copied) + reused}
        )
        written = [*rows_before, *(row for row in rows if not row.problem)]
        for row, copy in zip(written, made_before.lines() + made.lines(), strict=True):
            encoded.changes.update(changes_of(row, copy.entry))
            encoded.changes[IDENTICAL] += is_identical(job, row, copy.entry)
    return encoded


def _opened(job: Job, keys: Keys) -> list[Row]:
    rows = rows_of(keys)
    if job.has_boxes:
        for row, source_id in zip(rows, keys.values("source_id"), strict=True):
            if row.objects:
                row.objects.source_id = source_id
    return rows


def _encode_rows(job: Job, encoders: Sequence[Encoder], keys: Keys) -> tuple[list[Row], str, Receipt]:
    """Also gives the name of the receipt."""
    if not keys:
        return [], "", Receipt("", Table.of(Copy, []).packed())
    rows = _opened(job, keys)
    name = _receipt_name(job, encoders, keys, rows)
    receipt = job.work.find_receipt(name)
    if receipt and _is_intact(job, receipt):
        size = int(job.work.copies_in(receipt).numbers("entry.length").sum())
        rejects = len(receipt.problems)
        progress.count(rows=len(rows), reused=len(rows), records=len(rows) - rejects, rejects=rejects, bytes=size)
    else:
        receipt = write_frames(job, encoders, rows, keys.values("row_hash"))
        job.work.save_receipt(name, receipt)
    return rows, name, receipt


def _add_up(totals: Totals, entries: Table[Entry], is_kept: Numbers) -> None:
    of_rows = entries.where(~is_kept)
    totals.add(of_rows.values("tally"), of_rows.values("filename"))
    if is_kept.any():
        totals.add_kept(entries.where(is_kept).values("tally"))


def _files(job: Job, keys: Keys, copies: Table[Copy], bad_rows: Sequence[Row]) -> Table[StoredFile]:
    """Those of the records, and of the rows that were dropped as duplicates."""
    written = stored_files(copies.inner("entry", Entry), keys.values("split"), keys)
    dropped = [(row, row.match) for row in bad_rows if row.match and row.problem and row.problem.duplicate]
    if not dropped:
        return written
    describer = Describer(job)
    entries = Table.of(Entry, [describer.entry(row, match.contents) for row, match in dropped])
    # --split has never placed a dropped row, so that is in no split.
    splits = ["" if row.divided else row.split for row, _ in dropped]
    return Table.joined(StoredFile, [written, stored_files(entries, splits, None)])


def _rejected(encoders: Sequence[Encoder], row: Row, problem: Problem) -> RejectedRow:
    classes = [
        (encoder.column.name, encoder.column.classes[encoder.class_id(name)])
        for encoder, cell in zip(encoders, row.cells, strict=True)
        for name in encoder.class_names(cell)
    ]
    return RejectedRow(row.input, row.position, row.split, problem, classes, row.origin)


def _receipt_name(job: Job, encoders: Sequence[Encoder], keys: Keys, rows: Sequence[Row]) -> str:
    """A hash of all that decides the part's bytes. Line numbers are left out, so mending one line redoes one part."""
    class_ids = []
    for index, encoder in enumerate(encoders):
        if encoder.column.has_classes:
            used = {name for row in rows for name in encoder.class_names(row.cells[index])}
            class_ids.append({name: encoder.class_id(name) for name in sorted(used)})
    split = rows[0].split if job.options.map_image or job.options.empty_tiles == "drop" else ""
    replacing = [replaces_a_record(job, row) for row in rows] if job.options.empty_tiles == "drop" else []
    row_hashes, source_ids = keys.values("row_hash"), keys.values("source_id")
    return digest_of([record_settings(encoders), row_hashes, source_ids, class_ids, split, replacing])


def _is_intact(job: Job, receipt: Receipt) -> bool:
    try:
        blocks = storage.blocks(job.work.frames_path(receipt.frames_file))
        return reduce(google_crc32c.extend, blocks, 0) == receipt.crc
    except FileNotFoundError:
        return False
