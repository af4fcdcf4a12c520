"""From inputs and options to a job, refusing early whatever can be refused early."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..records import splits, storage
from ..records.errors import UsageError
from ..records.schema import LABEL_KINDS, PICTURE_KINDS, Column
from ..records.text import printable, quoted, some_of
from ..transforms import ownership
from ..transforms.images.geometry import Resize
from ..transforms.images.kernel import PictureSettings
from ..transforms.job import Job, Ordering, Sharding, Tolerance
from ..transforms.scratch import digest
from ..transforms.sources import lookups, tables
from ..transforms.sources.base import About, Source
from ..transforms.sources.discover import Opener
from ..transforms.sources.infer import infer
from ..transforms.sources.inputs import Inputs
from ..transforms.sources.joins import open_join
from ..transforms.sources.sampling import Wishes
from .options import Options, flag


def name_inputs(inputs: Any) -> list[tuple[str, Any]]:
    """(split, path or table) for each input, with an empty split where none was given."""
    if isinstance(inputs, Mapping):
        named = [(str(split).lower(), item) for split, some in inputs.items() for _, item in name_inputs(some)]
    else:
        named = []
        for item in inputs if isinstance(inputs, list | tuple) else [inputs]:
            match = re.fullmatch(r"([\w-]+)=(.+)", item, re.DOTALL) if isinstance(item, str) else None
            is_prefixed = match and not os.path.exists(item)  # a folder may well be called date=2024
            named.append((match[1].lower(), match[2]) if match and is_prefixed else ("", item))
    named = [(split, os.fspath(item) if isinstance(item, os.PathLike) else item) for split, item in named]
    paths = [(split, storage.absolute(item)) for split, item in named if isinstance(item, str)]
    if not named or any(isinstance(item, str) and not item for _, item in named):
        raise UsageError("an input is needed: a folder, a glob, a manifest or an array file.")
    if len(set(paths)) < len(paths):
        raise UsageError("an input is named twice, which would repeat its rows. Name it once.")
    if bad := next((split for split, _ in named if split and not splits.is_valid(split)), None):
        raise UsageError(f"{quoted(bad)} cannot be a split: {splits.NAME_RULE}.")
    return named


def plan_job(inputs: Sequence[tuple[str, Any]], output: str, options: Options) -> Job:
    opener = Opener(output, options.header, options.select, options.text_encoding)
    sources = list(opener.open_all(inputs))
    if options.image_root and all(source.about.is_listing for _, source in sources):
        raise UsageError("--image-root is for the paths in a manifest, and no input is one. Leave it out.")
    for name in filter(None, options.image_root):
        if not splits.find(name, [split or source.about.split or "train" for split, source in sources]):
            raise UsageError(
                f"--image-root names the split {quoted(name)}, and no input is that split. Write "
                f"{printable(name)}=INPUT."
            )
    return _job(sources, output, options)


def plan_for_rows(sample: Sequence[Any], output: str, options: Options) -> Job:
    if options.join or options.no_shuffle:
        raise UsageError("a PCollection has no order, so it takes neither join nor no_shuffle.")
    rows = tuple(map(tables.cells_of, sample))
    about = About("rows", os.getcwd(), tuple(dict.fromkeys(name for row in rows for name in row)))
    return _job([("", tables.ExampleSource(about, rows))], output, options)


def _job(sources: Sequence[tuple[str, Source]], output: str, options: Options) -> Job:
    wishes = Wishes(
        declared=options.column,
        select=options.select,
        roots={split: storage.absolute(root) for split, root in options.image_root.items()},
        strip_prefix=options.strip_prefix.replace("\\", "/"),
        decimal=options.decimal,
        skip_missing=options.skip_missing,
        resizes=bool(options.resize),
        keep_together=options.keep_together,
    )
    joins = [open_join(name, path, output, options.text_encoding) for name, path in options.join.items()]
    inputs = infer(sources, joins, wishes)
    pictures = _pictures(inputs, options)
    columns = [
        _as_stored(column, pictures[column.name]) if column.name in pictures else column for column in inputs.columns
    ]
    label_kinds = [column.kind for column in columns if column.kind in LABEL_KINDS]
    if options.stratify and label_kinds[:1] != ["class"]:
        cause = "a row with several labels has no one class" if label_kinds else "the input has no class column"
        raise UsageError(f"--stratify gives each class its share, but {cause}. Leave out --stratify.")
    if options.labels:
        if not label_kinds:
            raise UsageError(
                "--labels orders classes, and no column holds any: "
                f"{some_of(f'{c.name} is {c.kind}' for c in columns)}."
            )
        place = next(place for place, column in enumerate(columns) if column.kind in LABEL_KINDS)
        columns[place] = replace(columns[place], classes=lookups.read_labels(options.labels, options.text_encoding))
        if any(name.isdecimal() and int(name) != line for line, name in enumerate(columns[place].classes)):
            note = (
                "--labels has names that are numbers, and a number that is not among them still means that line, from 0"
            )
            inputs = replace(inputs, notes=(*inputs.notes, note))
    rules = tuple(replace(rule, column=column) for rule, column in zip(inputs.rules, columns, strict=True))
    job = Job(
        inputs=replace(inputs, rules=rules),
        output=output,
        pictures=pictures,
        ordering=Ordering(options.seed, not options.no_shuffle, options.split, options.stratify, options.keep_together),
        sharding=Sharding(options.shards, options.shard_size, options.balance, options.compression),
        tolerance=Tolerance(*options.max_bad, options.skip_missing),
        overwrite=options.overwrite,
        options=options.for_manifest(),
    )
    if not options.dry_run:
        _check_output(job)
    return job


def _pictures(inputs: Inputs, options: Options) -> dict[str, PictureSettings]:
    columns = [column for column in inputs.columns if column.kind in PICTURE_KINDS]
    aliases = {old: new for given in inputs.inputs for old, new in given.renames.items() if old != "image"}
    sizes = {aliases.get(name, name): size for name, size in options.resize.items()}
    if unknown := sorted(sizes.keys() - {column.name for column in columns} - ({""} if columns else set())):
        known = some_of(f"{column.name} is {column.describe()}" for column in inputs.columns)
        raise UsageError(
            f"--resize needs an image column{f' named {quoted(unknown[0])}' if unknown[0] else ''}, but {known}. "
            "--column NAME=image declares one."
        )
    if options.mask_colors and all(column.kind != "mask" for column in columns):
        raise UsageError("--mask-colors is for masks, and no column is one. Declare it with --column NAME=mask.")
    colours = lookups.read_mask_colours(options.mask_colors, options.text_encoding) if options.mask_colors else ()
    pictures = {}
    for column in columns:
        is_mask = column.kind == "mask"
        size = sizes.get(column.name) or (sizes.get(columns[0].name) if is_mask else None) or sizes.get("")
        wide = (
            column.dtype == "uint16" or any(value > 255 for _, value in colours) if is_mask else options.bit_depth == 16
        )
        pictures[column.name] = PictureSettings(
            resize=Resize(size, options.fit, not options.no_upscale) if size else None,
            encoding="png" if is_mask else options.encoding,
            quality=options.quality,
            channels=1 if is_mask else options.channels or column.shape[2] or 3,
            dtype="uint16" if wide else "uint8",
            ignore_exif=options.ignore_exif,
            srgb=options.srgb,
            mask_colours=colours if is_mask else (),
        )
        if pictures[column.name].encoding == "jpeg" and pictures[column.name].channels == 4:
            raise UsageError(
                f"{quoted(column.name)} has 4 channels, which JPEG cannot hold. Add --channels 3, or use PNG."
            )
    return pictures


def _as_stored(column: Column, settings: PictureSettings) -> Column:
    width, height = settings.resize.size if settings.resize and settings.resize.is_exact else (None, None)
    return replace(column, dtype=settings.dtype, shape=(height, width, settings.channels))


def _check_output(job: Job) -> None:
    if not storage.is_folder(job.output) and storage.stat(job.output):
        raise UsageError(f"{printable(job.output)} is a file, and the output is a folder. Choose another.")
    dataset = ownership.existing_dataset(job)
    if dataset and (
        changed := [flag(name) for name, value in job.options.items() if dataset.options.get(name) != value]
    ):
        ownership.refuse_to_replace(job, f"it was built with other values of {', '.join(changed)}")
    ownership.check_way_is_clear(job)


def share_tables(job: Job) -> Job:
    """Saves tables from the launcher's memory where workers can read them, so that they stay out of the graph."""
    inputs = []
    for given in job.inputs.inputs:
        if isinstance(given.source, tables.TableSource):
            data = given.source.to_parquet()
            path = job.scratch.put(f"tables/{digest(data)}.parquet", data)
            given = replace(given, source=tables.ParquetSource(given.source.about, path))
        inputs.append(given)
    return replace(job, inputs=replace(job.inputs, inputs=tuple(inputs)))
