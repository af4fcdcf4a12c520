"""Proving that every box was written or listed."""

from collections import Counter
from collections.abc import Sequence

from ....common.errors import ShardwrightError
from ....records.manifest import DROPPED_BOXES, Boxes
from ...core.job import Job
from ...core.work_items import Survey
from ..elements import EncodedPart


def account_for_boxes(job: Job, survey: Survey, parts: Sequence[EncodedPart], counts: Counter[str]) -> Boxes | None:
    if not job.has_boxes:
        return None
    boxes = Boxes(
        read=survey.items + counts["kept"],
        written=counts["written"],
        dropped=sum(part.left_out.get(DROPPED_BOXES, 0) for part in parts),
        clipped=counts["clipped"],
        reordered=counts["reordered"],
        empty_records=counts["empty_records"],
        repeated=sum(part.repeated_objects for part in parts),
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
