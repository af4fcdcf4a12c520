"""Loading the files of a part's rows."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from ...common import storage
from ...common.errors import ShardwrightError
from ...common.storage.cloud import THREADS
from ...common.text import printable
from ..core import files
from ..core.cells import FileRef

_PREFETCH_BYTES = 32_000_000


def load_all(refs_by_row: Sequence[list[FileRef]]) -> Iterator[list[bytes]]:
    """The bytes of each row's files, in order. Remote files are fetched ahead, on threads."""
    if not any(storage.is_remote(ref.path) for refs in refs_by_row for ref in refs):
        yield from map(_load, refs_by_row)
        return
    ahead: deque[tuple[Future[list[bytes]], int]] = deque()
    bytes_ahead = 0
    with ThreadPoolExecutor(THREADS) as pool:
        try:
            for refs in refs_by_row:
                size = sum(ref.length for ref in refs)
                while ahead and (bytes_ahead + size > _PREFETCH_BYTES or len(ahead) >= 2 * THREADS):
                    future, freed = ahead.popleft()
                    bytes_ahead -= freed
                    yield future.result()
                ahead.append((pool.submit(_load, refs), size))
                bytes_ahead += size
            while ahead:
                future, _ = ahead.popleft()
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _load(refs: Sequence[FileRef]) -> list[bytes]:
    try:
        return [files.read(ref) for ref in refs]
    except FileNotFoundError as error:
        # The file was there when the rows were checked, so this says nothing about the row.
        path = printable(error.filename)
        raise ShardwrightError(f"{path} vanished during the build. Run the command again.") from None
