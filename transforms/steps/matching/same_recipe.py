"""Refusing an update whose command lacks something that the dataset was built with."""

from collections.abc import Iterator, Sequence

from ....common import storage
from ....common.errors import ShardwrightError, Suggestion, UnclearInput
from ....common.messages import Message
from ....common.text import some_of
from ....records.columns import Column
from ....records.manifest import Manifest
from ...core import names
from ...core.job import Job
from ...core.options import IMAGES, RESHARD_OPTIONS, SPECS, Options
from ...core.parsing import is_number
from ...encoders.masks import MaskEncoder
from ...images.masks import ONLY_ONES, ONLY_WHITE

# Without one of these, the same columns would silently hold other values. A new batch may be laid out otherwise.
_ALWAYS_NEEDED = ("class_map", "keep_classes", "map_image", "mask_colors", "similar", "keep_metadata", "corrections")
_NEEDED_FOR_THE_SAME_INPUT = ("map", "files", "from_path", "select")


def check_same_recipe(job: Job, old: Manifest) -> None:
    _check_mask_ids(job, old)
    wanted = job.options.for_manifest()
    changed = [name for name in wanted if old.options.get(name) != wanted[name]]
    changed = [name for name in changed if name not in RESHARD_OPTIONS]  # Those change no record.
    if "keep_together" in changed and _answers_open_question(job, old):
        changed.remove("keep_together")
    stored = {name: values for name, values in old.recipe.options.items() if name not in job.recipe.options}
    needed = _ALWAYS_NEEDED if job.options.append else _ALWAYS_NEEDED + _NEEDED_FOR_THE_SAME_INPUT
    forgotten = [name for name in stored if name in needed]
    differences = list(_changed_columns(job, old))
    if job.options.overwrite:
        # The records that --append keeps cannot follow other options.
        changed = [name for name in changed if job.options.append and SPECS[name].group == IMAGES]
        forgotten, differences = [], []
    restored: dict[str, object] = {name: _stored_value(old, name) for name in changed}
    for name in stored if differences else forgotten:
        restored[name] = stored[name] if SPECS[name].repeats else next(iter(stored[name]), True)
    if named := [Message.option(name) for name in (*changed, *forgotten)]:
        text = "it was built with other values of {options}"
        if not changed:
            text = "it was built with {options}, which this command lacks"
        listed = named[0].followed_by(named[1:], ", ")
        differences.insert(0, Message.error("options-differ", text, options=listed))
    if differences:
        remedy = "To change this on purpose, add {--overwrite}; class ids and splits are still kept."
        if job.options.append:
            remedy = "To change this on purpose, give {--update} all the images, old and new, with {--overwrite}."
        if "split" in changed and not job.options.split:
            remedy = "Without {--split}, the other splits would join train."
        problem = Message.error(
            "output-taken",
            "{output} holds a different dataset: {difference}",
            remedy,
            output=storage.near(job.output),
            difference=differences[0].followed_by(differences[1:], "; "),
        )
        raise UnclearInput(problem, [Suggestion("To update it as it was built", options=restored)] if restored else [])
    if job.options.append:
        check_can_append(job.columns, old, may_widen=True)
    column = job.options.group_column
    if job.options.append and column and not old.groups and column not in (each.name for each in old.schema):
        raise ShardwrightError.of(
            "append-without-groups",
            "{output} does not remember its groups of {--keep-together:{column}}, so a batch cannot join them.",
            "First give {--update} all the images, old and new, without {--append}.",
            output=storage.near(job.output),
            column=column,
        )
    if job.options.append and job.options.similar and not (old.has_catalogue and "similar" in old.recipe.options):
        raise ShardwrightError.of(
            "append-without-looks",
            "{--similar} cannot compare a batch with {output}, which has no record of how its images look.",
            "First give {--update} all the images, old and new, with {--similar} and without {--append}.",
            output=storage.near(job.output),
        )


def _answers_open_question(job: Job, old: Manifest) -> bool:
    """A build stops for --keep-together once a patient's value repeats, which may be in a later batch."""
    column = job.options.group_column
    if not old.groups or old.options.get("keep_together"):
        return False
    return not column or (names.like(names.PERSON, column) and any(each.name == column for each in old.schema))


def _stored_value(old: Manifest, name: str) -> object:
    """None stands for the default."""
    value = old.options.get(name)
    return None if value == Options().for_manifest()[name] else value


def _changed_columns(job: Job, old: Manifest) -> Iterator[Message]:
    stored_unannotated = any(note.code == "no-annotation-file" for note in old.messages)  # Releases up to 0.3 did so.
    if stored_unannotated and not job.options.append and any(each.info.skips_unannotated for each in job.inputs):
        text = "it holds images without an annotation file, which only {--allow-unlabelled} keeps"
        yield Message.error("unannotated-lost", text)
    for before in old.schema:
        # A column that was renamed still has its key.
        same = [each for each in job.encoders if before.name == each.column.name or before.key == each.column.key]
        if not same:
            if not job.options.select and before.name not in job.options.rename:
                yield Message.error("column-lost", "its column {name!r} would be lost", name=before.name)
            continue
        now = same[0].column
        is_same_kind = type(now) is type(before) or (now.is_number and before.is_number)
        is_same_kind |= now.has_objects and before.has_objects
        if not is_same_kind and now.name not in job.options.column:
            text = "its column {name!r} is {kind}, and would become {new_kind}"
            yield Message.error("kind-differs", text, name=before.name, kind=before.kind, new_kind=now.kind)
        elif now.point_columns() != before.point_columns():
            text = "the keypoints or corners of its {old} would change"
            yield Message.error("points-differ", text, old=before.describe())
        elif same[0].holds_only_numbers and not job.class_maps and not all(map(is_number, before.classes)):
            text = "the classes of {name!r} have names, and the input has only numbers, which {--labels} would name"
            yield Message.error("names-lost", text, name=before.name)
        elif before.id_names and not now.id_names and "labels" in old.recipe.options and not job.options.append:
            yield Message.error("names-lost", "the ids of {name!r} would lose their names", name=before.name)


def _check_mask_ids(job: Job, old: Manifest) -> None:
    colours = job.recipe.mask_colours
    moved = [
        f"#{colour}" for colour, old_id in old.recipe.mask_colours.items() if colours.get(colour, old_id) != old_id
    ]
    for before in old.schema:
        now = next((column.id_names for column in job.columns if column.key == before.key), ())
        ids = {name: class_id for class_id, name in enumerate(now)}
        if not job.options.renumbers_classes:
            moved += (name for old_id, name in enumerate(before.id_names) if ids.get(name, old_id) != old_id)
        if job.options.append:  # The records that are kept would otherwise show another class.
            moved += (name for name, new_name in zip(before.id_names, now, strict=False) if name != new_name)
    if job.options.append:
        old_colours = old.recipe.mask_colours
        taken = {old_id for colour, old_id in old_colours.items() if colour not in colours}
        moved += (f"#{colour}" for colour, new_id in colours.items() if new_id in taken and colour not in old_colours)
    for encoder in job.encoders:
        contents = old.recipe.mask_contents.get(encoder.column.name)
        was_converted = contents in ([ONLY_WHITE], [ONLY_WHITE, ONLY_ONES])
        if was_converted and isinstance(encoder, MaskEncoder) and not encoder.settings.white_is_one:
            moved += ["white"] if colours.get("ffffff") != 1 else []
    if moved:
        raise ShardwrightError.of(
            "mask-ids-moved",
            "{--update} keeps ids, and these would get others in the masks of {output}: {moved}.",
            "Put new lines of {--mask-colors} or {--labels} after the old ones, or build into another folder.",
            output=storage.near(job.output),
            moved=some_of(dict.fromkeys(moved)),
        )


def check_can_append(columns: Sequence[Column], old: Manifest, may_widen: bool = False) -> None:
    """New records must be stored as the old ones are. Before all rows are read, an int may still become a float."""
    by_key = {column.key: column for column in old.schema}
    if {(column.key, column.name) for column in old.schema} != {(column.key, column.name) for column in columns}:
        raise ShardwrightError.of(
            "append-other-columns",
            "{--append} needs the columns of the dataset, which are {old}, and the input has {new}.",
            "Use {--select}, {--rename} or {--join} to make them the same.",
            old=some_of((column.name for column in old.schema), 20),
            new=some_of((column.name for column in columns), 20),
        )
    for column in columns:
        before = by_key[column.key]
        if _form(column) != _form(before) and not (may_widen and column.is_number and before.is_number):
            raise ShardwrightError.of(
                "append-other-kind",
                "{--append} needs {name!r} as the dataset has it, which is {old}, and the input has {new}.",
                "If the input's values fit that, say so with {--column} or {--channels}. "
                "Otherwise give {--update} all the images, old and new, without {--append}.",
                name=column.name,
                old=before.describe(),
                new=column.describe(),
            )


def _form(column: Column) -> tuple[object, ...]:
    """All that decides how a column's values lie in a record."""
    if column.is_picture:
        return column.kind, column.dtype, column.shape[2]
    return (
        column.kind,
        column.dtype,
        column.point_columns(),
        len(column.shape) if column.follows_objects or None in column.shape else column.shape,
    )
