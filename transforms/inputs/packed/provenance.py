"""What a dataset of ours remembers of each record, and hands on to any dataset that is made from it."""

from collections.abc import Iterator, Mapping
from itertools import islice

from ....common import storage
from ....common.errors import ShardwrightError
from ....common.text import printable
from ....reader.pinned import PinnedVersion
from ....reader.placement import Placements
from ....records import catalogue
from ....records.catalogue import Entry
from ....records.example import Feature
from ....records.links import LinkKind, file_link
from ....records.manifest import Manifest, Shard, catalogue_name
from ....records.pixel_maps import UNKNOWN
from ...core.rows import Earlier


class Provenance:
    """For consecutive records of one shard."""

    def __init__(self, version: PinnedVersion, dataset: Manifest, shard: Shard, start: int = 0) -> None:
        self._image, self._shard, self._record = dataset.schema[0], shard, start
        self._entries = islice(_entries(version, shard), start, None)
        self._placements = Placements(version, dataset)

    def of_next(self, features: Mapping[str, Feature]) -> Earlier:
        entry, earlier = next(self._entries, None), Earlier([], "")
        if entry:
            # Identical files may have been stored differently, and undecided columns are judged anew.
            links = [each for each in entry.links if not each.startswith(LinkKind.PERSON)]
            of_file = [file_link(entry.content)] if entry.files else []
            earlier = Earlier(links + of_file, entry.look, entry.source)
        if self._image.is_picture:
            found = self._placements.from_original(self._shard, self._record, self._image.stored_values(features))
            earlier.pixel_map = found.as_text() if found else UNKNOWN
        self._record += 1
        return earlier


def _entries(version: PinnedVersion, shard: Shard) -> Iterator[Entry]:
    """There are none if the dataset has no catalogue."""
    path = storage.join(version.folder, catalogue_name(shard.path))
    try:
        for run in catalogue.read(path):
            yield from run.lines()
    except FileNotFoundError:
        return
    except catalogue.DamagedCatalogue:
        raise ShardwrightError(
            f"{printable(path)} is damaged. Restore it or, to do without what it remembers, delete its folder."
        ) from None
