"""Whether images can keep the ids that their annotations give them. Model Garden needs small ones that all differ."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np

from ...core.job import Job
from ...core.objects import LARGEST_SOURCE_ID
from ...core.rows import Row


def own_ids(job: Job, rows: Sequence[Row]) -> bytes:
    """The ids of the good rows' images, packed. One that cannot be kept is -1."""
    if not job.has_boxes:
        return b""
    ids = (row.objects.source_id for row in rows if row.objects and not row.problem)
    return array("i", (-1 if each is None or not 0 <= each <= LARGEST_SOURCE_ID else each for each in ids)).tobytes()


def can_keep_ids(packed_ids: Iterable[bytes]) -> bool:
    ids = np.frombuffer(b"".join(packed_ids), np.intc)
    return bool(ids.min(initial=0) >= 0) and len(np.unique(ids)) == len(ids)
