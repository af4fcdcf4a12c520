"""The folder inside the output where unfinished work lives. A build that succeeds removes it."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO, Any

from ..records import storage
from ..records.manifest import SCRATCH


def pack(value: Any) -> bytes:
    """JSON, not pickle: whoever can write to a bucket must not be able to run code in a build."""
    return zlib.compress(json.dumps(value, separators=(",", ":"), check_circular=False).encode(), 1)


def unpack(data: bytes) -> Any:
    return json.loads(zlib.decompress(data))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@dataclass(frozen=True)
class Scratch:
    output: str

    @property
    def folder(self) -> str:
        return storage.join(self.output, SCRATCH)

    def path(self, name: str) -> str:
        return storage.join(self.folder, name)

    def put(self, name: str, data: bytes, durable: bool = False) -> str:
        with storage.create(self.path(name), durable=durable) as file:
            file.write(data)
        return self.path(name)

    def save(self, name: str, value: Any, durable: bool = False) -> None:
        self.put(name, pack(value), durable)

    def load(self, name: str) -> Any:
        """None if it is absent or damaged."""
        try:
            return unpack(storage.read(self.path(name)))
        except (FileNotFoundError, zlib.error):
            return None

    def publish(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """Creates one of the dataset's own files. Until it is whole and synced, it is here in scratch."""
        if not storage.is_remote(self.output):
            os.makedirs(self.folder, exist_ok=True)
        return storage.create(storage.join(self.output, name), staging=self.folder, durable=True)

    def publish_bytes(self, name: str, pieces: Iterable[bytes]) -> None:
        with self.publish(name) as file:
            file.writelines(pieces)

    def remove(self) -> None:
        storage.delete_folder(self.folder)
