"""Keeping the folders of the user's machine out of a dataset. Their names may tell who made it, or for whom."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ...common.paths import is_absolute, last_steps, without_homes
from . import names

_TOP_FOLDER = re.compile(r"((gs|s3)://|[A-Za-z]:/|/)[^/]*")
_PATH_IN_A_VALUE = re.compile(r"^((?:[^=/{]+=){0,2})(?:/|~/|gs://|s3://)(?:.*/)?(?=[^/]+/?$)", re.DOTALL)


def shared_folders(paths: Iterable[str]) -> tuple[str, ...]:
    """For the absolute paths on each disk or in each bucket, the deepest folder that holds them all."""
    shared: dict[str, str] = {}
    for path in paths:
        if top := _TOP_FOLDER.match(path):
            known = shared.setdefault(top[0], path[: path.rfind("/") + 1])
            if not path.startswith(known):
                shared[top[0]] = "/".join([*names.shared_steps([known, path]), ""])
    return tuple(sorted(shared.values()))


def in_option(value: str) -> str:
    """An option's value, such as `mask=/data/masks`, with only the last name of an absolute path."""
    return _PATH_IN_A_VALUE.sub(r"\1", value)


@dataclass(frozen=True)
class PrivateFolders:
    """The folders above all that a build was given."""

    folders: tuple[str, ...] = ()
    current: str = ""  # It is set if the command has absolute paths, which messages shorten from this folder.

    @classmethod
    def above(cls, paths: Iterable[str], current: str = "") -> "PrivateFolders":
        folders = set()
        for path in filter(is_absolute, paths):
            while _TOP_FOLDER.match(path := posixpath.dirname(path)) and path.strip("/"):
                folders.add(f"{path}/")
        return cls(tuple(sorted(folders, key=lambda folder: (-len(folder), folder))), current)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?<![\w./*!-])(?:{'|'.join(map(re.escape, self.folders))})")

    def hide(self, text: str) -> str:
        """Takes these folders, and anyone's home, off the start of each path in the text."""
        return without_homes(self._pattern.sub("", text) if self.folders and "/" in text else text)

    def file_name(self, path: str) -> str:
        return last_steps(self.hide(path))

    def input_name(self, name: str) -> str:
        if self.current and not is_absolute(name):
            name = posixpath.normpath(f"{self.current}/{name}")
        name = self.hide(name)
        return names.base_name(name) if is_absolute(name) else name
