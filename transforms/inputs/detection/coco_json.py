"""Streaming the three lists of a COCO file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import ijson

from ..text_files import TextFile

_TELLING_PATHS = {"images.item.file_name", "images.item.coco_url", "annotations.item.image_id", "licenses.item.id"}
_CHARACTERS_EXAMINED = 200_000
_DEEPLY_NESTED = "[" * 200
# Python's json module writes these, and no parser of strict JSON reads them.
_NOT_A_NUMBER = re.compile(r"(?<=[:\[,\s])-?(NaN|Infinity)(?=\s*[,\]}])")


def is_coco(file: TextFile) -> bool:
    """One object whose lists have COCO's keys. A JSON Lines file has further objects after its first."""
    if not file.start().startswith("{"):
        return False
    head = next(file.blocks(_CHARACTERS_EXAMINED))
    if _DEEPLY_NESTED in head:
        return False
    events = ijson.sendable_list()
    try:
        ijson.parse_coro(events).send(_as_strict_json(head))
    except (ijson.JSONError, ValueError):
        if ("", "end_map", None) in events:
            return False
    paths = {path for path, _, _ in events}
    is_whole = ("", "end_map", None) in events
    if is_whole:
        return {"images", "categories"} <= paths or {"images.item.id", "annotations"} <= paths
    return bool(paths & _TELLING_PATHS) or {"categories.item.id", "categories.item.name"} <= paths


def _as_strict_json(text: str) -> bytes:
    if "NaN" in text or "Infinity" in text:
        text = _NOT_A_NUMBER.sub("null", text)
    return text.encode(errors="surrogateescape")


def entries(file: TextFile, list_name: str) -> Iterator[dict[str, Any]]:
    """The entries of `images`, `annotations` or `categories`. Each call goes through the whole file."""
    found = ijson.sendable_list()
    parser = ijson.items_coro(found, f"{list_name}.item", use_float=True)
    held = ""
    try:
        for block in file.blocks():
            if _DEEPLY_NESTED in block:
                raise file.error("it is nested far more deeply than COCO's format is.")
            # The text is cut before a comma, so that a NaN is seen whole.
            text, comma, rest = (held + block).rpartition(",")
            text, held = (text + comma, comma + rest) if comma else (rest, "")
            if data := _as_strict_json(text).removesuffix(comma.encode()):
                parser.send(data)
            yield from _checked(file, list_name, found)
        if held:
            parser.send(_as_strict_json(held))
        parser.close()
    except (ijson.JSONError, ValueError) as error:
        cause = str(error).strip("b'\"").splitlines()[0].partition("\\n")[0]
        raise file.error(f"the JSON is cut short or damaged ({cause}). Copy or export it again.") from None
    finally:
        with suppress(ijson.JSONError, ValueError):
            parser.close()
    yield from _checked(file, list_name, found)


def _checked(file: TextFile, list_name: str, found: list[Any]) -> list[dict[str, Any]]:
    taken = list(found)
    found.clear()
    if not all(isinstance(entry, dict) for entry in taken):
        raise file.error(f"its {list_name} are not all JSON objects, as COCO's are.")
    return taken
