"""What a part tells of its files, so that all copies of one image can meet in a partition."""

from collections.abc import Sequence

import numpy as np

from ....common.tables import Table
from ....records.catalogue import Entry, FileEntry
from ....records.links import LinkKind
from ...core.job import Job
from ...core.keys import Keys
from ...core.work_items import StoredFile

_OF_KEYS = ("number", "is_old", "is_divided", "keeps_old_split", "classes")


def stored_files(entries: Table[Entry], splits: Sequence[str], keys: Keys | None) -> Table[StoredFile]:
    """Without keys, the entries are those of rows that were dropped."""
    of_keys = {name: keys.column(name) for name in _OF_KEYS} if keys is not None else {}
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
        links=entries.column("links"),
        is_kept=np.full(len(entries), keys is not None),
        **of_keys,
    )


def dealt_by_content(job: Job, files: Table[StoredFile], partitions: int) -> dict[int, bytes]:
    """The files of one DICOM patient meet too. Copies have one patient, unless some of them were never decoded."""
    hashes = files.values("content")
    if job.options.duplicates == "drop-leaks" and not job.options.append and partitions > 1:
        for index in np.flatnonzero(files.lengths("links")).tolist():
            links = files.column("links")[index].as_py()
            hashes[index] = next((each[-16:] for each in links if each.startswith(LinkKind.PATIENT)), hashes[index])
    return dict(files.dealt(np.array([int(each[:8], 16) % partitions for each in hashes], int)))
