"""Applying --corrections to the rows of the input."""

from collections.abc import Sequence
from contextlib import suppress

from ....common.errors import BadRow
from ...core import files
from ...core.cells import FileRef
from ...core.corrections import DROPPED, Correction, Matches
from ...core.job import Job
from ...core.rows import Problem, Row, content_hash
from ..recording.entries import path_version_hash
from .row_checker import RowChecker


def check_corrected(job: Job, rows: Sequence[Row]) -> Matches:
    """Checks the rows, after their labels have been overruled. So a label that would make a row bad can be mended."""
    checker, column = RowChecker(job), job.corrections.column
    corrected = [(row, found) for row in rows if job.corrections and (found := _correction_of(job, checker, row))]
    for row, correction in corrected:
        if correction.label and column is not None:
            row.cells[column] = correction.label
    checker.check(rows)
    matches: Matches = {}
    for row, correction in corrected:
        if not correction.label:
            row.problem = Problem(DROPPED, correction.file, dropped=True)
            if column is not None:
                row.cells[column] = None
        matches.setdefault(correction.line, set()).add(_hash_of_file(job, row))
    return matches


def _correction_of(job: Job, checker: RowChecker, row: Row) -> Correction | None:
    source = job.inputs[row.input]
    for encoder, cell, context in zip(job.encoders, row.cells, checker.contexts(row.input, row.split), strict=True):
        if encoder.column.holds_files:
            with suppress(BadRow):
                if isinstance(ref := encoder.parse(cell, context), FileRef):
                    return job.corrections.find(ref.name, source.source_of(row.earlier))
            break
    return None


def _hash_of_file(job: Job, row: Row) -> str:
    """In an append it is compared with those of old records, whose files may have been elsewhere."""
    with suppress(BadRow):
        for ref in row.files[:1]:
            return content_hash(files.read(ref)) if job.options.append else path_version_hash(ref)
    return ""
