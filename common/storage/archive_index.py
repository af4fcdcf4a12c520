"""Where each member of a zip or tar file lies. Names stay keys of a dict, and never become paths on a disk."""

import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

from .. import limits
from ..errors import ShardwrightError
from ..text import looks_western, printable, quoted
from .listing import FolderEntry

_STORED, _DEFLATED = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
_ENCRYPTED, _NAMED_IN_UTF8 = 1, 1 << 11  # Bits of a zip member's flags.


class Member(NamedTuple):
    offset: int  # In a zip file, that of its header. In a tar file, that of its content.
    size: int
    is_regular: bool
    packed_size: int | None = None  # It is set for a member that is deflated.
    crc: int | None = None  # It is set in a zip file.


class Index:
    def __init__(self, path: str) -> None:
        self.path = path
        self.members: dict[str, Member] = {}
        self.folders: dict[str, list[FolderEntry]] = {"": []}

    def error(self, problem: str) -> ShardwrightError:
        return ShardwrightError(f"{printable(self.path)}: {problem}")

    def damaged(self, cause: object) -> ShardwrightError:
        return self.error(f"the archive is truncated or damaged ({printable(str(cause))}). Copy or download it again.")

    def add(self, written_name: str, member: Member | None) -> None:
        """A folder has no member."""
        steps = [step for step in written_name.replace("\\", "/").split("/") if step not in ("", ".")]
        name = "/".join(steps)
        if ".." in steps or len(steps) > limits.FOLDER_DEPTH:
            raise self.error(
                f"the member {quoted(written_name)} lies outside the archive, or too deep in it. Pack it without that."
            )
        if member and (name in self.members or name in self.folders):
            raise self.error(f"it holds {quoted(name)} twice, so either could be meant. Pack it again.")
        if len(self.members) >= limits.ARCHIVE_MEMBERS:
            raise self.error(f"it has more than the limit of {limits.ARCHIVE_MEMBERS:,} members. Pack several.")
        if member:
            self.members[name] = member
            self._folder(name.rpartition("/")[0]).append(FolderEntry(steps[-1], False))
        else:
            self._folder(name)

    def _folder(self, name: str) -> list[FolderEntry]:
        if name not in self.folders:
            if name in self.members:
                raise self.error(f"{quoted(name)} is both a folder and a file or link. Pack it again.")
            parent, _, own_name = name.rpartition("/")
            self._folder(parent).append(FolderEntry(own_name, True))
            self.folders[name] = []
        return self.folders[name]


def index_zip(path: str, file: IO[bytes]) -> Index:
    index = Index(path)
    try:
        infos = zipfile.ZipFile(file).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError) as error:
        raise index.damaged(error) from None
    for info in infos:
        name = _zip_name(index, info)
        if info.flag_bits & _ENCRYPTED or info.compress_type not in (_STORED, _DEFLATED):
            raise index.error(f"{quoted(name)} is encrypted, or not compressed with Deflate. Unpack it first.")
        if name.endswith(("/", "\\")):
            index.add(name, None)
            continue
        is_link = stat.S_ISLNK(info.external_attr >> 16)
        packed_size = info.compress_size if info.compress_type == _DEFLATED else None
        index.add(name, Member(max(info.header_offset, 0), info.file_size, not is_link, packed_size, info.CRC))
    return index


def _zip_name(index: Index, info: zipfile.ZipInfo) -> str:
    if info.flag_bits & _NAMED_IN_UTF8:
        return info.filename
    written = info.orig_filename.encode("cp437")
    # Windows tools add the name in UTF-8 as an extra field, which counts only while it has the CRC of the written name.
    field = re.search(rb"up(..)\x01" + re.escape(zlib.crc32(written).to_bytes(4, "little")), info.extra, re.DOTALL)
    if field:
        written = info.extra[field.end() : field.end(1) + int.from_bytes(field[1], "little")]
    try:
        return written.decode()  # macOS and Linux write UTF-8 names without the flag that says so.
    except UnicodeDecodeError:
        if looks_western(info.filename):
            return info.filename  # It is in code page 437, as the format says of a name without that flag.
        raise index.error(
            f"the name {quoted(written)} is not UTF-8, and the file does not say which code page it is in. "
            "Unpack it on the system that packed it, or with `unzip -O CODE_PAGE`."
        ) from None


def index_tar(path: str, file: IO[bytes]) -> Index:
    index = Index(path)
    for info in tar_members(index, file):
        is_regular = info.isreg() and not info.issparse()
        index.add(info.name, None if info.isdir() else Member(info.offset_data, info.size, is_regular))
    return index


def tar_members(index: Index, file: IO[bytes]) -> Iterator[tarfile.TarInfo]:
    """Python's own loop ends without a word at a damaged header, and at a file that was cut between two members."""
    end = 0
    try:
        with tarfile.open(fileobj=file, mode="r:") as archive:
            while info := archive.next():
                if info.size < 0 or info.offset_data < end:
                    raise index.damaged("a member has a negative size")
                end = info.offset_data + -(-info.size // tarfile.BLOCKSIZE) * tarfile.BLOCKSIZE * info.isreg()
                yield info
        file.seek(end)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise index.damaged("it does not end as a tar file does")
        if any(block.strip(b"\0") for block in iter(lambda: file.read(1 << 20), b"")):
            raise index.error("more follows the end of its first tar file, as after `cat`. Name each of the tar files.")
        if not _is_padding(file.tell() - end, file.tell()):
            raise index.damaged(f"its last {file.tell() - end:,} bytes are zeros, where members may have been")
    except (tarfile.TarError, ValueError, OverflowError, RecursionError) as error:
        raise index.damaged(error) from None


def _is_padding(zeros: int, size: int) -> bool:
    """A tar file ends in two empty blocks, and is then filled up to a whole record, whose size its writer chooses."""
    record_sizes = (tarfile.RECORDSIZE, 126 * tarfile.BLOCKSIZE, *(1 << bits for bits in range(9, 25)))
    filling = zeros - 2 * tarfile.BLOCKSIZE
    return filling < tarfile.RECORDSIZE or any(size % record == 0 and filling < record for record in record_sizes)
