"""Reading each source's first rows, to find its pictures and where their files are."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...common.errors import BadRow
from ...records.schema import Kind
from ..core import files, names, parsing
from ..core.cells import Embedded
from ..core.files import Locator
from ..core.inputs import Input, name_in
from ..core.options import Options
from ..core.source import Source, SourceRow, quick_rows
from ..inputs.discover import OpenedSource
from ..inputs.image_search import stated_roots
from . import pictures

SAMPLE_ROWS = 1000
_SAMPLE_BYTES = 16_000_000
_SAMPLED_ALIKE = 4  # A Parquet dataset has many sources with the same columns and split, and a few stand for all.
_SMALL_ROWS = 200


class InputSample(NamedTuple):
    input: Input
    rows: list[SourceRow]
    kinds: dict[str, Kind]  # The kinds that this source alone settles.


def values_of(rows: Sequence[SourceRow], name: str) -> list[object]:
    """A column's values, without blanks and without those of broken rows."""
    return [row.cells[name] for row in rows if not row.problem and not parsing.is_blank(row.cells.get(name))]


def sample_all(sources: Sequence[OpenedSource], options: Options) -> Iterator[InputSample]:
    sampled: dict[object, list[InputSample]] = {}
    for stated_split, source in sources:
        info = source.info
        alike = sampled.setdefault((stated_split, info.split, info.root, info.fields, info.delimiter), [])
        if len(alike) < _SAMPLED_ALIKE:
            alike.append(_sample(stated_split, source, options))
            yield alike[-1]
        else:
            yield InputSample(replace(alike[-1].input, source=source), [], {})


def is_small(samples: Sequence[InputSample]) -> bool:
    """Whether the samples are the whole input, and a short one."""
    rows = [row for sample in samples for row in sample.rows]
    all_were_sampled = len(samples) <= _SAMPLED_ALIKE or all(sample.rows for sample in samples)
    return all_were_sampled and len(rows) <= _SMALL_ROWS and sum(map(_bytes_held, rows)) < _SAMPLE_BYTES


def _bytes_held(row: SourceRow) -> int:
    values = row.cells.values()
    embedded = sum(len(value.data) for value in values if isinstance(value, Embedded))
    return embedded + sum(value.nbytes for value in values if isinstance(value, np.ndarray))


def first_rows(all_of_them: Iterable[SourceRow], is_listing: bool) -> list[SourceRow]:
    rows, size = [], 0
    for row in islice(all_of_them, _SMALL_ROWS + 1 if is_listing else SAMPLE_ROWS):
        rows.append(row)
        size += _bytes_held(row)
        if size > _SAMPLE_BYTES:
            break
    return rows


def _sample(stated_split: str, source: Source, options: Options) -> InputSample:
    rows = first_rows(quick_rows(source), source.info.is_listing)
    return with_pictures(Input(source, Locator(source.info.root), stated_split), source.info.fields, rows, options)


def with_pictures(source: Input, fields: Sequence[str], rows: list[SourceRow], options: Options) -> InputSample:
    """Finds the columns of pictures, and where their files are. The rows are not renamed yet."""
    values = {name: values_of(rows, name) for name in fields if name not in options.declared_split_columns}
    stated = {name: kind for name, kind in {**source.info.kinds, **options.declared_kinds}.items() if name in values}
    if options.bands:
        stated |= pictures.arrays_as_pictures(values, stated, options.column)
    picture_kinds = pictures.find_pictures(values, stated, options.select)
    is_named_by_user = not picture_kinds.keys().isdisjoint(options.files)
    renames = {} if is_named_by_user else pictures.name_the_lone_image(picture_kinds, fields)
    picture_values = [value for name in picture_kinds for value in values[name]]
    source = replace(
        source,
        locator=_locator(source.split, source.source, picture_values, options),
        renames=renames,
        main_image=source.main_image or next(iter(picture_kinds), ""),
    )
    return InputSample(source, rows, {renames.get(name, name): kind for name, kind in (stated | picture_kinds).items()})


def _locator(split: str, source: Source, picture_values: Sequence[object], options: Options) -> Locator:
    roots = [] if source.info.is_listing else stated_roots(options, split)
    roots = roots or [source.info.root]
    locator = Locator(roots[0], options.strip_prefix, other_roots=tuple(roots[1:]))
    written = (name_in(value) for value in picture_values if isinstance(value, str | int))
    if without_extension := next((name for name in written if not names.is_image(name)), None):
        with suppress(BadRow):
            paths = (replace(locator, root=root).path(locator.name(without_extension)) for root in roots)
            extensions = {each for path in paths for each in files.extensions_in(path.rpartition("/")[0])}
            return replace(locator, extensions=tuple(sorted(extensions)))
    return locator
