"""Things that are not rows, and that the user should hear of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

import msgspec

from ...common.messages import Message
from ...common.text import some_of
from ...records.manifest import StoredNote
from .keywords import for_python

_EXAMPLES_SHOWN = 3


class Note(NamedTuple):
    """One instance of something that may come up many times, such as one clipped box.

    The topic's text goes on from a count, as in "{count:box is|boxes are} clipped".
    """

    topic: Message
    example: str


@dataclass
class _Tally:
    topic: Message
    count: int = 0
    examples: list[str] = field(default_factory=list)

    def message(self) -> Message:
        return msgspec.structs.replace(
            self.topic,
            text=f"{{count:,}} {self.topic.text} ({{examples}})",
            facts=self.topic.facts | {"count": self.count, "examples": some_of(self.examples, _EXAMPLES_SHOWN)},
        )


@dataclass
class CountedNotes:
    """How often each topic came up, with its first few examples."""

    EXAMPLES_KEPT: ClassVar[int] = _EXAMPLES_SHOWN + 1  # With one more, the sentence can end in "...".

    tallies: dict[str, _Tally] = field(default_factory=dict)

    @classmethod
    def of(cls, notes: Iterable[Note]) -> Self:
        counted = cls()
        for note in notes:
            counted.add(note)
        return counted

    def add(self, note: Note) -> None:
        self.add_many(note.topic, 1, [note.example])

    def merge(self, other: "CountedNotes") -> None:
        for tally in other.tallies.values():
            self.add_many(tally.topic, tally.count, tally.examples)

    def add_many(self, topic: Message, count: int, examples: list[str]) -> None:
        key = f"{topic.code} {topic.facts!a}" if topic.facts else topic.code
        tally = self.tallies.get(key) or self.tallies.setdefault(key, _Tally(topic))
        tally.count += count
        if len(tally.examples) < self.EXAMPLES_KEPT:
            tally.examples = list(dict.fromkeys(tally.examples + examples))[: self.EXAMPLES_KEPT]

    def messages(self) -> list[Message]:
        return [tally.message() for tally in self.tallies.values()]


def as_stored(message: Message, hide: Callable[[str], str] = str) -> StoredNote:
    """A manifest outlives the templates of its release, so it holds both spellings as finished text.

    `hide` takes private folders out of that text.
    """
    text, python_text = hide(str(message)), hide(for_python(message))
    return StoredNote(message.code, message.severity, text, python_text if python_text != text else "")
