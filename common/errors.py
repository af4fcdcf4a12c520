"""The errors that users see."""

import shlex
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from .text import printable, quoted


class ShardwrightError(Exception):
    """The data or the job failed. The message says what happened, where, and what to do next."""

    for_python = ""  # It is set where the message holds whole commands, and has calls of `build` in their place.


class UsageError(ShardwrightError, ValueError):
    """The command or call was wrong."""


class Suggestion(NamedTuple):
    """A change to the command."""

    purpose: str
    replaces: str = ""  # The input whose place `inputs` take.
    inputs: tuple[str, ...] = ()
    options: Mapping[str, object] = MappingProxyType({})  # They are written as for `build`.
    becomes_a_join: str = ""  # An input that leaves the command. The `join` in `options` is added to the user's own.


class UnclearInput(ShardwrightError):
    """The input can be read in several ways, or in none as it was named. Planning turns suggestions into commands."""

    def __init__(self, problem: str, suggestions: Sequence[Suggestion] = ()) -> None:
        super().__init__(problem)
        self.suggestions = suggestions


class BadRow(Exception):
    """This row cannot become a record. The message is its reason in rejected.csv."""

    def __init__(self, reason: str, file: str = "", remedy: str = "") -> None:
        super().__init__(reason)
        self.file = file  # The file at fault, where the code that raises this knows it.
        self.remedy = remedy  # It is set where the cause lies in the command, so that dropping the row would be wrong.


class MissingFile(BadRow):
    """A file that the row names is absent: the one kind of bad row that --skip-missing forgives."""


class DroppedRow(BadRow):
    """The user's own function has left the row out. It is listed, but does not count towards --max-bad."""


def explain(error: OSError) -> str:
    """An operating system's error as a path and a cause, without its number."""
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause


def describe_failure(error: BaseException) -> str | None:
    """The message for an error of a running build that is the data's or the machine's doing. None means a bug."""
    if isinstance(error, ShardwrightError):
        return str(error)
    if isinstance(error, OSError):
        return f"{printable(explain(error))}. Mend that and run the same command again: finished work is kept."
    if isinstance(error, MemoryError):
        return "a worker ran out of memory. Run again with fewer --workers: finished work is kept."
    return None


def ambiguous_column(name: str, problem: str, kinds: Sequence[str]) -> ShardwrightError:
    flags = " or ".join(f"--column {shlex.quote(f'{printable(name)}={kind}')}" for kind in kinds)
    return ShardwrightError(f"the column {quoted(name)} {problem}. Say which with {flags}.")
