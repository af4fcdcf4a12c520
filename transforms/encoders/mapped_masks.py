"""Masks whose ids are changed by --class-map or --keep-classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...common.errors import UsageError
from ...records.geometry import Pixels
from ...records.manifest import DROPPED_LABELS
from ..core import names
from ..core.class_map import ClassMap, check_are_classes
from ..core.encoder import RecordDraft
from ..core.parsing import is_number
from .masks import MaskEncoder


@dataclass(frozen=True)
class MappedMaskEncoder(MaskEncoder):
    class_map: ClassMap  # Its names are those of the ids, or the ids themselves where they have none.
    old_names: tuple[str, ...]
    new_ids: dict[str, int]  # By new name.
    own_names: tuple[str, ...]

    can_reuse = False  # An old record no longer tells which ids were dropped, and those must be listed.

    @classmethod
    def of(cls, encoder: MaskEncoder, class_map: ClassMap, is_drawn: bool) -> Self:
        """`is_drawn` says that the masks come from run lengths, whose table never names the background."""
        column = encoder.column
        old_names = tuple(map(names.composed, column.id_names))
        if str(column.padding) in (*class_map.renames, *class_map.kept):
            encoder = encoder.with_values_as_they_are()  # The map says what becomes of white.
        background = class_map.renamed(_name_of("0", old_names))
        if is_drawn and class_map.kept and background and background not in class_map.kept:
            kept = {name: new_id for new_id, name in enumerate((background, *class_map.kept))}
            class_map = replace(class_map, kept=kept)
        own_names = [name for name in class_map.renames if name in old_names or is_number(name)]
        renames = {_name_of(old, old_names): class_map.renames[old] for old in own_names}
        class_map = replace(class_map, renames=renames)
        numbered = {int(name) for name in (*renames, *class_map.kept) if is_number(name)}
        old_ids = sorted({*range(len(old_names)), *numbered})
        new_names = {old_id: class_map.renamed(_name_of(str(old_id), old_names)) for old_id in old_ids}
        check_are_classes("keep_classes", class_map.kept, list(filter(None, new_names.values())))
        if class_map.kept:
            new_ids = dict(class_map.kept)
        elif old_names and not any(map(is_number, renames.values())):
            new_ids = {name: new_id for new_id, name in enumerate(dict.fromkeys(filter(None, new_names.values())))}
        else:
            # A number is the id that it says, and a name takes the lowest of its old ids.
            new_ids = {}
            for old_id, name in new_names.items():
                if name:
                    new_ids.setdefault(name, int(name) if is_number(name) else old_id)
        if (largest := max([*old_ids, *new_ids.values()], default=0)) > column.padding:
            text = "the id {largest} is more than the masks of {column!r} can hold"
            remedy = "Correct it or, for ids up to 65535, use {--column:{column}=mask:uint16}."
            raise UsageError.of("mask-id-too-large", text, remedy, largest=largest, column=column.name)
        by_id = {new_id: name for name, new_id in new_ids.items() if class_map.kept or not is_number(name)}
        id_names = tuple(by_id.get(new_id, str(new_id)) for new_id in range(max(by_id, default=-1) + 1))
        return cls(
            replace(column, id_names=id_names),
            encoder.settings,
            class_map,
            old_names,
            new_ids,
            tuple(own_names),
            is_guess=encoder.is_guess,
            old_contents=encoder.old_contents,
        )

    @property
    def renamed_ids(self) -> tuple[str, ...]:
        return self.own_names

    @property
    def input_id_names(self) -> tuple[str, ...]:
        return self.old_names

    @cached_property
    def _table(self) -> Pixels:
        """The new id of each old one."""
        padding = self.column.padding
        table = np.arange(padding + 1, dtype=self.settings.dtype)
        for old_id in range(padding + 1):
            name = self.class_map.new_name(_name_of(str(old_id), self.old_names))
            table[old_id] = self.new_ids.get(name, old_id) if name else padding
        return table

    def renumbered(self, record: RecordDraft, ids: Pixels) -> Pixels:
        new_ids: Pixels = self._table[ids]
        padding = self.column.padding
        dropped, counts = np.unique(ids[(new_ids == padding) & (ids != padding)], return_counts=True)
        for old_id, count in zip(dropped, counts, strict=True):
            name = _name_of(str(old_id), self.old_names)
            if not self.class_map.new_name(name):
                reason = f"{self.column.name}: {self.class_map.why_dropped(name)}; it had {count:,} pixels"
                record.left_out.append((DROPPED_LABELS, reason))
        return new_ids


def _name_of(name_or_id: str, id_names: tuple[str, ...]) -> str:
    if not is_number(name_or_id):
        return name_or_id
    number = int(name_or_id)
    return id_names[number] if number < len(id_names) else str(number)
