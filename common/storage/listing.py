"""What every store tells of a file and of a folder."""

from typing import NamedTuple

import msgspec


class Info(msgspec.Struct, frozen=True):
    size: int
    version: str  # It changes whenever the content does.
    regular: bool = True  # It is not a folder, a pipe, a device or a loop of links.
    modified: float = 0.0  # In seconds since 1970.


class FolderEntry(NamedTuple):
    name: str
    is_folder: bool


class Page(NamedTuple):
    files: dict[str, Info]  # by key
    folders: list[str]
    next_token: str | None
