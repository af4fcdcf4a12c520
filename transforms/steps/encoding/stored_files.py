"""What a part tells of its files, so that all copies of one image can meet in a partition."""

from collections.abc import Sequence

import msgspec
import numpy as np

from ....common.tables import Table
from ....records.catalogue import Entry, FileEntry


class StoredFile(msgspec.Struct, gc=False):
    content: str
    split: str
    name: str
    path_version_hash: str  # Rows that name one file on purpose share it. It is empty for a row without a file.
    labels: list[str]
    perceptual_hash: str
    is_kept: bool


def stored_files(entries: Table[Entry], splits: Sequence[str], is_kept: bool) -> Table[StoredFile]:
    hashes, counts = entries.inner("files", FileEntry).values("stamp"), entries.lengths("files")
    firsts = zip((np.cumsum(counts) - counts).tolist(), counts.tolist(), strict=True)
    return Table.of_columns(
        StoredFile,
        len(entries),
        content=entries.column("content"),
        split=splits,
        name=entries.column("filename"),
        path_version_hash=[hashes[first] if count else "" for first, count in firsts],
        labels=entries.column("labels"),
        perceptual_hash=entries.column("look"),
        is_kept=np.full(len(entries), is_kept),
    )


def dealt_by_content(files: Table[StoredFile], partitions: int) -> dict[int, bytes]:
    return dict(files.dealt(np.array([int(content[:8], 16) % partitions for content in files.values("content")], int)))
