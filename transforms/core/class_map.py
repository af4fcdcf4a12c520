"""--class-map and --keep-classes: renaming, merging and dropping the classes of one column."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from ...common.errors import UsageError
from ...common.messages import Message
from ...common.text import quoted, some_of
from . import names

_CLASSES_SEARCHED = 5000  # Searching more for a likely spelling would be slow.


@dataclass(frozen=True)
class ClassMap:
    """Its names are composed, so that it does not matter how a file spells their accents."""

    renames: Mapping[str, str] = field(default_factory=dict)  # An empty new name drops the class.
    kept: Mapping[str, int] = field(default_factory=dict)  # The id of each class of --keep-classes.

    def __bool__(self) -> bool:
        return bool(self.renames or self.kept)

    def renamed(self, name: str) -> str:
        return self.renames.get(names.composed(name), name)

    def new_name(self, name: str) -> str:
        """It is empty for a class that is dropped."""
        name = self.renamed(name)
        return name if not self.kept or names.composed(name) in self.kept else ""

    def applied_to(self, classes: Iterable[str]) -> list[str]:
        """Classes that merge take the place of the first of them."""
        return list(dict.fromkeys(filter(None, map(self.new_name, classes))))

    def why_dropped(self, name: str) -> Message:
        text = "the class {name!r} is not among {--keep-classes}"
        if not self.renamed(name):
            text = "the class {name!r} is dropped by {--class-map}"
        return Message.error("class-dropped", text, name=self.renamed(name) or name)


def check_are_classes(option: str, wanted: Iterable[str], classes: Collection[str]) -> None:
    known = sorted(set(map(names.composed, classes)))
    for name in sorted(set(wanted).difference(known)):
        by_folded = {each.casefold(): each for each in known[:_CLASSES_SEARCHED]}
        nearest = difflib.get_close_matches(name.casefold(), by_folded, 1)
        listed = f"The classes are {some_of(known, 10) or 'numbers'}."
        raise UsageError.of(
            "class-unknown",
            "{option} names {name!r}, which is not a class.",
            "{hint} Correct the name, or remove it.",
            option=Message.option(option),
            name=name,
            hint=f"Did you mean {quoted(by_folded[nearest[0]])}?" if nearest else listed,
        )
