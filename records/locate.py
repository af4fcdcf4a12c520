"""Telling what a PATH holds: one of our datasets, or TFRecord files that someone else wrote."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..common import limits, storage
from ..common.compression import DamagedStream
from ..common.storage import patterns
from ..common.text import some_of
from . import framing, loading, manifest, shard_check, versions
from .loading import NotOurManifest, UnusableManifest
from .manifest import MANIFEST, WORK_FOLDER, Manifest
from .shard_check import Fault

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
NUMBERED = re.compile(r"(.*?)[-_.]?(\d+)-of-(\d+)(\D*)")
_RECORD_NAME = re.compile(r"\.(tfrecords?|tfrec|records?)(?![a-z])|\d-of-\d", re.IGNORECASE)
_OTHER_NAME = re.compile(
    r"\.(json|txt|csv|md|idx|index|tfindex|parquet|arrow|safetensors|crc)$|\.data-\d+-of-", re.IGNORECASE
)


@dataclass
class Found:
    datasets: dict[str, Manifest] = field(default_factory=dict)  # by folder
    chosen: dict[str, set[str]] = field(default_factory=dict)  # by folder, where only some shards were named
    files: list[str] = field(default_factory=list)  # others' files
    whole_sets: set[str] = field(default_factory=set)  # those of them that should come with all their numbers
    folders: set[str] = field(default_factory=set)  # others' folders, named as a whole
    faults: list[Fault] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    unfinished_tops: list[str] = field(default_factory=list)  # Their newest version's own folder is among `datasets`.


def looks_like_records(path: str) -> bool:
    """By name or, failing that, by content: a damaged shard must not be passed over."""
    name = path.rpartition("/")[2]
    if name.startswith(".") or _OTHER_NAME.search(name):
        return False
    return _RECORD_NAME.search(name) is not None or starts_like_records(path)


def starts_like_records(path: str) -> bool:
    try:
        head = next(filter(None, shard_check.uncompressed([storage.read(path, 0, 4096)])[1]), b"")
    except (OSError, DamagedStream):
        return False
    return framing.length_at(head) is not None


def _load(folder: str, found: Found) -> bool:
    """Whether the folder is ours, finished or not."""
    if folder in found.datasets or any(
        fault.path in (folder, storage.join(folder, MANIFEST)) for fault in found.faults
    ):
        return True
    try:
        if loaded := loading.load(folder):
            found.datasets[folder] = loaded
            return True
    except NotOurManifest:
        return False
    except UnusableManifest as error:
        found.faults.append(Fault(error.path, f"it {error.problem}"))
        return True
    if storage.is_folder(storage.join(folder, WORK_FOLDER)):
        found.faults.append(Fault(folder, "the build is unfinished, and has no manifest; run its command again"))
        return True
    return False


def _add_folder(folder: str, found: Found, inside: str = "") -> None:
    patterns.check_depth(folder.removesuffix(inside.rstrip("/")), inside)
    with suppress(UnusableManifest):  # It becomes a fault below.
        newest = versions.newest(folder) if versions.is_committed(folder, 2) else None
        if newest and not versions.is_shown(newest):
            found.unfinished_tops.append(folder)
            folder = newest.folder
    if is_ours := _load(folder, found):
        found.chosen.pop(folder, None)
        if folder in found.datasets:
            return
    found.folders.add(folder)
    entries = sorted(entry for entry in storage.entries(folder) if not entry.name.startswith("."))
    for name, is_folder in entries:
        path = storage.join(folder, name)
        if is_folder and not patterns.is_loop(path):
            _add_folder(path, found, f"{inside}{name}/")
        elif not is_folder and looks_like_records(path):
            found.files.append(path)
            found.whole_sets.add(path)
        elif not _OTHER_NAME.search(name):
            found.passed_over.append(path)
    shards = [name for name, _ in entries if manifest.SHARD_NAME.fullmatch(name)]
    if shards and not is_ours and {("index", True), (manifest.REJECTED, False)} <= set(entries):
        found.faults.append(Fault(folder, "Shardwright wrote this folder, and its manifest.json is missing"))


def _add_file(path: str, found: Found, one_of_many: bool) -> None:
    folder, _, name = path.rpartition("/")
    if name == MANIFEST:
        _add_folder(folder, found)
        return
    seen = folder in found.datasets
    if manifest.SHARD_NAME.fullmatch(name) and _load(folder, found) and folder in found.datasets:
        if not seen:
            found.chosen[folder] = set()
        if any(shard.path == name for shard in found.datasets[folder].shards):
            found.chosen.get(folder, set()).add(name)
            return
        found.faults.append(Fault(path, "a stray shard: the manifest does not list it"))
    if one_of_many and not looks_like_records(path) and _OTHER_NAME.search(name):
        found.passed_over.append(path)
        return
    found.files.append(path)
    if one_of_many:
        found.whole_sets.add(path)


def find(paths: Paths) -> Found:
    found = Found()
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    for written in named:
        path = versions.without_version_name(storage.absolute(written))
        if storage.is_folder(path):
            _add_folder(path, found)
        elif storage.stat(path):
            _add_file(path, found, one_of_many=len(named) > 1)
        elif matched := patterns.expand(path) if patterns.is_pattern(path) else None:
            for match in matched:
                _add_file(match, found, one_of_many=True)
        else:
            found.faults.append(Fault(path, "nothing is there; check the path"))
    found.files = list(dict.fromkeys(found.files))
    if not found.datasets and not found.files and not found.faults:
        found.faults.append(Fault(some_of(map(str, named)), "no TFRecord files are there; check the path"))
    return found


def set_of(path: str) -> str:
    """What the shards of one set have in common."""
    folder, _, name = path.rpartition("/")
    match = NUMBERED.fullmatch(name)
    return f"{folder}/{match[1] if match else re.sub(r'[-_.]?[0-9]+', '', name)}"


def gaps(paths: Sequence[str]) -> Iterator[Fault]:
    """Faults in the numbers of -0000k-of-0000n names."""
    sets: dict[str, dict[str, dict[int, re.Match[str]]]] = {}
    for path in paths:
        if match := NUMBERED.fullmatch(path.rpartition("/")[2]):
            sets.setdefault(set_of(path), {}).setdefault(match[3], {})[int(match[2])] = match
    for name, by_total in sets.items():
        if len(by_total) > 1:
            yield Fault(
                name, f"shards of different runs are mixed, of {' and of '.join(by_total)}; their records may repeat"
            )
        folder = name.rpartition("/")[0]
        for total, present in by_total.items():
            model = next(iter(present.values()))
            base = int(0 not in present and int(total) in present)  # some count from 1
            for number in present.keys() - range(base, min(int(total), limits.SHARDS_PER_SPLIT * 10) + base):
                yield Fault(
                    f"{folder}/{present[number][0]}", f"its number is beyond the {int(total):,} shards of its set"
                )
            absent = (number for number in range(base, int(total) + base) if number not in present)
            for count, number in enumerate(absent):
                spelt = f"{model.string[: model.start(2)]}{number:0{len(model[2])}d}{model.string[model.end(2) :]}"
                yield Fault(
                    f"{folder}/{spelt}", "the shard is missing" + (", and so are later ones" if count == 999 else "")
                )
                if count == 999:
                    break
