"""One interface to local paths, gs:// and s3://. Every name is literal, and no partial file is ever visible."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import IO, Protocol

from ..compression import BLOCK_BYTES, GZIP_MAGIC, DamagedStream, inflate
from ..errors import UsageError
from ..text import printable
from . import archives
from .listing import FolderEntry, Info
from .local import LocalStore
from .remembered import LISTINGS

__all__ = ["FolderEntry", "Info"]

_GZIP_HEAD_BYTES = 4096  # A gzip stream gives nothing until its header and its first table have been read.


class Store(Protocol):
    def stat(self, path: str) -> Info | None: ...
    def stat_all(self, paths: Sequence[str]) -> list[Info | None]: ...
    def is_folder(self, path: str) -> bool: ...
    def entries(self, folder: str, file_endings: tuple[str, ...]) -> Iterator[FolderEntry]: ...
    def read(self, path: str, offset: int, length: int | None) -> bytes: ...
    def open_read(self, path: str) -> io.BufferedReader: ...
    def create(self, path: str, staging: str | None, durable: bool) -> AbstractContextManager[IO[bytes]]: ...
    def write(self, path: str, blocks: Callable[[], Iterable[bytes]], staging: str | None) -> None: ...
    def create_new(self, path: str, data: bytes, staging: str) -> bool: ...

    def copy_all(self, pairs: Sequence[tuple[str, str]], staging: str) -> None: ...

    def delete_all(self, paths: Sequence[str]) -> None: ...
    def delete_folder(self, folder: str) -> None: ...


def is_remote(path: str) -> bool:
    return "://" in path[:12]


@cache
def _remote_store(scheme: str) -> Store:
    """One client for each process: making one costs more than many reads."""
    from .cloud import CloudStore

    try:
        if scheme == "gs":
            from .gcs import GcsClient

            return CloudStore(GcsClient())
        if scheme == "s3":
            from .s3 import S3Client

            return CloudStore(S3Client())
    except ImportError:
        extra = "gcp" if scheme == "gs" else "aws"
        raise UsageError(f"{scheme}:// paths need the [{extra}] extra: pip install 'shardwright[{extra}]'") from None
    raise UsageError(f"{printable(scheme)}:// paths are not supported. Use a local path, gs:// or s3://.")


if hasattr(os, "register_at_fork"):  # Windows cannot fork.
    os.register_at_fork(after_in_child=_remote_store.cache_clear)  # A client's connections cannot be shared.
_LOCAL = LocalStore()


def _plain_store(path: str) -> Store:
    return _remote_store(path.partition("://")[0]) if is_remote(path) else _LOCAL


_ARCHIVES = archives.ArchiveStore(_plain_store)


def _store(path: str) -> Store:
    return _ARCHIVES if archives.split_path(path) else _plain_store(path)


def is_plain_file(path: str) -> bool:
    """Whether any library could open the path: it is neither in a bucket nor in an archive."""
    return _store(path) is _LOCAL


def is_in_archive(path: str) -> bool:
    return _store(path) is _ARCHIVES


def is_archive(path: str) -> bool:
    """By its name. An archive inside another is not opened."""
    return path.lower().endswith(archives.EXTENSIONS) and not is_in_archive(path)


def open_tar(path: str) -> IO[bytes]:
    return archives.open_tar(path, _store(path))


def open_archives() -> list[str]:
    """The path of the top folder of each archive that this process has opened."""
    return [path + archives.MARK for path in _ARCHIVES.open_paths()]


def close_archives() -> None:
    """Frees their listings and their inflated copies."""
    _ARCHIVES.close_all()


def input_path(written: str) -> str:
    """An absolute path that may lead into an archive, as `photos.zip` and `photos.zip/labels.csv` do."""
    path = absolute(written)
    steps = path.split("/")
    for count in range(1, len(steps) + 1):
        start = "/".join(steps[:count])
        if is_archive(start) and (info := stat(start)) and info.regular:
            return start + archives.MARK + path[len(start) :]
    return path


def absolute(path: str | os.PathLike[str]) -> str:
    text = os.fspath(path)
    return text.rstrip("/") if is_remote(text) else os.path.abspath(os.path.expanduser(text))


def near(path: str) -> str:
    """A path as short as it can be from the current folder."""
    return "." if path == os.getcwd() else path.removeprefix(os.getcwd().rstrip("/") + "/")


def join(folder: str, name: str) -> str:
    if name.startswith("/") or is_remote(name) or not folder:
        return name
    return folder + name if folder.endswith("/") else f"{folder}/{name}"


def stat(path: str) -> Info | None:
    """None if nothing is there."""
    return _store(path).stat(path)


def stat_all(paths: Iterable[str]) -> dict[str, Info | None]:
    by_store: dict[Store, list[str]] = {}
    for path in dict.fromkeys(paths):
        by_store.setdefault(_store(path), []).append(path)
    return {p: info for store, some in by_store.items() for p, info in zip(some, store.stat_all(some), strict=True)}


def is_folder(path: str) -> bool:
    return _store(path).is_folder(path)


def entries(folder: str, file_endings: tuple[str, ...] = ()) -> Iterator[FolderEntry]:
    """What is directly inside a folder, in no set order. A link with one of the endings is taken for a file unseen."""
    return _store(folder).entries(folder, file_endings)


def read(path: str, offset: int = 0, length: int | None = None) -> bytes:
    """Fewer than `length` bytes only where the file ends."""
    return _store(path).read(path, offset, length)


def read_start(path: str, length: int) -> bytes:
    """The start of a file's content. An object that was uploaded with `Content-Encoding: gzip` is inflated."""
    data = read(path, 0, max(length, _GZIP_HEAD_BYTES))
    if data.startswith(GZIP_MAGIC):
        with suppress(DamagedStream):
            data = next(inflate([data], "gzip"))
    return data[:length]


def remembering_listings(output: str) -> AbstractContextManager[None]:
    """Within the block, a folder in a bucket is listed only once, unless it lies in the output."""
    return LISTINGS.remembered(output)


def open_read(path: str) -> io.BufferedReader:
    return _store(path).open_read(path)


def blocks(path: str, offset: int = 0, length: int | None = None) -> Iterator[bytes]:
    """A file, or a range of it, in pieces of bounded size."""
    if length is not None:
        step = BLOCK_BYTES * (32 if is_remote(path) else 1)
        for start in range(offset, offset + length, step):
            yield read(path, start, min(step, offset + length - start))
        return
    with open_read(path) as file:
        file.seek(offset)
        yield from iter(lambda: file.read(BLOCK_BYTES), b"")


def create(path: str, *, staging: str | None = None, durable: bool = False) -> AbstractContextManager[IO[bytes]]:
    """A file that appears whole when the block ends without an error, and not at all otherwise.

    A local one grows in the folder `staging`; if `durable`, it is on the disk before it gets its name.
    """
    return _store(path).create(path, staging, durable)


def write(path: str, blocks: Callable[[], Iterable[bytes]], *, staging: str | None = None) -> None:
    """The same as a durable `create`, for a file of any size. `blocks` is called again if an upload starts again."""
    _store(path).write(path, blocks, staging)


def create_new(path: str, data: bytes, *, staging: str) -> bool:
    """Writes a small file, unless one has its name. Of those who try at the same time, only one succeeds.

    A request that was repeated may return False for its own write, so a caller must read what is there.
    """
    return _store(path).create_new(path, data, staging)


def copy_files(names: Sequence[str], folder: str, to: str, *, staging: str) -> None:
    """Copies files within one disk or bucket. A disk makes hard links if it can, and a bucket copies on its server."""
    _store(folder).copy_all([(join(folder, name), join(to, name)) for name in names], staging)


def delete_all(paths: Sequence[str]) -> None:
    """They are all on one disk or in one bucket, where they go in batches."""
    if paths:
        _store(paths[0]).delete_all(paths)


def delete_if_empty(folder: str) -> None:
    """A bucket has no empty folders."""
    if not is_remote(folder):
        with suppress(OSError):
            os.rmdir(folder)


def names_in(folder: str) -> list[str]:
    """The names of the files and folders in a folder, which need not exist."""
    try:
        return [entry.name for entry in entries(folder)]
    except FileNotFoundError:
        return []


def delete(path: str) -> None:
    """No error if nothing is there."""
    delete_all([path])


def delete_folder(folder: str) -> None:
    _store(folder).delete_folder(folder)
