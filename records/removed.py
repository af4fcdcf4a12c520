"""removed.csv: each image that has left the dataset, so that --update can return it to its split."""

from typing import NamedTuple

from .rejected import all_rows

HEADER = b"file,split,content\r\n"
BY_PIXELS = "pixels:"  # The prefix for the hash of an image that left a dataset without a catalogue.


class Removed(NamedTuple):
    file: str
    split: str
    content: str  # A hash, as in the catalogue.


def read(path: str) -> list[Removed]:
    """A name that starts like a formula was written after an apostrophe."""
    rows = all_rows(path, len(Removed._fields))
    return [Removed(file.removeprefix("'"), split, content) for file, split, content in rows]
