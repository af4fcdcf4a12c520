"""Telling what each INPUT is, and opening it as one or more sources."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from ...common import storage
from ...common.errors import ShardwrightError
from ...common.storage import patterns
from ...common.text import printable
from ...records import splits
from ..core import names
from ..core.options import Options
from ..core.source import Source
from . import image_files, tables, workbooks
from .candidate import Candidate, InputFormat
from .columns import with_changed_columns
from .detection.box_tables import with_boxes
from .formats import FORMATS
from .mask_folders import check_for_masks_among_inputs


class NamedInput(NamedTuple):
    stated_split: str  # It is empty where the user gave none.
    path_or_table: object

    @classmethod
    def parse(cls, item: object) -> Self:
        """Takes `SPLIT=` off a path, unless that path exists: a folder may well be called date=2024."""
        if isinstance(item, os.PathLike):
            return cls("", os.fspath(item))
        match = re.fullmatch(r"([\w-]+)=(.+)", item, re.DOTALL) if isinstance(item, str) else None
        if match and not os.path.exists(match[0]):
            return cls(match[1].lower(), match[2])
        return cls("", item)


class OpenedSource(NamedTuple):
    stated_split: str
    source: Source


def open_inputs(inputs: Sequence[NamedInput], output: str, options: Options) -> list[OpenedSource]:
    opened: list[OpenedSource] = []
    waiting: dict[tuple[str, InputFormat], list[Candidate]] = {}

    def add(split: str, item: Source | Candidate, options: Options = options) -> None:
        if not isinstance(item, Candidate):
            opened.append(OpenedSource(split, with_boxes(with_changed_columns(item, options), options)))
            return
        input_format = next(each for each in FORMATS if each.recognises(item))
        if input_format.opens_together:
            waiting.setdefault((split, input_format), []).append(item)
        else:
            for inner in input_format.open([item]):
                add(split, inner, item.options)

    split_by_path = _splits_in_paths(inputs)
    folders_named: list[Candidate] = []
    for split, path_or_table in inputs:
        if isinstance(path_or_table, str):
            named = Candidate(
                name=path_or_table,
                path=storage.absolute(path_or_table),
                is_folder=False,
                options=options,
                output=output,
                stated_split=split,
                named_as=path_or_table,
                folder_split=split_by_path.get(path_or_table) or None,
            )
            for found in _look_up(named):
                add(split, found)
                if isinstance(found, Candidate) and found.is_folder:
                    folders_named.append(found)
        else:
            add(split, tables.open_table(path_or_table, () if options.boxes else options.select))
    check_for_masks_among_inputs(folders_named)
    for (split, input_format), candidates in waiting.items():
        for source in input_format.open(candidates):
            add(split, source)
    return opened


def _splits_in_paths(inputs: Sequence[NamedInput]) -> dict[str, str]:
    """Folders and globs such as data/train/images and data/val/images differ in their split, and are not merged."""
    paths = [path for split, path in inputs if not split and isinstance(path, str)]
    listings = [path for path in paths if "*" in path or not names.is_image(path)]
    if len(listings) < 2:
        return {}
    steps = {path: storage.absolute(path).split("/") for path in listings}
    shared = len(names.shared_steps([storage.absolute(path) for path in listings]))
    # A file's own name is for its format to interpret, so only folders count here.
    return {
        path: splits.named_in_folders("/".join([*own_steps[shared:], *([] if "*" in path else [""])]))
        for path, own_steps in steps.items()
        if "*" in path or storage.is_folder(storage.absolute(path))
    }


def _look_up(named: Candidate) -> Iterator[Source | Candidate]:
    """What a name on the command line stands for: a file, a folder, or the matches of a glob."""
    info = storage.stat(named.path)
    if info is None:
        named = replace(named, path=storage.input_path(named.path))
        info = storage.stat(named.path)
    if info and info.regular:
        yield named
    elif storage.is_folder(named.path):
        yield replace(named, is_folder=True)
    elif info:
        raise ShardwrightError(
            f"{printable(named.name)} is neither a regular file nor a folder. Save its content as a file."
        )
    elif book_and_sheet := workbooks.sheet_named_in(named.path):
        path, sheet = book_and_sheet
        yield replace(named, path=path, member=sheet)
    elif patterns.is_pattern(named.path):
        yield from _matches(named)
    else:
        raise ShardwrightError(f"{printable(named.name)} does not exist. Check the path.")


def _matches(glob: Candidate) -> Iterator[Source | Candidate]:
    root, pattern = patterns.split(glob.path)
    paths = []
    for name in patterns.matches(root, pattern):
        if names.is_image(name):
            # There may be millions, so workers list them again and the launcher keeps none.
            yield from image_files.open_glob(glob, root, pattern)
            return
        paths.append(storage.join(root, name))
    if not paths and (folders := patterns.expand(glob.path, of_folders=True)):
        yield from (replace(glob, name=storage.near(folder), path=folder, is_folder=True) for folder in folders)
    elif not paths:
        raise ShardwrightError(f"nothing matches {printable(glob.name)}. Check the pattern.")
    for path in paths:
        yield replace(glob, name=path, path=path, found_in=root)
