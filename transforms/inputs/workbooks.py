"""Spreadsheets, which are recognised in order to say how to export them."""

from collections.abc import Iterator, Sequence

from ...common.errors import ShardwrightError
from ...common.text import printable
from ..core.source import Source
from .candidate import Candidate, InputFormat


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    raise ShardwrightError(f"{printable(candidates[0].name)} is a workbook, such as Excel's. Save it as CSV (UTF-8).")


FORMAT = InputFormat(lambda candidate: candidate.has_extension(".xlsx", ".xlsm", ".xls", ".ods", ".numbers"), _open)
