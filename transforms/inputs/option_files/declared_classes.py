"""The classes that another tool's file declares, for --labels: a label_map.pbtxt, a YOLO description or a COCO file."""

import re
from collections.abc import Collection
from itertools import islice

from google.protobuf import text_encoding

from ....common import limits
from ...core import parsing
from ..detection import yolo
from ..detection.coco_json import entries, is_coco
from ..text_files import TextFile

_TOKEN = re.compile(r"""\#.*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{}]|[\w.-]+""")


def declared_classes(
    file: TextFile, labels_seen: Collection[str], first_number: int
) -> tuple[tuple[str, ...], int] | None:
    """The names in order of id, and the number that means the first. It is None for any other kind of file."""
    if file.path.lower().endswith(yolo.EXTENSIONS) and (description := yolo.read_description(file)):
        return description.reader.classes, first_number
    if re.match(r"item:?\{", file.start()) or file.path.lower().endswith(".pbtxt"):
        items = _label_map_items(file)
    elif is_coco(file):
        items = list(entries(file, "categories"))
    else:
        return None
    if not items or not all(parsing.is_number(str(item.get("id"))) and item.get("name") for item in items):
        raise file.error("it does not give each class an id and a name. Write one name a line instead.")
    name_by_id = dict(sorted((int(item["id"]), str(item["name"]).strip()) for item in items))
    ids = list(name_by_id)
    numbers_seen = [label for label in labels_seen if parsing.is_number(label) and label not in name_by_id.values()]
    if len(ids) < len(items) or (numbers_seen and ids != list(range(ids[0], ids[0] + len(ids)))):
        raise file.error(
            "its ids repeat or have gaps, so labels cannot be their numbers. Write one name a line instead."
        )
    return tuple(name_by_id.values()), ids[0]


def _label_map_items(file: TextFile) -> list[dict[str, str]]:
    """The Object Detection API shows `display_name` where there is one, and `name` is then a code."""
    items: list[dict[str, str]] = []
    depth, previous = 0, ""
    for token in _TOKEN.findall("".join(islice(file.lines(), 10 * limits.CLASSES))):
        if token in ("{", "}"):
            depth += 1 if token == "{" else -1
            if token == "{" and depth == 1:
                items.append({})
        elif depth == 1 and previous in ("id", "name", "display_name") and not token.startswith("#"):
            items[-1][previous] = _unquoted(token)
        previous = token
    return [{**item, "name": item.get("display_name") or item.get("name", "")} for item in items]


def _unquoted(token: str) -> str:
    return str(text_encoding.CUnescape(token[1:-1]).decode(errors="replace")) if token[0] in "'\"" else token
