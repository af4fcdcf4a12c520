"""One class for each row, or several."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...common.errors import BadRow, DroppedRow
from ...common.messages import Message
from ...common.text import quoted
from ...records import example
from ...records.columns.labels import UNLABELLED, ClassColumn, MultilabelColumn
from ...records.manifest import DROPPED_LABELS
from ..core import names, parsing
from ..core.cells import Cell, Label, Labels
from ..core.class_map import ClassMap
from ..core.encoder import CellContext, ColumnSample, Content, Encoder, RecordDraft
from ..core.inputs import declared_classes
from ..core.options import Options

# Searching many classes for a likely spelling is slow, so it is done only for the first few unknown names.
_MOST_SUGGESTIONS = 20
_CLASSES_SEARCHED = 5000


@dataclass(frozen=True)
class LabelEncoder(Encoder):
    separators: str = field(repr=False)  # What parts the labels in a cell. It is empty for a single class.
    numbered: bool = field(repr=False)  # The first labels are all whole numbers.
    minus_one_is_a_class: bool = field(repr=False)
    refuses_lists: bool = field(repr=False)  # The column has a plural name, but was taken for one class a row.
    first_number: int = field(default=0, repr=False)  # The label that means the first of the listed classes.
    guesses_first_number: bool = field(default=False, repr=False)
    numbered_classes: tuple[str, ...] = field(default=(), repr=False)  # What numbers mean, if only some inputs list.
    renamed_labels: frozenset[str] = field(default=frozenset(), repr=False)  # --class-map makes them listed classes.
    # The user has named these, or the dataset that is being updated has them, so they are no gaps.
    known_names: frozenset[str] = field(default=frozenset(), repr=False)

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[Message]) -> Self:
        values = [item.value.tolist() if isinstance(item.value, np.ndarray) else item.value for item in sample.values]
        separators = "" if cls.column_type.has_one_class else _separators_of(values)
        labels = set(_labels_in(values, separators))
        in_train = (
            value for item, value in zip(sample.values, values, strict=True) if item.split in ("", "train", "training")
        )
        minus_one_is_a_class = "-1" in set(_labels_in(list(in_train), separators))
        inputs = list({id(item.input): item.input for item in sample.values}.values())
        are_folder_names = any(each.has_folder_names_in(sample.name) for each in inputs)
        first_list = next(filter(None, (each.listed_classes(sample.name) for each in inputs)), ())
        words = {label.lower() for label in labels if not parsing.is_number(label)}
        are_numbers = any(map(parsing.is_number, labels)) and words.issubset(parsing.NO_LABEL)
        return cls(
            cls.column_type(sample.name, classes=only_classes(sample)),
            numbered_classes=first_list,
            known_names=parsing.GAPS_AMONG_NAMES.intersection(
                [
                    *(sample.old.classes if sample.old else ()),
                    *options.keep_classes,
                    *(name for each in inputs for name in each.declared_classes(sample.name)),
                ]
            ),
            separators=separators,
            numbered=are_numbers and not (are_folder_names or minus_one_is_a_class or first_list),
            minus_one_is_a_class=minus_one_is_a_class,
            refuses_lists=not sample.is_declared and names.like(names.MULTILABEL, sample.name),
        )

    @property
    def holds_only_numbers(self) -> bool:
        return self.numbered and not self.column.classes

    def labels_in(self, values: Sequence[object]) -> Iterable[str]:
        return _labels_in([each.tolist() if isinstance(each, np.ndarray) else each for each in values], self.separators)

    def with_class_list(self, classes: Sequence[str], first_number: int, is_guess: bool) -> Self:
        return replace(self.with_classes(classes), first_number=first_number, guesses_first_number=is_guess)

    def with_class_map(self, class_map: ClassMap) -> Self:
        """A list of classes may have the names that they have before the map, or after it."""
        listed = {*self.class_ids, *map(class_map.renamed, self.class_ids)}
        fitting = (old for old, new in class_map.renames.items() if not new or new in listed)
        known_names = self.known_names | parsing.GAPS_AMONG_NAMES.intersection(class_map.renames)
        return replace(self, renamed_labels=frozenset(fitting), known_names=known_names)

    def is_gap(self, value: object, context: CellContext) -> bool:
        """Whether a cell says that it is blank, in a word such as NA."""
        word = value.strip() if isinstance(value, str) else ""
        if word not in parsing.GAPS_AMONG_NAMES or context.is_folder_name:
            return False
        return word not in self.known_names and word not in self.class_ids

    def class_of(self, label: str) -> str:
        """The class that a label means. Where the classes are listed, a label may also be a number in that list."""
        classes = self.column.classes
        if not classes:
            if parsing.is_number(label) and int(label) < len(self.numbered_classes):
                return label if label in self.numbered_classes else self.numbered_classes[int(label)]
            if self.numbered and not parsing.is_number(label):
                remedy = (
                    "" if label.lower() in parsing.NO_LABEL else "If it is a class, list all classes in {--labels}."
                )
                raise BadRow.of(
                    "label-not-a-number",
                    "{label!r} is not a whole number, as the first labels are",
                    remedy,
                    label=label,
                )
            return label
        if label in self.class_ids or names.composed(label) in self.class_ids:
            return classes[self.class_id(label)]
        if not parsing.is_number(label) and names.composed(label) in self.renamed_labels:
            return label
        if parsing.is_number(label) and 0 <= int(label) - self.first_number < len(classes):
            return classes[int(label) - self.first_number]
        remedy = "Give {--labels} a list that has every class, such as {label!r}, or correct those rows."
        if label == str(len(classes)):
            remedy = "If the labels count the lines of {--labels} from 1, add {--labels-from:1}."
        reason = "{label!r} is not among the {count:,} listed classes{nearest}"
        raise BadRow.of(
            "label-not-listed", reason, remedy, label=label, count=len(classes), nearest=self._suggest(label)
        )

    @cached_property
    def _suggestions(self) -> dict[str, str]:
        return {}

    def _suggest(self, label: str) -> str:
        if label not in self._suggestions and len(self._suggestions) < _MOST_SUGGESTIONS:
            by_folded = {name.casefold(): name for name in self.column.classes}
            folded = label.casefold()
            candidates = [folded] if folded in by_folded else list(by_folded)[:_CLASSES_SEARCHED]
            close = difflib.get_close_matches(folded, candidates, 1)
            self._suggestions[label] = f"; did you mean {quoted(by_folded[close[0]])}?" if close else ""
        return self._suggestions.get(label, "")


@dataclass(frozen=True)
class ClassEncoder(LabelEncoder):
    column_type = ClassColumn

    def parse(self, value: object, context: CellContext) -> Cell:
        if parsing.is_blank(value) or self.is_gap(value, context):
            if context.may_be_unlabelled:
                return None
            if not parsing.is_blank(value):
                text = "{label!r} means no label unless {--labels} lists it, and only a test split may be unlabelled"
                raise BadRow.of("no-label", text, label=value)
            raise context.blank_cell("it has none, and only a test split may be unlabelled")
        label = parsing.text(value).strip() if context.is_folder_name else parsing.label(value)
        if context.may_be_unlabelled and self._means_unlabelled(label):
            return None
        if self.refuses_lists and any(mark in label for mark in " ;|,["):
            remedy = "Use {--column:{name}=multilabel}, or {--column:{name}=class}."
            raise BadRow.of(
                "label-is-a-list", "{label!r} looks like a list", remedy, label=label, name=self.column.name
            )
        return Label(self.class_of(label))

    def _means_unlabelled(self, label: str) -> bool:
        if label in self.class_ids:
            return False
        if self.numbered:
            return label.lower() in parsing.NO_LABEL
        return label == "-1" and not self.minus_one_is_a_class

    def class_names(self, cell: Cell) -> Sequence[str]:
        return [cell.name] if type(cell) is Label else []

    def renamed(self, cell: Cell, class_map: ClassMap) -> Cell:
        if not isinstance(cell, Label):
            return cell
        if name := class_map.new_name(cell.name):
            return Label(name)
        raise DroppedRow(class_map.why_dropped(cell.name))

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        name, class_id = "", UNLABELLED
        if isinstance(cell, Label):
            class_id = self.class_id(cell.name)
            name = self.column.classes[class_id]
            record.class_ids[self.column.name] = [class_id]
        record.features.append(example.common_feature(self.keys["value"], class_id))
        record.features.append(example.common_feature(self.keys["text"], name))


@dataclass(frozen=True)
class MultilabelEncoder(LabelEncoder):
    column_type = MultilabelColumn

    def parse(self, value: object, context: CellContext) -> Cell:
        labels = parsing.labels(value, self.separators)
        return Labels([self.class_of(label) for label in labels if not self.is_gap(label, context)])

    def class_names(self, cell: Cell) -> Sequence[str]:
        return cell.names if isinstance(cell, Labels) else []

    def renamed(self, cell: Cell, class_map: ClassMap) -> Cell:
        if not isinstance(cell, Labels):
            return cell
        dropped = (name for name in dict.fromkeys(cell.names) if not class_map.new_name(name))
        return Labels(class_map.applied_to(cell.names), tuple(str(class_map.why_dropped(name)) for name in dropped))

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        if isinstance(cell, Labels):
            record.left_out += ((DROPPED_LABELS, f"{self.column.name}: {reason}") for reason in cell.dropped)
        ids = sorted({self.class_id(name) for name in self.class_names(cell)})
        texts = [self.column.classes[class_id].encode() for class_id in ids]
        record.features.append(example.feature(self.keys["value"], "int64", ids))
        record.features.append(example.feature(self.keys["text"], "bytes", texts))
        record.class_ids[self.column.name] = ids


def only_classes(sample: ColumnSample) -> tuple[str, ...]:
    """If every input lists its classes, these are all that there are. Otherwise the survey finds the rest."""
    inputs = {id(item.input): item.input for item in sample.values}.values()
    are_listed = all(each.listed_classes(sample.name) for each in inputs)
    return tuple(declared_classes(inputs, sample.name)) if are_listed else ()


def _labels_in(values: Sequence[object], separators: str) -> Iterator[str]:
    for value in values:
        with suppress(BadRow, TypeError):
            yield from parsing.labels(value, separators) if separators else [parsing.label(value)]


def _separators_of(values: Sequence[object]) -> str:
    """What parts the labels in the cells of a multi-label column."""
    texts = [value.strip() for value in values if isinstance(value, str) and not parsing.is_list(value)]
    # Beside a semicolon or a bar, a comma is part of a label.
    marks = ";|" if any(re.search("[;|]", text) for text in texts) else ";|,"
    has_mark = re.compile(f"[{marks}]").search
    lists = [value for value in values if parsing.is_list(value)] + [text for text in texts if has_mark(text)]
    if not lists:
        return marks + " \t"
    # Beside other separators, a space parts labels only if every word is a label elsewhere.
    listed_labels = set(_labels_in(lists, marks))
    words = {word for text in texts if " " in text and not has_mark(text) for word in text.split()}
    words_are_labels = bool(words) and words <= listed_labels.union(texts)
    if words_are_labels and not any(" " in label for label in listed_labels):
        return marks + " \t"
    return marks
