"""Which records of a part are finished already, and so are copied as bytes."""

import numpy as np

from ....common.tables import Numbers, Table
from ...core.copies import Copy, read_frames
from ...core.job import Job
from ...core.keys import Keys
from ...core.rows import OldRecord
from ...core.work_items import Survey
from ..matching.appending import cannot_keep


def are_kept(keys: Keys) -> Numbers:
    """Which keys stand for a record that --append keeps, and not for a row."""
    return np.array([not row_hash for row_hash in keys.values("row_hash")], bool)


def are_unchanged(job: Job, survey: Survey, keys: Keys) -> Numbers:
    """Which keys have an old record that is just what encoding would give."""
    is_unchanged: Numbers = keys.lengths("old") > 0
    if job.copies_records or not is_unchanged.any():
        return is_unchanged
    with_old = keys.where(is_unchanged)
    old, is_kept = with_old.inner("old", OldRecord), are_kept(with_old)
    # A function of the user's may read the split, and so does --empty-tiles.
    has_same_split = np.array(old.values("split"), object) == np.array(with_old.values("split"), object)
    has_same_id = old.numbers("copy.entry.source_id") == with_old.numbers("source_id")
    may_be_copied = is_kept | (has_same_split & has_same_id & survey.may_copy)
    # A damaged record is found now, while its row can still be encoded again.
    is_sound = may_be_copied.copy()
    is_sound[may_be_copied] = [frame is not None for frame in read_frames(old.where(may_be_copied).inner("copy", Copy))]
    if damaged := old.where(is_kept & ~is_sound).values("copy.entry.filename"):
        raise cannot_keep(job, damaged[0])
    is_unchanged[np.flatnonzero(is_unchanged)] = is_sound
    return is_unchanged


def old_copies(keys: Keys) -> Table[Copy]:
    return keys.inner("old", OldRecord).inner("copy", Copy)


def records_made_before(job: Job, keys: Keys) -> tuple[Numbers, Table[Copy]]:
    """Which of these rows were encoded before their part had to be made again, and their records."""
    receipts = sorted(set(keys.values("encoded_in")) - {""})
    if not receipts:
        return np.zeros(len(keys), bool), Table.of(Copy, [])
    tables = [job.work.copies_in(job.work.load_receipt(name)) for name in receipts]
    copies = Table.joined(Copy, tables)
    made_in = [name for name, table in zip(receipts, tables, strict=True) for _ in range(len(table))]
    known = zip(made_in, copies.values("entry.row_hash"), copies.values("entry.source_id"), strict=True)
    index_of = {identity: index for index, identity in enumerate(known)}
    wanted = zip(keys.values("encoded_in"), keys.values("row_hash"), keys.values("source_id"), strict=True)
    indexes = np.array([index_of.get(identity, -1) for identity in wanted])
    return indexes >= 0, copies.take(indexes[indexes >= 0])
