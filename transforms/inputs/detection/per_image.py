"""Formats that have one annotation file for each image, paired with it by name."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from ....common import storage
from ....common.errors import ShardwrightError
from ...core import names
from ...core.notes import Note
from ...core.rows import Problem
from ...core.source import Piece, SourceInfo, SourceRow
from ..listing import is_visible_image, walk
from ..text_files import TextFile, open_text
from .rows import ImageAnnotation

# Each piece lists the folders again, so there are few of them.
_MOST_PIECES = 16
_IMAGES_PER_PIECE = 1000
_NOT_LABELS = ("classes", "labels", "readme", "train", "val", "valid", "test")


class LabelReader(Protocol):
    extension: ClassVar[str]

    def read(self, file: TextFile, into: ImageAnnotation) -> None:
        """Raises ShardwrightError for a file that cannot be read."""


class Pair(NamedTuple):
    image: str  # Relative to the source's root. Where there is no image, it is the stem that one would have.
    label_path: str  # It is empty where there is no file.
    problem: Problem | None = None


class Pairing(Protocol):
    def pairs(self, extension: str) -> list[Pair]: ...


@dataclass(frozen=True)
class FolderPairing:
    """The images under some folders, and the annotations under another or the same."""

    image_roots: tuple[str, ...]
    label_root: str
    output: str
    stem_list: TextFile | None = None  # It lists the images to take.
    stems: tuple[str, ...] = ()  # The same, where the user named the files.

    def pairs(self, extension: str) -> list[Pair]:
        images: dict[str, list[str]] = {}
        for root in self.image_roots:
            for name in self._files(root):
                if is_visible_image(name):
                    images.setdefault(_stem(name), []).append(name)
        labels = {
            _stem(name): storage.join(self.label_root, name)
            for name in self._files(self.label_root)
            if name.lower().endswith(extension)
        }
        orphans = (stem for stem in labels if names.base_name(stem).lower().partition(".")[0] not in _NOT_LABELS)
        stems = listed_stems(self.stem_list) if self.stem_list else self.stems or dict.fromkeys([*images, *orphans])
        return [pair for stem in stems for pair in _pairs_of(stem, images.get(stem, []), labels.get(stem, ""))]

    def _files(self, root: str) -> Iterator[str]:
        if storage.is_folder(root):
            yield from (name for name in walk(root, "", self.output) if isinstance(name, str))


def _stem(name: str) -> str:
    return names.composed(posixpath.splitext(name)[0])


def listed_stems(file: TextFile) -> list[str]:
    lines = (line.strip().replace("\\", "/") for line in file.list_lines())
    return list(dict.fromkeys(names.composed(names.without_extension(line)) for line in lines if line))


def _pairs_of(stem: str, images: Sequence[str], label_path: str) -> Iterator[Pair]:
    if not images:
        what = f"the annotation {names.base_name(label_path)}" if label_path else "this listed name"
        yield Pair(stem, label_path, Problem(f"no image matches {what}", stem, missing=True))
    elif len(images) == 1 or not label_path:
        yield from (Pair(image, label_path) for image in images)
    else:
        problem = Problem(f"{names.base_name(label_path)} could be for {images[0]} or for {images[1]}")
        yield from (Pair(image, label_path if image is images[0] else "", problem) for image in images)


@dataclass(frozen=True)
class PerImageSource:
    info: SourceInfo
    pairing: Pairing
    reader: LabelReader
    encoding: str | None
    with_masks: bool = False

    def pieces(self) -> Iterator[Piece]:
        count = len(self.pairing.pairs(self.reader.extension))
        step = max(-(-count // _MOST_PIECES), _IMAGES_PER_PIECE)
        yield from (Piece(start=start, stop=start + step) for start in range(0, max(count, 1), step))

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for pair in self.pairing.pairs(self.reader.extension)[piece.start : piece.stop]:
            found = ImageAnnotation(self.with_masks)
            if pair.label_path:
                try:
                    file = open_text(pair.label_path, self.encoding)
                    yield from file.notes
                    self.reader.read(file, found)
                except ShardwrightError as error:
                    folder = pair.label_path.rpartition("/")[0]
                    found.problem = Problem(str(error).removeprefix(f"{folder}/").rstrip("."))
            elif not pair.problem:
                found.topics.append("images with no annotation file, stored with no boxes")
            found.problem = pair.problem or found.problem
            yield from found.items(None, {"image": pair.image}, pair.image)
