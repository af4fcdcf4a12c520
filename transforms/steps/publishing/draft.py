"""All of the manifest that is known before the shards are written."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...common import limits
from ...common.errors import ShardwrightError
from ...common.text import count_of
from ...records import tfds
from ...records.columns import Column
from ...records.manifest import Boxes, Duplicates, Manifest, Rows, Shard, Split, load_finished
from ...records.schema import ColumnEntry
from ..core import labels
from ..core.encoder import ObservedShapes, merge_shapes
from ..core.job import Job
from ..core.libraries import library_versions
from ..core.options import RESHARD_OPTIONS
from ..core.work_items import Draft, Survey
from .elements import EncodedPart, ShardPlan, WrittenShard
from .entries import OTHER_SPLIT, total_changes


class RecordTotals:
    """What the records of all parts have turned out to hold."""

    def __init__(self) -> None:
        self.shapes: ObservedShapes = {}
        self.class_counts: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)  # By split and column.
        self.changes: Counter[str] = Counter()

    def add(self, part: EncodedPart) -> None:
        merge_shapes(self.shapes, part.shapes)
        self.changes.update(part.changes)
        for column, counts in part.class_counts.items():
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
    notes: list[str],
) -> Draft:
    columns = [_as_written(encoder.column, totals) for encoder in job.settled_encoders(survey)]
    class_counts = {
        split: {column.name: totals.counts_by_id(split, column) for column in columns if column.classes}
        for split in survey.splits
    }
    options = job.options.for_manifest()
    if job.original:
        # The records are the same, and so is all that the manifest says of them.
        original = load_finished(job.original)
        columns = list(original.schema)
        class_counts = {name: split.class_counts for name, split in original.splits.items()}
        options = original.options | {name: options[name] for name in RESHARD_OPTIONS if name in options}
        boxes = original.boxes and replace(original.boxes, read=original.boxes.written, dropped=0)
    obstacle = tfds.obstacle(columns, survey.splits, job.options.compression)
    if obstacle:
        notes.append(f"no TFDS metadata was written: {obstacle}")
    if moved := totals.changes[OTHER_SPLIT]:
        notes.append(
            f"warning: the input puts {count_of(moved, 'old image')} in another split than before, "
            "so a model that was trained on the old dataset may have seen them"
        )
    is_update = survey.old_records is not None
    if is_update and job.options.split and totals.changes["added"] == rows.written:
        notes.append(
            "warning: no old image was recognised by its content, so only those with their old names kept their split"
        )
    return Draft(
        rows_fingerprint=survey.rows_fingerprint,
        input_fingerprint=survey.input_fingerprint if is_update else "",
        rows=rows,
        boxes=boxes,
        duplicates=duplicates,
        update=total_changes(totals.changes, rows.written, survey.old_records or 0) if is_update else None,
        schema=[ColumnEntry.of(column) for column in columns],
        class_counts=class_counts,
        options=options,
        notes=[*notes, *labels.notes_on_counts(columns, class_counts)],
        tfds_files=[] if obstacle else sorted(tfds.files(columns, {})),
    )


def _as_written(column: Column, totals: RecordTotals) -> Column:
    if observed := totals.shapes.get(column.name):
        return replace(column, shape=observed.shape, formats=observed.formats)
    return column


def complete_manifest(job: Job, fingerprint: str, draft: Draft, shards: Sequence[WrittenShard]) -> Manifest:
    return Manifest(
        schema=tuple(entry.to_column() for entry in draft.schema),
        splits={
            split: Split(tuple(written.shard for written in shards if written.split == split), class_counts)
            for split, class_counts in draft.class_counts.items()
        },
        compression=job.options.compression,
        rows=draft.rows,
        boxes=draft.boxes,
        duplicates=draft.duplicates,
        update=draft.update,
        has_catalogue=not job.copies_records,
        input_fingerprint=draft.input_fingerprint,
        options=draft.options,
        libraries=library_versions(),
        fingerprint=fingerprint,
        rows_fingerprint=draft.rows_fingerprint,
        notes=tuple(draft.notes),
        tfds_files=tuple(draft.tfds_files),
    )


def planned_manifest(job: Job, draft: Draft, plans: Sequence[ShardPlan]) -> Manifest:
    """It has made-up sizes and hashes. One too large for a reader is refused, before the old dataset is removed."""
    large = 10**12
    shards = [
        WrittenShard(plan.fingerprint, plan.split, Shard(plan.path, large, large, large, "0" * 64, "0" * 16))
        for plan in plans
    ]
    manifest = complete_manifest(job, plans[0].fingerprint, draft, shards)
    size = len(manifest.to_bytes())
    if size > limits.MANIFEST_BYTES:
        raise ShardwrightError(
            f"manifest.json would have {size:,} bytes, and the limit is {limits.MANIFEST_BYTES:,}. It lists every "
            "class and every shard. If a column is not a label, use --column NAME=text; or raise --shard-size."
        )
    return manifest
