"""Trying a planned job on its first rows, so that no command is offered that would fail at once."""

import tempfile
from collections import Counter
from dataclasses import replace
from itertools import islice

from ..common.errors import UnclearInput
from ..transforms.core.job import Job
from ..transforms.core.notes import CountedNotes
from ..transforms.core.options import ALLOW_UNLABELLED
from ..transforms.core.rows import Problem, Row
from ..transforms.core.source import SourceRow
from ..transforms.core.work_folder import WorkFolder
from ..transforms.steps.accounting.advice import UNLABELLED
from ..transforms.steps.reading.packing import Packer
from ..transforms.steps.reading.row_checker import RowChecker
from ..transforms.steps.reading.tile_rows import cut_into_tiles
from ..transforms.steps.recording.one_record import try_record
from ..transforms.steps.recording.scenes import Scenes

_INPUTS_TRIED = 6
_ROWS_CHECKED = 200
_ROWS_ENCODED = 4


class TrialFailed(UnclearInput):
    """Its message is why the rows are bad."""


def try_first_rows(job: Job) -> None:
    with tempfile.TemporaryDirectory() as folder:
        job = replace(job, other_work_folder=WorkFolder(folder))
        step = -(-len(job.inputs) // _INPUTS_TRIED)
        tried = [_first_rows(job, number) for number in range(0, len(job.inputs), step)]
    has_labelled_rows = any(not row.problem and None not in row.cells for rows in tried for row in rows)
    for rows in tried:
        problems = [row.problem for row in rows if row.problem and not row.problem.dropped]
        if len(problems) * 4 > len(rows):
            ((code, _),) = Counter(problem.reason.code for problem in problems).most_common(1)
            reason = next(problem.reason for problem in problems if problem.reason.code == code)
            raise TrialFailed(reason, [ALLOW_UNLABELLED] if code in UNLABELLED and has_labelled_rows else [])


def _first_rows(job: Job, number: int) -> list[Row]:
    source, packer = job.inputs[number], Packer(job)
    matchers = [job.joins[each].start() for each in source.joins]
    items = (item for piece in source.source.pieces() for item in source.read(piece, matchers))
    for item in islice((item for item in items if isinstance(item, SourceRow)), _ROWS_CHECKED):
        if not packer.is_full:
            packer.add(number, item)
    packer.save_spill()
    RowChecker(job).check(packer.rows)
    good_rows = [row for row in packer.rows if not row.problem][:_ROWS_ENCODED]
    encoded, scenes = cut_into_tiles(job, good_rows, CountedNotes())[:_ROWS_ENCODED], Scenes()
    for row in encoded:
        if not row.problem and (error := try_record(job, row, scenes)):
            row.problem = Problem.of(error)
    # If none of those can be encoded, the rest are unlikely to be better.
    return encoded if encoded and all(row.problem for row in encoded) else packer.rows
