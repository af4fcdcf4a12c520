"""All of the manifest that is known before the shards are written."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ....common import limits, storage
from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....records import tfds
from ....records.columns import Column
from ....records.manifest import DROPPED_LABELS, REMOVED, Boxes, Duplicates, Manifest, Recipe, Rows, Shard, Split
from ...core import private_paths
from ...core.encoder import ObservedShape, ObservedShapes, merge_shapes
from ...core.job import Job
from ...core.libraries import library_versions
from ...core.notes import as_stored
from ...core.options import RESHARD_OPTIONS
from ...core.work_items import Survey
from ...encoders.masks import MaskEncoder
from ..elements import EncodedPart, ShardPlan, WrittenShard
from ..matching.leftovers import check_removed
from ..matching.old_records import find_old_dataset
from ..recording.entries import OTHER_SPLIT, total_changes
from ..surveying import labels


class RecordTotals:
    """What the records of all parts have turned out to hold."""

    def __init__(self) -> None:
        self.shapes: ObservedShapes = {}
        self.class_counts: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)  # By split and column.
        self.changes: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self.counts: Counter[str] = Counter()  # The encoders' own.
        self.removed_lines = 0

    def add(self, part: EncodedPart) -> None:
        merge_shapes(self.shapes, part.totals.shapes)
        self.changes.update(part.changes)
        self.left_out.update(part.left_out)
        self.counts.update(part.totals.counts)
        self.removed_lines += part.removed.lines
        for column, counts in part.totals.class_counts.items():
            self.class_counts[part.id.split, column].update(counts)

    def records_by_class(self, survey: Survey) -> dict[tuple[str, str, str], int]:
        """By split, column and the name of the class."""
        return {
            (split, column, survey.classes[column][class_id]): count
            for (split, column), counts in self.class_counts.items()
            for class_id, count in counts.items()
        }

    def counts_by_id(self, split: str, column: Column) -> list[int]:
        counts = self.class_counts[split, column.name]
        return [counts[class_id] for class_id in range(len(column.classes))]


def draft_manifest(
    job: Job,
    survey: Survey,
    rows: Rows,
    boxes: Boxes | None,
    duplicates: Duplicates | None,
    totals: RecordTotals,
    notes: list[Message],
) -> Manifest:
    columns = [_as_written(encoder.column, totals) for encoder in job.settled_encoders(survey)]
    old = find_old_dataset(job)
    if survey.kept and old:
        columns = [_with_old_records(column, old.manifest, totals) for column in columns]
    class_counts = {
        split: {column.name: totals.counts_by_id(split, column) for column in columns if column.classes}
        for split in survey.splits
    }
    options, recipe = job.options.for_manifest(), replace(job.recipe, mask_contents=_mask_contents(job, totals))
    removed = survey.removed.lines + totals.removed_lines
    category_ids = _category_ids(job, columns, old.manifest if old else None)
    came_padded = any(each.info.is_padded for each in job.inputs)
    if survey.kept and old:
        came_padded, recipe = came_padded or old.manifest.came_padded, _with_old_class_map(recipe, old.manifest.recipe)
    if job.original:
        # The records are the same, and so is all that the manifest says of them.
        original = job.original.manifest()
        columns, recipe, category_ids = list(original.schema), original.recipe, original.category_ids
        came_padded = original.came_padded
        removed = original.removed if storage.stat(storage.join(job.original.folder, REMOVED)) else 0
        class_counts = {name: split.class_counts for name, split in original.splits.items()}
        options = original.options | {name: options[name] for name in RESHARD_OPTIONS if name in options}
        boxes = original.boxes and replace(original.boxes, read=original.boxes.written, dropped=0, repeated=0)
    update = None
    if survey.old_records is not None:
        update = total_changes(totals.changes, rows.written, survey.old_records)
        check_removed(job, update.removed, survey.old_records, survey.dropped_from_kept)
    notes = [*notes, *closing_notes(job, survey, columns, class_counts, totals.changes, rows.written)]
    has_tfds_files = not tfds.obstacle(columns, survey.splits, job.options.compression)
    return Manifest(
        fingerprint=survey.fingerprint,
        libraries=library_versions(),
        compression=job.options.compression,
        rows_fingerprint=survey.rows_fingerprint,
        input_fingerprint=survey.input_fingerprint if update else "",
        rows=rows,
        boxes=boxes,
        duplicates=duplicates,
        groups=job.original.manifest().groups if job.original else None,
        passed_over=survey.passed_over.totals,
        dropped_labels=totals.left_out[DROPPED_LABELS],
        removed=removed,
        has_catalogue=survey.has_catalogue,
        recipe=_without_folders(recipe),
        category_ids=category_ids,
        came_padded=came_padded,
        update=update,
        schema=tuple(columns),
        splits={split: Split((), counts) for split, counts in class_counts.items()},
        options=options,
        messages=tuple(as_stored(note, job.private.hide) for note in notes),
        tfds_files=tuple(sorted(tfds.files(columns, {}))) if has_tfds_files else (),
    )


def _without_folders(recipe: Recipe) -> Recipe:
    options = {name: list(map(private_paths.in_option, values)) for name, values in recipe.options.items()}
    return replace(recipe, options=options)


def _mask_contents(job: Job, totals: RecordTotals) -> dict[str, list[str]]:
    found = {each.column.name: each.contents(totals.counts) for each in job.encoders if isinstance(each, MaskEncoder)}
    return {name: contents for name, contents in found.items() if contents is not None}


def _with_old_class_map(recipe: Recipe, old: Recipe) -> Recipe:
    """After --append, an update from the whole input needs the maps of all its batches."""
    if old.class_map.keys() <= recipe.class_map.keys():
        return recipe
    class_map = old.class_map | recipe.class_map
    options = recipe.options | {"class_map": [json.dumps(class_map, ensure_ascii=False)]}
    return replace(recipe, options=options, class_map=class_map)


def _category_ids(job: Job, columns: Sequence[Column], old: Manifest | None) -> dict[str, int]:
    """Where inputs disagree, a name keeps the first id that it is given, and an id the first name."""
    classes = {name for column in columns if column.has_objects for name in column.classes}
    ids: dict[str, int] = {}
    taken = set()
    for stated in (old.category_ids if old else {}, *(each.info.category_ids for each in job.inputs)):
        for name, number in stated.items():
            if name in classes and name not in ids and number not in taken:
                ids[name] = number
                taken.add(number)
    return ids


def closing_notes(
    job: Job,
    survey: Survey,
    columns: Sequence[Column],
    class_counts: Mapping[str, Mapping[str, list[int]]],
    changes: Counter[str],
    records: int,
) -> list[Message]:
    """The notes that need the totals of all records. A dry run gives them too."""
    notes = []
    if obstacle := tfds.obstacle(columns, survey.splits, job.options.compression):
        notes.append(
            Message.note(
                "no-tfds-metadata",
                "no metadata for TensorFlow Datasets was written, because {obstacle}",
                "read the dataset with open_dataset",
                obstacle=obstacle,
            )
        )
    if moved := changes[OTHER_SPLIT]:
        notes.append(
            Message.warning(
                "images-changed-split",
                "{count:,} old {count:image is|images are} now in another split, as the input says",
                "do not score a model that was trained on the old version with the new splits",
                count=moved,
            )
        )
    if survey.old_records is not None and job.options.split and changes["added"] == records:
        notes.append(
            Message.warning(
                "no-old-image-known",
                "no old image was recognised by its content, so only those with their old names kept their split",
                "check that this is the right input, and if not, restore the old version with `shardwright versions`",
            )
        )
    return [*notes, *labels.notes_on_counts(columns, class_counts)]


def _as_written(column: Column, totals: RecordTotals) -> Column:
    if observed := totals.shapes.get(column.name):
        return replace(column, shape=observed.shape, formats=observed.formats)
    return column


def _with_old_records(column: Column, old: Manifest, totals: RecordTotals) -> Column:
    """The records that --append keeps are not decoded, so the old manifest tells of their shapes."""
    before = next(each for each in old.schema if each.key == column.key)
    shapes = {column.name: ObservedShape(before.shape, before.formats)}
    merge_shapes(shapes, totals.shapes)
    shape, formats = shapes[column.name]
    return replace(column, shape=shape, formats=formats, id_names=max(column.id_names, before.id_names, key=len))


def with_shards(draft: Manifest, shards: Sequence[WrittenShard]) -> Manifest:
    splits = {
        name: replace(split, shards=tuple(written.shard for written in shards if written.split == name))
        for name, split in draft.splits.items()
    }
    return replace(draft, splits=splits)


def planned_manifest(draft: Manifest, plans: Sequence[ShardPlan]) -> Manifest:
    """The manifest with made-up sizes and hashes, so that a huge one is refused before any shard is written."""
    large = 10**12
    shards = [
        WrittenShard(plan.fingerprint, plan.split, Shard(plan.path, large, large, large, "0" * 64, "0" * 16))
        for plan in plans
    ]
    manifest = with_shards(draft, shards)
    size = len(manifest.to_bytes())
    if size > limits.MANIFEST_BYTES:
        raise ShardwrightError.of(
            "manifest-too-large",
            "manifest.json would have {size:,} bytes, and the limit is {limit:,}. It lists every class and every "
            "shard.",
            "If a column is not a label, use {--column:NAME=text}; or raise {--shard-size}.",
            size=size,
            limit=limits.MANIFEST_BYTES,
        )
    return manifest
