"""Globs, over any storage."""

import fnmatch
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .. import storage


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


def matches(root: str, pattern: str, inside: str = "") -> Iterator[str]:
    """The files that match, relative to `root`, in order. As in a shell, a wildcard skips hidden names."""
    step, _, rest = pattern.partition("/")
    if step == "**":
        yield from matches(root, rest or "*", inside)
    folder = storage.join(root, inside)
    if not storage.is_folder(folder):
        return
    fits = re.compile(fnmatch.translate(step)).match
    for name, is_folder in sorted(storage.entries(folder)):
        if not (fits(name) or name == step) or (name.startswith(".") and not step.startswith(".")):
            continue
        if is_folder and (rest or step == "**") and not is_loop(storage.join(folder, name)):
            yield from matches(root, pattern if step == "**" else rest, f"{inside}{name}/")
        elif not is_folder and not rest and step != "**":
            yield inside + name


def expand(pattern: str) -> list[str]:
    root, inside = split(pattern)
    return [storage.join(root, name) for name in matches(root, inside)]


def wildcard_text(pattern: str, name: str) -> tuple[str, ...] | None:
    """What each `*` of the pattern stands for in a name that matches it."""
    pieces = {"**/": "((?:.*/)?)", "**": "(.*)", "*": "([^/]*)", "?": "[^/]"}
    tokens = re.findall(r"\*\*/|\*\*|\[[^\]]+\]|.", pattern, re.DOTALL)
    regex = "".join(pieces.get(token, "[^/]" if len(token) > 2 else re.escape(token)) for token in tokens)
    match = re.fullmatch(regex, name, re.DOTALL)
    return match.groups() if match else None
