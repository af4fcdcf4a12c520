"""duplicates.csv: each file whose content another file has too or, with --similar, that looks like another."""

from collections.abc import Iterator
from typing import NamedTuple

from .rejected import all_rows

HEADER = b"content,split,file,labels,across_splits,conflicting,kept\r\n"


class Duplicate(NamedTuple):
    content: str  # A hash, which the files of one group share.
    split: str
    file: str
    labels: str
    across_splits: str  # The last three fields hold yes or no.
    conflicting: str
    kept: str


def read(path: str) -> Iterator[Duplicate]:
    return (Duplicate(*row) for row in all_rows(path, len(Duplicate._fields)))
