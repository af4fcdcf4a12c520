"""Hugging Face's ImageFolder: a folder whose metadata file lists its images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...common import storage
from .candidate import Candidate, InputFormat

_METADATA_FILES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")


def metadata_file(folder: str) -> str | None:
    return next((name for name in _METADATA_FILES if storage.stat(storage.join(folder, name))), None)


def _open(candidates: Sequence[Candidate]) -> Iterator[Candidate]:
    (folder,) = candidates
    yield replace(folder.child(metadata_file(folder.path) or ""), folder_split=folder.split)


FORMAT = InputFormat(lambda candidate: candidate.is_folder and metadata_file(candidate.path) is not None, _open)
