"""The file of --labels: one class a line, perhaps with its id or a description."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ...common import limits
from ...common.errors import Suggestion, UnclearInput, UsageError
from ...common.text import quoted
from ..core import names, parsing
from ..core.notes import CountedNotes
from ..core.options import Options
from .lookups import existing_path
from .text_files import TextFile, open_text

_ID_FIRST = re.compile(r"(?P<id>[0-9]{1,9})(?:\s*[:,;=]\s*|\s+)(?P<name>.+)")
_ID_LAST = re.compile(r"(?P<name>.*[^\s:,;=])(?:\s?[:,;=]\s?|\s)(?P<id>[0-9]{1,9})")


class ClassList(NamedTuple):
    names: tuple[str, ...]  # In order of id.
    first_number: int  # The number by which the input means the first class.


def read_class_list(options: Options, labels_seen: Collection[str], notes: list[str]) -> ClassList:
    """`labels_seen` has some of the input's labels. They tell whether a line such as `1 dollar` is all name."""
    file = open_text(existing_path(options.labels, "--labels"), options.text_encoding)
    notes += CountedNotes.of(file.notes).sentences()
    lines = _lines(file)
    whole_lines = ClassList(tuple(lines), options.labels_from)
    readings = [reading for pattern in (_ID_FIRST, _ID_LAST) if (reading := _with_ids(lines, pattern))]
    names_seen = {names.composed(label) for label in labels_seen if not parsing.is_number(label)}
    if names_seen:
        readings.insert(0, whole_lines)
        readings += [each._replace(names=tuple(_first_word(name) for name in each.names)) for each in readings]
        chosen = max(readings, key=lambda each: len(names_seen.intersection(map(names.composed, each.names))))
    else:
        # A name may well end in a number, as in "class 1", so only ids in front are believed without evidence.
        chosen = _with_ids(lines, _ID_FIRST) or whole_lines
    _check_distinct(file, chosen.names)
    if chosen.first_number != options.labels_from and options.labels_from:
        raise UsageError(f"--labels-from is {options.labels_from}, but the ids in --labels start at 0. Leave it out.")
    if chosen != whole_lines:
        counting = ", and its ids count from 1, so each is stored one lower" if chosen.first_number else ""
        notes.append(f"the first class of --labels is read as {quoted(chosen.names[0])}{counting}")
    _check_numbers_start_right(chosen, labels_seen, notes)
    if any(name.isdecimal() and int(name) != number for number, name in enumerate(chosen.names, chosen.first_number)):
        notes.append(
            "--labels has names that are numbers, and a number that is not among them still means that line, "
            f"from {chosen.first_number}"
        )
    return chosen


def _check_numbers_start_right(listed: ClassList, labels_seen: Collection[str], notes: list[str]) -> None:
    known = set(listed.names)
    numbers = {int(label) for label in labels_seen if parsing.is_number(label) and label not in known}
    if listed.first_number or not numbers or 0 in numbers:
        return
    if max(numbers) == len(listed.names):
        raise UnclearInput(
            f"the labels run from {min(numbers)} to {max(numbers)}, and the lines of --labels count from 0 to "
            f"{len(listed.names) - 1}, so every label would be one too high.",
            [Suggestion("To count the lines from 1", options={"labels_from": 1})],
        )
    notes.append(
        "no label in the first rows is 0; if the labels count the lines of --labels from 1, add --labels-from 1"
    )


def _lines(file: TextFile) -> list[str]:
    lines = []
    for number, line in enumerate(file.list_lines(), 1):
        if not line:
            raise file.error(
                "the line is blank, which would shift every later id. Remove it, or name the class.", number
            )
        if re.search("[\ud800-\udfff]", line):
            raise file.error("the line is not valid UTF-8. Save the file as UTF-8.", number)
        if number > limits.CLASSES:
            raise file.error(f"it lists more than the limit of {limits.CLASSES:,} classes.")
        lines.append(line.strip())
    if not lines:
        raise file.error("it lists no classes. Write one name a line.")
    return lines


def _with_ids(lines: list[str], pattern: re.Pattern[str]) -> ClassList | None:
    """The reading in which every line has an id, if those run from 0 or 1 without a gap."""
    name_by_id = {int(match["id"]): match["name"] for match in map(pattern.fullmatch, lines) if match}
    first = min(name_by_id, default=0)
    if first > 1 or sorted(name_by_id) != list(range(first, first + len(lines))):
        return None
    return ClassList(tuple(name_by_id[class_id] for class_id in sorted(name_by_id)), first)


def _first_word(line: str) -> str:
    """The name before a description: up to a tab if there is one, and otherwise up to a space, comma or colon."""
    return re.split("\t" if "\t" in line else r"[\s,:;]", line, maxsplit=1)[0]


def _check_distinct(file: TextFile, class_names: tuple[str, ...]) -> None:
    line_of: dict[str, int] = {}
    for number, name in enumerate(class_names, 1):
        if line_of.setdefault(name, number) != number:
            raise file.error(
                f"{quoted(name)} is on line {line_of[name]} too. Give each class a name of its own.", number
            )
