"""Telling what each INPUT is, and opening it as one or more sources."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from ...common import storage
from ...common.errors import ShardwrightError, UsageError
from ...common.messages import Message
from ...common.storage import patterns
from ...common.text import printable
from ...records import splits, versions
from ..core import names
from ..core.job import Scope
from ..core.join_requests import join_path
from ..core.options import Options
from ..core.source import Source
from . import globs, image_files
from .candidate import Candidate, InputFormat
from .detection import labelme, voc
from .detection.box_tables import with_boxes
from .detection.merged_images import merging_images
from .detection.run_tables import with_run_lengths
from .detection.shared_images import sharing_images
from .exports import open_export
from .file_patterns import open_patterns
from .formats import format_of
from .layouts import among_inputs
from .layouts.opening import WHOLE_FOLDER_GLOBS, OpenedFolder, folder_in_archive, open_folder, open_glob_as_folder
from .packed import datasets, webdataset
from .reshape import with_changed_columns
from .tables import in_memory, workbooks


class NamedInput(NamedTuple):
    stated_split: str  # It is empty where the user gave none.
    path_or_table: object

    @classmethod
    def parse(cls, item: object) -> Self:
        """Takes `SPLIT=` off a path, unless all of it names files: a folder may well be called date=2024."""
        if isinstance(item, os.PathLike):
            return cls("", os.fspath(item))
        match = re.fullmatch(r"([\w-]+)=(.+)", item, re.DOTALL) if isinstance(item, str) else None
        if match and not patterns.names_something(match[0]):
            return cls(match[1].lower(), match[2])
        return cls("", item)


class OpenedSource(NamedTuple):
    stated_split: str
    source: Source


@dataclass
class OpenedInputs:
    sources: list[OpenedSource] = field(default_factory=list)
    scopes: list[Scope] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # The paths of the files that were opened as sources.
    notes: list[Message] = field(default_factory=list)
    named: list[str] = field(default_factory=list)  # The paths, as the command spells them.
    base: str = ""  # The folder that holds all inputs, with a slash at its end.


def open_inputs(inputs: Sequence[NamedInput], output: str, options: Options) -> OpenedInputs:
    opener = _Opener(options, output)
    split_by_path = _splits_in_paths(inputs)
    joined = [storage.input_path(join_path(written)) for written in options.join]
    for split, path_or_table in inputs:
        if not isinstance(path_or_table, str):
            opener.add(
                split,
                in_memory.open_table(path_or_table, options.columns_to_read),
            )
            continue
        named = Candidate(
            name=path_or_table,
            path=storage.absolute(path_or_table),
            is_folder=False,
            options=options,
            output=output,
            stated_split=split,
            named_as=path_or_table,
            folder_split=split_by_path.get(path_or_table) or None,
            has_other_inputs=len(inputs) > 1,
            joined=tuple(joined),
        )
        opener.look_up(named)
    return opener.finish()


class _Opener:
    def __init__(self, options: Options, output: str) -> None:
        self._options, self._output = options, output
        self._opened = OpenedInputs()
        self._waiting: dict[tuple[str, InputFormat], list[Candidate]] = {}
        self._folders: list[Candidate] = []
        self._bases: list[str] = []
        self._has_folders = False
        self._layouts_of_files: set[str] = set()

    def look_up(self, named: Candidate) -> None:
        """Opens what a name on the command line stands for: a file, a folder, or the matches of a glob."""
        self._opened.named.append(named.name)
        info = storage.stat(named.path)
        if info is None:
            named = replace(named, path=versions.without_version_name(storage.input_path(named.path)))
            info = storage.stat(named.path)
        if info and info.regular:
            self._add_named(named)
        elif storage.is_folder(named.path):
            self._add_named(replace(named, is_folder=True))
        elif info:
            raise ShardwrightError(
                f"{printable(named.name)} is neither a regular file nor a folder. Save its content as a file."
            )
        elif book_and_sheet := workbooks.sheet_named_in(named.path):
            self._add_named(replace(named, path=book_and_sheet[0], member=book_and_sheet[1]))
        elif patterns.is_pattern(named.path):
            self._add_glob(named)
        elif named.name.isdecimal() and (size := self._options.resize.get("")):
            text = "{name} is not an input, and {--resize} takes one word"
            remedy = "Write {--resize:{width}x{name}} for the width and the height."
            raise UsageError.of("resize-two-words", text, remedy, name=named.name, width=size[0])
        else:
            raise ShardwrightError(f"{printable(named.name)} does not exist. Check the path.")

    def _add_glob(self, glob: Candidate) -> None:
        root, pattern = patterns.split(glob.path)
        self._bases.append(root)
        folder = replace(glob, name=storage.near(root), path=root, is_folder=True)
        is_whole_folder = pattern in WHOLE_FOLDER_GLOBS and storage.is_folder(root)
        if is_whole_folder and self._options.files:
            self._add_named(folder)
            return
        if is_whole_folder and (found := open_export(folder) or open_glob_as_folder(folder, pattern)):
            self._add_folder(folder, found)
            return
        self._opened.scopes.append(Scope(glob.name, root, pattern))
        matched = globs.look_through(root, pattern)
        for path in matched.folders:
            each = replace(
                glob,
                name=storage.near(path),
                path=path,
                is_folder=True,
                has_other_inputs=glob.has_other_inputs or len(matched.folders) > 1,
            )
            if matched.reads_folders:
                self._add_named(each)
            else:
                self._opened.scopes.append(Scope(each.name, path))
        if matched.reads_images:
            self.add(glob.stated_split, image_files.open_glob(glob, root, pattern))
        for path in matched.files:
            self._add_named(replace(glob, name=path, path=path, found_in=root, pattern=pattern, has_other_inputs=True))
        if not (matched.reads_images or matched.files or matched.folders):
            raise ShardwrightError(f"nothing matches {printable(glob.name)}. Check the pattern.")

    def _add_named(self, named: Candidate) -> None:
        if storage.is_archive(named.path) and not named.is_folder and not webdataset.FORMAT.recognises(named):
            self._opened.files.append(named.path)
            named = folder_in_archive(named)
        self._bases.append(named.path if named.is_folder else named.folder)
        if named.is_folder and self._options.files:
            self._add_folder(named, OpenedFolder([open_patterns(named)], []))
        elif named.is_folder and not datasets.FORMAT.recognises(named):
            self._folders.append(named)
            self._add_folder(named, open_export(named) or open_folder(named))
        else:
            self.add(named.stated_split, named)

    def _add_folder(self, folder: Candidate, found: OpenedFolder) -> None:
        self._has_folders = True
        self._opened.scopes.append(Scope(folder.name, folder.path))
        self._opened.notes += found.notes
        for item in found.items:
            self.add(folder.stated_split, item)

    def add(self, split: str, item: Source | Candidate) -> None:
        if not isinstance(item, Candidate):
            self._add_source(split, item, self._options)
        elif (input_format := format_of(item)).opens_together:
            self._waiting.setdefault((split, input_format), []).append(item)
        else:
            self._open(split, input_format, [item])

    def _open(self, split: str, input_format: InputFormat, files: Sequence[Candidate]) -> None:
        # The rows of these formats name their own files, of which there may be too many for a job to hold.
        if input_format not in (voc.FORMAT, labelme.FORMAT, image_files.FORMAT):
            self._opened.files += (file.path for file in files)
        for item in input_format.open(files):
            if isinstance(item, Candidate):
                self.add(split, item)
            else:
                self._layouts_of_files.update(input_format.layouts)
                info = replace(item.info, layout=item.info.layout or input_format.name)
                self._add_source(split, replace(item, info=info), files[0].options)  # type: ignore[type-var]

    def _add_source(self, split: str, source: Source, options: Options) -> None:
        source = with_run_lengths(with_changed_columns(source, options), options, self._output)
        self._opened.sources.append(OpenedSource(split, with_boxes(source, options)))

    def _heeds_layout(self, layout: str) -> bool:
        """A file is known by its content, and --layout may only agree with that."""
        listings = [source.info for _, source in self._opened.sources if source.info.is_listing]
        of_listings = {"classes" if "label" in info.kinds else "images" for info in listings}
        return self._has_folders or layout in {"metadata", "data", *of_listings, *self._layouts_of_files}

    def finish(self) -> OpenedInputs:
        opened, options = self._opened, self._options
        if options.files and not self._has_folders:
            text = "{--files} states the layout of a folder or an archive, and no input is one"
            raise UsageError.of("files-unused", text, "Name the folder itself, or leave that option out.")
        among_inputs.check_for_masks(self._folders, options)
        for (split, input_format), files in self._waiting.items():
            self._open(split, input_format, files)
        if options.layout and not self._heeds_layout(options.layout):
            text = "{--layout:{layout}} says what a folder or an archive is, and no input is one"
            raise UsageError.of(
                "layout-unused", text, "Name the folder, or leave that option out.", layout=options.layout
            )
        among_inputs.check_splits_share_classes([source for split, source in opened.sources if not split], options)
        if not options.declared_split_columns:
            among_inputs.check_splits_are_named([source for split, source in opened.sources if not split])
        for store_once in (sharing_images, merging_images):
            sources = store_once([(split or source.info.split, source) for split, source in opened.sources], options)
            opened.sources = [each._replace(source=new) for each, new in zip(opened.sources, sources, strict=True)]
        opened.base = "/".join([*names.shared_steps(self._bases), ""]) if self._bases else ""
        return opened


def _splits_in_paths(inputs: Sequence[NamedInput]) -> dict[str, str]:
    """Folders and globs such as data/train/images and data/val/images differ in their split, and are not merged."""
    paths = [path for split, path in inputs if not split and isinstance(path, str)]
    listings = [path for path in paths if "*" in path or not names.is_image(path)]
    if len(listings) < 2:
        return {}
    steps = {path: storage.absolute(path).split("/") for path in listings}
    shared = len(names.shared_steps([storage.absolute(path) for path in listings]))
    found = {}
    for path, own_steps in steps.items():
        is_folder = "*" not in path and storage.is_folder(storage.absolute(path))
        # A file's own name is for its format to interpret, and its folders count only if that name says nothing.
        if is_folder or "*" in path or not splits.named_in(own_steps[-1]):
            found[path] = splits.named_in_folders("/".join(own_steps[shared:]) + ("/" if is_folder else ""))
    return found
