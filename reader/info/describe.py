"""`shardwright info`: what is in a dataset of ours, or in someone else's files."""

import math
from dataclasses import asdict
from typing import Any

from ...common import storage
from ...common.errors import ShardwrightError, UsageError
from ...common.text import printable
from ...records import locate
from ...records.foreign_schema import Key, Sample, sample_files
from ...records.manifest import Manifest
from ..checking.shards import ShardReport, verify
from ..pinned import PinnedVersion
from .mistakes import find_mistakes
from .parse_code import parse_function


def describe(paths: locate.Paths, with_statistics: bool = False) -> list[dict[str, Any]]:
    """One description for each dataset of ours, and one for each group of others' files that share a schema."""
    found = locate.find(paths)
    if found.faults:
        raise ShardwrightError(f"{printable(str(found.faults[0]))}.")
    described = []
    for folder, dataset in found.datasets.items():
        if dataset.schema[0].is_whole_record:
            # `reshard` copied someone else's records, so their schema has to be inferred.
            found.files += (storage.join(folder, shard.path) for shard in dataset.shards)
        else:
            described.append(_ours(folder, dataset))
            if with_statistics:
                described[-1]["statistics"] = _statistics(folder, dataset)
    if with_statistics and found.files:
        raise UsageError(
            "--stats needs a dataset that `shardwright build` wrote. That command imports other TFRecords."
        )
    checked = verify(found.files) if found.files else None
    sets: dict[str, list[ShardReport]] = {}
    if checked:
        for shard in checked.shards:
            if shard.path in found.files:
                sets.setdefault(shard.set, []).append(shard)
    groups: dict[Any, list[tuple[Sample, list[ShardReport]]]] = {}
    for shards in sets.values():
        sample = _sample(shards)
        groups.setdefault((sample.payload, tuple(sample.keys)), []).append((sample, shards))
    for members in groups.values():
        shards = [shard for _, some in members for shard in some]
        own = [shard.path for shard in shards]
        faults = [str(fault) for fault in checked.faults if fault.path in own] if checked else []
        described.append(_theirs(members[0][0] if len(members) == 1 else _sample(shards), shards, faults))
    return described


def _sample(shards: list[ShardReport]) -> Sample:
    return sample_files([(shard.path, shard.records, shard.bytes) for shard in shards])


def _ours(folder: str, dataset: Manifest) -> dict[str, Any]:
    return {
        "path": folder,
        "format_version": dataset.format_version,
        "records": dataset.rows.written,
        "rows": asdict(dataset.rows),
        "boxes": asdict(dataset.boxes) if dataset.boxes else None,
        "duplicates": asdict(dataset.duplicates) if dataset.duplicates else None,
        "compression": dataset.compression,
        "splits": {name: {"records": split.records, **asdict(split)} for name, split in dataset.splits.items()},
        "schema": [
            {
                **column.to_json(),
                "description": column.describe(),
                "keys": [field.key for field in column.fields().values()],
            }
            for column in dataset.schema
        ],
        "options": dataset.options,
        "notes": list(dataset.notes),
        "messages": [{"code": each.code, "severity": each.severity, "text": each.text} for each in dataset.messages],
    }


def _statistics(folder: str, dataset: Manifest) -> dict[str, Any]:
    """By split."""
    from ..statistics import measure, spread_of

    found = {}
    for name, split in dataset.splits.items():
        measures = measure(PinnedVersion.of(folder, dataset), dataset, split.shards)
        statistics = measures.statistics()
        found[name] = statistics._asdict()
        for key in ("mean", "std"):  # JSON has no NaN, which a band without any data gives.
            found[name][key] = [None if math.isnan(value) else value for value in found[name][key].tolist()]
        found[name]["sizes"] = {what: spread_of(counts) for what, counts in measures.sizes.items() if counts}
    return found


def _key(key: Key, sample: Sample) -> dict[str, Any]:
    return {
        "key": key.name,
        "type": key.type,
        "sequence": key.is_sequence,
        "fewest_values": min(key.lengths, default=0),
        "most_values": max(key.lengths, default=0),
        "content": key.content,
        "formats": key.formats,
        "missing_from": sample.examples - key.records,
    }


def _theirs(sample: Sample, shards: list[ShardReport], faults: list[str]) -> dict[str, Any]:
    records, parsable = sum(shard.records for shard in shards), sample.payload != "other"
    return {
        "files": [
            {key: getattr(shard, key) for key in ("path", "records", "bytes", "compression")} for shard in shards
        ],
        "records": records,
        "faults": faults,
        "payload": sample.payload,
        "sampled": sample.records,
        "features": [_key(key, sample) for key in sample.keys.values() if parsable],
        "mistakes": [mistake._asdict() for mistake in find_mistakes(sample, records, len(shards))] if parsable else [],
        "parse_function": parse_function(sample, {shard.path: shard.compression for shard in shards})
        if parsable
        else None,
    }
