"""From inputs and options to a job, refusing early whatever can be refused early."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..common import storage
from ..common.errors import ShardwrightError, UnclearInput, UsageError
from ..common.text import printable, quoted
from ..records import splits
from ..transforms.core.job import Job
from ..transforms.core.options import INPUT, RESHARD_OPTIONS, SPECS, Options, flag, read_options
from ..transforms.inference.schema import infer_job
from ..transforms.inputs.columns import innermost, with_innermost
from ..transforms.inputs.discover import NamedInput, OpenedSource, open_inputs
from ..transforms.inputs.sample_rows import open_sample
from ..transforms.inputs.tables import TableSource
from ..transforms.steps import ownership
from ..transforms.steps.history import find_old_dataset
from .suggestions import with_commands

_ONLY_FOR_WRITING = ("max_bad", "map_image")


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
    sources = open_inputs(inputs, output, options)
    if options.image_root and all(source.info.is_listing for _, source in sources):
        raise UsageError("--image-root is for the paths in a table, and no input is one. Leave it out.")
    input_splits = [stated_split or source.info.split or "train" for stated_split, source in sources]
    for name in options.image_root:
        if name and not splits.find(name, input_splits):
            raise UsageError(
                f"--image-root names the split {quoted(name)}, and no input is that split. Write "
                f"{printable(name)}=INPUT."
            )
    return _job(sources, output, options)


def plan_for_rows(sample: Sequence[object], schema: Mapping[str, str] | None, output: str, options: Options) -> Job:
    if not sample and not schema:
        raise UsageError('WriteDataset needs schema=, as in {"image": "image", "label": "class"}, or sample= rows.')
    if options.rename or options.combine or options.boxes or (options.map and not sample):
        raise UsageError("rename, combine, boxes and map are for inputs. Change a PCollection's rows with beam.Map.")
    if options.join or options.no_shuffle:
        raise UsageError("a PCollection has no order, so it takes neither join nor no_shuffle.")
    kinds = read_options({"column": schema or None}).column
    source = open_sample(sample, kinds)
    job = _job([OpenedSource("", source)], output, replace(options, column=options.column | kinds))
    # The sample has done its work, and may be too large for the graph.
    return replace(job, inputs=(replace(job.inputs[0], source=replace(source, rows=())),))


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


def _job(sources: Sequence[OpenedSource], output: str, options: Options) -> Job:
    job = infer_job(sources, output, options)
    if not options.dry_run or options.update:
        check_output(job)
    return job


def check_output(job: Job) -> None:
    if not storage.is_folder(job.output) and storage.stat(job.output):
        raise UsageError(f"{printable(job.output)} is a file, and the output is a folder. Choose another.")
    dataset = ownership.existing_dataset(job)
    if updated := find_old_dataset(job):
        dataset = updated.manifest
        if dataset.schema[0].is_whole_record:
            raise UsageError(f"{printable(job.output)} holds records that `reshard` copied, which cannot be updated.")
    elif dataset is None and job.work.find_history() and not job.options.overwrite:
        raise ShardwrightError(
            f"an update of {printable(job.output)} was cut short. Add --update to finish it, with the old class ids "
            "and splits, or --overwrite to build anew without them."
        )
    if dataset:
        wanted = job.options.for_manifest()
        compared = [name for name in wanted if name in RESHARD_OPTIONS or not job.copies_records]
        if changed := [flag(name) for name in compared if dataset.options.get(name) != wanted[name]]:
            ownership.refuse_to_replace(job, f"it was built with other values of {', '.join(changed)}")
    ownership.check_way_is_clear(job)


def share_tables(job: Job) -> Job:
    """Saves the tables in the launcher's memory where workers can read them."""
    inputs = []
    for each in job.inputs:
        table = innermost(each.source)
        if isinstance(table, TableSource):
            each = replace(each, source=with_innermost(each.source, table.saved_in(job.work)))
        inputs.append(each)
    return replace(job, inputs=tuple(inputs))
