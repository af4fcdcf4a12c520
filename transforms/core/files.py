"""Finding and loading the files that cells name."""

import posixpath
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import msgspec
import numpy as np

from ...common import compression, limits, storage
from ...common.errors import BadRow, MissingFile, ShardwrightError
from ...common.paths import is_absolute, last_steps, without_homes
from ...common.text import printable
from ...records.geometry import Size
from ..images import scenes
from . import names, npy, parsing
from .cells import Array, Embedded, FileRef

T = TypeVar("T")
_HEADER_BYTES = 256_000
_USUAL_EXTENSIONS = (".jpg", ".png", ".jpeg", ".JPEG", ".tif")


@dataclass(frozen=True)
class Locator:
    """Turns a name in a cell into the paths that it may mean."""

    root: str
    prefixes: tuple[str, ...] = ()  # The first of these that a name starts with is taken off it.
    extensions: tuple[str, ...] = ()  # They are tried for names that have none.
    other_roots: tuple[str, ...] = ()  # A file may be under any one of the roots.
    shared_folders: tuple[str, ...] = ()  # The folders that hold all files which are named by absolute paths.

    def stored_name(self, name: str) -> str:
        """The name that a record gets, which is never an absolute path."""
        if not is_absolute(name):
            return name
        for folder in (*self.shared_folders, f"{self.root}/"):
            if name.startswith(folder):
                rest = name[len(folder) :].lstrip("/")
                return min(rest, without_homes(name), key=len)  # Several users' homes share only /home.
        return last_steps(name)

    def name(self, written: str) -> str:
        for prefix in self.prefixes:
            if written.startswith(prefix) and (prefix.endswith("/") or written[len(prefix) :].startswith("/")):
                return written[len(prefix) :].lstrip("/")
        return written

    def path(self, name: str) -> str:
        if "://" in name[:12] and not name.startswith(("gs://", "s3://")):
            raise BadRow.of("web-address", "only local paths, gs:// and s3:// are read; download the file first")
        if storage.is_remote(self.root) and "./" in name and not storage.is_remote(name):  # a bucket knows no ".."
            scheme, _, root = self.root.partition("://")
            return name if name.startswith("/") else f"{scheme}://{posixpath.normpath(f'{root}/{name}')}"
        return storage.join(self.root, name.removeprefix("./"))

    def alternatives(self, path: str) -> list[str]:
        """What else a path may mean."""
        others = []
        if self.other_roots and path.startswith(f"{self.root}/"):
            others = [root + path.removeprefix(self.root) for root in self.other_roots]
        found = list(others)
        for each in [path, *others]:
            if not names.is_image(each) and not names.is_array_file(each):
                found += (each + extension for extension in self.extensions)
            if not each.isascii():  # macOS spells accents in another way.
                found += {unicodedata.normalize(form, each) for form in ("NFC", "NFD")} - {each}
        return found


def extensions_in(folder: str) -> tuple[str, ...]:
    found: set[str] = set()
    if storage.is_folder(folder):
        listed = [entry.name for entry in islice(storage.entries(folder), 5000)]
        images = list(filter(names.is_image, listed)) or filter(names.is_dicom, listed)
        found = {name[name.rfind(".") :] for name in images}
    return tuple(sorted(found)) or _USUAL_EXTENSIONS


class FoundFile(msgspec.Struct, gc=False):
    path: str
    info: storage.Info


def find_all(wanted: Iterable[tuple[str, Locator]]) -> dict[str, FoundFile | BadRow]:
    """For each path, the file that it means, or why there is none."""
    locators = dict(wanted)
    infos = storage.stat_all(locators)
    found: dict[str, FoundFile | BadRow] = {}
    alternatives = {}
    for path, info in infos.items():
        if info and info.regular and not locators[path].other_roots:
            found[path] = FoundFile(path, info)
        else:
            alternatives[path] = locators[path].alternatives(path)
    other_infos = storage.stat_all(other for others in alternatives.values() for other in others)
    for path, others in alternatives.items():
        existing = [FoundFile(other, info) for other in others if (info := other_infos[other])]
        if (own := infos[path]) and own.regular:
            existing.insert(0, FoundFile(path, own))
        found[path] = _choose(existing, something_is_there=infos[path] is not None)
    return found


def _choose(existing: list[FoundFile], something_is_there: bool) -> FoundFile | BadRow:
    # Where the file system ignores case, one file may turn up under two names.
    if len({file.info for file in existing}) > 1:
        one, other = (file.path for file in existing[:2])
        shared_folder = "/".join(names.shared_steps([one, other])) + "/"
        one, other = one.removeprefix(shared_folder), other.removeprefix(shared_folder)
        remedy = "Keep each name under only one {--image-root}." if "/" in one else ""
        return BadRow.of("two-files-fit", "both {one} and {other} exist", remedy, one=one, other=other)
    if existing and existing[0].info.regular:
        return existing[0]
    if existing or something_is_there:
        return BadRow.of(
            "not-a-regular-file",
            "it is not a regular file, but a folder, pipe, device, loop of links, or link in an archive",
        )
    return MissingFile.of("file-missing", "the file is missing")


def first_existing(written: Iterable[str], locator: Locator, most: int = 1) -> list[FileRef]:
    """The first few of these files that exist."""
    refs: list[FileRef] = []
    remaining = iter(written)
    while len(refs) < most and (some := list(islice(remaining, 32))):
        paths = {}
        for name in map(locator.name, some):
            with suppress(BadRow):
                paths[locator.path(name)] = name
        found = find_all((path, locator) for path in paths)
        for path, name in paths.items():
            file = found[path]
            if isinstance(file, FoundFile) and file.info.size <= limits.SCENE_FILE_BYTES:
                refs.append(FileRef(name, file.path, length=file.info.size))
    return refs[:most]


def read(ref: FileRef) -> bytes:
    data = storage.read(ref.path, ref.offset, ref.length if ref.dtype or ref.spilled or ref.is_record else None)
    if len(data) != ref.length:
        raise _changed(ref.path)
    return data


def image_header(value: object, locator: Locator) -> tuple[Size, int] | None:
    """The stored size and the EXIF orientation of the image in a source's cell. None if it cannot be read."""
    with suppress(BadRow, OSError):
        if isinstance(value, Embedded):
            return scenes.size_and_orientation(content(FileRef(value.name, ""), value.data))
        for ref in first_existing([parsing.path(value)] if isinstance(value, str | int) else [], locator):
            return read_header(ref, scenes.size_and_orientation)
    return None


def read_header(ref: FileRef, parse: Callable[[Array | bytes], T]) -> T:
    """Gives `parse` the start of a file and, if that is not enough, all of it."""
    if ref.length > _HEADER_BYTES and not ref.dtype:
        with suppress(BadRow):  # A TIFF may keep its header at its end.
            return parse(storage.read(ref.path, ref.offset, _HEADER_BYTES))
    return parse(content(ref, read(ref)))


def check_unchanged(path: str, version: str) -> None:
    """For a file that holds many rows. If it were saved again, its rows could fall out of step with other columns."""
    info = storage.stat(path)
    if info is None or info.version != version:
        raise _changed(path)


def _changed(path: str) -> ShardwrightError:
    return ShardwrightError(f"{printable(path)} changed while the build was reading it. Run the command again.")


def content(ref: FileRef, data: bytes) -> Array | bytes:
    """An array, if that is what the bytes are, and otherwise the bytes."""
    if ref.dtype:
        return np.frombuffer(data, ref.dtype).reshape(ref.shape)
    if data.startswith(compression.GZIP_MAGIC) and not ref.is_record:
        data = _inflated(data)  # An object that was uploaded with `Content-Encoding: gzip` is stored so.
    return npy.from_bytes(data) if data.startswith(npy.MAGIC) else data


def _inflated(data: bytes) -> bytes:
    inflated = bytearray()
    try:
        for block in compression.inflate([data], "gzip"):
            inflated += block
            if len(inflated) > limits.FILE_BYTES:
                raise BadRow.of(
                    "inflates-too-far",
                    "the file inflates to more than the limit of {limit:,} bytes",
                    limit=limits.FILE_BYTES,
                )
    except compression.DamagedStream as error:
        raise BadRow.of("gzip-damaged", "{cause}", cause=error) from None
    return bytes(inflated)
