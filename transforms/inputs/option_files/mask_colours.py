"""The file of --mask-colors."""

import re
from collections import Counter
from typing import NamedTuple

from ....common.text import printable
from ..text_files import existing_path, open_text

_IGNORED_IDS = (255, 65535)
_HEX = re.compile(r"#([0-9a-fA-F]{6})\b")


class MaskColours(NamedTuple):
    ids: tuple[tuple[int, int], ...]  # (0xRRGGBB, id), in order of colour.
    names: tuple[str, ...]  # By id. It is empty unless the lines have names.


def read_mask_colours(written_path: str, encoding: str | None) -> MaskColours:
    """Each line has a colour, as R,G,B or #rrggbb. Its id is its place, or a fourth number."""
    file = open_text(existing_path(written_path, "mask_colors"), encoding)
    rows: dict[int, list[int]] = {}
    name_by_line: dict[int, str] = {}
    for number, line in enumerate(file.lines(), 1):
        spelt = _HEX.sub(lambda match: " {} {} {} ".format(*bytes.fromhex(match[1])), line).partition("#")[0]
        words = re.split(r"[\s,;:=()\[\]\"]+", spelt)
        values = [int(word) for word in words if re.fullmatch("[0-9]{1,9}", word)]
        name_by_line[number] = " ".join(word for word in words if word and not word.isdecimal())
        if len(values) in (3, 4):
            rows[number] = values
        elif values or (rows and spelt.strip()):
            raise file.error("write a colour as R,G,B or #rrggbb, with or without an id and a name.", number)
    if len({len(values) for values in rows.values()}) != 1:
        raise file.error("it needs one colour a line, with an id on every line or on none.")
    table = [values if len(values) == 4 else [index, *values] for index, values in enumerate(rows.values())]
    has_ids = len(next(iter(rows.values()))) == 4
    if has_ids and _likeness_to_ids([values[-1] for values in table]) > _likeness_to_ids([v[0] for v in table]):
        table = [[values[-1], *values[:-1]] for values in table]
    for number, (class_id, *colour) in zip(rows, table, strict=True):
        if max(colour) > 255 or class_id > 65535:
            raise file.error("R, G and B must be at most 255, and an id at most 65535. Correct the line.", number)
    pairs = {(int.from_bytes(bytes(colour), "big"), class_id) for class_id, *colour in table}
    colour_code, uses = Counter(code for code, _ in pairs).most_common(1)[0]
    if uses > 1:
        raise file.error(f"the colour #{colour_code:06x} has two ids. Keep one.")
    name_by_id: dict[int, str] = {}
    for number, (class_id, *_) in zip(rows, table, strict=True):
        if name_by_line[number] and class_id not in _IGNORED_IDS:
            name_by_id.setdefault(class_id, printable(name_by_line[number]))
    id_names = (name_by_id.get(class_id, str(class_id)) for class_id in range(max(name_by_id, default=-1) + 1))
    return MaskColours(tuple(sorted(pairs)), tuple(id_names))


def _likeness_to_ids(numbers: list[int]) -> tuple[int, int]:
    """The id stands first or last on a line. Ids are more often distinct than a colour's parts, and are smaller."""
    return len(set(numbers)), -sum(numbers)
