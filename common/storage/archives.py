"""Reading a zip or tar file as a folder. The path `photos.zip!/cat/1.jpg` names one of its members."""

import errno
import io
import os
import posixpath
import re
import struct
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, TYPE_CHECKING, NoReturn

import deflate

from .. import compression, limits
from .archive_index import Index, Member, index_tar, index_zip
from .listing import FolderEntry, Info
from .range_reader import RangeReader

if TYPE_CHECKING:
    from . import Store

EXTENSIONS = (".zip", ".tar", ".tgz", ".tar.gz")
MARK = "!"
_ROOT = re.compile(rf"({'|'.join(map(re.escape, EXTENSIONS))}){MARK}(?=/|$)", re.IGNORECASE)
_ZIP_HEADER = struct.Struct("<4s22xHH")  # Its signature, and the lengths of the name and the extras that follow.
_USUAL_ZIP_HEADER_BYTES = 512
_LARGEST_INFLATED_AT_ONCE = 8 << 20
_SECONDS_BETWEEN_CHECKS = 5.0  # Each check that an archive in a bucket is unchanged costs a request.
_MOST_INFLATED_MEMBERS = 64  # Of one archive. Each holds an open file, and room on the disk.


def split_path(path: str) -> tuple[str, str] | None:
    """The archive's own path and the member's name, or None for a path that is not inside an archive."""
    match = _ROOT.search(path) if MARK in path else None
    if match is None:
        return None
    return path[: match.end(1)], _member_name(path[match.end() :])


def _member_name(written: str) -> str:
    name = posixpath.normpath(written.lstrip("/"))
    return "" if name == "." else name


def inflated_copy(index: Index, packed_size: int, blocks: Iterable[bytes]) -> IO[bytes]:
    """A stream that is inflated once, into a temporary file that has no name and so cannot be left behind."""
    most = max(limits.FILE_BYTES, packed_size * limits.INFLATION)
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        for block in blocks:
            file.write(block)
            if file.tell() > most:
                raise index.error(
                    f"it inflates to more than the limit of {limits.INFLATION} times its size. Unpack it first."
                )
        file.seek(0)
    except BaseException as error:
        with suppress(OSError):
            file.close()
        if isinstance(error, compression.DamagedStream):
            raise index.damaged(error) from None
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise index.error(
                f"{tempfile.gettempdir()} has no room to inflate it. Set TMPDIR to a larger disk."
            ) from None
        raise
    return file


def open_tar(path: str, store: "Store") -> IO[bytes]:
    """The plain bytes of a tar file, gzipped or not."""
    file = store.open_read(path)
    if not file.peek(4).startswith(compression.GZIP_MAGIC):
        return file
    with file:
        packed_size = file.seek(0, io.SEEK_END)
        file.seek(0)
        blocks = iter(lambda: file.read(compression.BLOCK_BYTES), b"")
        return inflated_copy(Index(path), packed_size, compression.inflate(blocks, "gzip"))


def _read_copy(file: IO[bytes], offset: int, length: int) -> bytes:
    """Threads and forked workers share the file, so its position is left alone."""
    return os.pread(file.fileno(), length, offset)


class _Archive:
    def __init__(self, path: str, store_of: Callable[[str], "Store"], version: str) -> None:
        self.version, self.checked = version, time.monotonic()
        store = store_of(path)
        # The store is looked up for each read, because a forked worker needs a client of its own.
        self._read: Callable[[int, int], bytes] = lambda offset, length: store_of(path).read(path, offset, length)
        self._copies: dict[str, IO[bytes]] = {}  # Of large members, by name. That of the whole file is under "".
        if path.lower().endswith(".zip"):
            with store.open_read(path) as zip_file:
                self.index = index_zip(path, zip_file)
            return
        with ExitStack() as stack:
            file = stack.enter_context(open_tar(path, store))
            self.index = index_tar(path, file)
            if store.read(path, 0, 4).startswith(compression.GZIP_MAGIC):
                self._copies[""], self._read = file, partial(_read_copy, file)
                stack.pop_all()

    def __del__(self) -> None:
        for file in self._copies.values():
            file.close()

    def read(self, name: str, offset: int, length: int | None) -> bytes:
        member = self.index.members[name]
        length = max(min(member.size - offset, member.size if length is None else length), 0)
        if member.crc is None:
            return self._read(member.offset + offset, length)
        is_large = member.size > _LARGEST_INFLATED_AT_ONCE and length < member.size
        if not is_large:
            return self._whole_zip_member(name, member)[offset : offset + length]
        with _lock:
            if name not in self._copies:
                if len(self._copies) >= _MOST_INFLATED_MEMBERS:
                    self._copies.pop(next(iter(self._copies))).close()
                blocks = self._zip_member_blocks(name, member)
                self._copies[name] = inflated_copy(self.index, member.packed_size or member.size, blocks)
            return _read_copy(self._copies[name], offset, length)

    def _header_length(self, name: str, head: bytes) -> int:
        signature, name_length, extra_length = _ZIP_HEADER.unpack_from(head.ljust(_ZIP_HEADER.size))
        if signature != b"PK\x03\x04":
            raise self.index.damaged(f"{name} has no header")
        return int(_ZIP_HEADER.size + name_length + extra_length)

    def _whole_zip_member(self, name: str, member: Member) -> bytes:
        packed_size = member.size if member.packed_size is None else member.packed_size
        # One read nearly always fetches both the header and the content.
        data = self._read(member.offset, _USUAL_ZIP_HEADER_BYTES + packed_size)
        start = self._header_length(name, data)
        if start > _USUAL_ZIP_HEADER_BYTES:
            data = self._read(member.offset, start + packed_size)
        data = data[start : start + packed_size]
        if member.packed_size is not None:
            with suppress(deflate.DeflateError):
                data = bytes(deflate.deflate_decompress(data, member.size)) if member.size else b""
        if len(data) != member.size or deflate.crc32(data) != member.crc:
            raise self.index.damaged(f"{name} fails its CRC")
        return data

    def _zip_member_blocks(self, name: str, member: Member) -> Iterator[bytes]:
        start = member.offset + self._header_length(name, self._read(member.offset, _ZIP_HEADER.size))
        end, step = start + (member.packed_size or member.size), _LARGEST_INFLATED_AT_ONCE
        packed = (self._read(at, min(step, end - at)) for at in range(start, end, step))
        size, crc = 0, 0
        for block in compression.inflate(packed, "none" if member.packed_size is None else "deflate"):
            size, crc = size + len(block), zlib.crc32(block, crc)
            if size > member.size:
                break
            yield block
        if (size, crc) != (member.size, member.crc):
            raise self.index.damaged(f"{name} fails its CRC")


_lock = threading.RLock()


class ArchiveStore:
    """It only reads. Each process lists an archive once, and again whenever that has changed."""

    def __init__(self, store_of: Callable[[str], "Store"]) -> None:
        self._store_of = store_of
        self._open: dict[str, _Archive] = {}

    def open_paths(self) -> list[str]:
        return list(self._open)

    def close_all(self) -> None:
        self._open.clear()

    def _locate(self, path: str) -> tuple[_Archive, str]:
        archive_path, name = split_path(path) or ("", "")
        with _lock:
            archive = self._open.get(archive_path)
            if archive and "://" in archive_path and time.monotonic() < archive.checked + _SECONDS_BETWEEN_CHECKS:
                return archive, name
            info = self._store_of(archive_path).stat(archive_path)
            if info is None:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), archive_path)
            if archive is None or archive.version != info.version:
                archive = self._open[archive_path] = _Archive(archive_path, self._store_of, info.version)
            archive.checked = time.monotonic()
        return archive, name

    def stat(self, path: str) -> Info | None:
        try:
            archive, name = self._locate(path)
        except FileNotFoundError:
            return None
        if member := archive.index.members.get(name):
            return Info(member.size, f"{archive.version}.{member.offset}", member.is_regular)
        return Info(0, "", regular=False) if name in archive.index.folders else None

    def stat_all(self, paths: Sequence[str]) -> list[Info | None]:
        return [self.stat(path) for path in paths]

    def is_folder(self, path: str) -> bool:
        try:
            archive, name = self._locate(path)
        except FileNotFoundError:
            return False
        return name in archive.index.folders

    def entries(self, folder: str, file_endings: tuple[str, ...]) -> Iterator[FolderEntry]:
        archive, name = self._locate(folder)
        return iter(archive.index.folders.get(name, ()))

    def _size(self, path: str) -> int:
        info = self.stat(path)
        if info is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        if not info.regular:
            raise OSError(errno.EINVAL, "Not a regular file", path)
        return info.size

    def read(self, path: str, offset: int, length: int | None) -> bytes:
        self._size(path)
        archive, name = self._locate(path)
        return archive.read(name, offset, length)

    def open_read(self, path: str) -> io.BufferedReader:
        size = self._size(path)
        # A member that is inflated at once is also buffered at once.
        return io.BufferedReader(RangeReader(partial(self.read, path), size), min(size + 1, _LARGEST_INFLATED_AT_ONCE))

    def create(self, path: str, staging: str | None, durable: bool) -> NoReturn:
        raise OSError(errno.EROFS, "An archive is only read", path)

    def write(self, path: str, blocks: object, staging: str | None) -> None:
        self.create(path, None, False)

    def create_new(self, path: str, data: bytes, staging: str) -> NoReturn:
        self.create(path, None, False)

    def copy_all(self, pairs: Sequence[tuple[str, str]], staging: str) -> None:
        self.create(pairs[0][1], None, False)

    def delete_all(self, paths: Sequence[str]) -> None:
        self.create(paths[0], None, False)

    def delete_folder(self, folder: str) -> None:
        self.create(folder, None, False)
