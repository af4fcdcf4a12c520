"""Columns that may say how the rows are to be divided. Storing one as a mere column could make the splits leak."""

from collections.abc import Sequence

from ...common.errors import Suggestion, UnclearInput
from ...common.messages import Message
from ...common.text import some_of
from ..core import names
from ..core.inputs import name_in
from ..core.options import Options
from .sampling import InputSample, values_of

_MOST_SPLITS = 20  # A column with more values than this names no splits.


def check_for_split_columns(samples: Sequence[InputSample], split_column: str, options: Options) -> None:
    for source, rows, _ in samples:
        if split_column or source.stated_split or source.info.stored_columns:
            continue
        for name in source.fields:
            values = sorted(set(map(str, values_of(rows, name))))
            if name in options.column or not names.like(names.PERHAPS_SPLIT, name) or len(values) > _MOST_SPLITS:
                continue
            if not values or name == options.group_column:
                continue
            text = "{input}: the column {name!r} ({values}) may name the splits, and its rows would all go to {split}."
            problem = Message.error(
                "perhaps-split-column",
                text,
                input=source.info.name,
                name=name,
                values=some_of(values),
                split=source.split,
            )
            plain_kind = "int" if all(value.lstrip("-").isdecimal() for value in values) else "text"
            raise UnclearInput(
                problem,
                [
                    Suggestion("If it holds the splits", options={"column": [f"{name}=split"]}),
                    Suggestion("If it does not", options={"column": [f"{name}={plain_kind}"]}),
                ],
            )


def person_column(samples: Sequence[InputSample], options: Options) -> str:
    """A column that is named like a patient's. If its values repeat among the first rows, the user must choose."""
    if not options.split or options.keep_together:
        return ""
    found = ""
    for name in dict.fromkeys(each.input.info.group_column for each in samples):
        if any(name in each.input.fields and not each.input.info.group_column for each in samples):
            raise _choice_about(name)  # A dataset keeps its groups, and new rows may belong to them.
    for source, rows, _ in samples:
        image = source.renames.get(source.main_image, source.main_image)
        for name in source.fields:
            if not names.like(names.PERSON, name) or name == image or source.info.group_column:
                continue
            found = found or name
            good_rows = (row.cells for row in rows if values_of([row], name))
            pairs = {(str(cells[name]), name_in(cells.get(image)) or id(cells)) for cells in good_rows}
            if len({value for value, _ in pairs}) < len(pairs):
                raise _choice_about(name)
    return found


def _choice_about(name: str) -> UnclearInput:
    together = Suggestion("To keep the rows of each together", options={"keep_together": name})
    apart = Suggestion("If they may be in different splits", options={"keep_together": "none"})
    return UnclearInput(undecided_column(name).without_remedy, [together, apart])


def undecided_column(name: str) -> Message:
    return Message.error(
        "person-column",
        "the column {name!r} has the same value for several images, which {--split} would put in different splits.",
        "To keep them together, add {--keep-together:{name}}. If they may be parted, add {--keep-together:none}.",
        name=name,
    )
