"""Proving that every box was written or listed, and giving each image an id that Model Garden can evaluate."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ...common.errors import ShardwrightError
from ...common.text import printable, some_of
from ...records.manifest import Boxes
from ..core import names
from ..core.job import Job
from ..core.objects import LARGEST_SOURCE_ID
from ..core.rows import Problem, Row
from ..core.work_items import RejectedRow, Survey
from .elements import EncodedPart


def own_ids(rows: Sequence[Row]) -> bytes:
    """The ids that the annotations give these rows' images, packed. One that cannot be kept is -1."""
    ids = (row.objects.source_id for row in rows if row.objects and not row.problem)
    return array("i", (-1 if each is None or not 0 <= each <= LARGEST_SOURCE_ID else each for each in ids)).tobytes()


def can_keep_ids(packed_ids: Iterable[bytes]) -> bool:
    ids = np.frombuffer(b"".join(packed_ids), np.intc)
    return bool(ids.min(initial=0) >= 0) and len(np.unique(ids)) == len(ids)


def notes_on_unannotated_images(job: Job, rows: int) -> Iterator[str]:
    """Where the user named a dataset's folder, its annotations may not list all the images in it."""
    counts = {folder: count for each in job.inputs for folder, count in each.info.images_by_folder.items() if count}
    roots = tuple(f"{each.locator.root}/" for each in job.inputs if each.info.has_rows)
    unread = [names.base_name(folder) for folder in counts if not f"{folder}/".startswith(roots)]
    if sum(counts.values()) > rows and not job.options.image_root:
        where = f", such as those in {some_of(unread, 3)}" if unread else ""
        yield f"no annotation lists {sum(counts.values()) - rows:,} of the folder's images{where}, so they are left out"


def dropped_boxes(rows: Sequence[Row], reasons_by_index: Mapping[int, list[str]]) -> list[RejectedRow]:
    """One entry for each box that is in no record."""
    entries: list[RejectedRow] = []
    for index, row in enumerate(rows):
        reasons = reasons_by_index.get(index, [])
        if row.problem:
            reasons = [f"box {number + 1}: its row is rejected: {row.problem.reason}" for number in range(row.boxes)]
        file = row.files[0].name if row.files else ""
        entries += (
            RejectedRow(row.input, row.position, row.split, Problem(each, file), [], row.origin) for each in reasons
        )
    return entries


def account_for_boxes(job: Job, survey: Survey, parts: Sequence[EncodedPart]) -> Boxes | None:
    if not job.has_boxes:
        return None
    counts: Counter[str] = Counter()
    for part in parts:
        counts.update(part.box_counts)
    boxes = Boxes(
        read=survey.boxes,
        written=counts["written"],
        dropped=counts["dropped"],
        clipped=counts["clipped"],
        reordered=counts["reordered"],
        empty_records=counts["empty_records"],
    )
    if boxes.read != boxes.written + boxes.dropped:
        raise ShardwrightError(
            f"{boxes.read:,} boxes were read, but {boxes.written:,} were encoded and {boxes.dropped:,} listed. "
            "The runner lost or repeated work, so no shard was written. Run the command again."
        )
    if boxes.read and not boxes.written:
        first_part = next(part for part in parts if "dropped" in part.box_counts)
        first = job.work.load_rejects(first_part.id.name_for_boxes)[0].problem
        raise ShardwrightError(
            f"none of the {boxes.read:,} boxes can be kept. For example, in {printable(first.file)}, "
            f"{printable(first.reason)}. Check the annotations, and any --boxes or --instance-masks."
        )
    return boxes
