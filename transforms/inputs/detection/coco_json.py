"""Streaming the three lists of a COCO file."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ....common import storage
from ..json_stream import JsonStream
from ..text_files import TextFile, UnreadableFile

_TELLING_KEYS = {"images.file_name", "images.coco_url", "annotations.image_id", "licenses.id"}
_BLOCKS_EXAMINED = 3


def is_coco(file: TextFile) -> bool:
    """One object whose lists have COCO's keys. A JSON Lines file has further objects after its first."""
    if not file.start().startswith("{"):
        return False
    stream = JsonStream(file, _BLOCKS_EXAMINED)
    found: set[str] = set()
    try:
        for name in stream.members():
            found.add(name)
            for entry in _values(stream):
                if isinstance(entry, dict):
                    found.update(f"{name}.{key}" for key in entry)
    except UnreadableFile:  # The file goes on beyond what was examined.
        return bool(found & _TELLING_KEYS) or {"categories.id", "categories.name"} <= found
    return not stream.peek() and ({"images", "categories"} <= found or {"images.id", "annotations"} <= found)


def entries(file: TextFile, list_name: str) -> Iterator[dict[str, Any]]:
    """The entries of `images`, `annotations` or `categories`. Each call reads the file from its start."""
    stream, ends = JsonStream(file), _ends_of_lists(file.path, storage.stat(file.path))
    for name in stream.members():
        start = stream.position()
        if name == list_name:
            for entry in _values(stream):
                if not isinstance(entry, dict):
                    raise file.error(f"its {list_name} are not all JSON objects, as COCO's are. Export it again.")
                yield entry
        elif start in ends:
            stream.skip_to(ends[start])
        else:
            stream.skip()
        ends[start] = stream.position()
    if stream.peek():
        raise stream.damaged()


@lru_cache(maxsize=16)
def _ends_of_lists(path: str, version: storage.Info | None) -> dict[int, int]:
    """By where each starts, as far as this process has read the file. So no list is parsed twice only to pass it."""
    return {}


def _values(stream: JsonStream) -> Iterator[object]:
    """Some tools write a list as an object of its entries by id, or a list of one as just that entry."""
    if stream.peek() == "[":
        yield from (stream.value() for _ in stream.items())
    elif stream.peek() == "{":
        lone_entry: dict[str, object] = {}
        for key in stream.members():
            value = stream.value()
            if lone_entry or not isinstance(value, dict):
                lone_entry[key] = value
            else:
                yield {"id": key, **value}
        if all(key.isdecimal() for key in lone_entry):
            yield from (
                {"id": int(key), "name": name} if isinstance(name, str) else name for key, name in lone_entry.items()
            )
        else:
            yield lone_entry
    elif (value := stream.value()) is not None:
        yield value


def id_of(value: object) -> str:
    """1, 1.0 and "1" are one id."""
    return "" if value is None else str(value).removesuffix(".0")


def file_name(image: dict[str, Any]) -> object:
    # LVIS gives only an address, which ends in the folder and the name.
    return image.get("file_name") or "/".join(str(image.get("coco_url", "")).split("/")[-2:])
