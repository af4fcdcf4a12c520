"""The table of --class-map."""

import json

from ....common.errors import UsageError
from ...core import names
from ...core.options import Options
from ..tables.csv_rows import read_rows
from ..tables.sniff import first_lines, sniff_dialect
from ..text_files import existing_path, open_text

_HEADERS = (["old", "new"], ["from", "to"])
_FORM = "Write one old name and one new name a line, as in `puppy,dog`. To drop a class, write `puppy,`."


def read_renames(options: Options) -> dict[str, str]:
    """The new name of each class that is named. It is empty for one that is dropped."""
    if not options.class_map:
        return {}
    if not options.class_map_file:
        return {names.composed(old): names.composed(new) for old, new in json.loads(options.class_map).items()}
    file = open_text(existing_path(options.class_map, "class_map"), options.text_encoding)
    dialect, _ = sniff_dialect(first_lines(file.lines()))
    renames: dict[str, str] = {}
    columns: list[int] = []
    for row in read_rows(file.lines(), dialect):
        cells = [names.composed(cell.strip()) for cell in row.cells]
        if cells[0].startswith(("sep=", "#")):
            continue
        if not renames and not columns and (columns := _named_columns(cells)):
            continue
        if columns:
            cells = [cells[column] for column in columns if column < len(cells)]
        if row.problem:
            raise file.error(f"{row.problem}. {_FORM}", row.line)
        if len(cells) < 2 or not cells[0] or any(cells[2:]):
            raise file.error(f"the line does not hold two names. {_FORM}", row.line)
        old, new = cells[0], "" if cells[1] == "None" else cells[1]
        if renames.setdefault(old, new) != new:
            raise file.error(f"{old!r} has another new name on an earlier line. Keep one.", row.line)
    if not renames:
        raise UsageError.of("class-map-empty", "{--class-map:{path}} names no class.", _FORM, path=options.class_map)
    return renames


def _named_columns(cells: list[str]) -> list[int]:
    """Where the old and the new names are, if this line is a header. Other columns may then hold remarks."""
    words = [cell.lower() for cell in cells]
    for old, new in _HEADERS:
        if old in words and new in words:
            return [words.index(old), words.index(new)]
    return []
