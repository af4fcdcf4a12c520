"""Telling what each INPUT is, and opening it as one or more sources."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...common import storage
from ...common.errors import ShardwrightError
from ...common.storage import patterns
from ...common.text import printable
from ..core import names
from ..core.options import Options
from ..core.source import Source
from . import image_files, tables
from .candidate import Candidate, InputFormat
from .formats import FORMATS


class NamedInput(NamedTuple):
    stated_split: str  # It is empty where the user gave none.
    path_or_table: object


class OpenedSource(NamedTuple):
    stated_split: str
    source: Source


def open_inputs(inputs: Sequence[NamedInput], output: str, options: Options) -> list[OpenedSource]:
    opened: list[OpenedSource] = []
    waiting: dict[tuple[str, InputFormat], list[Candidate]] = {}

    def add(split: str, item: Source | Candidate) -> None:
        if not isinstance(item, Candidate):
            opened.append(OpenedSource(split, item))
            return
        input_format = next(each for each in FORMATS if each.recognises(item))
        if input_format.opens_together:
            waiting.setdefault((split, input_format), []).append(item)
        else:
            for inner in input_format.open([item]):
                add(split, inner)

    for split, path_or_table in inputs:
        if isinstance(path_or_table, str):
            for found in _look_up(
                Candidate(path_or_table, storage.absolute(path_or_table), False, options, output, split)
            ):
                add(split, found)
        else:
            add(split, tables.open_table(path_or_table, options.select))
    for (split, input_format), candidates in waiting.items():
        for source in input_format.open(candidates):
            add(split, source)
    return opened


def _look_up(named: Candidate) -> Iterator[Source | Candidate]:
    """What a name on the command line stands for: a file, a folder, or the matches of a glob."""
    info = storage.stat(named.path)
    if info and info.regular:
        yield named
    elif storage.is_folder(named.path):
        yield replace(named, is_folder=True)
    elif info:
        raise ShardwrightError(
            f"{printable(named.name)} is neither a regular file nor a folder. Save its content as a file."
        )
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
    if not paths:
        raise ShardwrightError(f"nothing matches {printable(glob.name)}. Check the pattern.")
    for path in paths:
        yield replace(glob, name=path, path=path, found_in=root)
