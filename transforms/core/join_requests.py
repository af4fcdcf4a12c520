"""Taking `[SPLIT=][NAME=]PATH` apart."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ...common import storage
from ...common.storage import patterns
from ...common.text import tidy
from ...records import splits


class JoinRequest(NamedTuple):
    split: str  # It is empty for all splits.
    name: str  # It is empty for all of a table's columns.
    path: str

    def __str__(self) -> str:
        return "=".join(filter(None, self))


def parse_join(written: str, input_splits: Collection[str]) -> JoinRequest:
    """Reads `[SPLIT=][NAME=]PATH`. A path that exists is literal, because a folder may well be called date=2024."""
    prefixes: list[str] = []
    while not patterns.names_something(written) and (match := re.fullmatch(r"([^=/]+)=(.+)", written, re.DOTALL)):
        if len(prefixes) == 2 or (prefixes and not splits.find(prefixes[0], input_splits)):
            break
        prefixes.append(tidy(match[1]))
        written = match[2]
    split = splits.find(prefixes[0], input_splits) if prefixes else None
    if split and (len(prefixes) == 2 or not storage.is_folder(storage.input_path(written))):
        return JoinRequest(split, "".join(prefixes[1:]), written)
    return JoinRequest("", "".join(prefixes), written)


def join_path(written: str) -> str:
    """For use before the splits are known, when a first prefix may be any of them."""
    return parse_join(written, [tidy(written.partition("=")[0])]).path
