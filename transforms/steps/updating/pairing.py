"""Recognising rows by their content, for --update and --duplicates drop. These functions touch no work folder."""

from collections.abc import Callable, Iterable, Sequence

from ...records.catalogue import Entry
from ..core import names
from ..core.cells import FileRef
from ..core.job import Job
from ..core.rows import Match, OldRecord, Row
from .duplicates import drop_copies
from .entries import Describer, content_hash, identity_of, stamp_of
from .history import pixel_identity


def identify(
    job: Job, row: Row, namesakes: Sequence[OldRecord], by_pixels: bool, read: Callable[[FileRef], bytes]
) -> Match:
    """`namesakes` are the old records with the row's file name. A file that one of them was made from is not read."""
    known = {file.stamp: file.content for old in namesakes for file in old.entry.files}
    contents = [known.get(stamp_of(ref)) or content_hash(read(ref)) for ref in row.files]
    identity = pixel_identity(job, row, read) if by_pixels else None
    # An image that was edited, or saved again, still belongs where it was.
    old_splits = {old.split for old in namesakes}
    old_split = old_splits.pop() if len(old_splits) == 1 and row.divided else ""
    return Match(contents, identity or identity_of(row, contents), old_split)


def match_rows(job: Job, rows: Sequence[Row], old_records: Iterable[OldRecord]) -> None:
    """Changes the rows in place. They are in the order of the input, with all others of the same identity."""
    rows_by_identity: dict[str, list[Row]] = {}
    for row in rows:
        if row.match:
            rows_by_identity.setdefault(row.match.identity, []).append(row)
    old_by_identity: dict[str, list[OldRecord]] = {}
    for old in sorted(old_records, key=lambda old: (old.path, old.offset, old.entry.filename)):
        old_by_identity.setdefault(old.entry.content, []).append(old)
    describer = Describer(job)
    for identity, same_rows in rows_by_identity.items():
        if identity in old_by_identity:
            _pair(describer, same_rows, old_by_identity[identity])
        for row in same_rows:
            if keeps_old_split(job, row):
                assert row.match is not None
                row.split = row.match.old_split
        if job.options.duplicates == "drop" and len(same_rows) > 1:
            by_content: dict[str, list[Row]] = {}
            for row in same_rows:
                if row.match and row.match.contents:
                    by_content.setdefault(row.match.contents[0], []).append(row)
            for copies in by_content.values():
                drop_copies(copies)


def keeps_old_split(job: Job, row: Row) -> bool:
    """Only --split can put a row back. Where the input itself names a row's split, the input is right."""
    return bool(row.divided and row.match and any(name == row.match.old_split for name, _ in job.options.split))


def _pair(describer: Describer, rows: Sequence[Row], old_records: Sequence[OldRecord]) -> None:
    """Gives each old record to at most one of the rows with its image. Those that agree best are paired first."""
    if len(rows) == len(old_records) == 1 and (only := rows[0].match):
        only.old, only.is_old, only.old_split = old_records[0], True, old_records[0].split
        return
    waiting = [(row.match, row.split, describer.entry(row, row.match.contents)) for row in rows if row.match]
    free = list(old_records)
    agreements: list[Callable[[Entry, str], object]] = [
        lambda entry, split: (entry.filename, entry.cells, split),
        lambda entry, split: (entry.filename, entry.cells),
        lambda entry, split: (entry.filename, split),
        lambda entry, split: entry.filename,
        lambda entry, split: names.base_name(entry.filename),
        lambda entry, split: entry.cells,
        lambda entry, split: None,
    ]
    for key_of in agreements:
        if not waiting:
            return
        by_key: dict[object, list[OldRecord]] = {}
        for old in free:
            by_key.setdefault(key_of(old.entry, old.split), []).append(old)
        for match, split, entry in waiting:
            if candidates := by_key.get(key_of(entry, split)):
                match.old = candidates.pop()
                match.is_old, match.old_split = True, match.old.split
        waiting = [(match, split, entry) for match, split, entry in waiting if not match.is_old]
        free = [old for candidates in by_key.values() for old in candidates]
    # A new copy of an old image joins it, so that it does not leak into another split.
    for match, _, entry in waiting:
        match.old = next((old for old in old_records if old.entry.filename == entry.filename), old_records[0])
        match.old_split = match.old.split
