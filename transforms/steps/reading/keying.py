"""From checked rows to their table of keys."""

import math
import os
from collections.abc import Sequence

import numpy as np

from ....common.tables import Table
from ....records.tiles import scene_name
from ...core import names
from ...core.assign_splits import order_hash, split_hash
from ...core.cells import FileRef
from ...core.job import Job
from ...core.keys import Key, Keys, cost_by_split, name_hash, rows_by_split, signed
from ...core.rows import OldRecord, Row, content_hash, digest_of, serialise, without_spill_location
from ...core.work_items import SavedKeys
from ..accounting.image_ids import own_id
from ..recording.entries import name_of
from ..recording.one_record import record_settings
from ..recording.whole_records import located_record

ROW_COST = 16_000  # A row's fixed cost, as the bytes of input that take as long to encode.


def keys_of(job: Job, rows: Sequence[Row], earlier: Keys | None = None) -> Keys:
    """Rows that matching has opened keep the numbers and the hashes of their `earlier` keys.

    A column that the job has no use for is left at its default.
    """
    options, refs = job.options, [row.files for row in rows]
    row_hashes = earlier.values("row_hash") if earlier else _row_hashes(job, rows, refs)
    ranks = [0 if options.no_shuffle else order_hash(options.seed, row.repeat, row.key) for row in rows]
    columns: dict[str, object] = {
        "number": earlier.column("number") if earlier else np.arange(len(rows)),
        "split": [row.split for row in rows],
        "rank": np.array(ranks, np.uint64).view(np.int64),
        "cost": list(map(_cost, refs)),
        "row": list(map(serialise, rows)),
        "row_hash": row_hashes,
        "is_bad": [row.problem is not None for row in rows],
        "is_extra": [row.is_extra for row in rows],
        "is_divided": [row.divided for row in rows],
    }
    if options.tile:
        columns["tile_number"] = [row.tiling.number if row.tiling else 0 for row in rows]
        columns["repeated_objects"] = [row.tiling.repeated if row.tiling else 0 for row in rows]
    if job.has_boxes:
        columns["source_id"] = list(map(own_id, rows))
    if job.needs_matching:
        columns["name_hash"] = [name_hash(name_of(row)) for row in rows]
    if any(row.match for row in rows):
        columns["identity"] = [row.match.identity if row.match else "" for row in rows]
        columns["is_old"] = [bool(row.match and row.match.is_old) for row in rows]
        columns["keeps_old_split"] = [keeps_old_split(job, row) for row in rows]
        columns["old"] = list(map(_unchanged_record, rows, row_hashes))
    if job.copies_records:
        copies = ((row, located_record(job, row)) for row in rows)
        columns["old"] = [[OldRecord(copy, row.split, 0)] if copy else [] for row, copy in copies]
    if options.stratify:
        columns |= _facts_for_stratifying(job, rows)
    return Table.of_columns(Key, len(rows), **columns)


def _cost(refs: list[FileRef]) -> int:
    cost = ROW_COST
    for ref in refs:
        cost += math.prod(ref.tile.size) if ref.tile else ref.length
    return cost


def _row_hashes(job: Job, rows: Sequence[Row], refs: Sequence[list[FileRef]]) -> list[str]:
    settings = digest_of([record_settings(job.encoders), job.wants_looks, job.options.empty_tiles, job.person_column])
    has_boxes, has_spills = job.has_boxes, any(ref.spilled for own in refs for ref in own)
    hashes = []
    for row, own_refs in zip(rows, refs, strict=True):
        cells = list(map(without_spill_location, row.cells)) if has_spills else row.cells
        # The counters of boxes are kept by input, and a record without a file is named after its row.
        input_number, name = row.input if has_boxes else 0, "" if own_refs else row.key
        source = job.inputs[row.input].source_name
        made_from = settings, cells, row.extra, row.tiling, row.group, row.earlier, input_number, name, source
        hashes.append(content_hash(serialise(made_from)))
    return hashes


def _unchanged_record(row: Row, row_hash: str) -> list[OldRecord]:
    old = row.match.old if row.match and row.match.is_old and not row.problem else None
    return [old] if old and old.entry.row_hash == row_hash else []


def saved(job: Job, keys: Keys) -> SavedKeys:
    """For keys whose numbers are places in the whole input."""
    return SavedKeys(job.work.save_keys(keys), rows_by_split(keys), cost_by_split(keys))


def label_column(job: Job) -> int:
    return next((index for index, column in enumerate(job.columns) if column.has_classes), 0)


def group_of(job: Job, row: Row) -> str:
    """What gives a row its split in the place of its own name, if anything does."""
    if row.group and job.options.group_column:
        return row.group
    return scene_name(ref.name) if job.inputs[row.input].info.is_tiled and (ref := row.first_file) else ""


def keeps_old_split(job: Job, row: Row) -> bool:
    """Only --split can put a row back. Where the input itself names a row's split, the input is right."""
    return bool(row.divided and row.match and any(name == row.match.old_split for name, _ in job.options.split))


def _image_id(row: Row) -> int:
    """It is the same for all rows that have one image, whichever input names it."""
    if not (refs := row.files):
        return _split_rank(row)
    return split_hash(refs[0].version if refs[0].digest else f"{os.path.normpath(refs[0].path)} {refs[0].offset}")


def _split_rank(row: Row) -> int:
    return split_hash(f"{row.input}:{row.key}")


def _facts_for_stratifying(job: Job, rows: Sequence[Row]) -> dict[str, object]:
    index, left_out = label_column(job), ("duplicate", "class-dropped")
    images, groups = [signed(_image_id(row)) for row in rows], [group_of(job, row) for row in rows]
    classes = (job.encoders[index].class_names(row.cells[index]) for row in rows)
    return {
        "counts_for_shares": [
            row.divided and not (row.problem and row.problem.reason.code in left_out) for row in rows
        ],
        "image": images,
        "group": [signed(split_hash(group)) if group else image for group, image in zip(groups, images, strict=True)],
        "split_rank": [signed(_split_rank(row)) for row in rows],
        # Having no class counts as one.
        "classes": [sorted(set(map(names.composed, own))) or [""] for own in classes],
    }
