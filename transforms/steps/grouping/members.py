"""The records of one partition as arrays of numbers. There may be millions, so their names stay packed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ....common.tables import Numbers, Table
from ....records.links import LinkKind
from ...core.work_items import StoredFile
from ...images.looks import BLANK
from ..matching.look_search import as_array


class Facts(NamedTuple):
    """Each is one value of one member, which may have several or none."""

    members: Numbers
    values: Numbers

    def with_more(self, other: "Facts | None") -> "Facts":
        if other is None:
            return self
        members, values = (np.concatenate(pair) for pair in zip(self, other, strict=True))
        order = np.argsort(members, kind="stable")
        return Facts(members[order], values[order])


@dataclass(frozen=True)
class Members:
    """They are in the order of the input. A member is known by its index here."""

    parcels: Sequence[bytes]
    dropped: list[StoredFile]  # The rows that were left out as duplicates, and are no members.
    places: Numbers  # Among the lines of all parcels.
    numbers: Numbers
    split_names: list[str]
    splits: Numbers  # As indexes of those names.
    is_old: Numbers
    is_divided: Numbers
    keeps_old_split: Numbers
    contents: Facts
    evidence: dict[LinkKind, Facts]
    classes: Facts

    @classmethod
    def of(cls, parcels: Sequence[bytes]) -> Self:
        gathered = _Gathered()
        for parcel in parcels:
            gathered.add(Table.unpacked(StoredFile, [parcel]))
        columns = {name: np.concatenate(pieces) for name, pieces in gathered.columns.items()}
        facts = {name: Facts(*map(np.concatenate, zip(*some, strict=True))) for name, some in gathered.facts.items()}
        split_names, class_names = sorted(gathered.splits), sorted(gathered.classes)
        classes = facts.pop("classes")
        every_line = cls(
            parcels,
            gathered.dropped,
            places=np.arange(gathered.count),
            numbers=columns["number"],
            split_names=split_names,
            splits=_renumbered(columns["split"], gathered.splits, split_names),
            is_old=columns["is_old"],
            is_divided=columns["is_divided"],
            keeps_old_split=columns["keeps_old_split"],
            contents=facts.pop("contents"),
            evidence={kind: facts[kind] for kind in LinkKind if kind in facts},
            classes=Facts(classes.members, _renumbered(classes.values, gathered.classes, class_names)),
        )
        kept = np.flatnonzero(columns["is_kept"])
        return every_line.only(kept[np.argsort(columns["number"][kept])])

    def __len__(self) -> int:
        return len(self.places)

    @property
    def origins(self) -> Facts:
        """The content of each member's file, and of the files that earlier datasets made it from."""
        return self.contents.with_more(self.evidence.get(LinkKind.FILE))

    def only(self, indexes: Numbers) -> Self:
        new_indexes = np.full(len(self), -1)
        new_indexes[indexes] = np.arange(len(indexes))

        def of_those(facts: Facts) -> Facts:
            members = new_indexes[facts.members]
            order = np.argsort(members, kind="stable")[np.count_nonzero(members < 0) :]
            return Facts(members[order], facts.values[order])

        names = ("places", "numbers", "splits", "is_old", "is_divided", "keeps_old_split")
        return replace(
            self,
            **{name: getattr(self, name)[indexes] for name in names},
            contents=of_those(self.contents),
            evidence={kind: of_those(facts) for kind, facts in self.evidence.items()},
            classes=of_those(self.classes),
        )

    def in_splits(self, names: Sequence[str]) -> Numbers:
        return np.isin(self.splits, [index for index, name in enumerate(self.split_names) if name in names])

    def files(self, indexes: Numbers) -> list[StoredFile]:
        found: dict[int, StoredFile] = {}
        wanted, start = self.places[indexes], 0
        if len(wanted):
            for parcel in self.parcels:
                table = Table.unpacked(StoredFile, [parcel])
                own = wanted[(wanted >= start) & (wanted < start + len(table))]
                found.update(zip(own.tolist(), table.take(own - start).lines(), strict=True))
                start += len(table)
        return [found[place] for place in wanted.tolist()]


class _Gathered:
    def __init__(self) -> None:
        self.count = 0
        self.dropped: list[StoredFile] = []
        self.columns: dict[str, list[Numbers]] = defaultdict(list)
        self.facts: dict[str, list[Facts]] = defaultdict(list)
        self.splits: dict[str, int] = {}
        self.classes: dict[str, int] = {}

    def add(self, files: Table[StoredFile]) -> None:
        members = np.arange(self.count, self.count + len(files))
        self.count += len(files)
        self.dropped += files.where(~files.numbers("is_kept")).lines()
        for name in ("number", "is_kept", "is_old", "is_divided", "keeps_old_split"):
            self.columns[name].append(files.numbers(name).copy())
        self.columns["split"].append(_numbered(files.values("split"), self.splits))
        classes = _numbered(files.column("classes").flatten().to_pylist(), self.classes)
        self.facts["classes"].append(Facts(np.repeat(members, files.lengths("classes")), classes))
        has_file = np.array(list(map(bool, files.values("path_version_hash"))))
        self.facts["contents"].append(Facts(members[has_file], as_numbers(files.values("content"))[has_file]))
        looks = files.values("perceptual_hash")
        if with_looks := [index for index, look in enumerate(looks) if look not in ("", BLANK)]:
            self.facts[LinkKind.LOOK].append(Facts(members[with_looks], as_array(looks[each] for each in with_looks)))
        links = [each.split(":") for each in files.column("links").flatten().to_pylist()]
        owners = np.repeat(members, files.lengths("links"))
        for kind in {kind for kind, _ in links}:
            own = [index for index, (own_kind, _) in enumerate(links) if own_kind == kind]
            self.facts[kind].append(Facts(owners[own], as_numbers([links[index][1] for index in own])))


def as_numbers(hashes: Sequence[str]) -> Numbers:
    """It takes the first 64 bits of each."""
    return np.frombuffer(bytes.fromhex("".join([each[:16] for each in hashes])), np.int64)


def _numbered(names: Sequence[str], numbers: dict[str, int]) -> Numbers:
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)


def _renumbered(values: Numbers, numbers: dict[str, int], in_order: Sequence[str]) -> Numbers:
    """Names were numbered as their parcels arrived, and nothing may depend on that order."""
    new_numbers = np.zeros(len(numbers), np.int32)
    new_numbers[[numbers[name] for name in in_order]] = np.arange(len(in_order))
    return new_numbers[values]
