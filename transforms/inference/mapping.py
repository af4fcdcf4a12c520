"""Applying --from-path and --map to each input's first rows, to learn the columns that they give."""

from collections.abc import Sequence
from dataclasses import replace

from ...common.errors import UsageError
from ...records.columns.labels import ClassColumn
from ...records.schema import Kind
from ..core import names
from ..core.objects import BOXES, Objects
from ..core.options import Options
from ..core.path_columns import PathColumns
from ..core.source import Join, SourceRow
from ..inputs.detection.rows import object_kinds
from .sampling import InputSample, first_rows, values_of, with_pictures


def with_path_columns(samples: Sequence[InputSample], base: str, options: Options) -> list[InputSample]:
    if not options.from_path:
        return list(samples)
    columns = PathColumns(options.from_path, base, options.allow_unlabelled)
    kinds = {name: Kind(ClassColumn) for name in columns.names if names.like(names.CLASS, name)}
    changed = []
    for source, rows, own_kinds in samples:
        # A folder of arrays has no image, and its files' paths serve as well.
        main_image = source.main_image or (source.info.fields[0] if source.info.is_listing else "")
        if not main_image:
            text = "{--from-path} reads the paths of images, and {input} has none"
            raise UsageError.of("from-path-needs-paths", text, "Leave it out.", input=source.info.name)
        if taken := [name for name in columns.names if name in source.fields]:
            text = "{--from-path} makes a column {name!r}, and {input} has one"
            remedy = "Choose another name, or change the input's with {--rename}."
            raise UsageError.of("from-path-column-exists", text, remedy, name=taken[0], input=source.info.name)
        source = replace(source, main_image=main_image, path_columns=columns, joined_fields=columns.names)
        changed.append(InputSample(source, rows, own_kinds | kinds))
    return changed


def finish_samples(samples: Sequence[InputSample], joins: Sequence[Join], options: Options) -> list[InputSample]:
    """Makes the sampled rows what the rows of the build will be."""
    if options.map:
        samples = [_mapped(sample, joins, options) for sample in samples]
    finished = []
    for source, rows, kinds in samples:
        remaining_steps = replace(source, function=None, path_columns=None) if source.function else source
        finished.append(InputSample(source, [each for row in rows for each in remaining_steps.finish(row)], kinds))
    return finished


def _mapped(sample: InputSample, joins: Sequence[Join], options: Options) -> InputSample:
    source = replace(sample.input, function=options.map, renames={}, allows_new_keys=bool(options.select))
    source = replace(
        source,
        takes_listed_boxes=_may_list_boxes(sample, options),
        wanted=options.wanted,
        ignore_exif=options.ignore_exif,
    )
    matchers = [joins[number].start() for number in source.joins]
    items = (item for piece in source.source.pieces() for item in source.read(piece, matchers))
    # The function may drop all of the first rows, so the input is read until enough have been kept.
    kept = (item for item in items if isinstance(item, SourceRow) and not (item.problem and item.problem.dropped))
    rows = first_rows(kept, source.info.is_listing)
    fields = tuple(dict.fromkeys(name for row in rows if not row.problem for name in row.cells))
    mapped = with_pictures(replace(source, mapped_fields=fields), fields, rows, options)
    returned = [each for each in values_of(rows, BOXES) if isinstance(each, Objects) and each.is_upright]
    if not source.takes_listed_boxes or not returned:
        return mapped
    has_masks = any(box.outline is not None for objects in returned for box in objects.boxes)
    return mapped._replace(kinds=mapped.kinds | object_kinds(has_masks))


def _may_list_boxes(sample: InputSample, options: Options) -> bool:
    """A table's own column `boxes` may be in any format, so it is not taken for `xyxy` unless --column says so."""
    if kind := options.declared_kinds.get(BOXES) or sample.kinds.get(BOXES):
        return kind.column_type.has_objects
    return BOXES not in sample.input.fields
