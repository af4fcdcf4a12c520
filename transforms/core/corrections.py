"""--corrections: lines that overrule a row's label, or drop the row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...common.errors import ShardwrightError
from ...common.messages import Message
from ...common.text import nearest_name, quoted
from . import names
from .rows import digest_of

Matches = dict[int, set[str]]  # By the number of a line, a hash of each file that it fits, or else an empty text.
DROPPED = Message.error("dropped-by-correction", "a line of {--corrections} dropped it")


class Correction(NamedTuple):
    line: int
    file: str
    source: str  # It is empty if the line is for any source.
    label: str  # It is empty if the row is to be dropped.

    @property
    def digest(self) -> str:
        return digest_of([self.file, self.source, self.label])[:12]


@dataclass(frozen=True)
class Corrections:
    table: str = ""  # As the user named it.
    column: int | None = None  # The place of the column that they overrule, if there is one.
    by_file: Mapping[tuple[str, str], Correction] = field(default_factory=dict)  # By file and source.

    def __bool__(self) -> bool:
        return bool(self.by_file)

    def find(self, file: str, source: str) -> Correction | None:
        file = names.composed(file)
        return self.by_file.get((file, source)) or self.by_file.get((file, ""))

    def error(self, correction: Correction, problem: Message) -> ShardwrightError:
        return ShardwrightError(problem.after(f"{self.table}:{correction.line}"))

    def check_matches(self, matches: Matches, applied_before: Iterable[str], known_names: Iterable[str]) -> None:
        """Each line must fit one file, unless an earlier batch had that. `known_names` is read only for an error."""
        excused = set(applied_before)
        for correction in self.by_file.values():
            found = matches.get(correction.line, set())
            if len(found - {""}) > 1:
                text = "several different images are called {file}, so it is not clear which is meant."
                remedy = (
                    "Add the column `source`, as the dataset's catalogue has it, or give the images distinct names."
                )
                raise self.error(correction, Message.error("correction-unclear", text, remedy, file=correction.file))
            if not found and correction.digest not in excused:
                raise self.error(correction, no_such_name(correction.file, correction.source, known_names))


def no_such_name(name: str, source: str, known_names: Iterable[str]) -> Message:
    nearest = nearest_name(name, known_names)
    return Message.error(
        "no-such-name",
        "no row is called {name}{of_source!s}.",
        "The nearest is {nearest}. Write the name as the report shows it, or delete the line." if nearest else "",
        name=quoted(name),
        of_source=f" in the source {quoted(source)}" if source else "",
        nearest=quoted(nearest),
    )
