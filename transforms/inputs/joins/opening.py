"""Telling what each --join is, and opening it."""

import os
import re
from collections.abc import Collection, Set
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ...common import storage
from ...common.errors import ShardwrightError, UsageError
from ...common.storage import patterns
from ...common.text import printable, tidy
from ...records import splits
from ..core import names, parsing
from ..core.options import Options
from ..core.source import Join
from . import arrays, workbooks
from .file_join import FileJoin
from .listing import holds
from .position_join import PositionJoin
from .table_join import is_keyed_list, open_table_join
from .text_files import TextFile, open_text

_LINES_SAMPLED = 1000
_PARQUET_AND_WORKBOOKS = (".parquet", *workbooks.EXTENSIONS)


class JoinRequest(NamedTuple):
    split: str  # It is empty for all splits.
    name: str  # It is empty for all of a table's columns.
    path: str

    def __str__(self) -> str:
        return "=".join(filter(None, self))


def parse_join(written: str, input_splits: Collection[str]) -> JoinRequest:
    """Reads `[SPLIT=][NAME=]PATH`. A path that exists is literal, because a folder may well be called date=2024."""
    prefixes: list[str] = []
    while not os.path.exists(written) and (match := re.fullmatch(r"([^=/]+)=(.+)", written, re.DOTALL)):
        if len(prefixes) == 2 or (prefixes and not splits.find(prefixes[0], input_splits)):
            break
        prefixes.append(tidy(match[1]))
        written = match[2]
    split = splits.find(prefixes[0], input_splits) if prefixes else None
    if split and (len(prefixes) == 2 or not storage.is_folder(storage.input_path(written))):
        return JoinRequest(split, "".join(prefixes[1:]), written)
    return JoinRequest("", "".join(prefixes), written)


def open_join(request: JoinRequest, image_stems: Set[str], output: str, options: Options) -> Join:
    """`image_stems` has the stems of the input's images, or of the first of them."""
    return replace(_open(request.name, request.path, image_stems, output, options), split=request.split)


def _open(name: str, written_path: str, image_stems: Set[str], output: str, options: Options) -> Join:
    path = storage.input_path(written_path)
    is_folder = storage.is_folder(path)
    is_array = path.lower().endswith(arrays.EXTENSIONS)
    if not name and (is_folder or is_array or patterns.is_pattern(path)):
        raise UsageError(
            f"--join {printable(written_path)} needs a column's name first, as in NAME={printable(written_path)}."
        )
    if is_folder or patterns.is_pattern(path):
        root, pattern = (path, "") if is_folder else patterns.split(path)
        if is_folder:
            of_texts = names.like(names.TEXT, name) or not holds(path, "", output, names.is_data_file)
        else:
            of_texts = names.is_text_file(path)
        return FileJoin(
            fields=(name,),
            path_fields=() if of_texts else (name,),
            root=root,
            pattern=pattern,
            output=output,
            encoding=options.text_encoding,
            of_texts=of_texts,
        )
    if workbooks.sheet_named_in(path) or path.lower().endswith(_PARQUET_AND_WORKBOOKS):
        return open_table_join(name, written_path, None, image_stems, output, options)
    if storage.stat(path) is None:
        raise ShardwrightError(f"--join: {printable(written_path)} does not exist. Check the path.")
    if is_array:
        return _array_join(name, written_path)
    text = open_text(path, options.text_encoding)
    is_json_table = path.lower().endswith((".json", ".jsonl")) and "{" in text.start()
    if not name or is_json_table or is_keyed_list(text, image_stems):
        return open_table_join(name, written_path, None if is_json_table else text, image_stems, output, options)
    if name not in options.column:
        _check_is_not_numbered(name, text)
    return PositionJoin(fields=(name,), notes=text.notes, file=text)


def _check_is_not_numbered(name: str, file: TextFile) -> None:
    lines = [re.split(r"[\s,;]+", line.strip()) for line in islice(file.list_lines(), _LINES_SAMPLED)]
    if all(len(words) == 2 for words in lines) and parsing.count_rows([words[0] for words in lines]):
        raise file.error(
            "each line starts with its own number, which is no image's name. Put the images' names in place of those "
            f"numbers or, if both numbers on a line are data, add --column {printable(name)}=array."
        )


def _array_join(name: str, written_path: str) -> Join:
    found = arrays.find_arrays(storage.input_path(written_path))
    for array in found:
        if array.shape and (len(found) == 1 or tidy(array.stem) == name):
            kind = array.kind(name)
            return PositionJoin(fields=(name,), kinds={name: kind} if kind else {}, file=array)
    raise UsageError(
        f"--join {printable(name)}: {printable(written_path)} needs one array of rows, or one of that name."
    )
