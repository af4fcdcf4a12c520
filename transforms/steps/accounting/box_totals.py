"""Proving that every box was written or listed, and giving each image an id that Model Garden can evaluate."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....records.manifest import DROPPED_BOXES, Boxes
from ...core import box_sense
from ...core.job import Job
from ...core.objects import LARGEST_SOURCE_ID
from ...core.rows import Problem, Row
from ...core.work_items import RejectedRow, Survey
from ..elements import BatchSummary, EncodedPart


def own_ids(rows: Sequence[Row]) -> bytes:
    """The ids that the annotations give these rows' images, packed. One that cannot be kept is -1."""
    ids = (row.objects.source_id for row in rows if row.objects and not row.problem)
    return array("i", (-1 if each is None or not 0 <= each <= LARGEST_SOURCE_ID else each for each in ids)).tobytes()


def can_keep_ids(packed_ids: Iterable[bytes]) -> bool:
    ids = np.frombuffer(b"".join(packed_ids), np.intc)
    return bool(ids.min(initial=0) >= 0) and len(np.unique(ids)) == len(ids)


def box_sizes(rows: Sequence[Row]) -> dict[int, Counter[str]]:
    inputs = {row.input for row in rows}
    return {
        number: box_sense.count_sizes(row.objects for row in rows if row.input == number and row.objects)
        for number in inputs
    }


def check_sense(job: Job, batches: Sequence[BatchSummary]) -> None:
    by_input: dict[int, Counter[str]] = defaultdict(Counter)
    for number, counts in (item for batch in batches for item in batch.box_sizes.items()):
        by_input[number].update(counts)
    for number, counts in by_input.items():
        box_sense.check_sizes(job.inputs[number].info.name, counts, job.options.boxes)
    # Where every row is bad, their own reasons say more.
    if any(batch.source_ids for batch in batches) and not any(batch.boxes for batch in batches):
        raise box_sense.no_boxes()


def left_out(rows: Sequence[Row], by_index: Mapping[int, list[tuple[str, str]]]) -> dict[str, list[RejectedRow]]:
    """One entry for each box or label that is in no record, by the file that lists it."""
    listings: dict[str, list[RejectedRow]] = {}
    for index, row in enumerate(rows):
        lines = by_index.get(index, [])
        if row.problem:
            reason = f"its row is rejected: {row.problem.reason.without_remedy}" if row.boxes else ""
            lines = [(DROPPED_BOXES, f"box {number + 1}: {reason}") for number in range(row.boxes)]
        for listing, reason in lines:
            file = row.files[0].name if row.files else row.problem.file if row.problem else ""
            entry = RejectedRow(row.input, row.position, row.split, Problem(Message.of(reason), file), [], row.origin)
            listings.setdefault(listing, []).append(entry)
    return listings


def account_for_boxes(job: Job, survey: Survey, parts: Sequence[EncodedPart]) -> Boxes | None:
    if not job.has_boxes:
        return None
    counts: Counter[str] = Counter()
    for part in parts:
        counts.update(part.box_counts)
    boxes = Boxes(
        read=survey.boxes + counts["kept"],
        written=counts["written"],
        dropped=sum(part.left_out.get(DROPPED_BOXES, 0) for part in parts),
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
        first_part = next(part for part in parts if DROPPED_BOXES in part.left_out)
        first = job.work.load_rejects(first_part.id.name_in(DROPPED_BOXES))[0].problem
        raise ShardwrightError.of(
            "no-box-kept",
            "none of the {read:,} boxes can be kept.",
            "For example, in {file}, {reason}. Check the annotations, and any {--boxes} or {--instance-masks}.",
            read=boxes.read,
            file=first.file,
            reason=first.reason,
        )
    return boxes
