"""The folder inside the output where unfinished work lives. A build that succeeds removes it.

    .shardwright/N/           the work that builds on version N, or on nothing if N is 0
    .shardwright/N/runs/RUN/  what only one run needs

Encoded parts lie in the first, where a later run finds them. Runs that overlap only ever add to it.
"""

import json
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, TypeVar

import msgspec

from ...common import storage
from ...common.errors import ShardwrightError
from ...common.tables import DamagedTable, Table
from ...common.text import printable
from ...records import loading
from ...records.manifest import DUPLICATES, REJECTED, WORK_FOLDER, Manifest
from ...records.removed import Removed
from .copies import Copy
from .keys import Key, Keys
from .rows import Row, content_hash, digest, pack, unpack
from .work_items import Amendments, BatchGroup, Failure, Receipt, RejectedRow, RemovedLists, Survey

T = TypeVar("T")

_STARTED = "started"  # The launcher leaves this marker, and only the last step removes it.
_TABLES = "tables"  # DataFrames and Arrow tables from the launcher's memory, as Parquet.
_SPILL = "spill"  # Images and arrays that were embedded in an input.
_ROWS = "rows"  # Batches of rows: unchecked ones, and tables of keys.
_SURVEY = "survey"
_PARTS = "parts"  # The framed records of each part.
_RECEIPTS = "receipts"
_REJECTS = "rejects"  # The bad rows of each part.
_DUPLICATES = "duplicates"  # The lines of duplicates.csv, by partition.
_PASSED_OVER = "passed_over"  # The lines of passed_over.csv, by partition.
_REMOVED = "removed"  # The lines of removed.csv.
_CRASHES = "crashes"  # The images that took a worker down.
_AMENDING = "amending"  # What is needed to deal the rows out again, once some have moved or left.
_DRAFT = "draft"
_FAILURES = "failures"
_PROGRESS = "progress"  # What each worker has counted, on a runner that does not carry that to the launcher.
_INFLATED = "inflated"  # The gzip shards of the version that is being updated.
_RUNS = "runs"
_SHARED = (_PARTS, _RECEIPTS, _CRASHES, _INFLATED)
_PENDING_LISTS = (REJECTED, DUPLICATES)
ONLY_RUN = "00000000"  # The name of a run that holds the output's lock. It takes over what a killed one has left.


def new_run_name() -> str:
    return os.urandom(4).hex()


def _fanned(folder: str, name: str) -> str:
    """Names are hashes, so this spreads them over 256 subfolders, which workers can delete side by side."""
    return f"{folder}/{name[:2]}/{name}"


@dataclass(frozen=True)
class WorkFolder:
    """Everything that passes between stages outside Beam goes through one of these methods."""

    output: str
    parent: int = 0  # The number of the version that the run builds on.
    run: str = ONLY_RUN

    @property
    def root(self) -> str:
        return storage.join(self.output, WORK_FOLDER)

    @property
    def shared(self) -> str:
        return f"{self.root}/{self.parent}"

    @property
    def path(self) -> str:
        return f"{self.shared}/{_RUNS}/{self.run}"

    def mark_started(self) -> None:
        """Also proves, before any work, that the output can be written."""
        self._put(_STARTED, b"\n")
        storage.delete_folder(self._path(_FAILURES))

    def is_unfinished(self) -> bool:
        return storage.stat(self._path(_STARTED)) is not None

    def save_table(self, parquet: bytes) -> str:
        """Returns the file's path."""
        return self._put(f"{_TABLES}/{digest(parquet)}.parquet", parquet)

    def spill_path(self, name: str) -> str:
        return self._path(_fanned(_SPILL, name))

    def save_spill(self, name: str, data: bytes) -> None:
        self._put(_fanned(_SPILL, name), data)

    def save_rows(self, rows: list[Row]) -> str:
        """For rows that another worker is to check. Returns the batch's name, or nothing if it is empty."""
        if not rows:
            return ""
        packed = pack(rows)
        name = digest(packed)
        self._put(_fanned(_ROWS, name), packed)
        return name

    def load_rows(self, name: str) -> list[Row]:
        return self._require(_fanned(_ROWS, name), list[Row]) if name else []

    def save_keys(self, keys: Keys) -> str:
        """Returns the table's name, which is a hash of it. It is empty if there are no rows."""
        if not keys:
            return ""
        name = content_hash(packed := keys.packed())
        self._put(_fanned(_ROWS, name), packed)
        return name

    def load_keys(self, name: str) -> Keys:
        try:
            return Table.unpacked(Key, [storage.read(self._path(_fanned(_ROWS, name)))] if name else [])
        except (FileNotFoundError, DamagedTable):
            raise self.vanished() from None

    def save_survey(self, survey: Survey) -> None:
        self._save(f"{_SURVEY}/{survey.fingerprint}", survey)

    def find_survey(self, fingerprint: str) -> Survey | None:
        path = self._path(f"{_SURVEY}/{fingerprint}")
        info = storage.stat(path)
        return _read_survey(path, info.version) if info else None

    def save_groups(self, fingerprint: str, groups: list[BatchGroup]) -> None:
        self._save(f"{_AMENDING}/{fingerprint}.groups", groups)

    def load_groups(self, fingerprint: str) -> list[BatchGroup]:
        return self._require(f"{_AMENDING}/{fingerprint}.groups", list[BatchGroup])

    def save_amendments(self, name: str, amendments: Amendments) -> None:
        self._save(f"{_AMENDING}/{name}", amendments)

    def load_amendments(self, name: str) -> Amendments:
        return self._require(f"{_AMENDING}/{name}", Amendments)

    def new_frames_file(self) -> str:
        """A name of its own for each attempt at a part, because two attempts may overlap."""
        return os.urandom(12).hex()

    def frames_path(self, name: str) -> str:
        return self._path(_fanned(_PARTS, name))

    def save_receipt(self, name: str, receipt: Receipt) -> None:
        # Most of it is compressed already.
        self._put(_fanned(_RECEIPTS, name), pack(receipt, level=0))

    def find_receipt(self, name: str) -> Receipt | None:
        return self._find(_fanned(_RECEIPTS, name), Receipt)

    def load_receipt(self, name: str) -> Receipt:
        return self._require(_fanned(_RECEIPTS, name), Receipt)

    def save_listing(self, copies: Table[Copy]) -> str:
        """Saves a receipt for records that lie elsewhere, and returns its name."""
        name = content_hash(packed := copies.packed())
        self.save_receipt(name, Receipt("", packed))
        return name

    def copies_in(self, receipt: Receipt) -> Table[Copy]:
        copies = Table.unpacked(Copy, [receipt.copies])
        if not receipt.frames_file:
            return copies
        return copies.replaced(path=[self.frames_path(receipt.frames_file)] * len(copies))

    def save_rejects(self, part_name: str, rejects: list[RejectedRow]) -> None:
        self._save(f"{_REJECTS}/{part_name}", rejects)

    def load_rejects(self, part_name: str) -> list[RejectedRow]:
        return self._require(f"{_REJECTS}/{part_name}", list[RejectedRow])

    def pending_path(self, listing: str) -> str:
        """Where bad rows or duplicates are listed while the output's own list belongs to an older dataset."""
        return storage.join(self.root, listing)

    def save_duplicates(self, name: str, lines: bytes) -> None:
        self._save(f"{_DUPLICATES}/{name}", lines)

    def load_duplicates(self, name: str) -> bytes:
        return self._require(f"{_DUPLICATES}/{name}", bytes)

    def save_passed_over(self, files: list[tuple[str, str]]) -> str:
        """Takes the input and the name of each file, and returns the name of their list."""
        name = digest(packed := pack(files))
        self._put(f"{_PASSED_OVER}/{name}", packed)
        return name

    def load_passed_over(self, name: str) -> list[tuple[str, str]]:
        return self._require(f"{_PASSED_OVER}/{name}", list[tuple[str, str]])

    def save_removed(self, lines: list[Removed]) -> RemovedLists:
        if not lines:
            return RemovedLists()
        name = digest(packed := pack(lines))
        self._put(f"{_REMOVED}/{name}", packed)
        return RemovedLists(len(lines), (name,))

    def load_removed(self, name: str) -> list[Removed]:
        return self._require(f"{_REMOVED}/{name}", list[Removed])

    def inflated_path(self, fingerprint: str, shard_name: str) -> str:
        return self._path(f"{_INFLATED}/{digest(fingerprint.encode())}/{shard_name.removesuffix('.gz')}")

    def load_crashes(self) -> dict[str, str]:
        """The name of the signal, by the key of the image that was being decoded."""
        return self._find(_CRASHES, dict[str, str]) or {}

    def add_crash(self, image_key: str, signal_name: str) -> None:
        self._save(_CRASHES, self.load_crashes() | {image_key: signal_name}, durable=True)

    def save_draft(self, draft: Manifest) -> None:
        """Takes a manifest whose splits have no shards yet."""
        self._save(f"{_DRAFT}/{draft.fingerprint}", draft.to_bytes())

    def load_draft(self, fingerprint: str) -> Manifest:
        return loading.from_json(json.loads(self._require(f"{_DRAFT}/{fingerprint}", bytes)))

    def save_failure(self, failure: Failure) -> None:
        """Each has a name of its own, because a bucket makes workers wait when they all write to one."""
        if not self.find_failure():
            self._save(f"{_FAILURES}/{os.urandom(8).hex()}", failure)

    def find_failure(self) -> Failure | None:
        with suppress(FileNotFoundError):
            for entry in storage.entries(self._path(_FAILURES)):
                if failure := self._find(f"{_FAILURES}/{entry.name}", Failure):
                    return failure
        return None

    def save_progress(self, worker: str, counts: dict[str, int]) -> None:
        self._save(f"{_PROGRESS}/{worker}", counts)

    def load_progress(self) -> Counter[str]:
        workers = (name for name in storage.names_in(self._path(_PROGRESS)) if not name.startswith("."))
        return sum((Counter(self._find(f"{_PROGRESS}/{name}", dict[str, int])) for name in workers), Counter())

    def publish(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """Creates one of the dataset's own files. Until it is whole and synced, it lies in the work folder."""
        return storage.create(path, staging=self._staging(), durable=True)

    def publish_blocks(self, path: str, blocks: Callable[[], Iterable[bytes]]) -> None:
        """For a file that may be larger than a worker's disk."""
        storage.write(path, blocks, staging=self._staging())

    def _staging(self) -> str:
        if not storage.is_remote(self.output):
            os.makedirs(self.path, exist_ok=True)
        return self.path

    def publish_bytes(self, path: str, pieces: Iterable[bytes]) -> None:
        with self.publish(path) as file:
            file.writelines(pieces)

    def start_removing(self, with_shared: bool) -> list[str]:
        """Returns the folders that hold nearly all of its files. Without a survey, late retries leave them alone."""
        storage.delete_folder(self._path(_SURVEY))
        folders: list[str] = []
        if storage.is_remote(self.output):
            return folders  # A bucket deletes in batches, so one worker needs fewer requests than many would.
        for name in (_SPILL, _ROWS, *((_PARTS, _RECEIPTS) if with_shared else ())):
            with suppress(FileNotFoundError):
                folders += [f"{name}/{entry.name}" for entry in storage.entries(self._path(name)) if entry.is_folder]
        return folders

    def remove_folder(self, name: str) -> None:
        storage.delete_folder(self._path(name))

    def remove(self) -> None:
        """Removes this run's own files and, unless another run may be using them, the shared ones."""
        storage.delete_folder(self.path)
        if not storage.names_in(f"{self.shared}/{_RUNS}"):
            for name in (_PARTS, _RECEIPTS, _INFLATED):
                self.remove_folder(name)
            storage.delete_all([self._path(_CRASHES), *map(self.pending_path, _PENDING_LISTS)])
        self._remove_empty_folders()

    def remove_after_failure(self) -> None:
        """Whatever the next run can use stays, and so do the lists that the error names."""
        present = {*storage.names_in(self.shared), *storage.names_in(self.root)}
        if present.isdisjoint((_RECEIPTS, _CRASHES, *_PENDING_LISTS)):
            self.remove()
        else:
            storage.delete_folder(self.path)

    def _remove_empty_folders(self) -> None:
        for folder in (f"{self.shared}/{_RUNS}", self.shared, self.root):
            storage.delete_if_empty(folder)

    def vanished(self) -> ShardwrightError:
        return ShardwrightError(
            f"files in {printable(self.root)} vanished or were damaged during the build. Run the command again."
        )

    def _path(self, name: str) -> str:
        return storage.join(self.shared if name.partition("/")[0] in _SHARED else self.path, name)

    def _put(self, name: str, data: bytes, durable: bool = False) -> str:
        with storage.create(self._path(name), durable=durable) as file:
            file.write(data)
        return self._path(name)

    def _save(self, name: str, value: object, durable: bool = False) -> None:
        self._put(name, pack(value), durable)

    def _find(self, name: str, value_type: type[T]) -> T | None:
        """None if the file is absent or damaged, or if another release wrote it in another form."""
        try:
            return unpack(storage.read(self._path(name)), value_type)
        except (FileNotFoundError, zlib.error, msgspec.DecodeError):
            return None

    def _require(self, name: str, value_type: type[T]) -> T:
        value = self._find(name, value_type)
        if value is None:
            raise self.vanished()
        return value


@lru_cache(maxsize=1)
def _read_survey(path: str, version: str) -> Survey:
    """Every part needs the survey, and it may list a million classes."""
    return unpack(storage.read(path), Survey)
