"""`image_info=True`: what leads from a stored image's pixels back to those of the original."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ..common.errors import UsageError
from ..common.text import printable
from ..records.columns import Column
from ..records.example import Feature
from ..records.manifest import Manifest, Shard
from .pinned import PinnedVersion
from .placement import Placements

_KEYS = ("image_id", "original_size", "scale", "offset")


class ImageInfo:
    def __init__(self, pinned: PinnedVersion, dataset: Manifest, row_columns: Sequence[Column]) -> None:
        self._image, self._boxes = dataset.schema[0], dataset.boxes_column
        if not self._image.is_picture:
            raise UsageError("image_info=True needs a column of images, and this dataset has none.")
        if taken := [column.name for column in row_columns if column.name in _KEYS]:
            raise UsageError(f"the dataset has a column called {taken[0]!r} already. Leave it out with columns=.")
        self._placements = Placements(pinned, dataset)
        if not self._placements.are_known:
            raise UsageError(
                f"{printable(pinned.folder)} has no catalogue, which alone holds the original sizes of its images. "
                "Build it from the original images, with this release and without `reshard`."
            )
        firsts = accumulate((shard.records for shard in dataset.shards), initial=0)
        self._first_records = {shard.path: first for shard, first in zip(dataset.shards, firsts, strict=False)}

    def of(self, shard: Shard, record: int, features: Mapping[str, Feature]) -> dict[str, Any]:
        """A stored point is the upright original's point * scale + offset, each as x and y."""
        stored = self._image.stored_values(features)
        geometry = self._placements.of(shard, record, stored)
        scale = np.divide(geometry.scaled, geometry.box[2:])
        image_id = self._first_records[shard.path] + record
        if self._boxes:
            image_id = int(self._boxes.stored_values(features)["source_id"])
        values = (
            np.int64(image_id),
            np.array(geometry.upright[::-1]),
            scale,
            geometry.corner - scale * geometry.box[:2],
        )
        return dict(zip(_KEYS, values, strict=True))
