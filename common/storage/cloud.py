"""Storage in buckets: ranged reads and whole uploads, over any cloud's client."""

import errno
import io
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from typing import IO, Any, NamedTuple, Protocol, TypeVar

from .local import Entry, Info

THREADS = 32
ATTEMPTS = 8  # Of a request to S3.
RETRY_SECONDS = 60.0  # For which a request to Google Cloud Storage is tried again.
_READ_AHEAD_BYTES = 8 << 20
_STATS_PER_PAGE = 16  # a page of a listing costs about as much as this many single look-ups
T = TypeVar("T")


class Page(NamedTuple):
    files: dict[str, Info]  # by key
    folders: list[str]
    next_token: str | None


class Client(Protocol):
    """Requests to one cloud. The cloud's own client tries each again after a passing fault."""

    def stat(self, bucket: str, key: str) -> Info: ...
    def page(self, bucket: str, prefix: str, start: str, token: str | None) -> Page: ...
    def read(self, bucket: str, key: str, offset: int, length: int | None) -> bytes: ...
    def upload(self, bucket: str, key: str, file: IO[bytes], size: int) -> None: ...
    def delete(self, bucket: str, key: str) -> None: ...

    def status(self, error: Exception) -> int | None:
        """The HTTP status that an error amounts to; 503 for a broken connection; None if it is not the cloud's."""


def _locate(path: str) -> tuple[str, str]:
    bucket, _, key = path.partition("://")[2].partition("/")
    return bucket, key


class RangeReader(io.RawIOBase):
    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._at = read, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        data = self._read(self._at, max(min(len(buffer), self._size - self._at), 0))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


class CloudStore:
    def __init__(self, client: Client) -> None:
        self._client = client

    def _call(self, path: str, request: Callable[..., T], *args: Any) -> T:
        """Only a 404 becomes FileNotFoundError, so that an outage never passes for a missing image."""
        try:
            return request(*_locate(path), *args)
        except Exception as error:
            status = self._client.status(error)
            if status is None:
                raise
            if status == HTTPStatus.NOT_FOUND:
                raise FileNotFoundError(errno.ENOENT, "No such object or bucket", path) from None
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise EOFError from None
            if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise PermissionError(errno.EACCES, f"Access was refused ({error})", path) from None
            raise OSError(errno.EIO, f"The request failed ({error})", path) from None

    def _pages(self, folder: str, start: str = "") -> Iterator[Page]:
        page = self._call(folder.rstrip("/") + "/", self._client.page, start, None)
        yield page
        while page.next_token:
            page = self._call(folder.rstrip("/") + "/", self._client.page, start, page.next_token)
            yield page

    def stat(self, path: str) -> Info | None:
        try:
            return self._call(path, self._client.stat) if _locate(path)[1] else None
        except FileNotFoundError:
            return None

    def _listed(self, folder: str, paths: list[str]) -> dict[str, Info | None]:
        """What a few pages of a folder's listing tell of `paths`, while that is cheaper than asking for each."""
        wanted = {_locate(path)[1]: path for path in paths}
        found: dict[str, Info | None] = {}
        pages = self._pages(folder, min(wanted)[:-1])
        with suppress(FileNotFoundError, PermissionError):  # reading may be allowed where listing is not
            for _, page in zip(range(len(paths) // _STATS_PER_PAGE), pages, strict=False):
                found |= {wanted[key]: info for key, info in page.files.items() if key in wanted}
                if max(page.files, default="") >= max(wanted):
                    break
        return found

    def stat_all(self, paths: Sequence[str]) -> list[Info | None]:
        by_folder: dict[str, list[str]] = {}
        for path in paths:
            by_folder.setdefault(path.rpartition("/")[0], []).append(path)
        found: dict[str, Info | None] = {}
        with ThreadPoolExecutor(THREADS) as pool:
            for listed in pool.map(self._listed, by_folder, by_folder.values()):
                found |= listed
            rest = [path for path in paths if path not in found]
            found.update(zip(rest, pool.map(self.stat, rest), strict=True))
        return [found[path] for path in paths]

    def is_folder(self, path: str) -> bool:
        try:
            return any(page.files or page.folders for page in self._pages(path))
        except FileNotFoundError:
            return False

    def entries(self, folder: str, file_endings: tuple[str, ...] = ()) -> Iterator[Entry]:
        for page in self._pages(folder):
            yield from (Entry(key.rpartition("/")[2], False) for key in page.files if not key.endswith("/"))
            names = (prefix[:-1].rpartition("/")[2] for prefix in page.folders)
            yield from (Entry(name, True) for name in names if name)

    def read(self, path: str, offset: int, length: int | None) -> bytes:
        try:
            return b"" if length == 0 else self._call(path, self._client.read, offset, length)
        except EOFError:
            return b""

    def open_read(self, path: str) -> io.BufferedReader:
        size = self._call(path, self._client.stat).size
        return io.BufferedReader(RangeReader(partial(self.read, path), size), _READ_AHEAD_BYTES)

    @contextmanager
    def create(self, path: str, staging: str | None, durable: bool) -> Iterator[IO[bytes]]:
        # Uploaded only once it is complete, and from a file, so that the whole upload can be tried again.
        with tempfile.SpooledTemporaryFile(_READ_AHEAD_BYTES) as file:
            yield file
            size = file.tell()
            file.seek(0)
            self._call(path, self._client.upload, file, size)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._call(path, self._client.delete)

    def delete_folder(self, folder: str) -> None:
        found = list(self.entries(folder))
        for entry in found:
            if entry.is_folder:
                self.delete_folder(f"{folder}/{entry.name}")
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(self.delete, (f"{folder}/{entry.name}" for entry in found if not entry.is_folder)))
