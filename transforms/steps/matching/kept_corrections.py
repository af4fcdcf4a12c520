"""Applying --corrections to the records that --append keeps. Their files may be gone, so each is edited as stored."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....common.errors import BadRow
from ....common.messages import Message
from ....common.tables import Numbers, Table
from ....records import example, framing
from ....records.columns import Column
from ....records.tiles import scene_name
from ...core.copies import Copy, read_frames
from ...core.corrections import Correction, Matches
from ...core.encoder import RecordDraft
from ...core.job import Job
from ...core.rows import OldRecord, digest, digest_of
from ..ownership import parent_manifest
from ..reading.row_checker import RowChecker
from ..recording.tally import with_classes_of
from .appending import cannot_keep, completed


class Corrected(NamedTuple):
    old: Table[OldRecord]  # In the same order as before.
    is_dropped: Numbers
    is_relabelled: Numbers
    matches: Matches


def correct_kept(job: Job, old: Table[OldRecord], is_kept: Numbers) -> Corrected:
    found = Corrected(old, np.zeros(len(old), bool), np.zeros(len(old), bool), {})
    if not (job.corrections and is_kept.any()):
        return found
    names, sources = old.values("copy.entry.filename"), old.values("copy.entry.source")
    changed = {}
    for index in np.flatnonzero(is_kept).tolist():
        if correction := job.corrections.find(scene_name(names[index]), sources[index]):
            (record,) = old.slice(index, index + 1).lines()
            is_whole_file = record.entry.files and names[index] == scene_name(names[index])
            found.matches.setdefault(correction.line, set()).add(record.entry.files[0].content if is_whole_file else "")
            if not correction.label:
                found.is_dropped[index] = True
            elif relabelled := _relabelled(job, record, correction):
                changed[index], found.is_relabelled[index] = relabelled, True
    order = np.arange(len(old))
    order[list(changed)] = np.arange(len(old), len(old) + len(changed))
    return found._replace(old=Table.joined(OldRecord, [old, Table.of(OldRecord, list(changed.values()))]).take(order))


def _relabelled(job: Job, record: OldRecord, correction: Correction) -> OldRecord | None:
    """Returns None if the record has that label already."""
    column, draft = _encoded_label(job, record, correction)
    if job.options.dry_run:
        return None
    (record,) = completed(job, Table.of(OldRecord, [record])).lines()
    frame, entry = next(read_frames(Table.of(Copy, [record.copy]))), record.entry
    stored = example.parse(framing.unframe(frame) or b"") if frame else None
    new = example.parse(example.join(draft.features))
    if stored is None or new is None:
        raise cannot_keep(job, entry.filename)
    if all(list(stored.features[key].values) == list(each.values) for key, each in new.features.items()):
        return None
    features = stored.features | new.features
    frame = framing.frame(example.join([example.feature(key, *each) for key, each in features.items()]))
    for class_id in column.class_ids(column.stored_values(stored.features)):
        if column.classes[class_id] in entry.labels:
            entry.labels.remove(column.classes[class_id])
    entry.labels = sorted(entry.labels + [column.classes[each] for each in draft.class_ids.get(column.name, ())])
    entry.length, entry.crc, entry.row_hash = len(frame), framing.crc_of(frame), ""
    entry.cells = entry.cells and digest_of([entry.cells, correction.label])[:16]
    entry.tally = with_classes_of(entry.tally, draft)
    job.work.save_spill(digest(frame), frame)
    record.copy = Copy(job.work.spill_path(digest(frame)), 0, entry)
    return record


def _encoded_label(job: Job, record: OldRecord, correction: Correction) -> tuple[Column, RecordDraft]:
    manifest, place, draft = parent_manifest(job), job.corrections.column, RecordDraft()
    assert manifest is not None and place is not None
    encoder = job.encoders[place]
    column = next(each for each in manifest.schema if each.key == encoder.column.key)
    try:
        cell = encoder.parse(correction.label, RowChecker(job).contexts(0, record.split)[place])
        if class_map := job.class_maps.get(column.name):
            cell = encoder.renamed(cell, class_map)
        if unknown := set(encoder.class_names(cell)) - set(column.classes):
            text = "{label!r} is no class of the dataset yet, and {--append} cannot give an old record a new class."
            remedy = "First append an image of that class, or give {--update} all the images, old and new."
            raise BadRow(Message.error("correction-new-class", text, remedy, label=min(unknown)))
        replace(encoder, column=column).encode(cell, None, draft)
    except BadRow as error:
        raise job.corrections.error(correction, error.message) from None
    return column, draft
