"""Globs, over any storage."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from .. import limits, storage
from ..errors import ShardwrightError
from ..text import printable, shorten


def is_pattern(path: str) -> bool:
    """A name that exists is literal, whatever characters it holds."""
    return re.search(r"[*?\[]", path) is not None and storage.stat(path) is None and not storage.is_folder(path)


def split(pattern: str) -> tuple[str, str]:
    """The folder that holds every match, and the pattern inside it."""
    steps = pattern.split("/")
    fixed = 1
    while fixed < len(steps) - 1 and not is_pattern("/".join(steps[: fixed + 1])):
        fixed += 1
    return "/".join(steps[:fixed]) or "/", "/".join(steps[fixed:])


def is_loop(folder: str) -> bool:
    """Whether a folder is a link to one of the folders that lead to it."""
    if storage.is_remote(folder) or not os.path.islink(folder):
        return False
    target = Path(folder).resolve()
    return any(above.resolve().is_relative_to(target) for above in Path(folder).parents)


def check_depth(root: str, inside: str) -> None:
    if inside.count("/") > limits.FOLDER_DEPTH:
        raise ShardwrightError(
            f"{printable(root)} has folders nested deeper than the limit of {limits.FOLDER_DEPTH}, under "
            f"{printable(shorten(inside))}. Move the files up, or name a folder that lacks these."
        )


def matches(root: str, pattern: str, *, of_folders: bool = False) -> Iterator[str]:
    """The files that match, relative to `root`, in order. As in a shell, a wildcard skips hidden names."""
    found = _matches(root, pattern, "", of_folders)
    # Two ** can share the folders of one path between them in more than one way.
    return iter(dict.fromkeys(found)) if pattern.count("**") > 1 else found


def _matches(root: str, pattern: str, inside: str, of_folders: bool) -> Iterator[str]:
    step, _, rest = pattern.partition("/")
    if step == "**":
        yield from _matches(root, rest or "*", inside, of_folders)
    folder = storage.join(root, inside)
    if not storage.is_folder(folder):
        return
    check_depth(root, inside)
    fits = re.compile(fnmatch.translate(step)).match
    for name, is_folder in sorted(storage.entries(folder)):
        if not (fits(name) or name == step) or (name.startswith(".") and not step.startswith(".")):
            continue
        if not rest and step != "**":
            if is_folder == of_folders:
                yield inside + name
        elif is_folder and not is_loop(storage.join(folder, name)):
            yield from _matches(root, pattern if step == "**" else rest, f"{inside}{name}/", of_folders)


def expand(pattern: str, *, of_folders: bool = False) -> list[str]:
    root, inside = split(pattern)
    return [storage.join(root, name) for name in matches(root, inside, of_folders=of_folders)]


def fits(pattern: str, name: str) -> bool:
    """Whether a path, relative to the pattern's root, is among its matches."""
    step = pattern.rpartition("/")[2].replace("**", "*")
    return fnmatch.fnmatchcase(name.rpartition("/")[2], step) and wildcard_text(pattern, name) is not None


def wildcard_text(pattern: str, name: str) -> tuple[str, ...] | None:
    """What each `*` of the pattern stands for in a name that matches it."""
    match = _as_regex(pattern).fullmatch(name)
    return match.groups() if match else None


@cache
def _as_regex(pattern: str) -> re.Pattern[str]:
    pieces = {"**/": "((?:.*/)?)", "**": "(.*)", "*": "([^/]*)", "?": "[^/]"}
    tokens = re.findall(r"\*\*/|\*\*|\[[^\]]+\]|.", pattern, re.DOTALL)
    regex = "".join(pieces.get(token, "[^/]" if len(token) > 2 else re.escape(token)) for token in tokens)
    return re.compile(regex, re.DOTALL)


def names_something(written: str) -> bool:
    """Whether a local path exists or, as a glob, matches anything."""
    return os.path.exists(written) or (is_pattern(written) and any(glob.iglob(written, recursive=True)))
