"""All of the manifest that is known before the shards are written."""

from collections import Counter, defaultdict
from dataclasses import replace

from ...records import tfds
from ...records.columns import Column
from ...records.manifest import Rows
from ...records.schema import ColumnEntry
from ..core import labels
from ..core.encoder import ObservedShapes, merge_shapes
from ..core.job import Job
from ..core.work_items import Draft, Survey
from .elements import EncodedPart


class RecordTotals:
    """What the records of all parts have turned out to hold."""

    def __init__(self) -> None:
        self.shapes: ObservedShapes = {}
        self.class_counts: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)  # By split and column.

    def add(self, part: EncodedPart) -> None:
        merge_shapes(self.shapes, part.shapes)
        for column, counts in part.class_counts.items():
            self.class_counts[part.id.split, column].update(counts)

    def counts_by_id(self, split: str, column: Column) -> list[int]:
        counts = self.class_counts[split, column.name]
        return [counts[class_id] for class_id in range(len(column.classes))]


def draft_manifest(job: Job, survey: Survey, rows: Rows, totals: RecordTotals, notes: list[str]) -> Draft:
    columns = [_as_written(column, survey, totals) for column in job.columns]
    class_counts = {
        split: {column.name: totals.counts_by_id(split, column) for column in columns if column.classes}
        for split in survey.splits
    }
    obstacle = tfds.obstacle(columns, survey.splits, job.options.compression)
    if obstacle:
        notes.append(f"no TFDS metadata was written: {obstacle}")
    return Draft(
        rows=rows,
        schema=[ColumnEntry.of(column) for column in columns],
        class_counts=class_counts,
        notes=notes + labels.unshared_classes(class_counts),
        tfds_files=[] if obstacle else sorted(tfds.files(columns, {})),
    )


def _as_written(column: Column, survey: Survey, totals: RecordTotals) -> Column:
    column = replace(column, classes=tuple(survey.classes.get(column.name, ())))
    if observed := totals.shapes.get(column.name):
        return replace(column, shape=observed.shape, formats=observed.formats)
    return column
