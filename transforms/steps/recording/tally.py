"""What one record adds to the manifest's counts and notes. The catalogue keeps it, so that a copy is never opened."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from ...core.encoder import ObservedShapes, RecordDraft, merge_shapes
from ...core.notes import CountedNotes, Note


class Tally(msgspec.Struct, omit_defaults=True):
    class_ids: dict[str, Sequence[int]] = {}  # By column.
    shapes: ObservedShapes = {}
    counts: dict[str, int] = {}
    notes: list[Note] = []  # An example is empty where it is the record's own name.


_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(Tally).decode


def tally_of(record: RecordDraft) -> str:
    notes = record.notes
    if notes:
        own_name = record.filename
        notes = [
            Note(topic, "" if name == own_name else name.encode(errors="replace").decode()) for topic, name in notes
        ]
    return _encode(Tally(record.class_ids, record.shapes, record.counts, notes)).decode()


def with_classes_of(text: str, record: RecordDraft) -> str:
    tally = _decode(text)
    tally.class_ids = tally.class_ids | record.class_ids
    return _encode(tally).decode()


@dataclass
class Totals:
    """The sum of some tallies. Most records share theirs with many others, and each distinct one is read once."""

    class_counts: dict[str, Counter[int]] = field(default_factory=dict)  # By column, then by class id.
    shapes: ObservedShapes = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    notes: CountedNotes = field(default_factory=CountedNotes)

    def add(self, tallies: Sequence[str], names: Sequence[str]) -> None:
        notes_by_tally = {}
        for text, times in Counter(tallies).items():
            tally = _decode(text)
            self._add_classes(tally, times)
            merge_shapes(self.shapes, tally.shapes)
            for name, count in tally.counts.items():
                self.counts[name] += count * times
            if tally.notes:
                notes_by_tally[text] = tally.notes
        if notes_by_tally:
            for text, name in zip(tallies, names, strict=True):
                for topic, example in notes_by_tally.get(text, ()):
                    self.notes.add_many(topic, 1, [example or name])

    def add_kept(self, tallies: Sequence[str]) -> None:
        """For the records that --append keeps. Their notes, and what was done to their boxes, were told before."""
        for text, times in Counter(tallies).items():
            tally = _decode(text)
            self._add_classes(tally, times)
            if (boxes := tally.counts.get("written")) is not None:
                self.counts.update(kept=boxes * times, written=boxes * times, empty_records=0 if boxes else times)

    def _add_classes(self, tally: Tally, times: int) -> None:
        for column, class_ids in tally.class_ids.items():
            counts = self.class_counts.setdefault(column, Counter())
            for class_id in class_ids:
                counts[class_id] += times
