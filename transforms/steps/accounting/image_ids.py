"""Whether images can keep the ids that their annotations give them. Model Garden needs small ones that all differ."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np

from ...core.job import Job
from ...core.objects import LARGEST_SOURCE_ID
from ...core.rows import Row


def own_id(row: Row) -> int:
    """It is -1 if it cannot be kept."""
    stated = row.objects.source_id if row.objects else None
    return stated if stated is not None and 0 <= stated <= LARGEST_SOURCE_ID else -1


def own_ids(job: Job, rows: Sequence[Row]) -> bytes:
    """The ids of the good rows' images, packed."""
    if not job.has_boxes:
        return b""
    return array("i", (own_id(row) for row in rows if row.objects and not row.problem)).tobytes()


def can_keep_ids(packed_ids: Iterable[bytes]) -> bool:
    ids = np.frombuffer(b"".join(packed_ids), np.intc)
    return bool(ids.min(initial=0) >= 0) and len(np.unique(ids)) == len(ids)
