"""Which columns --class-map and --keep-classes apply to."""

from collections.abc import Mapping
from dataclasses import replace

from ...common.errors import UsageError
from ...records.manifest import Recipe
from ..core import names
from ..core.class_map import ClassMap, check_are_classes
from ..core.job import Job
from ..core.options import RECIPE_OPTIONS
from ..core.parsing import is_number
from ..encoders.mapped_masks import MappedMaskEncoder
from ..encoders.masks import MaskEncoder
from ..inputs.option_files.class_renames import read_renames


def with_class_maps(job: Job) -> Job:
    """Names are renamed in every column. Numbers and --keep-classes apply to the first of classes, or else to masks."""
    renames = read_renames(job.options)
    job = replace(job, recipe=_recipe(job, renames))
    whole = ClassMap(renames, {names.composed(name): place for place, name in enumerate(job.options.keep_classes)})
    if not whole:
        return job
    of_names = ClassMap({old: new for old, new in renames.items() if not is_number(old)})
    labelled = [column.name for column in job.columns if column.has_classes]
    class_maps = {name: of_names if place else whole for place, name in enumerate(labelled)}
    encoders = list(job.encoders)
    for place, encoder in enumerate(encoders):
        if not isinstance(encoder, MaskEncoder):
            encoders[place] = encoder.with_class_map(class_maps.get(encoder.column.name, ClassMap()))
        elif not labelled or not of_names.renames.keys().isdisjoint(encoder.column.id_names):
            encoders[place] = MappedMaskEncoder.of(
                encoder, of_names if labelled else whole, bool(job.options.run_lengths)
            )
    if not labelled:
        masks = [each for each in encoders if isinstance(each, MappedMaskEncoder)]
        if not masks:
            text = "{--class-map} and {--keep-classes} change classes, and no column holds any"
            raise UsageError.of("class-map-unused", text, "{--column:NAME=class} declares one.")
        check_are_classes("class_map", renames, [name for each in masks for name in (*each.old_names, *each.own_names)])
    first_classes = {name: tuple(class_maps[name].applied_to(some)) for name, some in job.overview.classes.items()}
    overview = replace(job.overview, classes=first_classes)
    return replace(job, encoders=tuple(encoders), class_maps=class_maps, overview=overview)


def _recipe(job: Job, renames: Mapping[str, str]) -> Recipe:
    masks = [encoder for encoder in job.encoders if isinstance(encoder, MaskEncoder)]
    return Recipe(
        options={name: values for name, values in job.options.as_written().items() if name in RECIPE_OPTIONS},
        class_map=dict(renames),
        mask_colours={f"{colour:06x}": class_id for each in masks for colour, class_id in each.settings.mask_colours},
    )
