"""Bringing together the annotations of each image, which may come in any order and need not fit in memory."""

import errno
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager


class Groups:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def values_of(self, key: str) -> list[bytes]:
        """In the order in which they came."""
        found = self._database.execute("SELECT value FROM items WHERE key = ? ORDER BY rowid", (_stored(key),))
        return [value for (value,) in found]

    def all_keys(self) -> Iterator[str]:
        """In the order in which they first came."""
        for (key,) in self._database.execute("SELECT key FROM items GROUP BY key ORDER BY MIN(rowid)"):
            yield key.decode(errors="surrogatepass")


def _stored(key: str) -> bytes:
    return key.encode(errors="surrogatepass")


@contextmanager
def grouped(items: Iterable[tuple[str, bytes]]) -> Iterator[Groups]:
    """A database with no name lives in a temporary file, which goes when it is closed."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute("CREATE TABLE items (key BLOB, value BLOB)")
            database.executemany("INSERT INTO items VALUES (?, ?)", ((_stored(key), value) for key, value in items))
            database.execute("CREATE INDEX by_key ON items (key)")
            yield Groups(database)
    except sqlite3.OperationalError as error:
        raise OSError(errno.EIO, f"annotations cannot be sorted in the temporary folder ({error})") from None
