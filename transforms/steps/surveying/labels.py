"""One label map for all splits."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ....common import limits
from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....common.text import quoted, some_of
from ....records.columns import Column
from ...core import names
from ...core.parsing import is_number

_MOST_UNUSED_IDS = 50


def are_sparse(numbers: Collection[str]) -> bool:
    """Whether most ids would stay unused if these whole numbers kept their values."""
    unused = max(map(int, numbers), default=0) + 1 - len(numbers)
    return unused > max(_MOST_UNUSED_IDS, 3 * len(numbers))


def class_names(column: str, seen: Mapping[str, set[str]], notes: list[Message], one_is_usual: bool) -> tuple[str, ...]:
    """The classes in order of id, from the labels seen in each input."""
    all_spellings = set().union(*seen.values())
    spellings = Counter(map(names.composed, all_spellings))
    labels = {label if spellings[names.composed(label)] == 1 else names.composed(label) for label in all_spellings}
    numbers = {label for label in labels if is_number(label)}
    if len(labels) > limits.CLASSES:
        raise too_many_classes(column)
    if numbers == labels and len({int(label) for label in numbers}) == len(numbers):
        spelling = {int(label): label for label in numbers}
        if (largest := max(spelling, default=-1)) >= limits.CLASSES:
            raise ShardwrightError.of(
                "label-too-large",
                "the column {column!r} holds the label {largest}. Whole numbers keep their value, and the limit "
                "is {limit:,} classes.",
                "List the classes with {--labels}, or use {--column:{column}=int}.",
                column=column,
                largest=largest,
                limit=limits.CLASSES,
            )
        return tuple(spelling.get(value, str(value)) for value in range(largest + 1))
    named = {source: found for source, found in seen.items() if not found <= numbers}
    for source, found in seen.items():
        if named and source not in named and not found <= set().union(*named.values()):
            other = next(iter(named))
            raise ShardwrightError.of(
                "numbers-and-names",
                "{source} labels rows with numbers ({found}), and {other} with names ({named}).",
                "Say which name each number means with {--labels:FILE}.",
                source=source,
                found=some_of(sorted(found), 3),
                other=other,
                named=some_of(sorted(named[other] - numbers), 3),
            )
    if numbers:
        notes.append(
            Message.note(
                "numbers-as-names",
                "{column!r} was read as {count:,} class names in sorted order, because it has {first!r} among its "
                "numbers",
                "if it is a measurement, add {--column:{column}=float}, and for another order, add {--labels:FILE}",
                column=column,
                first=min(labels - numbers or numbers),
                count=len(labels),
            )
        )
    if len(labels) == 1 and not one_is_usual:
        notes.append(
            Message.note(
                "one-class",
                "{column!r} has only one class, {labels}",
                "check that it holds labels",
                column=column,
                labels=quoted(*labels),
            )
        )
    return tuple(sorted(labels))  # as Keras sorts class folders


def letters_of(name: str) -> str:
    """A name without its case, spaces and punctuation. The marks in -1, 0.5 and C++ stay, as they tell those apart."""
    return re.sub(r"(?<=[^\W\d_])[\s_.'/-]+(?=[^\W_])", "", name.casefold())


def notes_on_spelling(classes: Sequence[str]) -> Iterator[Message]:
    by_letters: dict[str, str] = {}
    for name in classes:
        if (earlier := by_letters.setdefault(letters_of(name), name)) != name:
            text = "{earlier!r} and {name!r} differ only in case, spaces or punctuation, and are two classes"
            remedy = "to merge them, give {--class-map} a file with the line `{name},{earlier}`"
            yield Message.note("classes-spelt-alike", text, remedy, earlier=earlier, name=name)
            return


def merged(first: Iterable[str], later: Iterable[str]) -> list[str]:
    """The first classes keep their ids, and any others follow them."""
    by_spelling: dict[str, str] = {}
    for name in (*first, *later):
        by_spelling.setdefault(names.composed(name), name)
    return list(by_spelling.values())


def notes_on_counts(columns: Sequence[Column], totals: Mapping[str, Mapping[str, list[int]]]) -> Iterator[Message]:
    """Notes on labels that cannot be right, or that are spread badly. `totals` has the counts by split and column."""
    for column in filter(lambda column: column.classes, columns):
        name = column.name
        by_split = {split: counts[column.name] for split, counts in totals.items() if any(counts[column.name])}
        trained = by_split.get("train", [])
        if sum(trained) > 20 and max(trained) == 1:
            yield Message.note(
                "classes-all-distinct",
                "every row of train has a class of its own in {name!r}",
                "check that it holds labels",
                name=name,
            )
        in_use = [class_id for class_id, counts in enumerate(zip(*by_split.values(), strict=True)) if any(counts)]
        for split, counts in by_split.items():
            lacking = [column.classes[class_id] for class_id in in_use if not counts[class_id]]
            if trained and not any(a and b for a, b in zip(trained, counts, strict=True)):
                yield Message.note(
                    "split-shares-no-class",
                    "{split} shares no class of {name!r} with train",
                    "check its labels",
                    split=split,
                    name=name,
                )
            elif lacking:
                yield Message.warning(
                    "split-lacks-classes",
                    "{split} lacks {count:,} of the classes of {name!r} ({classes})",
                    "to have every class in it, add rows, or divide the data with {--split} and {--stratify}",
                    split=split,
                    count=len(lacking),
                    name=name,
                    classes=some_of(lacking, 4),
                )


def too_many_classes(column: str) -> ShardwrightError:
    return ShardwrightError.of(
        "too-many-classes",
        "the column {column!r} has more than the limit of {limit:,} classes.",
        "If it is not a label, use {--column:{column}=text}.",
        column=column,
        limit=limits.CLASSES,
    )
