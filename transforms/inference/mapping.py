"""Running --map on each input's first rows, to learn the columns that it gives."""

from collections.abc import Sequence
from dataclasses import replace

from ..core.options import Options
from ..core.source import Join, SourceRow
from .sampling import Sample, first_rows, with_pictures


def finish_samples(samples: Sequence[Sample], joins: Sequence[Join], options: Options) -> list[Sample]:
    """Makes the sampled rows what the rows of the build will be."""
    if options.map:
        samples = [_mapped(sample, joins, options) if sample.input.info.has_rows else sample for sample in samples]
    finished = []
    for source, rows, kinds in samples:
        only_renaming = replace(source, function=None)
        finished.append(Sample(source, [only_renaming.finish(row) for row in rows], kinds))
    return finished


def _mapped(sample: Sample, joins: Sequence[Join], options: Options) -> Sample:
    source = replace(sample.input, function=options.map, renames={}, allows_new_keys=bool(options.select))
    matchers = [joins[number].start() for number in source.joins]
    items = (item for piece in source.source.pieces() for item in source.read(piece, matchers))
    # The function may drop all of the first rows, so the input is read until enough have been kept.
    kept = (item for item in items if isinstance(item, SourceRow) and not (item.problem and item.problem.dropped))
    rows = first_rows(kept, source.info.is_listing)
    fields = tuple(dict.fromkeys(name for row in rows if not row.problem for name in row.cells))
    return with_pictures(replace(source, mapped_fields=fields), fields, rows, options)
