"""From checked rows to their table of keys."""

import math
import os
from collections.abc import Sequence

from ....common.tables import Table
from ....records.tiles import scene_name
from ...core import names
from ...core.assign_splits import order_hash, split_hash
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
    """Rows that matching has opened keep the numbers and the hashes of their `earlier` keys."""
    options = job.options
    settings = digest_of([record_settings(job.encoders), job.wants_looks, options.empty_tiles, job.person_column])
    has_boxes, needs_matching = job.has_boxes, job.needs_matching
    copies_records = job.copies_records
    row_hashes, keys = earlier.values("row_hash") if earlier else [], []
    for number, row in enumerate(rows):
        rank = 0 if options.no_shuffle else signed(order_hash(options.seed, row.repeat, row.key))
        key = Key(number, row.split, rank, ROW_COST, serialise(row), is_extra=row.is_extra, is_divided=row.divided)
        refs, cells = row.files, row.cells
        for ref in refs:
            key.cost += math.prod(ref.tile.size) if ref.tile else ref.length
            if ref.spilled:
                cells = list(map(without_spill_location, row.cells))
        # The counters of boxes are kept by input, and a record without a file is named after its row.
        made_from = [
            settings,
            cells,
            row.extra,
            row.tiling,
            row.group,
            row.earlier,
            row.input if has_boxes else 0,
            "" if refs else row.key,
        ]
        key.row_hash = row_hashes[number] if row_hashes else content_hash(serialise(made_from))
        key.is_bad = row.problem is not None
        if row.tiling:
            key.tile_number, key.repeated_objects = row.tiling.number, row.tiling.repeated
        if has_boxes:
            key.source_id = own_id(row)
        if needs_matching:
            key.name_hash, key.identity = name_hash(name_of(row)), row.match.identity if row.match else ""
        if row.match:
            key.is_old, key.keeps_old_split = row.match.is_old, keeps_old_split(job, row)
        if options.stratify and row.divided:
            _add_facts_for_stratifying(job, row, key)
        if copies_records and (copy := located_record(job, row)):
            key.old = [OldRecord(copy, row.split, number)]
        elif row.match and (old := row.match.old) and row.match.is_old and not row.problem:
            key.old = [old] if old.entry.row_hash == key.row_hash else []
        keys.append(key)
    table = Table.of(Key, keys)
    return table.replaced(number=earlier.column("number")) if earlier else table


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


def _add_facts_for_stratifying(job: Job, row: Row, key: Key) -> None:
    key.counts_for_shares = not (row.problem and row.problem.reason.code in ("duplicate", "class-dropped"))
    key.image, key.split_rank = signed(_image_id(row)), signed(_split_rank(row))
    key.group = signed(split_hash(group)) if (group := group_of(job, row)) else key.image
    index = label_column(job)
    found = job.encoders[index].class_names(row.cells[index])
    key.classes = sorted(set(map(names.composed, found))) or [""]  # Having no class counts as one.
