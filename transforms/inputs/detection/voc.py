"""Pascal VOC: an XML file for each image, and perhaps lists of the images in each split."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from ....common import limits, storage
from ....common.errors import UsageError
from ....common.messages import Message
from ....records import splits
from ...core import option_types
from ...core.objects import Box
from ...core.source import Source
from ..candidate import Candidate, InputFormat
from ..text_files import TextFile, open_text
from . import rows, sidecars
from .per_image import PerImageSource, listed_stems
from .rows import ImageAnnotation

_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")


@dataclass(frozen=True)
class VocReader:
    extension: ClassVar[str] = ".xml"

    def open(self, path: str, stated_encoding: str | None) -> TextFile:
        """A file says what its encoding is, although many say UTF-8 whatever they hold."""
        declared = _DECLARED_ENCODING.match(storage.read(path, 0, 200))
        if declared and not stated_encoding and not declared[1].lower().startswith(b"utf"):
            with suppress(ValueError):
                stated_encoding = option_types.text_encoding(declared[1].decode())
        return open_text(path, stated_encoding)

    def read(self, file: TextFile, into: ImageAnnotation) -> None:
        annotation = _parse(file)
        into.objects.declared_size = rows.declared_size(
            annotation.findtext("size/width"), annotation.findtext("size/height")
        )
        # Only direct children count, because an object's parts have names and boxes of their own.
        for number, element in enumerate(annotation.findall("object"), 1):
            box = _read_box(element, f"object {number}", into)
            box.is_difficult = rows.is_set(element.findtext("difficult"))
            into.add(box)
            if element.find("part") is not None:
                into.topics.append(
                    Message.note(
                        "parts-left-out",
                        "{count:object has|objects have} parts, which are left out",
                        "to store a part, annotate it as an object",
                    )
                )


def _read_box(element: Element, name: str, into: ImageAnnotation) -> Box:
    """roLabelImg writes a rotated box by its centre and radians, and CVAT as an attribute in degrees."""
    label = (element.findtext("name") or "").strip()
    if element.find("bndbox") is None and (rotated := element.find("robndbox")) is not None:
        box = rows.read_box(label, [rotated.findtext(tag) for tag in ("cx", "cy", "w", "h")], "center_xywh", name)
        radians = rows.as_number(rotated.findtext("angle"))
    else:
        edges = [element.findtext(f"bndbox/{edge}") for edge in ("xmin", "ymin", "xmax", "ymax")]
        box = rows.read_box(label, edges, "xyxy", name)
        radians = math.radians(rows.as_number(element.findtext("attributes/attribute[name='rotation']/value")) or 0)
    if radians:
        rows.turn(box, radians, into)
    else:
        rows.refuse_angle(box, {child.tag: child.text for child in (*element, *element.findall("bndbox/*"))})
    return box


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
    head = storage.read_start(path, 2000).replace(b"\0", b"")
    return b"<annotation>" in head or b"<annotation " in head


def open_folder(candidate: Candidate, folder: str, split: str, chosen: sidecars.Chosen) -> Iterator[Source]:
    options = candidate.options
    if options.instance_masks:
        raise UsageError.of(
            "voc-has-no-outlines",
            "{input} is Pascal VOC, which has no outlines.",
            "Leave out {--instance-masks}.",
            input=candidate.name,
        )
    found = sidecars.find_images(candidate, folder, split, chosen, VocReader.extension)
    lists = {} if chosen or split or candidate.stated_split else _split_lists(candidate, folder)
    for own_split, file in lists.items() or [(split, None)]:
        info = rows.detection_info(storage.near(file.path if file else folder), found.root, own_split, (), options)
        info = replace(info, layout="Pascal VOC", labels_in=folder, opened=(file.path,) if file else ())
        info = replace(info, skips_unannotated=sidecars.skips_unannotated(candidate, own_split))
        own_pairing = replace(found.for_split(candidate, own_split), stem_list=file)
        yield PerImageSource(info, own_pairing, VocReader(), options.text_encoding, options.wanted)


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


FORMAT = InputFormat(
    "Pascal VOC",
    lambda candidate: candidate.has_extension(".xml"),
    partial(sidecars.open_files, open_folder),
    opens_together=True,
    layouts=("voc",),
)
