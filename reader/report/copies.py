"""The groups of duplicates that the report shows side by side."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from typing import NamedTuple

from ...common import storage
from ...records import catalogue, duplicates
from ...records.duplicates import Duplicate
from ...records.manifest import DUPLICATES, Manifest, catalogue_name
from ...records.rejected import inert
from ..dataset import open_dataset
from .figures import Picture, RecordFigure

_GROUPS = 20
_COPIES_OF_A_GROUP = 6


class Group(NamedTuple):
    copies: list[tuple[Duplicate, Picture | None]]  # A copy that was dropped has no picture.
    more: int  # The copies that are not shown.
    is_leak: bool
    is_conflicting: bool


def groups_to_show(folder: str, dataset: Manifest) -> list[Group]:
    """Those that cross splits come first, and then those whose labels disagree."""
    path = storage.join(folder, DUPLICATES)
    if not dataset.duplicates or not storage.stat(path):
        return []
    groups = (_group(list(lines)) for _, lines in groupby(duplicates.read(path), key=lambda line: line.content))
    chosen = heapq.nlargest(_GROUPS, groups, key=lambda group: (group.is_leak, group.is_conflicting))
    wanted = {(line.split, line.file) for group in chosen for line, _ in group.copies if line.kept == "yes"}
    pictures = dict(_pictures(folder, dataset, wanted)) if dataset.schema[0].is_picture else {}
    return [
        group._replace(copies=[(line, pictures.get((line.split, line.file))) for line, _ in group.copies])
        for group in chosen
    ]


def _group(lines: list[Duplicate]) -> Group:
    # Each split's first copy comes before any second one, so that a leak is seen in a large group too.
    firsts = list({line.split: line for line in reversed(lines)}.values())[::-1]
    shown = list(islice(dict.fromkeys([*firsts, *lines]), _COPIES_OF_A_GROUP))
    is_leak = len({line.split for line in lines if line.kept == "yes"}) > 1
    return Group([(line, None) for line in shown], len(lines) - len(shown), is_leak, lines[0].conflicting == "yes")


def _pictures(
    folder: str, dataset: Manifest, wanted: set[tuple[str, str]]
) -> Iterator[tuple[tuple[str, str], Picture]]:
    """By split and file name. Where two files of a split have one name, neither is shown, lest it be the wrong one."""
    for name in {split for split, _ in wanted} & dataset.splits.keys():
        records: dict[str, dict[str, int]] = {}  # By file name and content.
        first = 0
        for shard in dataset.splits[name].shards:
            path = storage.join(folder, catalogue_name(shard.path))
            with suppress(FileNotFoundError, catalogue.DamagedCatalogue):
                files, contents = catalogue.read_columns(path, "filename", "content")
                for number, (file, content) in enumerate(zip(map(inert, files), contents, strict=True), first):
                    if (name, file) in wanted:
                        records.setdefault(file, {}).setdefault(content, number)
            first += shard.records
        rows = open_dataset(folder, name)
        for file, numbers in records.items():
            if len(numbers) == 1:
                yield (name, file), RecordFigure(dataset.schema[:1], rows[min(numbers.values())]).pictures[0]
