"""The errors that users see."""

import errno
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, Self

from .messages import Message

OUTAGE = "outage"  # The code of a message about a fault that may pass.
LOST_RACE = "lost-race"


class Explained(Exception):
    """An exception whose first argument is a `Message`, or finished text that names no option."""

    @classmethod
    def of(cls, code: str, text: str, remedy: str = "", /, **facts: object) -> Self:
        return cls(Message.error(code, text, remedy, **facts))

    @property
    def message(self) -> Message:
        is_value = len(self.args) == 1 and isinstance(self.args[0], Message)
        return self.args[0] if is_value else Message.of(str(self))


class ShardwrightError(Explained):
    """The data or the job failed. The message says what happened, where, and what to do next."""


class UsageError(ShardwrightError, ValueError):
    """The command or call was wrong."""


class TryAgain(ShardwrightError):
    """Another run got in the way, or a service was down. The same command may succeed later."""


class Suggestion(NamedTuple):
    """A change to the command."""

    purpose: str
    replaces: str = ""  # The input whose place `inputs` take.
    inputs: tuple[str, ...] = ()
    options: Mapping[str, object] = MappingProxyType({})  # They are written as for `build`. Joins are added.
    becomes_a_join: str = ""  # An input that leaves the command.


class UnclearInput(ShardwrightError):
    """The input can be read in several ways, or in none as it was named. Planning turns suggestions into commands."""

    def __init__(self, problem: str | Message, suggestions: Sequence[Suggestion] = ()) -> None:
        super().__init__(problem)
        self.suggestions = suggestions


class BadRow(Explained):
    """This row cannot become a record. The message is its reason in rejected.csv.

    The message has a remedy where the cause lies in the command, so that dropping the row would be wrong.

    Example:
        raise BadRow("the annotation has no size")  # In a function for map= or map_image=.
    """

    def __init__(self, reason: str | Message = "your function found it bad", file: str = "") -> None:
        super().__init__(reason)
        self.file = file  # The file at fault, where the code that raises this knows it.


class MissingFile(BadRow):
    """A file that the row names is absent: the one kind of bad row that --skip-missing forgives."""


class DroppedRow(BadRow):
    """The user's own function has left the row out. It is listed, but does not count towards --max-bad."""


def explain(error: OSError) -> str:
    """An operating system's error as a path and a cause, without its number."""
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause


def describe_failure(error: BaseException) -> Message | None:
    """The message for an error of a running build that is the data's or the machine's doing. None means a bug."""
    if isinstance(error, ShardwrightError):
        return error.message
    if isinstance(error, OSError) and error.errno == errno.EAGAIN:
        remedy = "Run the same command again later: finished work is kept."
        return Message.error(OUTAGE, "{cause}", remedy, cause=explain(error))
    if isinstance(error, OSError):
        remedy = "Mend that and run the same command again: finished work is kept."
        return Message.error("system-error", "{cause}", remedy, cause=explain(error))
    if isinstance(error, MemoryError):
        remedy = "Run again with fewer {--workers}: finished work is kept."
        return Message.error("out-of-memory", "a worker ran out of memory", remedy)
    return None


def as_error(message: Message) -> ShardwrightError:
    """A message keeps its code on its way from a worker, and an exception may not keep its type."""
    return TryAgain(message) if message.code in (OUTAGE, LOST_RACE) else ShardwrightError(message)


def storage_failure(error: OSError) -> ShardwrightError:
    if error.errno == errno.EAGAIN:
        return TryAgain.of(OUTAGE, "{cause}", "Run the same command again later.", cause=explain(error))
    return ShardwrightError.of(
        "system-error", "{cause}", "Mend that and run the same command again.", cause=explain(error)
    )


def ambiguous_column(name: str, problem: str, kinds: tuple[str, str], example: str = "") -> ShardwrightError:
    """`problem` is a template that goes on from the column's name, and may show the `example`."""
    return ShardwrightError.of(
        "column-unclear",
        "the column {name!r} " + problem,
        "Say which with {--column:{name}={one}} or {--column:{name}={other}}.",
        name=name,
        example=example,
        one=kinds[0],
        other=kinds[1],
    )


def needs_science(what: str) -> ShardwrightError:
    remedy = "Run pip install 'shardwright[science]'."
    return ShardwrightError.of("science-extra", "{what} needs the [science] extra", remedy, what=what)
