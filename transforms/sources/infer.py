"""Sampling the inputs' first rows, and settling their columns before any work starts."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from ...records import splits
from ...records.errors import BadRow, ShardwrightError, UsageError
from ...records.schema import LABEL_KINDS, PICTURE_KINDS, with_keys
from ...records.text import printable, quoted, some_of, tidy
from . import cells, files, kinds, names
from .base import Embedded, Source, SourceRow
from .files import Locator
from .inputs import Input, Inputs, name_in
from .joins import Join
from .rules import Sampled, rule_for

_SAMPLE_ROWS = 1000
_SAMPLE_BYTES = 16_000_000
_SAMPLED_ALIKE = 4  # of many sources with the same columns and split, as a Parquet dataset has
_SMALL_ROWS = 200


@dataclass(frozen=True)
class Wishes:
    """What the user said about the inputs."""

    declared: Mapping[str, str] = field(default_factory=dict)
    select: tuple[str, ...] = ()
    roots: Mapping[str, str] = field(default_factory=dict)  # by split; "" for all
    strip_prefix: str = ""
    decimal: str | None = None
    skip_missing: bool = False
    resizes: bool = False
    keep_together: str = ""


def _sample(source: Source) -> list[SourceRow]:
    rows, size = [], 0
    every = (row for piece in source.pieces() for row in source.read(piece) if isinstance(row, SourceRow))
    for row in islice(every, _SMALL_ROWS + 1 if source.about.is_listing else _SAMPLE_ROWS):
        rows.append(row)
        size += sum(len(c.data) if isinstance(c, Embedded) else getattr(c, "nbytes", 0) for c in row.cells.values())
        if size > _SAMPLE_BYTES:
            break
    return rows


def _values(rows: Sequence[SourceRow], name: str) -> list[Any]:
    return [row.cells[name] for row in rows if not row.problem and not cells.is_blank(row.cells.get(name))]


def _settle_input(
    split: str, source: Source, rows: list[SourceRow], wishes: Wishes, joins: Sequence[Join]
) -> tuple[Input, dict[str, str]]:
    """Finds one source's pictures and its root, and gives a lone image column the name `image`."""
    about = source.about
    declared = {**about.kinds, **wishes.declared}
    sample = {name: _values(rows, name) for name in about.fields}
    pictures = kinds.picture_columns(sample, {name: kind for name, kind in declared.items() if name in sample})
    if wishes.select and set(pictures) & set(wishes.select):
        pictures = [
            name for name in pictures if name in wishes.select or (name == pictures[0] and "image" in wishes.select)
        ]
    found = {
        name: declared.get(name) or ("mask" if place and kinds.is_mask(name, declared) else "image")
        for place, name in enumerate(pictures)
    }
    images = [name for name, kind in found.items() if kind == "image"]
    renames = {images[0]: "image"} if len(images) == 1 and images[0] != "image" else {}
    if renames and "image" in about.fields:
        renames = {"image": "image_column", **renames}
    own_split = splits.find(split or about.split or "train", wishes.roots)
    root = about.root if about.is_listing else wishes.roots.get(own_split or "", about.root)
    locator = Locator(root, wishes.strip_prefix)
    written = [name_in(value) for name in pictures for value in sample[name] if isinstance(value, str | int)]
    if bare := next((name for name in written if not names.is_image(name)), None):
        with suppress(BadRow):
            locator = replace(
                locator, extensions=files.extensions_in(locator.path(locator.name(bare)).rpartition("/")[0])
            )
    given = Input(source, locator, split, renames)
    for row in rows:
        for old, new in renames.items():
            row.cells[new] = row.cells.pop(old, None)
    known = {renames.get(name, name): kind for name, kind in {**declared, **found}.items() if name in about.fields}
    main = renames.get(pictures[0], pictures[0]) if pictures else ""
    for join in joins:
        if join.name not in given.fields:
            if join.by_name and not main:
                raise UsageError(
                    f"--join {printable(join.name)} matches files by name, and {printable(about.name)} has no images."
                )
            matcher = join.start()
            rows[:] = [
                matcher.attach(row, name_in(row.cells.get(main)), getattr(source, "pattern", "")) for row in rows
            ]
    return given, known


def _chosen_fields(inputs: Sequence[Input], joins: Sequence[Join], wishes: Wishes) -> list[str]:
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


def _check_roots(
    sampled: Sequence[tuple[Input, list[SourceRow]]], columns: Sequence[str], skip_missing: bool
) -> list[str]:
    """One file that exists, for each input and column of paths."""
    found = []
    for given, rows in sampled:
        for name in columns:
            written = [name_in(value) for value in _values(rows, name) if isinstance(value, str | int)]
            if not written or given.source.about.is_listing:
                continue
            found += (existing := [ref.path for ref in files.first_existing(written, given.locator)])
            # With --skip-missing the files that exist may all come later; if none does, the survey says so.
            if not existing and (not skip_missing or len(rows) < _SAMPLE_ROWS):
                raise files.wrong_root(given.source.about.name, name, written, given.locator)
    return found


def _sampled(
    sources: Sequence[tuple[str, Source]], wishes: Wishes, joins: Sequence[Join]
) -> Iterator[tuple[Input, list[SourceRow], dict[str, str]]]:
    seen: Counter[Any] = Counter()
    like: dict[Any, Input] = {}
    for split, source in sources:
        about = source.about
        group = (split, about.split, about.root, about.fields, about.delimiter)
        seen[group] += 1
        if seen[group] > _SAMPLED_ALIKE:
            yield replace(like[group], source=source), [], {}
            continue
        rows = _sample(source)
        like[group], known = _settle_input(split, source, rows, wishes, joins)
        yield like[group], rows, known


def infer(sources: Sequence[tuple[str, Source]], joins: Sequence[Join], wishes: Wishes) -> Inputs:
    found = list(_sampled(sources, wishes, joins))
    inputs, sampled = [given for given, _, _ in found], [(given, rows) for given, rows, _ in found]
    rows = [row for _, some in sampled for row in some]
    if not rows:
        raise ShardwrightError(f"{some_of(given.source.about.name for given in inputs)} has no rows. Check the input.")
    if all(row.problem for row in rows):
        bad = rows[0]
        raise ShardwrightError(
            f"{printable(inputs[0].source.about.name)}:{bad.position or 1}: {printable(bad.problem)}, and none of the "
            "first rows is better."
        )
    fields = _chosen_fields(inputs, joins, wishes)
    specs = {name: kind for _, _, known in found for name, kind in known.items()}
    for join in joins:
        values = _values(rows, join.name)
        of_files = join.by_name and not join.of_texts
        if of_files and (names.like(names.MASK, join.name) or not any(map(names.is_array_file, values))):
            specs.setdefault(join.name, "mask" if kinds.is_mask(join.name, {}) else "image")
        elif join.array and (kind := join.array.kind(join.name)):
            specs.setdefault(join.name, kind)
    specs |= {name: kind for name, kind in wishes.declared.items() if name in fields}
    split_columns = [name for name in fields if specs.get(name) == "split"] or [
        name for name in fields if name not in specs and kinds.is_split_column(name, _values(rows, name))
    ]
    if len(split_columns) > 1:
        raise kinds.ambiguous(
            split_columns[1], f"and {quoted(split_columns[0])} both look like splits", "split", "text"
        )
    selected = {
        given.renames.get(name, name) if name != "image" else name for given in inputs for name in wishes.select
    }
    fields = [name for name in fields if name not in split_columns and (not selected or name in selected)]
    others = [
        name
        for name in fields
        if specs.get(name, "").partition(":")[0] not in PICTURE_KINDS and not specs.get(name, "").startswith("array")
    ]
    for name in fields:
        if name not in specs:
            only_other = others == [name] and len(fields) > 1 and name != wishes.keep_together
            specs[name] = kinds.kind_of(name, _values(rows, name), only_other)
    if not any(specs[name].startswith(("image", "array", "ragged")) for name in fields):
        raise ShardwrightError(
            f"{printable(inputs[0].source.about.name)}: no column holds images or arrays. The columns are "
            f"{some_of(fields, 30)}. Name one with --column NAME=image or, if the file has no header, use --header."
        )
    fields.sort(key=lambda name: (specs[name] != "image", name != "image"))
    sampled_files = _check_roots(
        sampled, [name for name in fields if specs[name].startswith(PICTURE_KINDS)], wishes.skip_missing
    )
    for number, (given, some) in enumerate(sampled):
        numeric = [name for name in fields if specs[name].startswith(("float", "array", "ragged"))]
        delimiter = given.source.about.delimiter
        for name in fields:
            if specs[name] in ("int", "float"):
                kinds.check_points(name, _values(some, name), delimiter, wishes.decimal)
        commas = [
            name for name in numeric if kinds.uses_decimal_commas(name, _values(some, name), delimiter, wishes.decimal)
        ]
        inputs[number] = replace(given, decimal_commas=frozenset(commas))
    settled = _with_rules(
        inputs, [rows for _, rows in sampled], fields, specs, tuple(joins), "".join(split_columns), wishes
    )
    return replace(settled, sampled_files=tuple(sampled_files))


def _with_rules(
    inputs: list[Input],
    samples: list[list[SourceRow]],
    fields: list[str],
    specs: dict[str, str],
    joins: tuple[Join, ...],
    split_column: str,
    wishes: Wishes,
) -> Inputs:
    notes: list[str] = []
    rules = []
    for name in fields:
        sample = [
            Sampled(
                given, given.split or tidy(row.cells.get(split_column) or given.source.about.split), row.cells[name]
            )
            for given, rows in zip(inputs, samples, strict=True)
            for row in rows
            if not row.problem and not cells.is_blank(row.cells.get(name))
        ]
        doubtful = wishes.resizes and name != fields[0] and name not in wishes.declared
        rules.append(
            rule_for(name, specs[name], sample, declared=name in wishes.declared, must_be_clear=doubtful, notes=notes)
        )
    columns = with_keys(rule.column for rule in rules)
    keys = Counter(field.key for column in columns for field in column.fields().values())
    if clash := next((key for key, count in keys.items() if count > 1), None):
        raise ShardwrightError(
            f"two columns would be stored under the key {quoted(clash)}. Rename one, or use --select."
        )
    for given, rows in zip(inputs, samples, strict=True):
        split, name = given.split or given.source.about.split, printable(given.source.about.name)
        lacking = [c for c in columns if c.name not in given.fields and all(c.name != join.name for join in joins)]
        if rows and (
            needed := [c for c in lacking if not splits.may_be_unlabelled(split) or c.kind in ("image", "array", "int")]
        ):
            hint = " Only a test split may be unlabelled." if needed[0].kind in LABEL_KINDS else ""
            raise ShardwrightError(
                f"{name} ({split or 'train'}) has no column {quoted(needed[0].name)}, which another input has.{hint} "
                "Add it, as with --join, or choose the common columns with --select."
            )
        if given.split and split_column in given.fields:
            notes.append(f"every row of {name} goes to {given.split}, whatever its column {quoted(split_column)} says")
    count = sum(map(len, samples))
    cut_short = any(
        isinstance(cell, Embedded) or hasattr(cell, "nbytes") for row in samples[0][:1] for cell in row.cells.values()
    )
    rules = [replace(rule, column=column) for rule, column in zip(rules, columns, strict=True)]
    is_small = count <= _SMALL_ROWS and not (cut_short and count > 20)
    return Inputs(tuple(inputs), tuple(rules), joins, split_column, is_small, tuple(notes))
