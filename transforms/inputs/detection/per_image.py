"""Formats that have one annotation file for each image, paired with it by name."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from ....common import storage
from ....common.messages import Message
from ....common.storage import patterns
from ....records import splits
from ...core import names
from ...core.cells import Embedded
from ...core.notes import Note
from ...core.objects import BOXES, Wanted
from ...core.rows import Problem
from ...core.source import Piece, Source, SourceInfo, SourceRow, all_rows
from ..listing import walk
from ..text_files import TextFile, UnreadableFile
from .rows import ImageAnnotation

# Each piece lists the folders again, so there are few of them.
_MOST_PIECES = 16
_IMAGES_PER_PIECE = 1000
_NOT_LABELS = ("classes", "labels", "readme", "train", "val", "valid", "test")
_UNANNOTATED = Message.error("unannotated", "it has no annotation file, so it may show objects that nobody has marked")
_LEFT_OUT = Message.warning(
    "unannotated-left-out",
    "{count:image has|images have} no annotation file, and {count:is|are} left out",
    "to store such images with no boxes, add {--allow-unlabelled}",
)
_STORED_EMPTY = Message.note(
    "unannotated-stored",
    "{count:image has|images have} no annotation file, and {count:is|are} stored with no boxes",
    "check that no object is in view",
)


class LabelReader(Protocol):
    extension: ClassVar[str]

    def open(self, path: str, stated_encoding: str | None) -> TextFile: ...

    def read(self, file: TextFile, into: ImageAnnotation) -> None:
        """Raises UnreadableFile for a file that cannot be read."""


class Pair(NamedTuple):
    image: str  # Relative to the source's root. Where there is no image, it is the stem that one would have.
    label_path: str  # It is empty where there is no file.
    problem: Problem | None = None


class Pairing(Protocol):
    def pairs(self, extension: str) -> list[Pair]: ...


class GlobChoice(NamedTuple):
    """The annotation files of one split among those that a glob matches. Workers list them again."""

    root: str
    pattern: str
    shared_folder: str  # The folders below this one name the split.
    split: str

    def paths(self) -> Iterator[str]:
        for name in patterns.matches(self.root, self.pattern):
            path = storage.join(self.root, name)
            if splits.named_in_folders(path.removeprefix(self.shared_folder)) == self.split:
                yield path


@dataclass(frozen=True)
class FolderPairing:
    """The images under some folders, and the annotations under another or the same."""

    image_roots: tuple[str, ...]
    label_root: str
    output: str
    stem_list: TextFile | None = None  # It lists the images to take.
    chosen: tuple[str, ...] | GlobChoice = ()  # The annotation files to take, if the user named them.
    by_base_name: bool = False  # The images lie in subfolders that the annotations do not have.
    foreign_roots: tuple[str, ...] = ()  # An image there that has no annotation is for another source to store.

    def pairs(self, extension: str) -> list[Pair]:
        images: dict[str, list[str]] = {}
        own_images: dict[str, None] = {}
        for root in self.image_roots:
            for name in filter(names.is_visible_image, self._files(root)):
                stem = _stem(names.base_name(name) if self.by_base_name else name)
                images.setdefault(stem, []).append(name)
                if root not in self.foreign_roots:
                    own_images[stem] = None
        labels = self.labels(extension)
        if self.stem_list:
            stems = listed_stems(self.stem_list)
        elif self.chosen:
            stems = list(labels)
        else:
            annotated = [stem for stem in images if stem in own_images or stem in labels]
            orphans = (stem for stem in labels if names.may_hold_annotations(stem + extension) and _is_label(stem))
            stems = list(dict.fromkeys([*annotated, *orphans]))
        return [pair for stem in stems for pair in _pairs_of(stem, images.get(stem, []), labels.get(stem, ""))]

    def labels(self, extension: str) -> dict[str, str]:
        """The path of each annotation file, by its stem."""
        paths = (storage.join(self.label_root, name) for name in self._files(self.label_root))
        if self.chosen:
            paths = (
                path for path in sorted(self.chosen.paths() if isinstance(self.chosen, GlobChoice) else self.chosen)
            )
        return {
            _stem(path[len(self.label_root) :].lstrip("/")): path for path in paths if path.lower().endswith(extension)
        }

    def _files(self, root: str) -> Iterator[str]:
        if storage.is_folder(root):
            yield from (name for name in walk(root, "", self.output) if isinstance(name, str))


def _stem(name: str) -> str:
    return names.composed(posixpath.splitext(name)[0])


def _is_label(stem: str) -> bool:
    return names.base_name(stem).lower().partition(".")[0] not in _NOT_LABELS


def listed_stems(file: TextFile) -> list[str]:
    lines = (line.strip().replace("\\", "/") for line in file.list_lines())
    return list(dict.fromkeys(names.composed(names.without_extension(line)) for line in lines if line))


def _pairs_of(stem: str, images: Sequence[str], label_path: str) -> Iterator[Pair]:
    if not images:
        what = f"the annotation {names.base_name(label_path)}" if label_path else "this listed name"
        yield Pair(
            stem,
            label_path,
            Problem(
                Message.error("annotation-without-image", "no image matches {what}", what=what), stem, missing=True
            ),
        )
    elif len(images) == 1 or not label_path:
        yield from (Pair(image, label_path) for image in images)
    else:
        problem = Problem(
            Message.error(
                "annotation-fits-two",
                "{label_path} could be for {image} or for {other_image}",
                label_path=names.base_name(label_path),
                image=images[0],
                other_image=images[1],
            )
        )
        yield from (Pair(image, label_path if image is images[0] else "", problem) for image in images)


@dataclass(frozen=True)
class PerImageSource:
    info: SourceInfo
    pairing: Pairing
    reader: LabelReader
    encoding: str | None
    wanted: Wanted
    rivals: tuple[Source, ...] = ()  # The other sources of boxes that take images from the same folders.

    def pieces(self) -> Iterator[Piece]:
        count = len(self._pairs())
        step = max(-(-count // _MOST_PIECES), _IMAGES_PER_PIECE)
        yield from (Piece(start=start, stop=start + step) for start in range(0, max(count, 1), step))

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for pair in self._pairs()[piece.start : piece.stop]:
            found = ImageAnnotation(self.wanted, lacks_image=bool(pair.problem and pair.problem.missing))
            if pair.label_path:
                try:
                    file = self.reader.open(pair.label_path, self.encoding)
                    yield from file.notes
                    self.reader.read(file, found)
                except UnreadableFile as error:
                    found.problem = Problem(error.cause)
            elif self.info.skips_unannotated and not pair.problem:
                found.problem = Problem(_UNANNOTATED, pair.image, dropped=True)
                yield Note(_LEFT_OUT, pair.image)
            elif not pair.problem:
                found.topics.append(_STORED_EMPTY)
            found.file = pair.label_path
            if found.image_data:
                image: object = Embedded(found.image_data, pair.image + self.reader.extension)
            else:
                image, found.problem = pair.image, pair.problem or found.problem
            if BOXES in self.info.kinds:
                yield from found.items(None, {"image": image, **found.cells}, pair.image)
            else:
                cells = dict.fromkeys(self.info.fields) | {"image": image, **found.cells}
                yield SourceRow(None, cells, found.problem, opened=(found.file,) if found.file else ())

    def _pairs(self) -> list[Pair]:
        """An image with no annotation here gives no row if another source annotates it."""
        pairs = self.pairing.pairs(self.reader.extension)
        if not self.rivals or all(pair.label_path for pair in pairs):
            return pairs
        taken = {names.stem(name) for rival in self.rivals for name in _annotated_by(rival)}
        return [pair for pair in pairs if pair.label_path or pair.problem or names.stem(pair.image) not in taken]


def _annotated_by(source: Source) -> Iterator[str]:
    if isinstance(source, PerImageSource):
        return (pair.image for pair in source.pairing.pairs(source.reader.extension) if pair.label_path)
    return (cell for row in all_rows(source) for cell in row.cells.values() if isinstance(cell, str))
