"""Recognising rows by their content, for --update and --duplicates drop. These functions touch no work folder."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from ....records.catalogue import Entry
from ....records.removed import BY_PIXELS
from ....records.tiles import scene_name
from ...core import names
from ...core.cells import FileRef
from ...core.job import Job
from ...core.rows import OldRecord, Problem, Row, RowContent, content_hash
from ..reading.keying import keeps_old_split
from ..recording.entries import (
    Describer,
    content_of,
    has_same_sources,
    identity_of,
    name_of,
    path_hash,
    path_version_hash,
)
from ..recording.one_record import try_record
from ..recording.scenes import Scenes
from .best_copy import drop_copies, drop_copy
from .old_records import pixel_identity


class OldNames:
    """What the old records tell of a row, before its content is known."""

    def __init__(self, old_records: Iterable[OldRecord]) -> None:
        self.content_by_version: dict[str, str] = {}
        self.gone: dict[str, list[OldRecord]] = defaultdict(list)  # By name.
        self._splits: dict[tuple[str, bool], set[str]] = defaultdict(set)
        self._scene_hashes: dict[object, str] = {}
        for old in old_records:
            self.content_by_version.update((file.stamp, file.content) for file in old.entry.files)
            self._splits[scene_name(old.entry.filename), old.is_gone].add(old.split)
            if old.is_gone:
                self.gone[old.entry.filename].append(old)

    def content(self, ref: FileRef, read: Callable[[FileRef], bytes]) -> str:
        """A file that an old record of the same name was made from is not read, and a scene is read once."""
        if known := self.content_by_version.get(path_version_hash(ref)):
            return known
        if not ref.tile:
            return content_hash(read(ref))
        if ref.whole_file not in self._scene_hashes:
            self._scene_hashes[ref.whole_file] = content_hash(read(ref))
        return content_of(ref, self._scene_hashes[ref.whole_file])

    def split_of(self, name: str) -> str:
        found = self._splits.get((name, False)) or self._splits.get((name, True), set())
        return next(iter(found)) if len(found) == 1 else ""


def identify(job: Job, row: Row, old: OldNames, by_pixels: bool, read: Callable[[FileRef], bytes]) -> RowContent:
    contents = [old.content(ref, read) for ref in row.files]
    identity = pixel_identity(job, row, read) if by_pixels else None
    # An image that was edited, or saved again, still belongs where it was. A batch may use any name again.
    old_split = old.split_of(scene_name(name_of(row))) if row.divided and not job.options.append else ""
    # `reshard` leaves no catalogue, so an image may have left under one kind of hash and return under the other.
    for gone in old.gone.pop(name_of(row), ()):
        if gone.entry.content.startswith(BY_PIXELS):
            gone.is_named = gone.entry.content == f"{BY_PIXELS}{identity or pixel_identity(job, row, read)}"
        else:
            gone.is_named = gone.entry.content == identity_of(row, contents)
    return RowContent(contents, identity or identity_of(row, contents), old_split)


def match_rows(job: Job, rows: Sequence[Row], old_records: Iterable[OldRecord], groups: Mapping[str, str]) -> None:
    """Changes both in place. The rows are in the order of the input, with all others of the same group.

    `groups` has the group of each identity that looks like another. Any other identity is a group by itself.
    """
    rows_by_group: dict[str, list[Row]] = {}
    for row in rows:
        if row.match:
            rows_by_group.setdefault(groups.get(row.match.identity, row.match.identity), []).append(row)
    old_by_group: dict[str, list[OldRecord]] = {}
    for old in sorted(old_records, key=lambda old: old.number):
        old_by_group.setdefault(groups.get(old.entry.content, old.entry.content), []).append(old)
    describer, scenes = Describer(job), Scenes()
    for group, same_rows in rows_by_group.items():
        same_old = old_by_group.get(group, [])
        _find_old_records(describer, same_rows, same_old, job.options.append)
        for row in same_rows:
            if row.match and keeps_old_split(job, row):
                row.split = row.match.old_split
        if job.options.duplicates == "drop":
            _drop_copies(job, same_rows, [old for old in same_old if not old.is_gone])
        for row in same_rows:
            if job.options.append and not row.problem:
                _reject_if_it_would_lose_a_record(job, describer, row, scenes)
            if row.match and row.match.old and row.match.is_old and not row.problem:
                row.match.old.is_named = True


def _reject_if_it_would_lose_a_record(job: Job, describer: Describer, row: Row, scenes: Scenes) -> None:
    """An append removes nothing. So a row is tried before it takes an old record's place, unless it is the same."""
    if not (row.match and row.match.old and row.match.is_old):
        return
    is_same = has_same_sources(describer.entry(row, row.match.contents), row.match.old.entry)
    if not is_same and (error := try_record(job, row, scenes)):
        row.problem = Problem.of(error, row.files[0].name if row.files else "")


def _find_old_records(
    describer: Describer, rows: Sequence[Row], old_records: Sequence[OldRecord], appends: bool
) -> None:
    by_identity: dict[str, tuple[list[Row], list[OldRecord]]] = defaultdict(lambda: ([], []))
    for row in rows:
        assert row.match is not None
        by_identity[row.match.identity][0].append(row)
    for old in old_records:
        by_identity[old.entry.content][1].append(old)
    for same_rows, same_old in by_identity.values():
        if not same_rows or not same_old:
            continue
        if present := [old for old in same_old if not old.is_gone]:
            _pair(describer, same_rows, present, appends)
        else:
            for match in filter(None, (row.match for row in same_rows)):
                match.old_split = same_old[0].split
        for old in same_old:
            old.is_named |= old.is_gone


def _drop_copies(job: Job, rows: Sequence[Row], old_records: Sequence[OldRecord]) -> None:
    by_content: dict[str, list[Row]] = {}
    staying = old_records[0] if job.options.append and old_records else None
    for row in rows:
        if not (row.match and row.match.contents):
            continue
        if staying and not (row.match.old and _is_same_file(row, row.match.old.entry)):
            drop_copy(row, staying.entry.filename, staying.split, staying.entry.content)
        elif not staying:
            by_content.setdefault("" if job.options.similar else row.match.contents[0], []).append(row)
    for copies in by_content.values():
        if len(copies) > 1:
            drop_copies(job, copies)


def _is_same_file(row: Row, old: Entry) -> bool:
    return name_of(row) == old.filename or (old.place != "" and path_hash(row) == old.place)


_Agreement = Callable[[Entry, str], object]
_SAME_ROW: list[_Agreement] = [
    lambda entry, split: (entry.filename, entry.cells, split),
    lambda entry, split: (entry.filename, entry.cells),
    # The names of absolute paths depend on the other rows of their table.
    lambda entry, split: (entry.place or entry.filename, entry.cells),
]
_SAME_NAME: list[_Agreement] = [
    lambda entry, split: (entry.filename, split),
    lambda entry, split: entry.filename,
    lambda entry, split: entry.place or entry.filename,
]
_SAME_IMAGE: list[_Agreement] = [
    lambda entry, split: names.base_name(entry.filename),
    lambda entry, split: entry.cells,
    lambda entry, split: None,
]


def _pair(describer: Describer, rows: Sequence[Row], old_records: Sequence[OldRecord], appends: bool) -> None:
    """Gives each old record to at most one of the rows with its image. Those that agree best are paired first.

    With --append, a row takes the place only of a record of its own name, and only if there is no doubt which.
    """
    if len(rows) == len(old_records) == 1 and (only := rows[0].match) and not appends:
        only.old, only.is_old, only.old_split = old_records[0], True, old_records[0].split
        return
    waiting = [(row.match, row.split, describer.entry(row, row.match.contents)) for row in rows if row.match]
    free = list(old_records)
    agreements = _SAME_ROW + _SAME_NAME + _SAME_IMAGE
    if appends:
        agreements = _SAME_ROW + (_SAME_NAME if _has_distinct_names(rows, old_records) else [])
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
    by_name = {old.entry.filename: old for old in reversed(old_records)}
    for match, _, entry in waiting:
        match.old = by_name.get(entry.filename, old_records[0])
        match.old_split = match.old.split


def _has_distinct_names(rows: Sequence[Row], old_records: Sequence[OldRecord]) -> bool:
    old_names = {old.entry.filename for old in old_records}
    return len(old_names) == len(old_records) and len(set(map(name_of, rows))) == len(rows)
