"""One label map for all splits."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...common import limits
from ...common.errors import ShardwrightError
from ...common.text import printable, quoted, some_of
from ...records.columns import Column
from . import names
from .parsing import is_number


def class_names(column: str, seen: Mapping[str, set[str]], notes: list[str], one_is_usual: bool) -> tuple[str, ...]:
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
            raise ShardwrightError(
                f"the column {quoted(column)} holds the label {largest}. Whole numbers keep their value, and the "
                f"limit is {limits.CLASSES:,} classes. List the classes with --labels, or use "
                f"--column {printable(column)}=int."
            )
        return tuple(spelling.get(value, str(value)) for value in range(largest + 1))
    named = {source: found for source, found in seen.items() if not found <= numbers}
    for source, found in seen.items():
        if named and source not in named and not found <= set().union(*named.values()):
            other = next(iter(named))
            raise ShardwrightError(
                f"{printable(source)} labels rows with numbers ({some_of(sorted(found), 3)}), and {printable(other)} "
                f"with names ({some_of(sorted(named[other] - numbers), 3)}). Say which name each number means "
                "with --labels FILE."
            )
    if numbers:
        notes.append(
            f"{quoted(column)} holds {quoted(min(labels - numbers or numbers))} among its numbers, so all its labels "
            "count as names, in sorted order; --labels FILE sets another"
        )
    if len(labels) == 1 and not one_is_usual:
        notes.append(f"{quoted(column)} has only one class, {quoted(*labels)}; check that it holds labels")
    by_folded: dict[str, str] = {}
    for label in sorted(labels):
        earlier = by_folded.setdefault(label.casefold(), label)
        if earlier != label:
            notes.append(f"{quoted(earlier)} and {quoted(label)} differ only in case, and are two classes")
            break
    return tuple(sorted(labels))  # as Keras sorts class folders


def merged(first: Iterable[str], later: Iterable[str]) -> list[str]:
    """The first classes keep their ids, and any others follow them."""
    by_spelling: dict[str, str] = {}
    for name in (*first, *later):
        by_spelling.setdefault(names.composed(name), name)
    return list(by_spelling.values())


def notes_on_counts(columns: Sequence[Column], totals: Mapping[str, Mapping[str, list[int]]]) -> Iterator[str]:
    """Notes on labels that cannot be right, or that are spread badly. `totals` has the counts by split and column."""
    for column in filter(lambda column: column.classes, columns):
        name = quoted(column.name)
        by_split = {split: counts[column.name] for split, counts in totals.items() if any(counts[column.name])}
        trained = by_split.get("train", [])
        if sum(trained) > 20 and max(trained) == 1:
            yield f"every row of train has a class of its own in {name}; check that it holds labels"
        in_use = [class_id for class_id, counts in enumerate(zip(*by_split.values(), strict=True)) if any(counts)]
        for split, counts in by_split.items():
            lacking = [column.classes[class_id] for class_id in in_use if not counts[class_id]]
            if trained and not any(a and b for a, b in zip(trained, counts, strict=True)):
                yield f"{split} shares no class of {name} with train; check its labels"
            elif lacking:
                yield f"warning: {split} lacks {len(lacking):,} of the classes of {name} ({some_of(lacking, 4)})"


def too_many_classes(column: str) -> ShardwrightError:
    return ShardwrightError(
        f"the column {quoted(column)} has more than the limit of {limits.CLASSES:,} classes. "
        f"If it is not a label, use --column {printable(column)}=text."
    )
