"""The cells of run lengths in a table, and which of its columns holds them."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ....common.errors import BadRow, ShardwrightError
from ....common.text import quoted, some_of
from ...core import parsing
from ...core.options import Options
from ...core.source import SourceInfo
from . import rows
from .image_rows import Cells
from .tables import as_list

_NAMED_FOR_RUNS = re.compile(r"(?<![a-z])rle|encod|run.?length|segmentation|mask|annotation", re.IGNORECASE)


def read_pairs(value: object) -> tuple[int, ...]:
    """The runs in order. A blank cell or -1 has none."""
    numbers = as_list(value)
    if parsing.is_missing_number(numbers) or numbers == [] or rows.as_number(numbers) == -1:
        return ()
    are_whole = isinstance(numbers, list) and all(type(each) in (int, float) and each % 1 == 0 for each in numbers)
    if (
        not isinstance(numbers, list)
        or not are_whole
        or len(numbers) % 2
        or not 1 <= min(numbers) <= max(numbers) < 2**48
    ):
        text = "{value} is not pairs of a start and a length, which are whole numbers from 1"
        raise BadRow.of("not-run-lengths", text, value=quoted(value))
    pairs = sorted(zip(map(int, numbers[::2]), map(int, numbers[1::2]), strict=True))
    for (start, length), (next_start, _) in pairwise(pairs):
        if start + length > next_start:
            if numbers[::2] != sorted(set(numbers[::2])):
                text = "its starts do not rise, so each seems to be relative to the end of the run before"
                remedy = "Make every start count from the image's first pixel, by adding up the numbers before it."
                raise BadRow.of("runs-relative", text, remedy)
            text = "its runs overlap at pixel {pixel:,}, so they are not starts and lengths"
            raise BadRow.of("runs-overlap", text, pixel=next_start)
    return tuple(number for pair in pairs for number in pair)


def holds_runs(values: Sequence[object]) -> bool:
    """Whether most of these values, leaving out the blank ones, are run lengths."""
    good = bad = 0
    for value in values:
        try:
            good += bool(read_pairs(value))
        except BadRow:
            bad += 1
    return good > bad


def _is_empty(value: object) -> bool:
    return parsing.is_missing_number(value) or str(value).strip() == "-1"


def is_named_for_runs(column: str) -> bool:
    return _NAMED_FOR_RUNS.search(column) is not None


def find_runs_column(info: SourceInfo, sample: Sequence[Cells], options: Options) -> str:
    """One that is declared a mask comes first, and then one with a telling name. It is empty if there is none."""
    values = {name: [cells.get(name) for cells in sample] for name in info.fields}
    with_runs = [name for name in values if holds_runs(values[name])]
    # A column that is named like runs may be blank in the first rows, or broken, which makes bad rows later.
    doubtful = [
        name
        for name in filter(is_named_for_runs, values)
        if all(_is_empty(value) or isinstance(as_list(value), list) for value in values[name])
    ]
    declared = [name for name in (*with_runs, *doubtful) if options.column.get(name) == "mask"]
    undeclared = [name for name in with_runs if name not in options.column]
    named = list(filter(is_named_for_runs, undeclared))
    found = list(dict.fromkeys(declared or named or undeclared or doubtful))
    if len(found) > 1:
        raise ShardwrightError.of(
            "runs-column-unclear",
            "{input}: each of {columns} may hold the run lengths, and only one column of a table is drawn.",
            "Say which, as in {--column:{first}=mask}.",
            input=info.name,
            columns=some_of(found),
            first=found[0],
        )
    return found[0] if found else ""
