"""DOTA: a text file for each image, in which each line has four corners in pixels, a class, and a difficulty."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from ....common import storage
from ....common.text import quoted
from ...core import names
from ...core.objects import Box
from ...core.source import Source
from ...images.outlines import Outline
from ..candidate import Candidate
from ..text_files import TextFile, open_text
from . import rows, sidecars
from .per_image import PerImageSource
from .rows import ImageAnnotation

_HEADER = re.compile(r"\s*(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)
_DIFFICULTIES = ("0", "1", "2")  # The development kit writes 2 for an object that it has cut.


@dataclass(frozen=True)
class DotaReader:
    extension: ClassVar[str] = ".txt"

    def open(self, path: str, stated_encoding: str | None) -> TextFile:
        return open_text(path, stated_encoding)

    def read(self, file: TextFile, into: ImageAnnotation) -> None:
        for number, line in enumerate(file.lines(), 1):
            if not line.isspace() and not _HEADER.match(line):
                _add_line(line.split(), f"line {number} of {names.base_name(file.path)}", into)


def _add_line(words: list[str], name: str, into: ImageAnnotation) -> None:
    corners = [number for number in map(rows.as_number, words[:8]) if number is not None]
    label_words = words[8:]
    difficulty = label_words.pop() if label_words[1:] and label_words[-1].isdecimal() else "0"
    # A ninth number before a class would otherwise become a part of its name.
    has_more_numbers = label_words[1:] and rows.as_number(label_words[0]) is not None
    if len(corners) != 8 or not label_words or has_more_numbers or difficulty not in _DIFFICULTIES:
        fault = f"{quoted(' '.join(words))} is not eight coordinates, a class and a difficulty"
        into.add(Box(name=name, fault=fault))
        return
    box = rows.read_box(" ".join(label_words), rows.extent_of([corners]), "xyxy", name)
    box.is_difficult = difficulty != "0"
    into.add_points(box, corners=corners)
    into.add(box, Outline([corners]))


def is_dota(path: str, is_named: bool) -> bool:
    """Whether it starts with DOTA's header, or with eight numbers and a word. If named, that may be a number."""
    text = storage.read_start(path, 600).replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff \t\r\n")
    are_numbers = [rows.as_number(word) is not None for word in re.split("[\r\n]", text)[0].split()[:9]]
    return bool(_HEADER.match(text)) or are_numbers == [*[True] * 8, False] or (is_named and are_numbers == [True] * 9)


def open_folder(candidate: Candidate, folder: str, split: str, chosen: sidecars.Chosen) -> Iterator[Source]:
    options = candidate.options
    found = sidecars.find_images(candidate, folder, split, chosen, DotaReader.extension)
    info = rows.detection_info(storage.near(folder), found.root, split, (), options)
    info = replace(
        info, layout="DOTA", labels_in=folder, skips_unannotated=sidecars.skips_unannotated(candidate, split)
    )
    yield PerImageSource(info, found.for_split(candidate, split), DotaReader(), options.text_encoding, options.wanted)
