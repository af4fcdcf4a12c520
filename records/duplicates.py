"""duplicates.csv: each file whose content another file has too."""

import csv
import io
from itertools import islice
from typing import NamedTuple

from ..common import storage

HEADER = b"content,split,file,labels,across_splits,conflicting,kept\r\n"


class Duplicate(NamedTuple):
    content: str  # A hash, which the files of one group share.
    split: str
    file: str
    labels: str
    across_splits: str  # This and the rest are yes or no.
    conflicting: str
    kept: str


def read(path: str, most: int) -> list[Duplicate]:
    with io.TextIOWrapper(storage.open_read(path), "utf-8", errors="replace", newline="") as text:
        rows = islice(csv.reader(text), 1, most + 1)
        return [Duplicate(*row) for row in rows if len(row) == len(Duplicate._fields)]
