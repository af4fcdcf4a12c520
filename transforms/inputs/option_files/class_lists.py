"""The file of --labels: one class a line, perhaps with its id or a description."""

import json
import re
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from ....common import limits, storage
from ....common.errors import ShardwrightError, Suggestion, UnclearInput, UsageError
from ....common.messages import Message
from ....common.text import quoted, some_of
from ....records import versions
from ....records.manifest import Manifest
from ...core import names, parsing
from ...core.notes import CountedNotes
from ...core.options import Options
from ..text_files import TextFile, existing_path, open_text
from .declared_classes import declared_classes

_ID_FIRST = re.compile(r"(?P<id>[0-9]{1,9})(?:\s*[:,;=]\s*|\s+)(?P<name>.+)")
_ID_LAST = re.compile(r"(?P<name>.*[^\s:,;=])(?:\s?[:,;=]\s?|\s)(?P<id>[0-9]{1,9})")


class ClassList(NamedTuple):
    names: tuple[str, ...]  # In order of id.
    first_number: int  # The number by which the input means the first class.
    is_guess: bool = False  # Labels are numbers of lines, and nothing says that they count from 0.


def read_class_list(
    options: Options, labels_seen: Collection[str], notes: list[Message], renumbers: bool = True
) -> ClassList:
    """`labels_seen` has some of the input's labels. They tell whether a line such as `1 dollar` is all name."""
    if dataset := versions.find_manifest(storage.absolute(options.labels)):
        return _classes_of_dataset(dataset, options)
    file = open_text(existing_path(options.labels, "labels"), options.text_encoding)
    notes += CountedNotes.of(file.notes).messages()
    if declared := declared_classes(file, labels_seen, options.labels_from or 0):
        _check_distinct(file, declared[0])
        return ClassList(*declared)
    lines = _json_lines(file) or _without_heading(_lines(file), labels_seen, notes)
    whole_lines = ClassList(tuple(lines), options.labels_from or 0)
    readings = [reading for pattern in (_ID_FIRST, _ID_LAST) if (reading := _with_ids(lines, pattern))]
    names_seen = {names.composed(label) for label in labels_seen if not parsing.is_number(label)}
    if names_seen:
        readings.insert(0, whole_lines)
        readings += [each._replace(names=tuple(_first_word(name) for name in each.names)) for each in readings]
        chosen = max(readings, key=lambda each: len(names_seen.intersection(map(names.composed, each.names))))
    else:
        # A name may well end in a number, as in "class 1", so ids at the end need more evidence than ids in front.
        ids_last = _with_ids(lines, _ID_LAST)
        if ids_last and (ids_last.first_number or len(set(ids_last.names)) < max(len(lines), 2)):
            ids_last = None
        chosen = _with_ids(lines, _ID_FIRST) or ids_last or whole_lines
    _check_distinct(file, chosen.names)
    if chosen.first_number != options.labels_from and options.labels_from:
        raise UsageError.of(
            "labels-from-clashes",
            "{--labels-from} is {labels_from}, but the ids in {--labels} start at 0.",
            "Leave it out.",
            labels_from=options.labels_from,
        )
    if chosen != whole_lines:
        counting = (
            ", and its ids count from 1, so each is stored one lower" if chosen.first_number and renumbers else ""
        )
        notes.append(
            Message.note(
                "labels-first-class",
                "the first class of {--labels} is read as {name!r}{counting}",
                "if that is wrong, write only a class name on each line",
                name=chosen.names[0],
                counting=counting,
            )
        )
    _check_no_labels_merge(chosen, labels_seen)
    numbers = {int(label) for label in labels_seen if parsing.is_number(label) and label not in chosen.names}
    if numbers and options.labels_from is None:
        _check_numbers_start_right(chosen, numbers, is_plain=chosen == whole_lines)
    if any(name.isdecimal() and int(name) != number for number, name in enumerate(chosen.names, chosen.first_number)):
        notes.append(
            Message.note(
                "labels-are-numbers",
                "some names in {--labels} are numbers, so a label is first looked up as a name, and otherwise used as "
                "a line number, counted from {first_number}",
                "check the classes in the summary",
                first_number=chosen.first_number,
            )
        )
    return chosen._replace(is_guess=bool(numbers) and options.labels_from is None and chosen == whole_lines)


def _classes_of_dataset(dataset: Manifest, options: Options) -> ClassList:
    listed = [column.classes for column in dataset.schema] + [column.id_names for column in dataset.schema]
    if not any(listed):
        raise UsageError.of(
            "labels-dataset-has-none",
            "{--labels} names the dataset {labels}, which has no classes.",
            "Name another, or a file with one class a line.",
            labels=options.labels,
        )
    return ClassList(next(filter(None, listed)), options.labels_from or 0)


def _json_lines(file: TextFile) -> list[str]:
    """A JSON list of names, or an object of ids and names either way round, as the lines that it amounts to."""
    if not file.start().startswith(('["', '{"')):
        return []
    try:
        content = json.loads("".join(islice(file.lines(), 10 * limits.CLASSES)))
    except (ValueError, RecursionError):
        content = None
    if isinstance(content, list) and all(isinstance(name, str) for name in content):
        return [f"{class_id} {name}" for class_id, name in enumerate(content)]
    if isinstance(content, dict):
        if all(isinstance(value, int) for value in content.values()):
            content = {class_id: name for name, class_id in content.items()}
        lines = [f"{class_id} {name}" for class_id, name in content.items() if isinstance(name, str)]
        if len(lines) == len(content) and _with_ids(lines, _ID_FIRST):
            return lines
    raise file.error("it is JSON, but neither a list of names nor an object of ids and names. Write one name a line.")


def _without_heading(lines: list[str], labels_seen: Collection[str], notes: list[Message]) -> list[str]:
    """A count of the classes, or a header above lines that have ids, would shift every class if it were one."""
    first, *rest = lines
    skipped = 0
    if first.isdecimal() and len(first) < 10 and not any(map(str.isdecimal, rest)) and len(rest) - int(first) in (0, 1):
        skipped = len(lines) - int(first) if int(first) else 0
    elif first not in labels_seen and not any(pattern.fullmatch(first) for pattern in (_ID_FIRST, _ID_LAST)):
        is_header = len(rest) > 1 and any(map(names.is_familiar, re.split(r"[\s,;]+", first)))
        if is_header and any(_with_ids(rest, pattern) for pattern in (_ID_FIRST, _ID_LAST)):
            skipped = 1
        elif is_header and names.is_familiar(first):
            notes.append(
                Message.note(
                    "labels-perhaps-header",
                    "the first line of {--labels}, {first!r}, is a class",
                    "if it is a header, remove it",
                    first=first,
                )
            )
    if skipped:
        notes.append(
            Message.note(
                "labels-heading-skipped",
                "{--labels} starts with a heading, which is skipped ({line})",
                "if it is a class, write only a class name on each line",
                line=some_of(lines[:skipped]),
            )
        )
    return lines[skipped:]


def _check_no_labels_merge(listed: ClassList, labels_seen: Collection[str]) -> None:
    known = set(listed.names)
    for label in sorted(labels_seen):
        index = int(label) - listed.first_number if parsing.is_number(label) and label not in known else -1
        if 0 <= index < len(listed.names) and listed.names[index].isdecimal() and listed.names[index] in labels_seen:
            raise ShardwrightError.of(
                "labels-would-merge",
                "the label {name} is a name in {--labels}, and the label {label} is the number of that same line, "
                "so they would become one class.",
                "List every label in {--labels}, or none that is a number.",
                name=listed.names[index],
                label=label,
            )


def _check_numbers_start_right(listed: ClassList, numbers: set[int], is_plain: bool) -> None:
    """`is_plain` says that the file is only names, with no ids."""
    if is_plain and len(listed.names) > 2 and names.is_familiar(listed.names[0]):
        text = "the first line of {--labels}, {first!r}, looks like a header, which would shift every class by one."
        remedy = "Remove that line or, if it is the class 0, add {--labels-from:0}."
        raise ShardwrightError.of("labels-perhaps-header", text, remedy, first=listed.names[0])
    if not listed.first_number and 0 not in numbers and max(numbers) == len(listed.names):
        raise UnclearInput(
            Message.error(
                "labels-count-from-one",
                "the labels run from {first} to {last}, and the lines of {--labels} count from 0 to {count}, so "
                "every label would be one too high.",
                first=min(numbers),
                last=max(numbers),
                count=len(listed.names) - 1,
            ),
            [Suggestion("To count the lines from 1", options={"labels_from": 1})],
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
