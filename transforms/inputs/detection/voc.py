"""Pascal VOC: an XML file for each image, and perhaps lists of the images in each split."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from ....common import limits, storage
from ....common.errors import ShardwrightError, UsageError
from ....common.text import printable
from ....records import splits
from ...core import names
from ...core.notes import Note
from ...core.source import Source
from ..candidate import Candidate, InputFormat
from ..image_roots import stated_roots
from ..listing import walk
from ..text_files import TextFile, open_text
from . import rows
from .nearby import image_folder_for
from .per_image import FolderPairing, PerImageSource, listed_stems
from .rows import ImageAnnotation

_NAMES_TRIED = 32


@dataclass(frozen=True)
class VocReader:
    extension: ClassVar[str] = ".xml"

    def read(self, file: TextFile, into: ImageAnnotation) -> None:
        annotation = _parse(file)
        into.objects.declared_size = rows.declared_size(
            annotation.findtext("size/width"), annotation.findtext("size/height")
        )
        # Only direct children count, because an object's parts have names and boxes of their own.
        for number, element in enumerate(annotation.findall("object"), 1):
            edges = [element.findtext(f"bndbox/{edge}") for edge in ("xmin", "ymin", "xmax", "ymax")]
            box = rows.read_box((element.findtext("name") or "").strip(), edges, "xyxy", f"object {number}")
            box.is_difficult = rows.is_set(element.findtext("difficult"))
            into.add(box)
            if element.find("part") is not None:
                into.topics.append("objects whose parts are left out")


def _parse(file: TextFile) -> Element:
    text = next(file.blocks(limits.CELL_BYTES + 1), "")
    if len(text) > limits.CELL_BYTES:
        raise file.error(f"it is longer than the limit of {limits.CELL_BYTES:,} characters.")
    try:
        root: Element = ElementTree.fromstring(text.strip())
    except DefusedXmlException:
        raise file.error("it declares XML entities, which are never expanded.") from None
    except (ParseError, ValueError) as error:
        raise file.error(f"it is not valid XML ({error}).") from None
    if root.tag != "annotation":
        raise file.error("it is not a Pascal VOC annotation, which starts with <annotation>.")
    return root


def is_voc(path: str) -> bool:
    head = storage.read(path, 0, 2000).replace(b"\0", b"")
    return b"<annotation>" in head or b"<annotation " in head


def open_folder(candidate: Candidate, folder: str, split: str, stems: Sequence[str] = ()) -> Iterator[Source]:
    """`stems` has the files to read, unless that is all of them."""
    options = candidate.options
    if options.instance_masks:
        raise UsageError(
            f"{printable(candidate.name)} is Pascal VOC, which has no outlines. Leave out --instance-masks."
        )
    files = (name for name in walk(folder, "", candidate.output) if isinstance(name, str))
    all_stems = list(stems) or [names.composed(name[:-4]) for name in files if name.lower().endswith(".xml")]
    root = image_folder_for(candidate, folder, split, list(islice(all_stems, _NAMES_TRIED)))
    if root is None:
        raise ShardwrightError(
            f"no image near {printable(storage.near(folder))} has the stem of an annotation there, such as "
            f"{printable(all_stems[0])}. Name the folder of images with --image-root."
        )
    lists = {} if stems or split or candidate.stated_split else _split_lists(candidate, folder)
    listed = {stem for file in lists.values() for stem in listed_stems(file)}
    unlisted = [stem for stem in all_stems if lists and stem not in listed]
    notes = [Note("annotations that no list in ImageSets/Main names, which are left out", stem) for stem in unlisted]
    for own_split, file in lists.items() or [(split, None)]:
        roots = stated_roots(options, candidate.stated_split or own_split or "train") or [root]
        info = rows.detection_info(storage.near(file.path if file else folder), root, own_split, (), options, notes)
        pairing = FolderPairing(tuple(roots), folder, candidate.output, file, tuple(stems))
        yield PerImageSource(info, pairing, VocReader(), options.text_encoding)
        notes = []


def _split_lists(candidate: Candidate, folder: str) -> dict[str, TextFile]:
    """`trainval` repeats two other lists, so it counts only for want of them."""
    lists_folder = storage.join(folder.rpartition("/")[0], "ImageSets/Main")
    lists = {}
    for name in (*sorted(splits.WELL_KNOWN), "trainval"):
        path = storage.join(lists_folder, f"{name}.txt")
        if storage.stat(path) and listed_stems(file := open_text(path, candidate.options.text_encoding)):
            lists[name] = file
    both = lists.pop("trainval", None)
    if both and "train" not in lists:
        lists = {"train": both} | {name: file for name, file in lists.items() if name not in splits.VALIDATION}
    return lists


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    by_split: dict[str, list[str]] = {}
    shared = "/".join(names.shared_steps([each.folder for each in candidates]))
    for each in candidates:
        by_split.setdefault(splits.named_in_folders(each.path.removeprefix(shared)), []).append(each.path)
    for split, paths in by_split.items():
        folder = "/".join(names.shared_steps([path.rpartition("/")[0] for path in paths]))
        stems = [names.composed(posixpath.splitext(path.removeprefix(f"{folder}/"))[0]) for path in sorted(paths)]
        yield from open_folder(candidates[0], folder, split, stems)


FORMAT = InputFormat(lambda candidate: candidate.has_extension(".xml"), _open, opens_together=True)
