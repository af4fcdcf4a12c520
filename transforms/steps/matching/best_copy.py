"""--duplicates drop: which of the rows with one content stay."""

from collections.abc import Sequence
from typing import NamedTuple

from ....common.messages import Message
from ....records import splits
from ...core.cells import Label, Labels, ObjectsCell
from ...core.job import Job
from ...core.rows import Problem, Row
from ..recording.entries import Describer, name_of, path_version_hash
from ..recording.one_record import try_record
from ..recording.scenes import Scenes

_EVALUATION_SPLITS = ("test", "validation", "dev", "eval")  # The first has the best claim to a copy.


class _Claim(NamedTuple):
    """How good a copy is. The lowest wins."""

    lacks_required_labels: bool
    split_rank: int
    is_new: bool
    lacks_labels: bool
    minus_size: int  # Of images that only look alike, the largest file is likely to be the original.


def drop_copies(job: Job, rows: Sequence[Row]) -> None:
    """Of good rows in the order of the input, keeps only those that name the best copy in its split."""
    candidates = sorted(rows, key=lambda row: _claim(job, row))
    # A copy's mask or boxes may turn out to be bad, and it must neither replace a good one nor contradict it.
    # That is not tried for tiles, because each would decode its scene again.
    if not rows[0].tiling and any(_what_may_fail(row) != _what_may_fail(rows[0]) for row in rows):
        candidates = [row for row in candidates if not try_record(job, row, Scenes())] or candidates[-1:]
    if contradicting := _contradicting(job, candidates):
        for row in candidates:
            text = "it is a copy of {other}, and their labels differ, so neither is kept"
            other = next(each for each in contradicting if each is not row)
            reason = Message.error("duplicate", text, other=name_of(other))
            row.problem = Problem(reason, row.files[0].name, dropped=True, duplicate=True)
        return
    kept = candidates[0]
    texts_kept = {_texts(kept)}
    for row in candidates[1:]:
        is_in_same_split = splits.meaning(row.split) == splits.meaning(kept.split)
        if is_in_same_split and path_version_hash(row.files[0]) == path_version_hash(kept.files[0]):
            continue
        # A table without paths can give an image several captions only by repeating it.
        if is_in_same_split and _is_nameless(row) and _is_nameless(kept) and _texts(row) not in texts_kept:
            texts_kept.add(_texts(row))
            continue
        drop_copy(row, name_of(kept), kept.split, kept.match.identity if kept.match else "")


def _contradicting(job: Job, rows: Sequence[Row]) -> list[Row]:
    """Two of the rows, if their files have different labels. A copy without any contradicts nothing."""
    describer = Describer(job)
    are_identical = len({row.match.identity for row in rows if row.match}) == 1
    by_file: dict[tuple[str, str], tuple[Row, set[str]]] = {}
    for row in rows:
        assert row.match is not None
        if are_identical:
            labels = describer.entry(row, row.match.contents).labels
        else:  # Images that only look alike may well differ in their masks and their objects.
            labels = [cell.name for cell in row.cells if isinstance(cell, Label)]
        file = ("" if row.divided else row.split, path_version_hash(row.files[0]))
        by_file.setdefault(file, (row, set()))[1].update(labels)
    by_labels = {frozenset(labels): row for row, labels in by_file.values() if labels}
    return list(by_labels.values())[:2] if len(by_labels) > 1 else []


def drop_copy(row: Row, kept_name: str, kept_split: str, kept_identity: str) -> None:
    where = "" if kept_split == row.split or row.divided else f" in {kept_split}"
    text = "it has the same content as {kept}{where}, which is kept"
    if row.match and row.match.identity != kept_identity:
        text = "it looks like {kept}{where}, which is kept"
    reason = Message.error("duplicate", text, kept=kept_name, where=where)
    row.problem = Problem(reason, row.files[0].name, dropped=True, duplicate=True)


def _claim(job: Job, row: Row) -> _Claim:
    """All rows that --split divides rank alike, or else the small splits would gain from each copy."""
    split = "train" if row.divided else splits.meaning(row.split)
    if split in _EVALUATION_SPLITS:
        rank = _EVALUATION_SPLITS.index(split)
    else:
        rank = len(_EVALUATION_SPLITS) + split.startswith("train")
    # All tiles of a scene must rank alike, or else its copies in two splits would each keep some.
    is_bare = not (row.tiling and row.tiling.has_objects) and any(map(_is_empty, row.cells))
    is_new = not (row.match and row.match.is_old) and not row.tiling
    return _Claim(
        lacks_required_labels=is_bare and not splits.may_be_unlabelled(split),
        split_rank=rank,
        is_new=is_new,
        lacks_labels=is_bare,
        minus_size=-row.files[0].length,
    )


def _is_empty(cell: object) -> bool:
    if isinstance(cell, ObjectsCell):
        return not any(box.label for box in cell.objects.boxes)
    return cell is None or (isinstance(cell, Labels) and not cell.names)


def _what_may_fail(row: Row) -> object:
    return row.match and row.match.contents, row.objects and row.objects.declared_size


def _is_nameless(row: Row) -> bool:
    """An embedded image without a name is called after its row or, in a PCollection, its content."""
    image = row.files[0]
    return image.spilled and image.name.endswith(f":{row.position or image.version}")


def _texts(row: Row) -> tuple[str, ...]:
    return tuple(cell for cell in row.cells if isinstance(cell, str))
