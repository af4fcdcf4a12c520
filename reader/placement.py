"""How each record's first image was cropped, scaled and padded. Only the catalogue knows how large it was before."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common import storage
from ..records import catalogue
from ..records.columns.base import StoredValues
from ..records.geometry import Geometry, Resize, Size, plan_geometry
from ..records.manifest import FIRST_SAFE_FORMAT, Manifest, Shard, catalogue_name
from ..records.pixel_maps import UNKNOWN, PixelMap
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
        self._has_catalogue = dataset.has_catalogue and storage.stat(first_catalogue) is not None
        self.are_known = not self.differ or self._has_catalogue
        self._is_lost = not self.are_known or (dataset.came_padded and dataset.format_version < FIRST_SAFE_FORMAT)

    def are_all_known(self, shard: Shard) -> bool:
        maps = _catalogued(self._pinned, shard).earlier_maps if self._has_catalogue else ()
        return not self._is_lost and UNKNOWN not in maps

    def from_original(self, shard: Shard, record: int, stored: StoredValues) -> PixelMap | None:
        """It leads through any earlier datasets. Returns None if it is not known."""
        earlier = _catalogued(self._pinned, shard).earlier_maps[record] if self._has_catalogue else ""
        if self._is_lost or earlier == UNKNOWN:
            return None
        own = PixelMap.of(self.of(shard, record, stored))
        return PixelMap.from_text(earlier).then(own) if earlier else own

    def of(self, shard: Shard, record: int, stored: StoredValues) -> Geometry:
        """Unless `are_known`, it describes the stored image as if nothing had been done to it."""
        stored_size, name = (stored["width"], stored["height"]), stored["filename"].decode(errors="replace")
        if not self.differ or not self.are_known:
            return plan_geometry(stored_size, 1, None)
        width, height = _catalogued(self._pinned, shard).sizes[record].tolist()
        geometry = plan_geometry((width, height), 1, self.resize)
        if self.tile_size:
            geometry = Tile.at(*corner_in(name), self.tile_size, (width, height)).geometry(self.resize)
        if geometry.canvas != stored_size:
            raise self._pinned.fault(shard, "its catalogue describes another image", record)
        return geometry


class _Catalogued(NamedTuple):
    sizes: NDArray[np.int32]
    earlier_maps: Sequence[str]


@lru_cache(maxsize=4096)
def _catalogued(pinned: PinnedVersion, shard: Shard) -> _Catalogued:
    def read(folder: str) -> _Catalogued:
        path = storage.join(folder, catalogue_name(shard.path))
        try:
            columns = catalogue.read_columns(path, "width", "height", "earlier_map", "was_reshaped")
        except (catalogue.DamagedCatalogue, FileNotFoundError):
            columns = [[], [], [], []]
        pinned.check_manifest(folder)
        widths, heights, maps, are_reshaped = columns
        if len(widths) != shard.records:
            raise pinned.fault(shard, f"its catalogue, {path}, is damaged or missing")
        maps = [UNKNOWN if is_reshaped else each for each, is_reshaped in zip(maps, are_reshaped, strict=True)]
        return _Catalogued(np.array([widths, heights], np.int32).T, maps)

    return pinned.retrying(read)
