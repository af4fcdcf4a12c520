"""The evidence by which --split keeps records together. The catalogue has it as `KIND:HASH`, so this is format."""

from enum import StrEnum
from functools import lru_cache
from hashlib import blake2b, scrypt

_ROBOFLOW_MARK = ".rf."  # Roboflow's augmented copies of one photo have the same name up to this.


class LinkKind(StrEnum):
    FILE = "file"  # An earlier dataset made it from a file with this content.
    SCENE = "scene"  # They are tiles of one file.
    ROW = "row"  # A function made them of one row.
    LOOK = "look"  # The catalogue has looks in a column of their own.
    ROBOFLOW = "roboflow"
    PATIENT = "patient"
    COLUMN = "column"  # That of --keep-together.
    PERSON = "person"  # A column is named like a patient's, and nobody has said whether it is one.


def link(kind: LinkKind, value: str) -> str:
    if value.isdecimal():
        value = value.lstrip("0")  # A column of numbers stores 007 as 7.
    return f"{kind}:{blake2b(value.encode(errors='surrogatepass'), digest_size=8).hexdigest()}"


def file_link(content: str) -> str:
    """It has the start of the hash itself, so that it can be compared with the content of any other record."""
    return f"{LinkKind.FILE}:{content[:16]}"


@lru_cache(maxsize=4096)
def patient_link(patient_id: str) -> str:
    """Such ids are short, so a quick hash would give them away to anyone who tries them all."""
    slow_hash = scrypt(patient_id.encode(errors="replace"), salt=b"shardwright", n=1024, r=8, p=1, dklen=8)
    return f"{LinkKind.PATIENT}:{slow_hash.hex()}"


def links_in_name(name: str) -> list[str]:
    if _ROBOFLOW_MARK not in name:
        return []
    photo, mark, _ = name.rpartition("/")[2].partition(_ROBOFLOW_MARK)
    return [link(LinkKind.ROBOFLOW, photo)] if mark else []
