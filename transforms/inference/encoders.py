"""From each column's kind and first values to its encoder, and checking the options that are about columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...common.errors import ShardwrightError, UsageError
from ...common.messages import Message
from ...common.text import quoted, some_of, tidy
from ...records import tfds
from ...records.columns import Column
from ...records.columns.pictures import ImageColumn
from ...records.columns.raster import RasterColumn
from ...records.manifest import Manifest, Recipe
from ...records.schema import Kind, reader_columns, with_keys
from ..core import names, parsing
from ..core.encoder import ColumnSample, Encoder, SampledValue
from ..core.options import Options
from ..core.source import class_folders
from ..encoders import ENCODERS
from ..encoders.boxes import BoxesEncoder
from ..encoders.points import with_wanted_points
from ..inputs.option_files.class_lists import read_class_list
from .sampling import InputSample, values_of

_ENCODER_BY_COLUMN_TYPE = {encoder.column_type: encoder for encoder in ENCODERS}


def make_encoders(
    samples: Sequence[InputSample],
    kind_by_column: Mapping[str, Kind],
    split_column: str,
    aliases: Mapping[str, str],
    options: Options,
    old: Manifest | None,
    notes: list[Message],
) -> tuple[Encoder, ...]:
    """`aliases` has the name that each renamed image column has now."""
    sizes = {aliases.get(name, name): size for name, size in options.resize.items()}
    first_picture = next((name for name, kind in kind_by_column.items() if kind.column_type.is_picture), "")
    encoders: list[Encoder] = []
    coordinates: list[ColumnSample] = []
    for name, kind in kind_by_column.items():
        if options.bands and kind == Kind(ImageColumn) and (not encoders or name not in options.column):
            kind = Kind(RasterColumn)
        sample = ColumnSample(
            name=name,
            kind=kind,
            values=_sampled_values(samples, name, split_column),
            has_rows=any(each.rows for each in samples),
            is_declared=name in options.column,
            is_first=not encoders,
            own_size=sizes.get(name),
            main_size=sizes.get(first_picture),
            old=next((column for column in old.schema if column.name == name), None) if old else None,
            old_recipe=old.recipe if old else Recipe(),
            old_is_padded=bool(old and old.has_padding),
        )
        is_guessed = not sample.is_first and not sample.is_declared and not kind.column_type.is_picture
        if is_guessed and not kind.column_type.has_objects and _looks_like_coordinates(sample):
            coordinates.append(sample)
        encoder = _ENCODER_BY_COLUMN_TYPE[kind.column_type].from_sample(sample, options, notes)
        encoders.append(with_wanted_points(encoder, sample, options) if isinstance(encoder, BoxesEncoder) else encoder)
    if coordinates and options.resize and not options.map_image:  # A function may well crop by them.
        _refuse_coordinates(coordinates)
    elif coordinates:
        shown = some_of(each.name for each in coordinates)
        notes.append(
            Message.note(
                "coordinates-as-read",
                "some columns look like coordinates, and are stored as plain numbers ({shown})",
                "if they are boxes, add {--boxes:FORMAT}",
                shown=shown,
            )
        )
    columns = with_keys(encoder.column for encoder in encoders)
    _check_keys(columns)
    _check_options(columns, list(sizes), options)
    if options.map_image and (drawn := [each.name for each in columns if each.has_objects or _is_mask(each)]):
        notes.append(
            Message.warning(
                "map-image-leaves-labels",
                "{--map-image} changes only the pixels of the image, and leaves {columns} as they were",
                "make sure that your function does not flip, turn or shift the image",
                columns=some_of(drawn),
            )
        )
    encoders = [replace(encoder, column=column) for encoder, column in zip(encoders, columns, strict=True)]
    if options.labels and any(column.has_classes for column in columns):
        index = next(index for index, column in enumerate(columns) if column.has_classes)
        listed = read_class_list(options, labels_seen(samples, encoders[index]), notes)
        encoders[index] = encoders[index].with_class_list(listed.names, listed.first_number, listed.is_guess)
    elif options.labels:
        listed = read_class_list(options, (), notes, renumbers=False)
        id_names = ("0",) * listed.first_number + listed.names
        encoders = [each.with_id_names(id_names) if _is_mask(each.column) else each for each in encoders]
    return tuple(encoders)


def _is_mask(column: Column) -> bool:
    return column.is_picture and column.is_target


def labels_seen(samples: Sequence[InputSample], encoder: Encoder) -> set[str]:
    """The labels in a column's first rows, and all that are the names of folders."""
    name = encoder.column.name
    seen = set(encoder.labels_in([value for sample in samples for value in values_of(sample.rows, name)]))
    for sample in samples:
        if sample.input.has_folder_names_in(name):
            seen.update(class_folders(sample.input.source))
    return seen


def _sampled_values(samples: Sequence[InputSample], name: str, split_column: str) -> list[SampledValue]:
    values = []
    for source, rows, _ in samples:
        for row in rows:
            if not row.problem and not parsing.is_blank(row.cells.get(name)):
                split = source.split_of(tidy(row.cells.get(split_column) or row.split))
                values.append(SampledValue(source, split, row.cells[name]))
    return values


def _looks_like_coordinates(sample: ColumnSample) -> bool:
    inner_keys = [str(key) for item in sample.values[:20] if isinstance(item.value, dict) for key in item.value]
    return sample.name == "x" or any(names.like(names.COORDINATES, name) for name in [sample.name, *inner_keys])


def _refuse_coordinates(samples: Sequence[ColumnSample]) -> None:
    raise ShardwrightError.of(
        "coordinates-not-resized",
        "the column {column!r} looks like coordinates, which {--resize} does not transform.",
        "If they are boxes, use {--boxes:FORMAT}. To store them as they are, use {--column:*kinds}; otherwise leave "
        "out the column or {--resize}.",
        column=samples[0].name,
        kinds=[f"{each.name}={each.kind}" for each in samples],
    )


def _check_keys(columns: Sequence[Column]) -> None:
    uses = Counter(field.key for column in columns for field in column.fields().values())
    # Some file systems ignore case.
    uses.update(tfds.label_file_name(column).lower() for column in columns if column.has_classes)
    for key, count in uses.items():
        if count > 1:
            raise ShardwrightError.of(
                "keys-collide",
                "two columns would be stored under the name {key!r}.",
                "Change one with {--rename}, or use {--select}.",
                key=key,
            )


def _check_options(columns: Sequence[Column], resized_names: Sequence[str], options: Options) -> None:
    """Refuses an option that no column has a use for. In `resized_names`, "" stands for all pictures."""
    described = some_of(f"{column.name} is {column.describe()}" for column in columns)
    pictures = [column for column in columns if column.is_picture]
    for name in resized_names:
        if not any(name in ("", column.name) for column in pictures):
            wanted = f"an image column named {quoted(name)}" if name else "an image column"
            raise UsageError.of(
                "resize-needs-image",
                "{--resize} needs {wanted}, but {described}.",
                "{--column:NAME=image} declares one.",
                wanted=wanted,
                described=described,
            )
    for option in ("map_image", "bands", "window", "tile"):
        if getattr(options, option) and columns[0].input_rank != 0:
            raise UsageError.of(
                "option-needs-image",
                "{option} needs an image column, but {described}.",
                "{--column:NAME=image} declares one.",
                option=Message.option(option),
                described=described,
            )
    if options.mask_colors and not any(column.is_target for column in pictures):
        raise UsageError.of(
            "mask-colors-unused",
            "{--mask-colors} is for masks, and no column is one.",
            "Declare it with {--column:NAME=mask}.",
        )
    if options.run_lengths and not any(_is_mask(column) or column.follows_objects for column in columns):
        text = "{--run-lengths} found no column whose first cells are pairs of a start and a length: {described}."
        remedy = "Name the table as an input, or with {--join}."
        raise UsageError.of("run-lengths-unused", text, remedy, described=described)
    labels = [column for column in columns if column.has_classes]
    if options.stratify and not labels:
        raise UsageError.of(
            "stratify-needs-class",
            "{--stratify} balances the classes between splits, but the input has no class column.",
            "Leave out {--stratify}.",
        )
    if options.similar and columns[0].input_rank != 0:
        raise UsageError.of(
            "similar-needs-images",
            "{--similar} compares images, and the input has no image column.",
            "Declare one with {--column:NAME=image}, or leave out {--similar}.",
        )
    _check_objects(columns, options)
    if options.labels and not labels and not any(map(_is_mask, columns)):
        raise UsageError.of(
            "labels-unused",
            "{--labels} orders classes, and no column holds any: {described}.",
            "Declare one with {--column:NAME=class}, or leave out {--labels}.",
            described=described,
        )


def _check_objects(columns: Sequence[Column], options: Options) -> None:
    has_boxes = any(column.has_objects for column in columns)
    if options.boxes and not has_boxes:
        raise UsageError.of(
            "boxes-unused",
            "{--boxes} is for a table with coordinates, and no input is one.",
            "Name the table as the input.",
        )
    if not has_boxes and (options.instance_masks or any(column.follows_objects for column in columns)):
        raise UsageError.of(
            "instance-masks-need-boxes",
            "instance masks belong to boxes, and the input has none.",
            "Name COCO or YOLO annotations, read a table with {--boxes:FORMAT}, or leave out {--instance-masks}.",
        )
    if not has_boxes and (options.keypoints or options.oriented_boxes):
        raise UsageError.of(
            "points-need-objects",
            "{option} needs annotations of objects, and no input has any.",
            "Name the annotations, read a table with {--boxes:FORMAT}, or return `boxes` and `labels` from {--map}.",
            option=Message.option("keypoints" if options.keypoints else "oriented_boxes"),
        )
    if has_boxes and columns[0].input_rank != 0:
        raise UsageError.of("boxes-need-image", "boxes need an image column.", "{--column:NAME=image} declares one.")
    for name, count in Counter(column.name for column in reader_columns(columns)).items():
        if count > 1:
            raise UsageError.of(
                "box-column-taken",
                "the input has a column {name!r}, and the reader needs that name for the boxes.",
                "Change it with {--rename:{name}=NEW}.",
                name=name,
            )
