"""COCO's JSON."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import msgspec

from ....common.messages import Message
from ....common.text import quoted
from ....records import splits
from ...core import names, parsing
from ...core.fields.corners import four_corners
from ...core.notes import Note
from ...core.objects import Box, Wanted
from ...core.rows import Problem
from ...core.source import Piece, Source, SourceInfo, SourceRow
from ...images.outlines import Outline
from ..candidate import Candidate, InputFormat
from ..image_search import image_folders_for
from ..text_files import TextFile
from . import coco_captions, rows
from .coco_json import entries, file_name, id_of, is_coco
from .coco_keypoints import read_skeleton
from .grouping import grouped
from .rows import ImageAnnotation
from .segmentations import read_segmentation

_ONLY_IMAGES = Piece(group=1)  # Finding an image's objects takes the whole file, and planning has no need of them.
_NAMES_TRIED = 32


class _Annotation(msgspec.Struct, array_like=True):
    box: Box
    outline: Outline | None
    topics: list[str]  # Their codes, which are quicker to pack.


@dataclass(frozen=True)
class CocoSource:
    info: SourceInfo
    file: TextFile
    class_by_id: Mapping[str, str]
    wanted: Wanted
    point_names_by_id: Mapping[str, tuple[str, ...]]  # It is empty unless keypoints are wanted.

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        annotations = () if piece == _ONLY_IMAGES else entries(self.file, "annotations")
        packed = ((id_of(each.get("image_id")), msgspec.msgpack.encode(self._read(each))) for each in annotations)
        seen: set[str] = set()
        with grouped(packed) as groups:
            for position, image in enumerate(entries(self.file, "images"), 1):
                image_id, name = id_of(image.get("id")), file_name(image)
                found = self._collect([] if image_id in seen else groups.values_of(image_id))
                found.objects.declared_size = rows.declared_size(image.get("width"), image.get("height"))
                found.objects.source_id = int(image_id) if parsing.is_number(image_id) else None
                if image_id in seen:
                    raise self.file.error(
                        f"two images have the id {quoted(image_id)}, so their objects cannot be told apart. "
                        "Give each image an id of its own."
                    )
                seen.add(image_id)
                yield from found.items(position, {"image": name}, str(name))
            for image_id in groups.all_keys():
                if image_id not in seen:
                    found = self._collect(groups.values_of(image_id))
                    found.problem = Problem(
                        Message.error(
                            "image-not-listed",
                            "annotations are for the image {image_id!r}, which is not listed",
                            image_id=image_id,
                        )
                    )
                    yield from found.items(None, {}, image_id)

    def _collect(self, packed: Sequence[bytes]) -> ImageAnnotation:
        found = ImageAnnotation(self.wanted)
        if self.info.skeleton and packed:
            found.objects.point_names = self.info.skeleton.names
        for data in packed:
            annotation = msgspec.msgpack.decode(data, type=_Annotation)
            found.add(annotation.box, annotation.outline)
            found.topics += (rows.TOPIC_BY_CODE[code] for code in annotation.topics)
        return found

    def _read(self, annotation: Mapping[str, Any]) -> _Annotation:
        category = id_of(annotation.get("category_id"))
        label, name = self.class_by_id.get(category, ""), f"annotation {id_of(annotation.get('id'))}".strip()
        bbox, segmentation = annotation.get("bbox"), annotation.get("segmentation")
        box = rows.read_box(label, bbox, "xywh", name)
        found = ImageAnnotation(self.wanted)
        attributes = annotation.get("attributes")
        degrees = rows.as_number(attributes.get("rotation")) if isinstance(attributes, dict) else None
        if degrees:
            rows.turn(box, math.radians(degrees), found)
        if not bbox and (drawn := read_segmentation(segmentation, box, [])) and drawn.polygons:
            box = rows.read_box(label, rows.extent_of(drawn.polygons), "xyxy", name)
        if self.wanted.corners and not box.oriented:
            drawn = read_segmentation(segmentation, Box(), [])
            if drawn and len(drawn.polygons) == 1:
                found.add_points(box, corners=four_corners(drawn.polygons[0]))
        if not degrees and not box.oriented:
            rows.refuse_angle(box, annotation)
        found.add_points(box, keypoints=annotation.get("keypoints"))
        if self.info.skeleton and (point_names := self.point_names_by_id.get(category)):
            box.rearrange_keypoints(point_names, self.info.skeleton.names)
        outline = read_segmentation(segmentation, box, found.topics) if self.wanted.masks else None
        if segmentation and not self.wanted.masks:
            found.topics.append(rows.OUTLINES_LEFT_OUT)
        if not label:
            box.fault = f"its category, {quoted(category)}, is not listed"
        box.is_crowd = rows.is_set(annotation.get("iscrowd"))
        box.area = max(rows.as_number(annotation.get("area")) or 0, 0) or None
        return _Annotation(box, outline, [topic.code for topic in found.topics])


def has_boxes(file: TextFile) -> bool | None:
    """It is None for a file without annotations. COCO's form also serves for captions, and for whole-image classes."""
    first = list(islice(entries(file, "annotations"), 100))
    return any("bbox" in each or "segmentation" in each for each in first) if first else None


def is_panoptic(file: TextFile) -> bool:
    return any("segments_info" in each for each in islice(entries(file, "annotations"), 1))


def _classes(file: TextFile, categories: list[dict[str, Any]], notes: list[Note]) -> dict[str, str]:
    """The name of each category by its id, in order of id."""
    if all(isinstance(each.get("id"), int) for each in categories):
        categories.sort(key=lambda each: each["id"])
    class_by_id = {
        id_of(each.get("id")): str(each.get("id") if each.get("name") is None else each["name"]).strip()
        for each in categories
    }
    if len(class_by_id) < len(categories):
        raise file.error("two categories have the same id. Give each an id of its own.")
    if "0" in class_by_id and _is_unused_parent(file, categories):
        notes.append(
            Note(
                Message.note(
                    "parent-category-left-out",
                    "{count:category is|categories are} left out, being only the parent of the others",
                    "nothing needs to be done",
                ),
                class_by_id.pop("0"),
            )
        )
    for name, count in Counter(class_by_id.values()).items():
        if count > 1:
            notes.append(
                Note(
                    Message.note(
                        "categories-share-name",
                        "{count:name is|names are} shared by several categories, which become one class",
                        "to keep them apart, rename them in the COCO file",
                    ),
                    name,
                )
            )
    return class_by_id


def _is_unused_parent(file: TextFile, categories: Sequence[Mapping[str, Any]]) -> bool:
    """Roboflow adds such a category."""
    first, *others = categories
    is_parent = id_of(first.get("id")) == "0" and all(each.get("supercategory") == first.get("name") for each in others)
    return (
        is_parent
        and bool(others)
        and all(id_of(each.get("category_id")) != "0" for each in entries(file, "annotations"))
    )


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    (candidate,) = candidates
    file, notes = candidate.text, list(candidate.text.notes)
    lacks_boxes = has_boxes(file) is False
    is_captions = lacks_boxes and coco_captions.has_captions(file)
    if lacks_boxes and not is_captions and not candidate.found_in:
        if is_panoptic(file):
            raise file.error(rows.UNREAD_FORMAT)
        raise file.error("its annotations have no boxes. For whole-image classes, make a table with a row for each.")
    split = candidate.split or splits.named_in(names.base_name(candidate.folder)) or ""
    first_names = [str(file_name(image)) for image in islice(entries(file, "images"), _NAMES_TRIED)]
    roots = image_folders_for(candidate, candidate.folder, split, first_names)
    root = roots[0] if len(roots) == 1 else candidate.folder  # Planning offers a command for any other case.
    if is_captions:
        kinds = coco_captions.KINDS
        info = SourceInfo(candidate.name, root, tuple(kinds), split, kinds=kinds, notes=tuple(notes))
        yield coco_captions.CaptionSource(info, file)
        return
    categories = list(entries(file, "categories"))
    class_by_id = _classes(file, categories, notes)
    classes = list(dict.fromkeys(class_by_id.values()))
    info = rows.detection_info(candidate.name, root, split, classes, candidate.options, notes)
    ids = {name: int(written) for written, name in reversed(class_by_id.items()) if parsing.is_number(written)}
    skeleton, point_names = read_skeleton(file, categories, notes) if candidate.options.keypoints else (None, {})
    info = replace(info, sample_piece=_ONLY_IMAGES, category_ids=ids, skeleton=skeleton, notes=tuple(notes))
    yield CocoSource(info, file, class_by_id, candidate.options.wanted, point_names)


FORMAT = InputFormat("COCO", lambda candidate: is_coco(candidate.text), _open, layouts=("coco",))
