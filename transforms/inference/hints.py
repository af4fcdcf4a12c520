"""Stops and notes for columns that were probably meant in another way than they would be read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ...common.errors import BadRow, Suggestion, UnclearInput
from ...common.messages import Message
from ...common.text import printable, quoted, some_of
from ...records.columns.array import ArrayColumn
from ...records.schema import Kind
from ..core import box_sense, parsing
from ..core.options import Options
from ..core.source import SourceRow
from ..encoders.boxes import read_objects
from ..inputs.detection.run_cells import holds_runs, is_named_for_runs
from ..inputs.detection.tables import as_list
from . import kinds
from .sampling import InputSample, values_of
from .values import texts_among, whole_number


def check_guessed_names(samples: Sequence[InputSample], kind_by_column: Mapping[str, Kind], options: Options) -> None:
    """In a list with no header, several numbers after a path may be a set of classes, or a sequence."""
    if kind_by_column.get("label") != kinds.MULTILABEL or "label" in options.column:
        return
    for source, rows, _ in samples:
        if not source.info.has_guessed_names:
            continue
        for text in texts_among(values_of(rows, "label")):
            numbers = [int(word) for word in text.split() if word.isdecimal() and len(word) < 20]
            if numbers != sorted(numbers):
                raise UnclearInput(
                    f"{printable(source.info.name)} has several numbers for an image, as in {quoted(text)}. As a set "
                    "of classes they would lose their order.",
                    [
                        Suggestion("To keep them as a sequence", options={"column": {"label": "ragged"}}),
                        Suggestion("If they are a set of classes", options={"column": {"label": "multilabel"}}),
                    ],
                )


def check_for_row_numbers(samples: Sequence[InputSample], options: Options) -> None:
    """In a list of `1 path`, `2 path` and so on, the numbers are hardly classes."""
    for source, rows, _ in samples:
        info = source.info
        is_guess = info.has_guessed_names and info.delimiter == " " and "label" not in options.column
        if is_guess and info.fields == ("label", "image") and parsing.count_rows(texts_among(values_of(rows, "label"))):
            raise UnclearInput(
                f"the numbers in {printable(info.name)} count its lines, and each would become a class.",
                [
                    Suggestion("To store them as ids", options={"header": "id,image"}),
                    Suggestion("If they really are classes", options={"column": {"label": "class"}}),
                ],
            )


def check_first_boxes(samples: Sequence[InputSample], kind_by_column: Mapping[str, Kind], options: Options) -> None:
    columns = [name for name, kind in kind_by_column.items() if kind.column_type.has_objects]
    for source, rows, _ in samples:
        sampled = []
        for value in (value for name in columns for value in values_of(rows, name)):
            with suppress(BadRow):
                sampled.append(read_objects(value))
        box_sense.check_sizes(source.info, box_sense.count_sizes(sampled), options.boxes)


def hint_at_run_lengths(
    kind_by_column: Mapping[str, Kind], rows: Sequence[SourceRow], options: Options, notes: list[Message]
) -> None:
    """As an array of one shape, such a column would spoil most rows. As anything else, it can be stored."""
    for name, kind in kind_by_column.items():
        if name in options.column or kind.column_type.is_picture or not is_named_for_runs(name):
            continue
        values = values_of(rows, name)
        if options.run_lengths or not holds_runs(values):
            continue
        text = "the column {column!r} seems to hold the run lengths of masks"
        lengths = Counter(len(cell) for cell in map(as_list, values) if isinstance(cell, list))
        if kind.column_type is not ArrayColumn or kind.ragged or max(lengths.values()) * 2 > len(values):
            notes.append(
                Message.note("perhaps-run-lengths", text, "to draw them, add {--run-lengths:columns}", column=name)
            )
            continue
        raise UnclearInput(
            Message.error("run-lengths-unread", f"{text}, which {{--run-lengths}} reads.", column=name),
            [
                Suggestion(
                    "If they count down the columns, as most of Kaggle's do", options={"run_lengths": "columns"}
                ),
                Suggestion("If they count along the rows", options={"run_lengths": "rows"}),
                Suggestion("To store them as text", options={"column": {name: "text"}}),
            ],
        )


def hint_at_combine(
    kind_by_column: Mapping[str, Kind], rows: Sequence[SourceRow], options: Options, notes: list[Message]
) -> None:
    numbers = [
        name for name, kind in kind_by_column.items() if kind.column_type.is_number and name not in options.column
    ]
    flags = [name for name in numbers if set(map(whole_number, values_of(rows, name))) <= {0, 1}]
    if len(flags) < 2 or any(kind.column_type.has_classes for kind in kind_by_column.values()):
        return
    is_range = len(flags) > 3 and f",{','.join(flags)}," in f",{','.join(kind_by_column)},"
    members = f"{flags[0]}:{flags[-1]}" if is_range else ",".join(flags)
    has_several = any(sum(whole_number(row.cells.get(name)) or 0 for name in flags) != 1 for row in rows)
    arguments = "{--combine:label={members}}" + (" with {--column:label=multilabel}" if has_several else "")
    notes.append(
        Message.note(
            "perhaps-one-hot",
            "the columns {columns} hold only 0 and 1",
            "to make one label column of them, add " + arguments,
            columns=some_of(flags, 3),
            members=members,
        )
    )
