"""Loading the files of rows, or what their old records have in place of those."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ....common import storage
from ....common.errors import ShardwrightError
from ....common.storage.cloud import THREADS
from ....common.text import printable
from ....records import example, framing
from ...core import files
from ...core.cells import FileRef
from ...core.copies import Copy
from ...core.job import Job
from ...core.rows import Row
from .entries import Describer
from .one_record import FileContent

T = TypeVar("T")
LoadedFiles = list[FileContent]

_PREFETCH_BYTES = 32_000_000


def load_ahead(rows: Sequence[Row], load: Callable[[Row], T]) -> Iterator[T]:
    """What `load` gives for each row, in order. Where files are in a bucket, it runs ahead, on threads."""
    if not _needs_requests(rows):
        yield from map(load, rows)
        return
    ahead: deque[tuple[Future[T], int]] = deque()
    bytes_ahead = 0
    with ThreadPoolExecutor(THREADS) as pool:
        try:
            for row in rows:
                size = sum(ref.length for ref in row.files)
                while ahead and (bytes_ahead + size > _PREFETCH_BYTES or len(ahead) >= 2 * THREADS):
                    future, freed = ahead.popleft()
                    bytes_ahead -= freed
                    yield future.result()
                ahead.append((pool.submit(load, row), size))
                bytes_ahead += size
            while ahead:
                future, _ = ahead.popleft()
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _needs_requests(rows: Sequence[Row]) -> bool:
    paths = [cell.path for row in rows for cell in row.cells if type(cell) is FileRef]
    paths += [row.match.old.copy.path for row in rows if row.match and row.match.old]
    return any(map(storage.is_remote, paths))


def read_file(ref: FileRef) -> bytes:
    try:
        return files.read(ref)
    except FileNotFoundError as error:
        # The file was there when the rows were checked, so this says nothing about the row.
        path = printable(error.filename)
        raise ShardwrightError(f"{path} vanished during the build. Run the command again.") from None


def load_files(job: Job, describer: Describer, row: Row) -> LoadedFiles:
    if not (row.match and row.match.old):
        return [cell if cell.tile else read_file(cell) for cell in row.cells if type(cell) is FileRef]
    reusable = describer.reusable_columns(row)
    features = _old_features(row.match.old.copy) if reusable else None
    if features is None:
        return list(map(_load, row.files))
    return [
        column.stored_values(features) if column.name in reusable else _load(cell)
        for column, cell in zip(job.columns, row.cells, strict=True)
        if isinstance(cell, FileRef)
    ]


def _load(ref: FileRef) -> FileContent:
    return ref if ref.tile else read_file(ref)


def _old_features(copy: Copy) -> dict[str, example.Feature] | None:
    """Returns None if the old record is damaged."""
    try:
        frame = storage.read(copy.path, copy.offset, copy.entry.length)
    except FileNotFoundError:
        return None
    payload = framing.unframe(frame) if framing.crc_of(frame) == copy.entry.crc else None
    parsed = example.parse(payload) if payload else None
    return parsed.features if parsed else None
