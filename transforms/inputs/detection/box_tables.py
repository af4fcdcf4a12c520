"""--boxes: telling from a table's first rows how it holds its boxes."""

from collections.abc import Sequence
from dataclasses import replace

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....common.text import some_of
from ....records import box_formats
from ...core import names
from ...core.notes import Note
from ...core.objects import BOXES, Wanted
from ...core.options import Options
from ...core.source import Source, SourceInfo
from . import rows
from .image_rows import Cells, first_good_rows, image_column, varying_columns
from .table_columns import BoxColumns, find_box_columns, size_columns
from .tables import BoxTableSource, as_list


def _inner_fields(values: Sequence[object]) -> list[str]:
    items = [item for value in map(as_list, values) for item in (value if isinstance(value, list) else [value])]
    return list(dict.fromkeys(str(key) for item in items if isinstance(item, dict) for key in item))


def _has_lists(sample: Sequence[Cells], columns: BoxColumns) -> bool:
    values = [as_list(cells.get(columns.coordinates[0])) for cells in sample]
    lists = [value for value in values if isinstance(value, list) and value]
    return any(len(columns.coordinates) > 1 or isinstance(value[0], list) for value in lists)


def _locate_columns(
    info: SourceInfo, sample: Sequence[Cells], box_format: str, wanted: Wanted
) -> tuple[str, BoxColumns]:
    if columns := find_box_columns(info.fields, box_format, wanted):
        return "", columns
    for name in info.fields:
        if columns := find_box_columns(_inner_fields([cells.get(name) for cells in sample[:100]]), box_format, wanted):
            return name, columns
    expected = {"xywh": "x, y, w and h", "center_xywh": "cx, cy, w and h"}
    raise ShardwrightError.of(
        "box-columns-lacking",
        "{--boxes:{box_format}} needs the columns {expected}, or one called bbox. {input} has {fields}.",
        "Check the format, or use {--rename}.",
        box_format=box_format,
        expected=expected.get(box_formats.layout_of(box_format), "xmin, ymin, xmax and ymax"),
        input=info.name,
        fields=some_of(info.fields, 30),
    )


def with_boxes(source: Source, options: Options) -> Source:
    info = source.info
    if not options.boxes or info.is_listing or BOXES in info.kinds:
        return source
    sample = first_good_rows(source)
    holder, columns = _locate_columns(info, sample, options.boxes, options.wanted)
    taken = {holder} if holder else columns.all
    key = "" if holder or _has_lists(sample, columns) else image_column(info, sample, taken, options)
    free = [name for name in info.fields if name not in taken]
    of_size = size_columns(free)
    if all(of_size):
        free = [name for name in free if name not in of_size]
    left_out = varying_columns(free, source, key) if key else []
    if holder:
        left_out = sorted(set(_inner_fields([cells.get(holder) for cells in sample[:100]])) - columns.all)
    notes = [
        Note(
            Message.note(
                "box-values-left-out",
                "{count:column is|columns are} left out, having a value for each box",
                "if one holds the classes, add {--rename:COLUMN=class}",
            ),
            name,
        )
        for name in left_out
    ]
    if not columns.label:
        notes.append(
            Note(
                Message.note(
                    "boxes-without-class",
                    "{count:table has|tables have} no class column, so all boxes get the class {name!r}",
                    "if there is one, name it with {--rename:COLUMN=class}",
                    name=rows.ONLY_CLASS,
                ),
                names.base_name(info.name),
            )
        )
    kept = [name for name in free if holder or name not in left_out]
    if options.select and key:
        kept = [
            name
            for name in kept
            if name in (key, *options.select, *options.declared_split_columns, options.group_column)
            or any(names.like(pattern, name) for pattern in (names.SPLIT, names.PERHAPS_SPLIT, names.PERSON))
        ]
    kinds = rows.object_kinds(options.instance_masks)
    class_names = info.inner_classes.get(holder or columns.label, ())
    classes = class_names or info.classes.get(columns.label, ())
    return BoxTableSource(
        replace(
            info,
            fields=(*kept, *kinds),
            kinds={name: kind for name, kind in info.kinds.items() if name in kept} | kinds,
            classes={**info.classes, BOXES: classes},
            notes=(*info.notes, *notes),
            bare_box_format=options.boxes if len(columns.coordinates) == 1 and not info.stored_columns else "",
        ),
        source,
        columns,
        holder,
        key,
        of_size,
        class_names,
        options.wanted,
        decimal_comma=options.decimal == "," or (not options.decimal and info.delimiter == ";"),
    )
