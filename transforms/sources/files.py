"""Finding and loading the files that cells name."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ...records import limits, storage
from ...records.errors import BadRow, MissingFile, ShardwrightError
from ...records.text import printable
from . import names
from .arrays import parse_npy
from .base import Ref
from .tables import NPY_MAGIC

_USUAL_EXTENSIONS = (".jpg", ".png", ".jpeg", ".JPEG", ".tif")


@dataclass(frozen=True)
class Locator:
    """Turns a name in a cell into the paths that it may mean."""

    root: str
    strip_prefix: str = ""
    extensions: tuple[str, ...] = ()  # for names that have none

    def name(self, written: str) -> str:
        prefix = self.strip_prefix
        if prefix and written.startswith(prefix) and (prefix.endswith("/") or written[len(prefix) :].startswith("/")):
            return written[len(prefix) :].lstrip("/")
        return written

    def path(self, name: str) -> str:
        if "://" in name[:12] and not name.startswith(("gs://", "s3://")):
            raise BadRow("only local paths, gs:// and s3:// are read; download the file first")
        if storage.is_remote(self.root) and "./" in name and not storage.is_remote(name):  # a bucket knows no ".."
            scheme, _, root = self.root.partition("://")
            return name if name.startswith("/") else f"{scheme}://{posixpath.normpath(f'{root}/{name}')}"
        return storage.join(self.root, name.removeprefix("./"))

    def alternatives(self, path: str) -> list[str]:
        """What else a path that does not exist may mean."""
        found = [] if names.is_image(path) or names.is_array_file(path) else [path + e for e in self.extensions]
        if not path.isascii():  # macOS spells accents in another way
            found += {unicodedata.normalize(form, path) for form in ("NFC", "NFD")} - {path}
        return found


def extensions_in(folder: str) -> tuple[str, ...]:
    found: set[str] = set()
    if storage.is_folder(folder):
        listed = (entry.name for entry in islice(storage.entries(folder), 5000))
        found = {name[name.rfind(".") :] for name in listed if names.is_image(name)}
    return tuple(sorted(found)) or _USUAL_EXTENSIONS


def find_all(wanted: Iterable[tuple[str, Locator]]) -> dict[str, tuple[str, storage.Info] | BadRow]:
    """For each path, the file that it means, or why there is none."""
    locators = dict(wanted)
    infos = storage.stat_all(locators)
    others = {
        path: locators[path].alternatives(path) for path, info in infos.items() if info is None or not info.regular
    }
    other_infos = storage.stat_all(other for paths in others.values() for other in paths)
    found: dict[str, tuple[str, storage.Info] | BadRow] = {}
    for path, info in infos.items():
        existing = [(other, seen) for other in others.get(path, ()) if (seen := other_infos[other])]
        if len({seen for _, seen in existing}) > 1:  # one file twice, where the file system ignores case, is fine
            found[path] = BadRow(f"both {names.base_name(existing[0][0])} and {names.base_name(existing[1][0])} exist")
        elif not existing and info is None:
            found[path] = MissingFile("the file is missing")
        else:
            found[path] = existing[0] if existing else (path, info)  # type: ignore[assignment]
            if not found[path][1].regular:  # type: ignore[index]
                found[path] = BadRow("it is not a regular file, but a folder, pipe, device or loop of links")
    return found


def first_existing(written: Iterable[str], locator: Locator, most: int = 1) -> list[Ref]:
    """The first few of these files that exist."""
    refs: list[Ref] = []
    remaining = iter(written)
    while len(refs) < most and (some := list(islice(remaining, 32))):
        paths = {}
        for name in map(locator.name, some):
            with suppress(BadRow):
                paths[locator.path(name)] = name
        for path, found in find_all((path, locator) for path in paths).items():
            if not isinstance(found, BadRow) and found[1].size <= limits.FILE_BYTES:
                refs.append(Ref(paths[path], found[0], 0, found[1].size))
    return refs[:most]


def wrong_root(source: str, column: str, written: list[str], locator: Locator) -> ShardwrightError:
    example = locator.name(written[0])
    if re.match("https?://", example):
        return ShardwrightError(
            f"{printable(source)} holds web addresses, which are not fetched. Download the files first."
        )
    if re.match("/|[A-Za-z]:/|[a-z0-9]+://", example):
        remedy = "If the paths come from another machine, use --strip-prefix with --image-root."
    else:
        remedy = "Give the folder where these paths start with --image-root."
        nearby = (
            [entry.name for entry in islice(storage.entries(locator.root), 200) if entry.is_folder]
            if storage.is_folder(locator.root)
            else []
        )
        for folder in sorted(nearby, key=lambda name: ("train" not in name, name))[:20]:
            root = storage.join(locator.root, folder)
            if first_existing(written[:32], Locator(root, locator.strip_prefix, extensions_in(root))):
                remedy = f"Try --image-root {printable(root)}"
                break
    return ShardwrightError(
        f"{printable(source)}: none of the first {len(written):,} files in the column {column!r} exists; "
        f"the first would be {printable(storage.join(locator.root, example))}. {remedy}"
        + ("" if column == "image" else f" If the column names no files, use --column {printable(column)}=text.")
    )


def read(ref: Ref) -> bytes:
    data = storage.read(ref.path, ref.offset, ref.length if ref.dtype or ref.spilled else None)
    if len(data) != ref.length:
        raise ShardwrightError(f"{printable(ref.path)} changed while the build was reading it. Run the command again.")
    return data


def content(ref: Ref, data: bytes) -> Any:
    """An array, if that is what the bytes are, and otherwise the bytes."""
    if ref.dtype:
        return np.frombuffer(data, ref.dtype).reshape(ref.shape)
    return parse_npy(data) if data.startswith(NPY_MAGIC) else data
