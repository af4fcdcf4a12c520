"""Settling the columns of all inputs from their first rows, before any work starts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...common import storage
from ...common.errors import ShardwrightError, UnclearInput, UsageError, ambiguous_column
from ...common.messages import Message
from ...common.text import printable, some_of
from ...records import splits
from ...records.columns.pictures import MaskColumn
from ...records.manifest import Manifest
from ...records.schema import Kind
from ..core import names
from ..core.encoder import Encoder
from ..core.inputs import Input
from ..core.job import Job, Overview
from ..core.notes import CountedNotes
from ..core.options import ALLOW_UNLABELLED, Options
from ..core.source import Join, SourceRow
from ..inputs.discover import OpenedInputs
from ..inputs.joins.by_table import TableJoin
from ..inputs.reshape import innermost
from . import decimals, kinds, pictures
from .absolute_paths import private_folders, with_shared_folders
from .class_maps import with_class_maps
from .correcting import with_corrections
from .encoders import labels_seen, make_encoders
from .exif_proof import with_exif_proof
from .hints import (
    check_first_boxes,
    check_for_row_numbers,
    check_guessed_names,
    hint_at_combine,
    hint_at_run_lengths,
)
from .image_roots import check_roots
from .joining import join_samples
from .mapping import finish_samples, with_path_columns
from .memory import most_sampled_pixels
from .overview import first_splits, recognised
from .sampling import InputSample, is_small, sample_all, values_of
from .scopes import files_opened, scopes_of
from .source_names import with_source_names
from .split_columns import check_for_split_columns, person_column

_CLASSES_SHOWN = 7


class _Columns(NamedTuple):
    kinds: dict[str, Kind]  # The stored columns, in order.
    split_column: str
    aliases: dict[str, str]  # By its name in the input, the new name of a lone image column.
    unstored: dict[str, Kind]  # The columns that only --map-image sees.

    @property
    def has_boxes(self) -> bool:
        return any(kind.column_type.has_objects for kind in self.kinds.values())


def infer_job(opened: OpenedInputs, output: str, given: Options, old: Manifest | None) -> Job:
    """`old` is the dataset that is being updated, whose columns keep their meaning."""
    first_samples, joins = _sample_rows(opened, output, given)
    guesses = [note for _, source in opened.sources for note in source.info.notes]
    guesses += [note for join in joins for note in join.notes]
    notes = [*opened.notes, *CountedNotes.of(guesses).messages()]

    columns = _choose_columns(first_samples, joins, given, old)
    options = _with_old_spellings(_with_defaults(given, first_samples, columns), old)
    _check_columns(first_samples, columns, options, notes)
    picture_columns = [name for name, kind in columns.kinds.items() if kind.column_type.is_picture]
    sampled_files = check_roots(first_samples, picture_columns, output, options)

    samples = [_with_decimal_marks(sample, columns.kinds | columns.unstored, options) for sample in first_samples]
    file_columns = [name for name, kind in columns.kinds.items() if kind.column_type.holds_files]
    samples = [with_shared_folders(sample, file_columns) for sample in samples]
    samples = with_source_names(samples, opened.named)
    check_first_boxes(samples, columns.kinds, options)
    encoders = make_encoders(samples, columns.kinds, columns.split_column, columns.aliases, options, old, notes)
    inputs = tuple(sample.input for sample in samples)
    for sample in samples:
        if sample.rows:
            _check_has_columns(sample.input, inputs, encoders, options)
    notes += _notes_on_overruled_splits(inputs, columns.split_column)

    job = Job(
        inputs=inputs,
        joins=joins,
        encoders=encoders,
        split_column=columns.split_column,
        output=output,
        options=options,
        notes=tuple(notes),
        scopes=tuple(scopes_of(opened, inputs, joins, options, columns.has_boxes)),
        opened=tuple(files_opened(opened, joins, options)),
        person_column=person_column(samples, options),
        unstored_numbers=tuple(
            name
            for name, kind in columns.unstored.items()
            if kind.column_type.has_fractions or kind.column_type.is_number
        ),
        private=private_folders(opened.named, inputs, output, options),
        overview=Overview(
            splits=first_splits(samples, columns.split_column, options),
            classes=_first_classes(samples, encoders),
            is_small=is_small(samples),
            most_pixels=most_sampled_pixels(samples, options),
            files=tuple(sampled_files),
            recognised=recognised(samples),
        ),
    )
    return with_corrections(with_class_maps(job), old)


def _sample_rows(opened: OpenedInputs, output: str, options: Options) -> tuple[list[InputSample], tuple[Join, ...]]:
    """The first rows of each input, after --join, --from-path and --map."""
    sampled = [with_exif_proof(sample) for sample in sample_all(opened.sources, options)]
    as_read = with_path_columns(sampled, opened.base, options)
    joined, joins = join_samples(as_read, output, options)
    return finish_samples(joined, joins, options), joins


def _choose_columns(
    samples: Sequence[InputSample], joins: Sequence[Join], options: Options, old: Manifest | None
) -> _Columns:
    rows = [row for sample in samples for row in sample.rows]
    if not samples[0].input.info.is_schema:
        _check_has_good_rows(printable(samples[0].input.info.name), rows, options)
    aliases = {old: new for sample in samples for old, new in sample.input.renames.items() if old != "image"}
    fields = _all_fields([sample.input for sample in samples], joins, aliases, options)
    # The inputs overrule the joins, and --column overrules both.
    known = _kinds_of_joins(joins, rows)
    for sample in samples:
        known |= sample.kinds
    known |= options.declared_kinds
    split_column = _split_column(fields, known, rows, options)
    selected = {aliases.get(name, name) for name in options.select}
    stored = [name for name in fields if name != split_column and (not selected or name in selected)]
    others = [name for name in fields if name not in (*stored, split_column)] if options.map_image else []
    unstored = {name: known.get(name) or kinds.plain_kind(name, values_of(rows, name)) for name in others}
    return _Columns(_kinds(stored, known, rows, options, old), split_column, aliases, unstored)


def _with_defaults(options: Options, samples: Sequence[InputSample], columns: _Columns) -> Options:
    """Fills in the defaults that depend on the input."""
    has_masks = any(kind.column_type is MaskColumn for kind in columns.kinds.values())
    fit = "pad" if (columns.has_boxes or has_masks) and options.resize else "crop"  # A crop would cut objects off.
    stored = [column for sample in samples for column in sample.input.info.stored_columns.values()]
    images = [column for column in stored if column.input_rank == 0 and not column.has_bands]
    bit_depth = 16 if any(column.dtype == "uint16" for column in images) else None
    return replace(options, fit=options.fit or fit, bit_depth=options.bit_depth or bit_depth)


def _with_old_spellings(options: Options, old: Manifest | None) -> Options:
    """An update to `validation` keeps the records of `val` where they are."""
    shares = tuple((splits.find(name, old.splits if old else ()) or name, share) for name, share in options.split)
    return replace(options, split=shares)


def _check_columns(samples: Sequence[InputSample], columns: _Columns, options: Options, notes: list[Message]) -> None:
    """Stops where a guess could do harm, and adds a note where an option might read a column better."""
    rows = [row for sample in samples for row in sample.rows]
    check_guessed_names(samples, columns.kinds, options)
    check_for_row_numbers(samples, options)
    hint_at_run_lengths(columns.kinds, rows, options, notes)
    check_for_split_columns(samples, columns.split_column, options)
    hint_at_combine(columns.kinds, rows, options, notes)
    if all(kind.column_type.input_rank is None for kind in columns.kinds.values()):
        raise ShardwrightError.of(
            "no-image-column",
            "{first_source}: no column holds images or arrays. The columns are {fields}.",
            "Name one with {--column:NAME=image} or, if the file has no header, use {--header}.",
            first_source=samples[0].input.info.name,
            fields=some_of(columns.kinds, 30),
        )


def _notes_on_overruled_splits(inputs: Sequence[Input], split_column: str) -> list[Message]:
    return [
        Message.note(
            "split-column-overruled",
            "every row of {input} goes to {stated_split}, whatever its column {split_column!r} says",
            "to follow that column, remove `{stated_split}=` before the input",
            input=names.base_name(each.info.name),
            stated_split=each.stated_split,
            split_column=split_column,
        )
        for each in inputs
        if each.stated_split and split_column in each.fields
    ]


def _first_classes(samples: Sequence[InputSample], encoders: Sequence[Encoder]) -> dict[str, tuple[str, ...]]:
    return {
        encoder.column.name: (encoder.column.classes or tuple(sorted(labels_seen(samples, encoder))))[:_CLASSES_SHOWN]
        for encoder in encoders
        if encoder.column.has_classes
    }


def _check_has_good_rows(source_name: str, rows: Sequence[SourceRow], options: Options) -> None:
    if not rows and options.map:
        raise ShardwrightError.of(
            "map-dropped-all",
            "{--map:{map}} dropped every row.",
            "It must return the rows to keep.",
            map=str(options.map),
        )
    if not rows:
        raise ShardwrightError(f"{source_name} has no rows. Check the input.")
    problems = [row.problem for row in rows if row.problem]
    if len(problems) == len(rows) and not any(problem.missing for problem in problems):
        raise ShardwrightError.of(
            "first-rows-bad",
            "{input}:{row}: {reason}, and none of the first rows is better. {advice}",
            input=source_name,
            row=rows[0].position or 1,
            reason=problems[0].reason.without_remedy,
            advice=problems[0].reason.only_remedy,
        )


def _all_fields(
    inputs: Sequence[Input], joins: Sequence[Join], aliases: Mapping[str, str], options: Options
) -> list[str]:
    fields = list(dict.fromkeys(name for each in inputs for name in each.fields))
    for name in fields:
        if re.search("[\ud800-\udfff]", name):
            raise ShardwrightError.of(
                "column-name-not-utf8",
                "the column name {name!r} is not valid UTF-8.",
                "Mend it, or use {--text-encoding}.",
                name=name,
            )
    mentioned = [("select", name) for name in options.select]
    if not options.select:  # --select may have kept a declared column from being read at all.
        mentioned += [("column", name) for name in options.column]
    if options.group_column:
        mentioned.append(("keep_together", options.group_column))
    for option, name in mentioned:
        if aliases.get(name, name) not in fields:
            raise UsageError.of(
                "column-unknown",
                "{option} names {name!r}, which is not a column. The columns are {columns}.",
                option=Message.option(option),
                name=name,
                columns=some_of(fields, 30),
            )
    sources = [each.source for each in inputs] + [join.table for join in joins if isinstance(join, TableJoin)]
    original_fields = list(dict.fromkeys(name for source in sources for name in innermost(source).info.fields))
    for name in options.rename:
        if name not in original_fields:
            raise UsageError.of(
                "rename-unknown",
                "{--rename} names {name!r}, which is not a column. The columns are {original_fields}.",
                name=name,
                original_fields=some_of(original_fields, 30),
            )
    for name in options.combine:
        if name not in fields and not options.map:
            raise UsageError.of(
                "combine-unknown",
                "{--combine:{name}} names no columns of the input, which are {original_fields}.",
                name=name,
                original_fields=some_of(original_fields, 30),
            )
    return fields


def _kinds_of_joins(joins: Sequence[Join], rows: Sequence[SourceRow]) -> dict[str, Kind]:
    known: dict[str, Kind] = {}
    for join in joins:
        known |= join.kinds
        for name in join.path_fields:
            are_arrays = any(names.is_array_file(str(path)) for path in values_of(rows, name))
            if names.like(names.MASK, name) or not are_arrays:
                known[name] = pictures.kind_by_name(name)
    return known


def _split_column(fields: Sequence[str], known: Mapping[str, Kind], rows: Sequence[SourceRow], options: Options) -> str:
    found = [name for name in fields if name in options.declared_split_columns]
    if not found:
        found = [name for name in fields if name not in known and kinds.is_split_column(name, values_of(rows, name))]
    if len(found) > 1:
        raise ambiguous_column(found[1], "and {example!r} both look like splits", ("split", "text"), found[0])
    return found[0] if found else ""


def _kinds(
    fields: Sequence[str], known: Mapping[str, Kind], rows: Sequence[SourceRow], options: Options, old: Manifest | None
) -> dict[str, Kind]:
    """Each column's kind, with the images first and `image` first of those."""
    others = [name for name in fields if name not in known or not known[name].column_type.holds_files]
    has_one_other = len(others) == 1 and len(fields) > 1 and others[0] != options.group_column
    found = {name: known.get(name) or _kind_of(name, rows, has_one_other) for name in fields}
    old_columns = {column.name: column for column in old.schema} if old else {}
    for name, kind in found.items():
        if name not in known and kind in (kinds.FLOAT, kinds.INT):
            found[name] = kinds.precise_enough(kind, values_of(rows, name), old_columns.get(name))
    in_order = sorted(
        found,
        key=lambda name: (found[name] != pictures.IMAGE, name != "image", found[name].column_type.follows_objects),
    )
    return {name: found[name] for name in in_order}


def _kind_of(name: str, rows: Sequence[SourceRow], is_only_other: bool) -> Kind:
    values = values_of(rows, name)
    rows_with_column = sum(name in row.cells for row in rows if not row.problem)
    return kinds.kind_of(name, values, is_only_other, has_blanks=len(values) < rows_with_column)


def _with_decimal_marks(sample: InputSample, kind_by_column: Mapping[str, Kind], options: Options) -> InputSample:
    delimiter = sample.input.info.delimiter
    with_commas = set()
    for name, kind in kind_by_column.items():
        values = values_of(sample.rows, name)
        if kind.column_type.is_number:
            decimals.check_points(name, values, delimiter, options.decimal)
        if kind.column_type.has_fractions and decimals.uses_decimal_commas(name, values, delimiter, options.decimal):
            with_commas.add(name)
    return sample._replace(input=replace(sample.input, decimal_commas=frozenset(with_commas)))


def _check_has_columns(source: Input, inputs: Sequence[Input], encoders: Sequence[Encoder], options: Options) -> None:
    present = set(source.fields)
    for encoder in encoders:
        column = encoder.column
        if column.name in present or (encoder.may_be_absent_from_test and options.may_be_unlabelled(source.split)):
            continue
        other = next(each for each in inputs if column.name in each.fields)
        hint = " Only a test split may be unlabelled." if column.has_classes else ""
        problem = Message.error(
            "column-lacking",
            "{input} ({split}) has no column {column!r}, which {other} has.{hint} Its columns are {fields}.",
            "If one of them is meant, use {--rename}. Otherwise add it with {--join}, or choose the common "
            "columns with {--select}.",
            input=source.info.name,
            split=source.split,
            column=column.name,
            hint=hint,
            other=storage.near(other.info.images_in or other.info.name),
            fields=some_of(source.fields, 10),
        )
        raise UnclearInput(problem, [ALLOW_UNLABELLED] if column.is_target else [])
