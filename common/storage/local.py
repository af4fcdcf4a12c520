"""Storage on this machine's file system."""

import errno
import io
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from .listing import FolderEntry, Info

_NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)
_NO_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EXDEV, errno.EMLINK)
_BYTES_FLUSHED_AT_ONCE = 8_000_000
# Windows lacks the one flag, and would change line endings without the other.
_FOR_READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


def _sync_folder(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some file systems cannot sync a folder
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _temporary_name(folder: str) -> str:
    return os.path.join(folder, f".{os.urandom(8).hex()}.tmp")


def _link(path: str, link: str) -> bool:
    """Returns False if the file system makes no hard links."""
    try:
        os.link(path, link)
    except OSError as error:
        if error.errno not in _NO_LINKS:
            raise
        return False
    return True


def _open_regular(path: str) -> tuple[int, int]:
    """A descriptor and a size. Opening a pipe in the usual way would wait for ever."""
    descriptor = os.open(path, _FOR_READING)
    found = os.fstat(descriptor)
    if not stat.S_ISREG(found.st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file", path)
    return descriptor, found.st_size


class LocalStore:
    def stat(self, path: str) -> Info | None:
        try:
            found = os.stat(path)
        except ValueError:  # a name that no file can have
            return None
        except OSError as error:
            if error.errno == errno.ELOOP:
                return Info(0, "", regular=False)
            if error.errno in _NOTHING_THERE:
                return None
            raise
        # The change time catches what `cp -p` and `rsync` hide from the modification time.
        version = f"{found.st_mtime_ns}.{found.st_ctime_ns}"
        return Info(found.st_size, version, stat.S_ISREG(found.st_mode), found.st_mtime)

    def stat_all(self, paths: Sequence[str]) -> list[Info | None]:
        return [self.stat(path) for path in paths]

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def entries(self, folder: str, file_endings: tuple[str, ...]) -> Iterator[FolderEntry]:
        with os.scandir(folder) as found:
            for entry in found:
                if entry.is_file(follow_symlinks=False):
                    yield FolderEntry(entry.name, False)
                elif entry.is_symlink():
                    yield FolderEntry(
                        entry.name, not entry.name.lower().endswith(file_endings) and os.path.isdir(entry.path)
                    )
                else:
                    yield FolderEntry(entry.name, entry.is_dir())

    def read(self, path: str, offset: int, length: int | None) -> bytes:
        descriptor, size = _open_regular(path)
        try:
            wanted = max(size - offset, 0) if length is None else max(min(length, size - offset), 0)
            if offset and wanted:
                os.lseek(descriptor, offset, os.SEEK_SET)
            data = os.read(descriptor, wanted)
            while len(data) < wanted and (more := os.read(descriptor, wanted - len(data))):
                data += more
            return data
        except OSError as error:
            error.filename = path
            raise
        finally:
            os.close(descriptor)

    def open_read(self, path: str) -> io.BufferedReader:
        return open(_open_regular(path)[0], "rb")

    @contextmanager
    def create(self, path: str, staging: str | None, durable: bool) -> Iterator[IO[bytes]]:
        folder = os.path.dirname(path) or "."
        os.makedirs(folder, exist_ok=True)
        temporary = _temporary_name(staging or folder)
        try:
            with open(temporary, "xb", buffering=1 << 18) as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(temporary, path)
        except BaseException as error:
            with suppress(OSError):
                os.unlink(temporary)
            if isinstance(error, OSError) and error.errno and error.filename in (None, temporary):
                error.filename, error.filename2 = path, None
            raise
        if durable:
            _sync_folder(folder)

    def write(self, path: str, blocks: Callable[[], Iterable[bytes]], staging: str | None) -> None:
        with self.create(path, staging, durable=True) as file:
            started = 0
            for block in blocks():
                file.write(block)
                if file.tell() - started > _BYTES_FLUSHED_AT_ONCE and hasattr(os, "posix_fadvise"):
                    # This starts the disk on those bytes and does not wait, so that little is left for the final sync.
                    os.posix_fadvise(file.fileno(), started, 0, os.POSIX_FADV_DONTNEED)
                    started = file.tell()

    def create_new(self, path: str, data: bytes, staging: str) -> bool:
        temporary = _temporary_name(staging)
        self.write(temporary, lambda: [data], None)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            if not _link(temporary, path):
                with open(path, "xb") as file:
                    file.write(data)
        except FileExistsError:
            return False
        finally:
            self.delete(temporary)
        _sync_folder(os.path.dirname(path))
        return True

    def copy_all(self, pairs: Sequence[tuple[str, str]], staging: str) -> None:
        folders = {os.path.dirname(copy) for _, copy in pairs}
        for folder in (*folders, staging):
            os.makedirs(folder, exist_ok=True)
        for path, copy in pairs:
            temporary = _temporary_name(staging)
            if _link(path, temporary):
                os.replace(temporary, copy)
                with suppress(FileNotFoundError):
                    os.unlink(temporary)  # Renaming leaves both names if they were links to one file already.
            else:
                with self.open_read(path) as original, self.create(copy, staging, durable=True) as file:
                    shutil.copyfileobj(original, file)
        for folder in folders:
            _sync_folder(folder)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(path)
            _sync_folder(os.path.dirname(path))

    def delete_all(self, paths: Sequence[str]) -> None:
        for path in paths:
            self.delete(path)

    def delete_folder(self, folder: str) -> None:
        try:
            shutil.rmtree(folder)
        except OSError as error:
            # Another run may be deleting the folder too, or still be writing there. It then clears up after itself.
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                raise
