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
_NOT_KNOWN = (
    "image_info=True needs the map back to the original pixels, and that is lost: a function changed the images, or an "
    "earlier dataset had no catalogue. Build the dataset from the original images."
)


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
        if not self._placements.are_all_known(dataset.shards[0]):
            raise UsageError(_NOT_KNOWN)
        firsts = accumulate((shard.records for shard in dataset.shards), initial=0)
        self._first_records = {shard.path: first for shard, first in zip(dataset.shards, firsts, strict=False)}

    def of(self, shard: Shard, record: int, features: Mapping[str, Feature]) -> dict[str, Any]:
        pixel_map = self._placements.from_original(shard, record, self._image.stored_values(features))
        if pixel_map is None:
            raise UsageError(_NOT_KNOWN)
        image_id = self._first_records[shard.path] + record
        if self._boxes:
            image_id = int(self._boxes.stored_values(features)["source_id"])
        values = np.int64(image_id), *map(np.array, (pixel_map.original[::-1], pixel_map.scale, pixel_map.offset))
        return dict(zip(_KEYS, values, strict=True))
