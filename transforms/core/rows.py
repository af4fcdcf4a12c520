"""The one row that goes from reading to encoding, and how values are packed between stages."""

import hashlib
import json
import zlib
from functools import cache
from typing import Any, Self, TypeVar

import deflate
import msgspec
import xxhash

from ...common.errors import BadRow, DroppedRow, MissingFile
from ...common.messages import Message
from ...records.catalogue import Entry
from .cells import Cell, FileRef, ObjectsCell
from .copies import Copy
from .objects import Objects

T = TypeVar("T")
_MESSAGEPACK, _JSON = b"M", b"J"  # The first byte of what is serialised.
_encode = msgspec.msgpack.Encoder().encode


LEAK = "leak"  # The code of the reason for a row that is left out because it would leak.


class Problem(msgspec.Struct, array_like=True, frozen=True):
    """Why a row is bad."""

    reason: Message  # It has a remedy where the cause lies in the command.
    file: str = ""  # The file at fault.
    missing: bool = False  # The file is absent, which --skip-missing forgives.
    dropped: bool = False  # The row was left out on purpose, by the user's own function or as a duplicate.
    duplicate: bool = False

    @classmethod
    def of(cls, error: BadRow, file: str = "", column: str = "") -> Self:
        reason = error.message.after(column) if column else error.message
        return cls(reason, error.file or file, isinstance(error, MissingFile), isinstance(error, DroppedRow))


class OldRecord(msgspec.Struct, array_like=True, gc=False):
    """A record of the dataset that is being updated."""

    copy: Copy  # Its path is empty if the record left in an earlier update.
    split: str
    number: int  # Its place in the dataset, or else in removed.csv.
    name_hash: int = 0  # As in a `Key`.
    is_named: bool = False  # A good row of the input takes its place.

    @property
    def entry(self) -> Entry:
        return self.copy.entry

    @property
    def is_gone(self) -> bool:
        return not self.copy.path


class RowContent(msgspec.Struct, array_like=True):
    """What --update and --duplicates drop find out about a row before it is encoded."""

    contents: list[str]  # A hash of each of its files.
    identity: str  # Rows and old records that have the same image have the same identity.
    old_split: str = ""  # Where its image was before.
    old: OldRecord | None = None  # A record with the same image.
    is_old: bool = False  # False if `old` belongs to another row that has the same image.
    look: str = ""  # With --similar, a hash of how the image looks.


class Tiling(msgspec.Struct, array_like=True):
    """What the row of a tile knows of its scene."""

    number: int  # The tile's place among the others.
    has_objects: bool  # The scene has some, in whichever tile.
    repeated: int = 0  # How many of the tile's objects an earlier tile holds too.


class Earlier(msgspec.Struct, array_like=True):
    """What a row takes over from the record that it was, where the input is a dataset of ours."""

    links: list[str]
    look: str
    source: str = ""
    pixel_map: str = ""  # From the original image to this row's, as the catalogue writes it.


class Row(msgspec.Struct, array_like=True, gc=False):
    input: int  # The number of the input that it came from.
    position: int | None  # A text file's line, or else a row number from 1. A folder's rows have none.
    cells: list[Cell]  # One for each column. Checking replaces what was read with what the column makes of it.
    problem: Problem | None = None
    repeat: int = 0  # How many rows before it have the same first cell.
    split: str = ""
    group: str = ""  # Its cell in the column of --keep-together, or in the job's `person_column`.
    key: str = ""  # What the row is known by, wherever its folder moves. Checking sets it.
    divided: bool = False  # --split chooses its split.
    origin: str = ""  # For a row of a PCollection, the input that `ReadInputs` read it from.
    extra: dict[str, object] | None = None  # The cells that are not stored: those for --map-image, or a copy's entry.
    items: int = 0  # How many items, such as boxes, its cells held when it was read.
    match: RowContent | None = None
    is_extra: bool = False  # --map or --tile made several rows of one, and this is not the first.
    tiling: Tiling | None = None
    earlier: Earlier | None = None

    @property
    def objects(self) -> Objects | None:
        return next((cell.objects for cell in self.cells if isinstance(cell, ObjectsCell)), None)

    @property
    def files(self) -> list[FileRef]:
        return [cell for cell in self.cells if type(cell) is FileRef]  # `isinstance` is slow with Structs.

    @property
    def first_file(self) -> FileRef | None:
        for cell in self.cells:
            if type(cell) is FileRef:
                return cell
        return None


def without_spill_location(cell: Cell) -> Cell:
    """Where embedded bytes lie in the work folder depends on the runner, and makes no difference to a record."""
    if isinstance(cell, FileRef) and cell.spilled:
        return FileRef(cell.name, "", version=cell.version, tile=cell.tile)
    return cell


@cache
def _decoder(value_type: Any) -> Any:
    return msgspec.msgpack.Decoder(value_type)


def serialise(value: object) -> bytes:
    try:
        return _MESSAGEPACK + _encode(value)
    except (UnicodeEncodeError, OverflowError):
        # A bad row may hold text that is not valid UTF-8, or a huge integer. Only the slower JSON keeps those.
        return _JSON + json.dumps(msgspec.to_builtins(value, str_keys=True)).encode()


def pack(value: object, level: int = 1) -> bytes:
    """Pickle is not used, because it would let whoever can write to a bucket run code in a build."""
    return bytes(deflate.zlib_compress(serialise(value), level))


def unpack(data: bytes, value_type: type[T]) -> T:
    return deserialise(zlib.decompress(data), value_type)


def deserialise(serialised: bytes, value_type: type[T]) -> T:
    if serialised.startswith(_JSON):
        return msgspec.convert(json.loads(serialised[1:]), value_type, str_keys=True)
    return _decoder(value_type).decode(memoryview(serialised)[1:])  # type: ignore[arg-type, no-any-return]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def content_hash(data: bytes) -> str:
    """It is far quicker than SHA-256, and has enough bits that no two images will share it by chance."""
    return xxhash.xxh3_128_hexdigest(data)


def digest_of(value: object) -> str:
    return digest(serialise(value))
