"""From inputs and options to a job, refusing early whatever can be refused early."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..common import storage
from ..common.errors import UnclearInput, UsageError
from ..common.messages import Message
from ..common.text import printable, quoted
from ..records import splits, versions
from ..records.manifest import SHARD_NAME, Manifest
from ..records.versions import StoredVersion
from ..transforms.core.encoder import Encoder
from ..transforms.core.files import Locator
from ..transforms.core.inputs import Input, declared_classes
from ..transforms.core.job import Job
from ..transforms.core.option_reading import read_options
from ..transforms.core.options import INPUT, RESHARD_OPTIONS, SPECS, Options
from ..transforms.core.source import SourceInfo
from ..transforms.inference.schema import infer_job
from ..transforms.inputs.discover import NamedInput, OpenedInputs, OpenedSource, open_inputs
from ..transforms.inputs.reshape import innermost, with_innermost
from ..transforms.inputs.tables.in_memory import TableSource
from ..transforms.inputs.tables.sample_rows import SampleRowsSource, open_sample
from ..transforms.steps import ownership
from ..transforms.steps.matching.old_records import find_old_dataset
from ..transforms.steps.matching.same_recipe import check_same_recipe
from .suggestions import with_commands

_ONLY_FOR_WRITING = ("max_bad", "map_image", "class_map", "keep_classes", "corrections")


def name_inputs(inputs: object) -> list[NamedInput]:
    """`inputs` is a path or a table, a list of those, or a dict of those by split."""
    if isinstance(inputs, Mapping):
        named = [
            NamedInput(str(split).lower(), each.path_or_table)
            for split, some in inputs.items()
            for each in name_inputs(some)
        ]
    else:
        named = [NamedInput.parse(item) for item in (inputs if isinstance(inputs, list | tuple) else [inputs])]
    paths = [(split, path) for split, path in named if isinstance(path, str)]
    if not named or not all(path for _, path in paths):
        raise UsageError("an input is needed: a folder, a glob, a table such as a CSV, or an array file.")
    if len({(split, storage.absolute(path)) for split, path in paths}) < len(paths):
        raise UsageError("an input is named twice, which would repeat its rows. Name it once.")
    for split, _ in named:
        if split and not splits.is_valid(split):
            raise UsageError(f"{quoted(split)} cannot be a split: {splits.NAME_RULE}.")
    return named


def plan_job(inputs: Sequence[NamedInput], output: str, options: Options, beam_args: Sequence[str] = ()) -> Job:
    """`beam_args` are only for the commands that an error may suggest."""

    def try_plan(some_inputs: Sequence[NamedInput], some_options: Options) -> Job:
        return _plan(some_inputs, output, some_options)

    try:
        return try_plan(inputs, options)
    except UnclearInput as error:
        raise with_commands(error, inputs, options, storage.near(output) or "OUT", beam_args, try_plan) from None


def _plan(inputs: Sequence[NamedInput], output: str, options: Options) -> Job:
    parent = find_parent(output, options)
    opened = open_inputs(inputs, output, options)
    sources = opened.sources
    if options.image_root and all(source.info.is_listing for _, source in sources):
        raise UsageError.of(
            "image-root-unused", "{--image-root} is for the paths in a table, and no input is one.", "Leave it out."
        )
    input_splits = [stated_split or source.info.split or "train" for stated_split, source in sources]
    for name in options.image_root:
        if name and not splits.find(name, input_splits):
            raise UsageError.of(
                "image-root-split-unknown",
                "{--image-root} names the split {name!r}, and no input is that split.",
                "Write {name}=INPUT.",
                name=name,
            )
    return _job(opened, output, options, parent)


def plan_for_rows(sample: Sequence[object], schema: Mapping[str, str] | None, output: str, options: Options) -> Job:
    if not sample and not schema:
        raise UsageError('WriteDataset needs schema=, as in {"image": "image", "label": "class"}, or sample= rows.')
    if (
        options.rename
        or options.combine
        or options.boxes
        or options.run_lengths
        or options.layout
        or (options.map and not sample)
    ):
        raise UsageError(
            "rename, combine, boxes, run_lengths, layout and map are for inputs. "
            "Change a PCollection's rows with beam.Map."
        )
    if options.join or options.no_shuffle:
        raise UsageError("a PCollection has no order, so it takes neither join nor no_shuffle.")
    kinds = read_options({"column": schema or None}).column
    source = open_sample(sample, kinds)
    opened, parent = OpenedInputs([OpenedSource("", source)]), find_parent(output, options)
    job = _job(opened, output, replace(options, column=options.column | kinds), parent)
    # The sample has done its work, and may be too large for the graph.
    return replace(job, inputs=(replace(job.inputs[0], source=replace(source, rows=())),))


def plan_like(like: object, added: Mapping[str, str], output: str, options: Options) -> Job:
    """A job for rows that have the columns of `like`, and those that are `added`."""
    if options.map or options.no_shuffle:
        raise UsageError("with like=, there is neither map nor no_shuffle. Change a PCollection's rows with beam.Map.")
    named, parent = name_inputs(like), find_parent(output, options)
    for _, path in named:
        if isinstance(path, str) and (dataset := versions.find_manifest(storage.absolute(path))):
            options = _for_records_of(dataset, options)
    model = plan_job(named, "", replace(options, dry_run=True, update=False))
    if added:
        model = replace(model, encoders=(*model.encoders, *_added_encoders(model, added)))
    stored = {name: column for each in reversed(model.inputs) for name, column in each.info.stored_columns.items()}
    info = SourceInfo(
        "rows",
        os.getcwd(),
        tuple(column.name for column in model.columns),
        stored_columns={
            name: replace(column, classes=tuple(declared_classes(model.inputs, name)))
            for name, column in stored.items()
        },
        is_padded=any(each.info.is_padded for each in model.inputs),
        category_ids={
            name: number for each in reversed(model.inputs) for name, number in each.info.category_ids.items()
        },
        classes={
            column.name: column.classes or tuple(declared_classes(model.inputs, column.name))
            for column in model.columns
        },
    )
    job = replace(
        model,
        inputs=(Input(SampleRowsSource(info), Locator(info.root)),),
        # The rows may bring new classes, unless --labels lists them all.
        encoders=tuple(each if options.labels else each.with_classes(()) for each in model.encoders),
        output=output,
        parent=parent.version if parent else None,
        options=replace(model.options, dry_run=options.dry_run, update=options.update),
        like=tuple(info.stored_columns.values()),
        joins=(),
        split_column="",
        notes=(),
        scopes=(),
        opened=(),
    )
    if not options.dry_run:
        check_output(job)
    return job


def _added_encoders(model: Job, added: Mapping[str, str]) -> list[Encoder]:
    """They are planned beside the model's own pictures and classes, since the first of each kind has the usual key."""
    kinds = read_options({"column": dict(added)}).column
    if taken := [column.name for column in model.columns if column.name in kinds]:
        raise UsageError(f"like= has the column {taken[0]!r} already. schema= takes only those that are added.")
    plain = (each for each in model.columns if not each.has_objects and not each.follows_objects)
    own = {each.name: "image" if each.has_bands else each.kind for each in plain}
    of_images = {name: getattr(model.options, name) for name in ("resize", "fit", "encoding", "allow_unlabelled")}
    planned = plan_for_rows((), own | dict(added), "", Options(dry_run=True, **of_images))
    return [encoder for encoder in planned.encoders if encoder.column.name in kinds]


def _for_records_of(dataset: Manifest, options: Options) -> Options:
    """Without these options, its records would be stored otherwise, or not at all."""
    is_raw = options.encoding == "auto" and dataset.options.get("encoding") == "raw"
    return replace(
        options,
        encoding="raw" if is_raw else options.encoding,
        ignore_exif=options.ignore_exif or bool(dataset.options.get("ignore_exif")),
        allow_unlabelled=options.allow_unlabelled or "allow_unlabelled" in dataset.recipe.options,
    )


def plan_for_reading(inputs: object, keywords: Mapping[str, object]) -> Job:
    """A job that has no output."""
    options = read_options(keywords)
    for name, value in keywords.items():
        if value is not None and (SPECS[name].group != INPUT or name in _ONLY_FOR_WRITING):
            raise UsageError(f"{name} is not about reading. Give it to WriteDataset.")
    if options.map:
        raise UsageError("ReadInputs takes no map. Change its rows with beam.Map and beam.Filter.")
    # Nothing is written, so there is no output to check. Missing files are for WriteDataset to count.
    return plan_job(name_inputs(inputs), "", replace(options, dry_run=True))


def find_parent(output: str, options: Options) -> StoredVersion | None:
    """The version that the job builds on. Without --update, a dry run shows a new build, whatever the output holds."""
    if not output or (options.dry_run and not options.update):
        return None
    if not storage.is_folder(output) and storage.stat(output):
        raise UsageError(f"{printable(output)} is a file, but the output must be a folder. Choose another.")
    if versions.split_name(output)[1] or f"/{versions.VERSIONS}/" in f"{output}/":
        raise UsageError(
            f"{printable(output)} names a version, and a version never changes. Name the dataset's own folder."
        )
    return ownership.newest_version(output)


def _job(opened: OpenedInputs, output: str, options: Options, parent: StoredVersion | None) -> Job:
    job = infer_job(opened, output, options, parent.manifest if parent and options.update else None)
    job = replace(job, parent=parent.version if parent else None)
    if not options.dry_run or options.update:
        check_output(job)
    return job


def check_output(job: Job) -> None:
    refuse_own_shards(job.opened, job.output)
    dataset = ownership.parent_manifest(job)
    if updated := find_old_dataset(job):
        if updated.manifest.schema[0].is_whole_record:
            raise UsageError(f"{printable(job.output)} holds records that `reshard` copied, which cannot be updated.")
        check_same_recipe(job, updated.manifest)
    elif dataset:
        wanted = job.options.for_manifest()
        compared = [name for name in wanted if name in RESHARD_OPTIONS or not job.copies_records]
        if changed := [Message.option(name) for name in compared if dataset.options.get(name) != wanted[name]]:
            listed = changed[0].followed_by(changed[1:], ", ")
            difference = Message.error("options-differ", "it was built with other values of {options}", options=listed)
            ownership.refuse_to_replace(job, difference)
    ownership.check_way_is_clear(job)


def refuse_own_shards(paths: Iterable[str], output: str) -> None:
    """Running such a command again, as after a kill, would read what it has written."""
    for path in paths:
        folder, name = os.path.split(os.path.realpath(path))
        if SHARD_NAME.fullmatch(name) and folder.partition(f"/{versions.VERSIONS}/")[0] == os.path.realpath(output):
            text = "{output} holds the records that are to be read, and a build would replace them"
            raise UsageError.of("output-is-input", text, "Choose another output folder.", output=storage.near(output))


def share_tables(job: Job) -> Job:
    """Saves the tables in the launcher's memory where workers can read them."""
    inputs = []
    for each in job.inputs:
        table = innermost(each.source)
        if isinstance(table, TableSource):
            each = replace(each, source=with_innermost(each.source, table.saved_in(job.work)))
        inputs.append(each)
    return replace(job, inputs=tuple(inputs))
