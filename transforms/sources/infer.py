"""Settling the columns of all inputs, from their first rows, before any work starts."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...records import splits
from ...records.errors import ShardwrightError, UsageError
from ...records.schema import LABEL_KINDS, PICTURE_KINDS, Column, with_keys
from ...records.text import printable, quoted, some_of, tidy
from . import cells, kinds, names
from .base import Source, SourceRow
from .inputs import Input, Inputs
from .joins import Join
from .rules import Sampled, rule_for
from .sampling import Sample, Wishes, check_roots, is_small, sample_all, values_of


def infer(sources: Sequence[tuple[str, Source]], joins: Sequence[Join], wishes: Wishes) -> Inputs:
    samples = list(sample_all(sources, wishes, joins))
    rows, first = [row for sample in samples for row in sample.rows], printable(sources[0][1].about.name)
    if not rows:
        raise ShardwrightError(f"{first} has no rows. Check the input.")
    if all(row.problem for row in rows):
        raise ShardwrightError(
            f"{first}:{rows[0].position or 1}: {printable(rows[0].problem)}, and none of the first rows is better."
        )
    fields = _all_fields([sample.given for sample in samples], joins, wishes)
    known = {name: kind for sample in samples for name, kind in sample.kinds.items()}
    known = {**dict(_kinds_of_joins(joins, rows)), **known, **wishes.declared}
    split_column = _split_column(fields, known, rows)
    selected = {name if name == "image" else s.given.renames.get(name, name) for s in samples for name in wishes.select}
    fields = [name for name in fields if name != split_column and (not selected or name in selected)]
    specs = _kinds(fields, known, rows, wishes)
    if not any(spec.startswith(("image", "array", "ragged")) for spec in specs.values()):
        raise ShardwrightError(
            f"{first}: no column holds images or arrays. The columns are {some_of(fields, 30)}. "
            "Name one with --column NAME=image or, if the file has no header, use --header."
        )
    pictures = [name for name, spec in specs.items() if spec.startswith(PICTURE_KINDS)]
    sampled_files = check_roots(samples, pictures, wishes.skip_missing)
    samples = [_with_decimal_marks(sample, specs, wishes.decimal) for sample in samples]
    notes: list[str] = []
    rules = _rules(samples, specs, split_column, wishes, notes)
    for given, some, _ in samples:
        if some:
            _check_has_columns(given, [rule.column for rule in rules], joins)
        if given.split and split_column in given.fields:
            name = given.source.about.name
            notes.append(f"every row of {name} goes to {given.split}, whatever its column {quoted(split_column)} says")
    inputs = tuple(sample.given for sample in samples)
    return Inputs(inputs, rules, tuple(joins), split_column, is_small(samples), tuple(notes), tuple(sampled_files))


def _all_fields(inputs: Sequence[Input], joins: Sequence[Join], wishes: Wishes) -> list[str]:
    fields = list(dict.fromkeys([*(name for given in inputs for name in given.fields), *(join.name for join in joins)]))
    if garbled := next((name for name in fields if re.search("[\ud800-\udfff]", name)), None):
        raise ShardwrightError(
            f"the column name {quoted(garbled)} is not valid UTF-8. Mend it, or use --text-encoding."
        )
    aliases = {old: new for given in inputs for old, new in given.renames.items() if old != "image"}
    mentioned = {
        "--column": wishes.declared,
        "--select": wishes.select,
        "--keep-together": filter(None, [wishes.keep_together]),
    }
    for flag, wanted in mentioned.items():
        for name in wanted:
            if aliases.get(name, name) not in fields and not (flag == "--column" and wishes.select):
                raise UsageError(
                    f"{flag} names {quoted(name)}, which is not a column. The columns are {some_of(fields, 30)}."
                )
    for join in joins:
        if all(join.name in given.fields for given in inputs):
            raise UsageError(
                f"--join {printable(join.name)}: the input has such a column already. Choose another name."
            )
    return fields


def _kinds_of_joins(joins: Sequence[Join], rows: Sequence[SourceRow]) -> Iterator[tuple[str, str]]:
    for join in joins:
        if join.array and (kind := join.array.kind(join.name)):
            yield join.name, kind
        elif join.by_name and not join.of_texts:
            of_arrays = any(map(names.is_array_file, values_of(rows, join.name)))
            if names.like(names.MASK, join.name) or not of_arrays:
                yield join.name, "mask" if kinds.is_mask(join.name, {}) else "image"


def _split_column(fields: Sequence[str], known: Mapping[str, str], rows: Sequence[SourceRow]) -> str:
    found = [name for name in fields if known.get(name) == "split"] or [
        name for name in fields if name not in known and kinds.is_split_column(name, values_of(rows, name))
    ]
    if len(found) > 1:
        raise kinds.ambiguous(found[1], f"and {quoted(found[0])} both look like splits", "split", "text")
    return found[0] if found else ""


def _kinds(
    fields: Sequence[str], known: Mapping[str, str], rows: Sequence[SourceRow], wishes: Wishes
) -> dict[str, str]:
    """Each column's kind, with the main image first."""
    others = [name for name in fields if not known.get(name, "").startswith((*PICTURE_KINDS, "array"))]
    only_other = others[0] if len(others) == 1 < len(fields) and others[0] != wishes.keep_together else None
    specs = {name: known.get(name) or kinds.kind_of(name, values_of(rows, name), name == only_other) for name in fields}
    return dict(sorted(specs.items(), key=lambda pair: (pair[1] != "image", pair[0] != "image")))


def _with_decimal_marks(sample: Sample, specs: Mapping[str, str], stated: str | None) -> Sample:
    delimiter, commas = sample.given.source.about.delimiter, set()
    for name, spec in specs.items():
        values = values_of(sample.rows, name)
        if spec in ("int", "float"):
            kinds.check_points(name, values, delimiter, stated)
        if spec.startswith(("float", "array", "ragged")) and kinds.uses_decimal_commas(name, values, delimiter, stated):
            commas.add(name)
    return sample._replace(given=replace(sample.given, decimal_commas=frozenset(commas)))


def _rules(
    samples: Sequence[Sample], specs: Mapping[str, str], split_column: str, wishes: Wishes, notes: list[str]
) -> tuple[cells.Rule, ...]:
    rules = []
    for place, (name, spec) in enumerate(specs.items()):
        sample = [
            Sampled(
                given, given.split or tidy(row.cells.get(split_column) or given.source.about.split), row.cells[name]
            )
            for given, rows, _ in samples
            for row in rows
            if not row.problem and not cells.is_blank(row.cells.get(name))
        ]
        declared = name in wishes.declared
        doubtful = wishes.resizes and place > 0 and not declared
        rules.append(rule_for(name, spec, sample, declared=declared, must_be_clear=doubtful, notes=notes))
    columns = with_keys(rule.column for rule in rules)
    keys = Counter(field.key for column in columns for field in column.fields().values())
    if clash := next((key for key, count in keys.items() if count > 1), None):
        raise ShardwrightError(
            f"two columns would be stored under the key {quoted(clash)}. Rename one, or use --select."
        )
    return tuple(replace(rule, column=column) for rule, column in zip(rules, columns, strict=True))


def _check_has_columns(given: Input, columns: Sequence[Column], joins: Sequence[Join]) -> None:
    split = given.split or given.source.about.split or "train"
    present = {*given.fields, *(join.name for join in joins)}
    for column in columns:
        may_lack = splits.may_be_unlabelled(split) and column.kind not in ("image", "array", "int")
        if column.name not in present and not may_lack:
            hint = " Only a test split may be unlabelled." if column.kind in LABEL_KINDS else ""
            raise ShardwrightError(
                f"{printable(given.source.about.name)} ({split}) has no column {quoted(column.name)}, which another "
                f"input has.{hint} Add it, as with --join, or choose the common columns with --select."
            )
