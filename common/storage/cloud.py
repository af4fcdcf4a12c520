"""Storage in buckets: ranged reads and whole uploads, over any cloud's client."""

import errno
import io
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from itertools import chain
from typing import IO, Any, Protocol, TypeVar

from .listing import FolderEntry, Info, Page
from .range_reader import RangeReader
from .remembered import LISTINGS

THREADS = 32
ATTEMPTS = 8  # Of a request to S3.
RETRY_SECONDS = 60.0  # For which a request is tried again after a passing fault.
THROTTLED_SECONDS = 600.0  # A bucket takes minutes to scale up when many workers start on it at once.
_PASSING_FAULTS = (429, 500, 502, 503, 504)
_MOST_UPLOAD_STARTS = 3
_LONGEST_PAUSE_SECONDS = 30.0
_BLOCK_BYTES = 8 << 20
_LARGEST_SINGLE_UPLOAD = 32 << 20
_FEWEST_NAMES_TO_LIST = 16  # A page of a listing is billed and computed like about this many single look-ups.
_FEWEST_HITS_ON_A_PAGE = 160  # Look-ups run side by side, so this many take no longer than the next page.
T = TypeVar("T")


class Client(Protocol):
    """Requests to one cloud. The cloud's own client tries each again after a passing fault."""

    deleted_at_once: int

    def stat(self, bucket: str, key: str) -> Info: ...
    def page(self, bucket: str, prefix: str, start: str, token: str | None, is_deep: bool) -> Page: ...
    def read(self, bucket: str, key: str, offset: int, length: int | None) -> bytes: ...
    def upload(self, bucket: str, key: str, file: IO[bytes], size: int | None) -> None:
        """Without a size, the file is a stream, which is sent in pieces. Nothing appears unless all of it was read."""

    def upload_new(self, bucket: str, key: str, data: bytes) -> None:
        """The server refuses it if the object exists."""

    def copy(self, bucket: str, key: str, new_key: str) -> None:
        """The bytes stay on the server."""

    def is_throttled(self, error: Exception) -> bool:
        """Whether the cloud itself has asked us to slow down, and the client has given up."""

    def hides_missing_objects(self, bucket: str) -> bool:
        """Whether a refusal may only mean that nothing is there."""

    def advice_on_refusal(self) -> str: ...
    def delete(self, bucket: str, keys: Sequence[str]) -> None: ...

    def status(self, error: Exception) -> int | None:
        """The HTTP status that an error amounts to; 503 for a broken connection; None if it is not the cloud's."""


def _locate(path: str) -> tuple[str, str]:
    bucket, _, key = path.partition("://")[2].partition("/")
    return bucket, key


class _BlockReader(io.RawIOBase):
    """Blocks as a stream."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks, self._rest, self._at = filter(None, blocks), memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        self._at += count
        return count


class CloudStore:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._readable_object: dict[str, str] = {}  # The path of the last one that was found, by bucket.

    def _patiently(self, request: Callable[[], T]) -> T:
        """A client may give up within seconds, and a server takes longer to restart, and a busy bucket to grow."""
        started = time.monotonic()
        pause = 0.5
        while True:
            try:
                return request()
            except Exception as error:
                patience = THROTTLED_SECONDS if self._client.is_throttled(error) else RETRY_SECONDS
                if self._client.status(error) not in _PASSING_FAULTS or time.monotonic() - started > patience:
                    raise
            # Workers that all came back at the same moment would keep the bucket busy.
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    def _call(self, path: str, request: Callable[..., T], *args: Any) -> T:
        """Only a 404 becomes FileNotFoundError, so that an outage never passes for a missing image."""
        try:
            return self._patiently(partial(request, *_locate(path), *args))
        except Exception as error:
            status = self._client.status(error)
            if status is None:
                raise
            if status == HTTPStatus.NOT_FOUND:
                raise FileNotFoundError(errno.ENOENT, "No such object or bucket", path) from None
            if status in (HTTPStatus.PRECONDITION_FAILED, HTTPStatus.CONFLICT):
                raise FileExistsError(errno.EEXIST, "Another request has written this object", path) from None
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise EOFError from None
            if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                refusal = f"Access was refused ({error}){self._client.advice_on_refusal()}"
                raise PermissionError(errno.EACCES, refusal, path) from None
            number = errno.EAGAIN if status in _PASSING_FAULTS else errno.EIO
            raise OSError(number, f"The request failed ({error})", path) from None

    def _pages(self, folder: str, start: str = "", is_deep: bool = False) -> Iterator[Page]:
        prefix, token = folder.rstrip("/") + "/", None
        while True:
            fetch = partial(self._call, prefix, self._client.page, start, token, is_deep)
            page = fetch() if start or is_deep else LISTINGS.page(prefix, token, fetch)
            yield page
            if not (token := page.next_token):
                return

    def stat(self, path: str) -> Info | None:
        bucket, key = _locate(path)
        try:
            info = self._call(path, self._client.stat) if key else None
        except FileNotFoundError:
            return None
        except PermissionError:
            if bucket in self._readable_object and self._client.hides_missing_objects(bucket):
                # Credentials that have expired get the same answer, but then for this object too.
                self._call(self._readable_object[bucket], self._client.stat)
                return None
            raise
        if info:
            self._readable_object[bucket] = path
        return info

    def _listed(self, folder: str, paths: list[str]) -> dict[str, Info | None]:
        """What a few pages of a folder's listing tell of `paths`, while that is cheaper than asking for each."""
        wanted = {_locate(path)[1]: path for path in paths}
        found: dict[str, Info | None] = {}
        for known in LISTINGS.pages_of(f"{folder}/"):
            found |= {wanted[key]: known.files[key] for key in wanted.keys() & known.files.keys()}
        pages = self._pages(folder, min(wanted)[:-1])
        # A listing is only a short cut. It may be forbidden, and S3's directory buckets cannot start one at a name.
        with suppress(OSError):
            while len(wanted) - len(found) >= _FEWEST_NAMES_TO_LIST and (page := next(pages, None)):
                hits = {wanted[key]: info for key, info in page.files.items() if key in wanted}
                found |= hits
                if len(hits) < _FEWEST_HITS_ON_A_PAGE or max(page.files) >= max(wanted):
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
            futures = {path: pool.submit(self.stat, path) for path in rest}
        for path, future in futures.items():
            # Once others have been found, a refusal may turn out to mean that the object is missing.
            found[path] = self.stat(path) if isinstance(future.exception(), PermissionError) else future.result()
        return [found[path] for path in paths]

    def is_folder(self, path: str) -> bool:
        try:
            return any(page.files or page.folders for page in self._pages(path))
        except FileNotFoundError:
            return False
        except PermissionError:
            if _locate(path)[0] in self._readable_object:
                return False  # Its objects can be read by name, which is all that a table of paths needs.
            raise

    def entries(self, folder: str, file_endings: tuple[str, ...] = ()) -> Iterator[FolderEntry]:
        for page in self._pages(folder):
            yield from (FolderEntry(key.rpartition("/")[2], False) for key in page.files if not key.endswith("/"))
            names = (prefix[:-1].rpartition("/")[2] for prefix in page.folders)
            yield from (FolderEntry(name, True) for name in names if name)

    def read(self, path: str, offset: int, length: int | None) -> bytes:
        try:
            return b"" if length == 0 else self._call(path, self._client.read, offset, length)
        except EOFError:
            return b""

    def open_read(self, path: str) -> io.BufferedReader:
        size = self._call(path, self._client.stat).size
        return io.BufferedReader(RangeReader(partial(self.read, path), size))

    @contextmanager
    def create(self, path: str, staging: str | None, durable: bool) -> Iterator[IO[bytes]]:
        # It is uploaded only once it is complete, and from a file, so that the whole upload can be tried again.
        with tempfile.SpooledTemporaryFile(_BLOCK_BYTES) as file:
            yield file

            def from_the_start() -> Iterator[bytes]:
                file.seek(0)
                return iter(lambda: file.read(_BLOCK_BYTES), b"")

            self.write(path, from_the_start, staging)

    def write(self, path: str, blocks: Callable[[], Iterable[bytes]], staging: str | None) -> None:
        """Nothing goes to the worker's own disk, which is small."""

        def upload(bucket: str, key: str) -> None:
            stream = io.BufferedReader(_BlockReader(blocks()))
            head = stream.read(_LARGEST_SINGLE_UPLOAD)
            if len(head) < _LARGEST_SINGLE_UPLOAD:
                self._client.upload(bucket, key, io.BytesIO(head), len(head))
                return
            rest = iter(lambda: stream.read(_BLOCK_BYTES), b"")
            self._client.upload(bucket, key, io.BufferedReader(_BlockReader(chain([head], rest))), None)

        def upload_again_if_gone(bucket: str, key: str) -> None:
            for _ in range(_MOST_UPLOAD_STARTS - 1):
                try:
                    return upload(bucket, key)
                except Exception as error:
                    # Cloud Storage answers so when it has lost an upload, which must then start again.
                    if self._client.status(error) != HTTPStatus.GONE:
                        raise
            return upload(bucket, key)

        self._call(path, upload_again_if_gone)

    def create_new(self, path: str, data: bytes, staging: str) -> bool:
        try:
            self._call(path, self._client.upload_new, data)
        except FileExistsError:
            return False
        return True

    def copy_all(self, pairs: Sequence[tuple[str, str]], staging: str) -> None:
        with ThreadPoolExecutor(THREADS) as pool:
            copies = [pool.submit(self._call, path, self._client.copy, _locate(copy)[1]) for path, copy in pairs]
        for copy in copies:
            copy.result()

    def delete_all(self, paths: Sequence[str]) -> None:
        """They are all in one bucket."""
        size = self._client.deleted_at_once

        def delete_some(start: int) -> None:
            keys = [_locate(path)[1] for path in paths[start : start + size]]
            with suppress(FileNotFoundError):
                self._call(paths[start], lambda bucket, _: self._client.delete(bucket, keys))

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(delete_some, range(0, len(paths), size)))

    def delete_folder(self, folder: str) -> None:
        bucket = "/".join(folder.split("/")[:3])
        for page in self._pages(folder, is_deep=True):
            self.delete_all([f"{bucket}/{key}" for key in page.files])
