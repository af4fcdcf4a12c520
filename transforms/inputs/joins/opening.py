"""Telling what each --join is, and opening it."""

import re
from dataclasses import replace
from itertools import islice

from ....common import storage
from ....common.errors import ShardwrightError, UsageError
from ....common.messages import Message
from ....common.storage import patterns
from ....common.text import tidy
from ...core import names, parsing
from ...core.join_requests import JoinRequest
from ...core.options import Options
from ...core.source import Join
from ..listing import holds
from ..packed import arrays
from ..tables import workbooks
from ..text_files import TextFile, open_text
from .by_file import FileJoin
from .by_position import PositionJoin
from .by_table import KnownNames, is_keyed_list, open_table_join

_LINES_SAMPLED = 1000
_PARQUET_AND_WORKBOOKS = (".parquet", *workbooks.EXTENSIONS)


def open_join(request: JoinRequest, known: KnownNames, output: str, options: Options) -> Join:
    join = _open(request.name, request.path, known, output, options)
    path = storage.input_path(request.path)
    return replace(join, split=request.split, opened=((workbooks.sheet_named_in(path) or (path,))[0],))


def _open(name: str, written_path: str, known: KnownNames, output: str, options: Options) -> Join:
    path = storage.input_path(written_path)
    is_folder = storage.is_folder(path)
    is_array = path.lower().endswith(arrays.EXTENSIONS)
    if not name and (is_folder or is_array or patterns.is_pattern(path)):
        raise UsageError.of(
            "join-needs-name",
            "{--join:{written_path}} needs a column's name first, as in NAME={written_path}.",
            written_path=written_path,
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
        return open_table_join(name, written_path, None, known, output, options)
    if storage.stat(path) is None:
        raise ShardwrightError.of(
            "join-missing", "{--join}: {written_path} does not exist.", "Check the path.", written_path=written_path
        )
    if is_array:
        return _array_join(name, written_path)
    text = open_text(path, options.text_encoding)
    is_json_table = path.lower().endswith((".json", ".jsonl")) and "{" in text.start()
    if not name or is_json_table or is_keyed_list(text, known):
        return open_table_join(name, written_path, None if is_json_table else text, known, output, options)
    if name not in options.column:
        _check_is_not_numbered(name, text)
    return PositionJoin(fields=(name,), notes=text.notes, file=text)


def _check_is_not_numbered(name: str, file: TextFile) -> None:
    lines = [re.split(r"[\s,;]+", line.strip()) for line in islice(file.list_lines(), _LINES_SAMPLED)]
    if all(len(words) == 2 for words in lines) and parsing.count_rows([words[0] for words in lines]):
        raise file.error(
            Message.error(
                "join-lines-numbered",
                "each line starts with its own number, which is no image's name.",
                "Put the images' names in place of those numbers or, if both numbers on a line are data, add "
                "{--column:{name}=array}.",
                name=name,
            )
        )


def _array_join(name: str, written_path: str) -> Join:
    found = arrays.find_arrays(storage.input_path(written_path))
    for array in found:
        if array.shape and (len(found) == 1 or tidy(array.stem) == name):
            kind = array.kind(name)
            return PositionJoin(fields=(name,), kinds={name: kind} if kind else {}, file=array)
    raise UsageError.of(
        "join-needs-one-array",
        "{--join}: {written_path} has no array called {name!r}, and does not hold just one array.",
        "Give the column the name of one of its arrays.",
        name=name,
        written_path=written_path,
    )
