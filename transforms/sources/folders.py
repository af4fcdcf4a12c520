"""Images found on disk: class folders, flat folders, globs and lists of files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...records import patterns, splits, storage
from ...records.errors import ShardwrightError
from ...records.manifest import is_dataset_file
from ...records.text import printable, some_of
from . import names
from .base import About, Note, SourceRow

PASSED_OVER = "files passed over, not being images"


def visible(folder: str, output: str) -> tuple[list[str], list[str]]:
    """A folder's files and subfolders, in order, without clutter and without what this build writes."""
    files: list[str] = []
    folders: list[str] = []
    for name, is_folder in storage.entries(folder, names.IMAGE_EXTENSIONS):
        if names.is_clutter(name, is_folder):
            continue
        if is_folder and (storage.join(folder, name) == output or (folder == output and name == "index")):
            continue
        if folder != output or not (is_dataset_file(name) or name == "manifest.json"):
            (folders if is_folder else files).append(name)
    files.sort()
    folders.sort()
    return files, folders


def walk(root: str, inside: str, output: str, *, deep: bool = True) -> Iterator[str | Note]:
    """The files under `root`/`inside`, relative to `root`."""
    folder = storage.join(root, inside).rstrip("/") or "/"
    if inside and patterns.is_loop(folder):
        yield Note("links passed over, being loops", inside)
        return
    files, folders = visible(folder, output)
    yield from (inside + name for name in files)
    for name in folders if deep else ():
        yield from walk(root, f"{inside}{name}/", output)


def _is_row(path: str) -> bool:
    return names.is_image(path) and path[path.rfind("/") + 1] != "."


def holds(root: str, inside: str, output: str, wanted: Callable[[str], bool] = _is_row) -> bool:
    return any(isinstance(found, str) and wanted(found) for found in walk(root, inside, output))


def split_folders(root: str, output: str) -> dict[str, str]:
    """The split of each subfolder, if that is what they are. A class may be called `train` too."""
    folders = visible(root, output)[1]
    mentioned = {name: split for name in folders if (split := splits.named_in(name))}
    if not mentioned:
        return {}
    others = [name for name in folders if name not in mentioned and holds(root, f"{name}/", output)]
    if not others and len(set(mentioned.values())) == len(mentioned):
        return mentioned
    exact = [name for name in mentioned if name.lower() in splits.WELL_KNOWN]
    if len(exact) > 1 or (exact and visible(storage.join(root, exact[0]), output)[1]):
        example = " ".join(f"{name.lower()}={printable(storage.join(root, name))}" for name in exact)
        raise ShardwrightError(
            f"{printable(root)} has split folders ({some_of(exact)}) beside other folders of images "
            f"({some_of(name for name in folders if name not in exact)}). Name each input with its split: {example}"
        )
    return {}


@dataclass(frozen=True)
class FolderSource:
    """One folder of images, or of class folders."""

    about: About
    inside: str  # the folder, relative to the root: empty, or a split's folder and a slash
    output: str
    deep: bool = True

    def pieces(self) -> Iterator[str]:
        yield ""
        if self.deep:
            yield from visible(storage.join(self.about.root, self.inside).rstrip("/"), self.output)[1]

    def read(self, piece: str) -> Iterator[SourceRow | Note]:
        label = {"label": piece or None} if "label" in self.about.fields else {}
        inside = f"{self.inside}{piece}/" if piece else self.inside
        empty = True
        for found in walk(self.about.root, inside, self.output, deep=bool(piece)):
            if isinstance(found, Note):
                yield found
            elif _is_row(found):
                empty = False
                yield SourceRow(None, {"image": found, **label})
            else:
                yield Note(PASSED_OVER, found)
        if piece and empty:
            yield Note("folders passed over, holding no images", inside)


def folder_source(name: str, root: str, inside: str, split: str, output: str, deep: bool = True) -> FolderSource:
    folders = visible(storage.join(root, inside).rstrip("/"), output)[1] if deep else []
    labelled = any(holds(root, f"{inside}{folder}/", output) for folder in folders)
    fields = ("image", "label") if labelled else ("image",)
    about = About(name, root, fields, split, is_listing=True, kinds=dict(zip(fields, ("image", "class"), strict=False)))
    return FolderSource(about, inside, output, deep)


@dataclass(frozen=True)
class FilesSource:
    """Unlabelled images: those that match a pattern, or those that were named one by one."""

    about: About
    pattern: str = ""
    files: tuple[str, ...] = ()

    def pieces(self) -> Iterator[None]:
        yield None

    def read(self, piece: None) -> Iterator[SourceRow | Note]:
        for path in self.files or patterns.matches(self.about.root, self.pattern):
            if self.files or _is_row(path):
                yield SourceRow(None, {"image": path})
            elif not names.is_clutter(names.base_name(path), is_folder=False):
                yield Note(PASSED_OVER, path)


def files_source(name: str, root: str, pattern: str = "", files: tuple[str, ...] = ()) -> FilesSource:
    return FilesSource(About(name, root, ("image",), is_listing=True, kinds={"image": "image"}), pattern, files)
