"""Things that are not rows, and that the user should hear of."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ...common.text import some_of

_EXAMPLES_SHOWN = 3


class Note(NamedTuple):
    topic: str
    example: str


@dataclass
class CountedNotes:
    """How often each topic came up, with its first few examples."""

    counts: dict[str, int] = field(default_factory=dict)
    examples: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, notes: Iterable[Note]) -> Self:
        counted = cls()
        for note in notes:
            counted.add(note)
        return counted

    def add(self, note: Note) -> None:
        self._add(note.topic, 1, [note.example])

    def merge(self, other: "CountedNotes") -> None:
        for topic, count in other.counts.items():
            self._add(topic, count, other.examples[topic])

    def _add(self, topic: str, count: int, examples: list[str]) -> None:
        self.counts[topic] = self.counts.get(topic, 0) + count
        # One more is kept than is shown, so that the sentence can end in "...".
        self.examples[topic] = list(dict.fromkeys(self.examples.get(topic, []) + examples))[: _EXAMPLES_SHOWN + 1]

    def sentences(self) -> list[str]:
        return [
            f"{topic}: {count:,} ({some_of(self.examples[topic], _EXAMPLES_SHOWN)})"
            for topic, count in self.counts.items()
        ]
