"""The patterns of --from-path and --files, and the columns that they read from a path."""

import re
from dataclasses import dataclass
from functools import cached_property

from ...common.text import tidy
from ...records import splits

_WILDCARD = re.compile(r"(\*|\{[^{}/]*\})")
# A known split is taken whole, so that {split}{label} parts trainA after the n.
_REGEXES = {"*": "[^/]*?", "{split}": f"((?i:{'|'.join(sorted(splits.WELL_KNOWN, reverse=True))})|[^/]+?)"}


def read_pattern(value: object) -> str:
    """Reads the value of the option. Raises ValueError with the remedy."""
    pattern = str(value).removeprefix("./")
    columns = PathColumns(pattern).names
    if not isinstance(value, str) or not columns or not all(columns) or re.search("[{}]", _WILDCARD.sub("", pattern)):
        raise ValueError("it takes a path with columns' names in braces, as in '{label}/*'")
    if len(set(columns)) < len(columns):
        raise ValueError("it names a column twice")
    if "**" in pattern:
        raise ValueError("* stays inside one folder's name, and a pattern need match only the end of a path")
    return pattern


def read_file_pattern(value: object) -> str:
    """A pattern of --files need name nothing, where it alone gives the rows."""
    pattern = str(value).removeprefix("./")
    return pattern if pattern and not re.search(r"[{}]|\*\*", pattern) else read_pattern(value)


@dataclass(frozen=True)
class PathColumns:
    pattern: str
    base: str = ""  # The folder that holds all inputs. A pattern sees only the part of a path below it.
    are_optional: bool = False  # A path that does not match gives blanks, and no bad row.

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(tidy(token[1:-1]) for token in _WILDCARD.findall(self.pattern) if token != "*")

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile("/".join(map(_step_regex, self.pattern.split("/"))), re.DOTALL)

    def cells(self, path: str) -> dict[str, object] | None:
        """Returns None if the path does not match."""
        last_steps = path.split("/")[-self.pattern.count("/") - 1 :]
        match = self._regex.fullmatch("/".join(last_steps))
        return dict(zip(self.names, match.groups(), strict=True)) if match else None


def _step_regex(step: str) -> str:
    start, *rest = _WILDCARD.split(step)
    pieces = [
        _REGEXES.get(wildcard, "([^/]+?)") + re.escape(following)
        for wildcard, following in zip(rest[::2], rest[1::2], strict=True)
    ]
    # The first fit of each wildcard but the last is final. Trying others could not help, and could take very long.
    return re.escape(start) + "".join(f"(?>{piece})" for piece in pieces[:-1]) + "".join(pieces[-1:])
