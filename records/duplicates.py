"""duplicates.csv: each file whose content another file has too."""

from typing import NamedTuple

from .rejected import first_rows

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
    return [Duplicate(*row) for row in first_rows(path, most, len(Duplicate._fields))]
