"""What can be known of each record where a dataset has no catalogue, as those of release 0.1 have not."""

from collections.abc import Iterator

import xxhash
from shardwright.reader.rows import features_of
from shardwright.records.schema import main_input

from ..common import storage
from ..records import framing
from ..records.catalogue import Entry
from ..records.columns import Column
from ..records.manifest import Manifest, Shard, catalogue_name
from . import shards
from .pinned import PinnedVersion
from .rows import decode_row


def has_whole_catalogue(folder: str, manifest: Manifest) -> bool:
    paths = (storage.join(folder, catalogue_name(shard.path)) for shard in manifest.shards)
    return manifest.has_catalogue and all(storage.stat_all(paths).values())


def entries_from_records(pinned: PinnedVersion, manifest: Manifest, shard: Shard) -> Iterator[Entry]:
    """An image is then known by its stored pixels."""
    main = main_input(manifest.schema)
    for payload in shards.read_all(pinned, shard):
        features = features_of(payload)
        labels = [
            column.classes[class_id]
            for column in manifest.schema
            for class_id in column.class_ids(column.stored_values(features))
        ]
        filename = main.stored_values(features).get("filename", b"").decode(errors="replace")
        frame = framing.frame(payload)
        yield Entry(filename, sorted(labels), pixel_hash(main, payload), "", [], len(frame), framing.crc_of(frame))


def pixel_hash(column: Column, payload: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(decode_row([column], features_of(payload))[column.name].tobytes())
