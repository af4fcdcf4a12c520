"""How each record's first image was cropped, scaled and padded. Only the catalogue knows how large it was before."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..common import storage
from ..records import catalogue
from ..records.columns.base import StoredValues
from ..records.geometry import Geometry, Resize, Size, plan_geometry
from ..records.manifest import Manifest, Shard, catalogue_name
from ..records.tiles import Tile, corner_in
from .pinned import PinnedVersion


class Placements:
    def __init__(self, pinned: PinnedVersion, dataset: Manifest) -> None:
        self._pinned = pinned
        sizes = dataset.options.get("resize") or {}
        size = sizes.get(dataset.schema[0].name) or sizes.get("")
        fit, upscale = dataset.options.get("fit") or "crop", not dataset.options.get("no_upscale")
        self.resize = Resize((size[0], size[1]), fit, upscale) if size else None
        self.tile_size: Size | None = dataset.options.get("tile")
        self.differ = bool(self.resize or self.tile_size)  # A stored image may be other than its original.
        first_catalogue = storage.join(pinned.folder, catalogue_name(dataset.shards[0].path))
        # Release 0.1 wrote no catalogue, and a user may delete it.
        self.are_known = not self.differ or (dataset.has_catalogue and storage.stat(first_catalogue) is not None)

    def of(self, shard: Shard, record: int, stored: StoredValues) -> Geometry:
        """Unless `are_known`, it describes the stored image as if nothing had been done to it."""
        stored_size, name = (stored["width"], stored["height"]), stored["filename"].decode(errors="replace")
        if not self.differ or not self.are_known:
            return plan_geometry(stored_size, 1, None)
        width, height = _original_sizes(self._pinned, shard)[record].tolist()
        geometry = plan_geometry((width, height), 1, self.resize)
        if self.tile_size:
            geometry = Tile.at(*corner_in(name), self.tile_size, (width, height)).geometry(self.resize)
        if geometry.canvas != stored_size:
            raise self._pinned.fault(shard, "its catalogue describes another image", record)
        return geometry


@lru_cache(maxsize=4096)
def _original_sizes(pinned: PinnedVersion, shard: Shard) -> NDArray[np.int32]:
    def read(folder: str) -> NDArray[np.int32]:
        path = storage.join(folder, catalogue_name(shard.path))
        try:
            sizes = np.array(catalogue.read_columns(path, "width", "height"), np.int32).T
        except (catalogue.DamagedCatalogue, FileNotFoundError):
            sizes = np.zeros((0, 2), np.int32)
        pinned.check_manifest(folder)
        if len(sizes) != shard.records:
            raise pinned.fault(shard, f"its catalogue, {path}, is damaged or missing")
        return sizes

    return pinned.retrying(read)
