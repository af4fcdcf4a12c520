"""Checking shards, ours against their manifest and others' against whatever they promise."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from ...common import storage
from ...common.errors import ShardwrightError
from ...records import locate, shard_check, tfds, versions
from ...records.index import LINE_BYTES
from ...records.loading import UnusableManifest
from ...records.locate import Paths
from ...records.manifest import Manifest, Shard, index_name
from ...records.shard_check import Fault

_MOST_THREADS = 16


@dataclass(frozen=True)
class ShardReport:
    path: str
    records: int  # sound ones
    expected: int | None
    bytes: int  # of the file
    compression: str
    set: str  # its split, or what its name shares with its fellows'
    ok: bool


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It is true when nothing is wrong."""

    shards: list[ShardReport] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        return self.ok

    @property
    def records(self) -> int:
        return sum(shard.records for shard in self.shards)

    @property
    def balance(self) -> dict[str, dict[str, int]]:
        """For each set of shards: how many, and their total, fewest and most records."""
        counts: dict[str, list[int]] = {}
        for shard in self.shards:
            counts.setdefault(shard.set, []).append(shard.records)
        return {
            name: {"shards": len(c), "records": sum(c), "fewest": min(c), "most": max(c)} for name, c in counts.items()
        }

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, "records": self.records, "balance": self.balance, **asdict(self)}


Checked = tuple[ShardReport, list[Fault], Counter[tuple[str, int]]]


def _check_ours(folder: str, found: Manifest, split: str, shard: Shard, deep: bool) -> Checked:
    path, index_path = storage.join(folder, shard.path), storage.join(folder, index_name(shard.path))
    labels: Counter[tuple[str, int]] = Counter()
    index_info = storage.stat(index_path)
    index_fits = index_info is not None and index_info.regular and index_info.size == shard.records * LINE_BYTES
    if deep:
        from .deep import inspect_ours

        scan, labels = inspect_ours(folder, found, shard, index_fits)
    else:
        scan = shard_check.check(folder, shard)
    if not index_fits:
        scan.faults.append(
            Fault(
                index_path, "the index does not have a line for each record" if index_info else "the index is missing"
            )
        )
    report = ShardReport(
        path,
        scan.records,
        shard.records,
        scan.file_bytes,
        scan.compression,
        storage.join(folder, split),
        not scan.faults,
    )
    return report, scan.faults, labels


def _check_theirs(path: str, expected: int | None, deep: bool) -> Checked:
    inspect = None
    if deep:
        from .deep import TheirRecords

        inspect = TheirRecords().inspect
    scan = shard_check.read_through(path, hashed=False, inspect=inspect)
    if expected not in (None, scan.records) and (scan.file_bytes or not scan.faults):
        scan.faults.append(Fault(path, f"it has {scan.records:,} sound records; dataset_info.json says {expected:,}"))
    report = ShardReport(
        path,
        scan.records,
        expected,
        scan.file_bytes,
        scan.compression,
        locate.set_of(path),
        not scan.faults,
    )
    return report, scan.faults, Counter()


def _strays(folder: str, found: Manifest) -> Iterator[str]:
    listed = set(found.files())
    for name, is_folder in sorted(storage.entries(folder)):
        if not is_folder and name not in listed and locate.looks_like_records(storage.join(folder, name)):
            yield storage.join(folder, name)


def _faults_of_own_copy(top: str) -> Iterator[Fault]:
    """`open_dataset` reads the newest version's own folder, whose files may be other than those at the top."""
    try:
        newest = versions.newest(top)
    except UnusableManifest as error:
        yield Fault(error.path, f"it {error.problem}")
        return
    if newest is None or newest.folder == top:
        return

    def faults_of(shard: Shard) -> list[Fault]:
        with suppress(OSError):
            if os.path.samefile(storage.join(top, shard.path), storage.join(newest.folder, shard.path)):
                return []
        return shard_check.check(newest.folder, shard).faults

    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        for faults in pool.map(faults_of, newest.manifest.shards):
            yield from faults


def _expected_of_theirs(found: locate.Found, faults: list[Fault]) -> dict[str, int | None]:
    expected: dict[str, int | None] = dict.fromkeys(found.files)
    whole_sets = {locate.set_of(path) for path in found.whole_sets}
    for folder in sorted({path.rpartition("/")[0] for path in found.files} - found.datasets.keys()):
        try:
            promised = tfds.promised_counts(folder)
        except ShardwrightError as error:
            faults.append(Fault(storage.join(folder, tfds.DATASET_INFO), str(error)))
            continue
        expected |= {
            path: count
            for path, count in promised.items()
            if path in expected or folder in found.folders or locate.set_of(path) in whole_sets
        }
    faults += (
        gap for gap in locate.gaps(sorted(found.whole_sets)) if gap.path not in expected or gap.path in found.whole_sets
    )
    return expected


def verify(paths: Paths, *, deep: bool = False, expect: int | None = None) -> Verification:
    """Counts and checks every record under one or more files, folders or globs, and reports every fault.

    `deep` also parses each record and decodes each image. `expect` is the number of records there should be in all.
    """
    found = locate.find(paths)
    result = Verification(faults=found.faults)
    checks: list[Callable[[], Checked]] = []
    for folder, dataset in found.datasets.items():
        for name, split in dataset.splits.items():
            shards = [
                shard for shard in split.shards if folder not in found.chosen or shard.path in found.chosen[folder]
            ]
            checks += (partial(_check_ours, folder, dataset, name, shard, deep) for shard in shards)
        if folder not in found.chosen:
            result.faults.extend(
                Fault(path, "a stray shard: the manifest does not list it") for path in _strays(folder, dataset)
            )
            result.faults.extend(_faults_of_own_copy(folder))
    for top in found.unfinished_tops:
        problem = "its newest version is whole, but is not yet shown at the top; if no run is busy, run it again"
        result.faults.append(Fault(top, problem))
    checks += (
        partial(_check_theirs, path, count, deep)
        for path, count in sorted(_expected_of_theirs(found, result.faults).items())
    )
    labels: dict[str, Counter[tuple[str, int]]] = {}
    remote = any(map(storage.is_remote, [*found.datasets, *found.files]))
    with ThreadPoolExecutor(8 if remote else min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        for report, faults, counted in pool.map(lambda check: check(), checks):
            result.shards.append(report)
            result.faults.extend(faults)
            labels.setdefault(report.set, Counter()).update(counted)
    if deep:
        from .deep import class_total_faults

        unsound = {report.set for report in result.shards if not report.ok}
        for folder in found.datasets.keys() - found.chosen.keys():
            result.faults.extend(
                class_total_faults(
                    folder, found.datasets[folder], {k: v for k, v in labels.items() if k not in unsound}
                )
            )
    if expect is not None and expect != result.records:
        result.faults.append(
            Fault("all shards", f"they have {result.records:,} sound records, and {expect:,} were expected")
        )
    result.notes.extend(f"{report.path} is empty" for report in result.shards if report.ok and not report.records)
    if found.passed_over:
        result.notes.append(
            f"files passed over, not being TFRecords: {len(found.passed_over):,}, such as {found.passed_over[0]}"
        )
    return result
