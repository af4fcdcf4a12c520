"""YOLO's label files, and where they lie."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ....common import storage
from ....common.messages import Message
from ....common.text import count_of, quoted
from ....records.skeleton import Skeleton
from ...core import names
from ...core.fields.corners import four_corners
from ...core.objects import Box
from ...core.rows import Problem
from ...images.outlines import Outline
from ..text_files import TextFile, open_text
from . import rows
from .per_image import Pair
from .rows import ImageAnnotation

_SLACK = 0.01  # As a fraction of the image.
_CONFIDENCE_LEFT_OUT = Message.note(
    "confidence-left-out",
    "{count:object has|objects have} a confidence, which is left out",
    "if these are a model's predictions, filter them first",
)


@dataclass(frozen=True)
class YoloReader:
    classes: tuple[str, ...]  # It is empty where nothing names them.
    keypoint_values: int = 0  # How many numbers follow the box in a line with keypoints.
    skeleton: Skeleton | None = None  # The keypoints' names, if `keypoint_values` is not 0.
    has_keypoints: bool = False  # No line is a polygon.
    files: tuple[str, ...] = ()  # The paths of those that say all this.

    extension: ClassVar[str] = ".txt"

    def open(self, path: str, stated_encoding: str | None) -> TextFile:
        return open_text(path, stated_encoding)

    def read(self, file: TextFile, into: ImageAnnotation) -> None:
        into.objects.is_relative = into.objects.is_upright = True
        if into.wanted.keypoints and self.skeleton:
            into.objects.point_names = self.skeleton.names
        for number, line in enumerate(file.lines(), 1):
            if not line.isspace():
                self._add_line(line.split(), f"line {number} of {names.base_name(file.path)}", into)

    def _add_line(self, words: list[str], name: str, into: ImageAnnotation) -> None:
        class_number, *values = (rows.as_number(word.replace(",", ".")) for word in words)  # None is in thousands.
        numbers = [number for number in values if number is not None]
        if class_number is None or class_number < 0 or class_number % 1 or len(numbers) < len(values):
            into.add(Box(name=name, fault=f"{quoted(' '.join(words))} is not a class number and coordinates"))
            return
        label = str(int(class_number))
        if self.classes and class_number >= len(self.classes):
            listed = count_of(len(self.classes), "class", "classes")
            into.problem = into.problem or Problem(
                Message.error(
                    "class-number-unknown",
                    "{name} has the class {label}, and the dataset names {listed}",
                    name=name,
                    label=label,
                    listed=listed,
                )
            )
        elif self.classes:
            label = self.classes[int(class_number)]
        if len(numbers) in (4, 5):
            into.add(rows.read_box(label, numbers[:4], "center_xywh", name))
            if len(numbers) == 5:
                into.topics.append(_CONFIDENCE_LEFT_OUT)
        elif self._are_keypoints(numbers):
            box = rows.read_box(label, numbers[:4], "center_xywh", name)
            into.add_points(box, keypoints=self._keypoints(numbers[4:]) if into.wanted.keypoints else True)
            into.add(box)
        elif len(numbers) >= 6 and len(numbers) % 2 == 0 and not self.keypoint_values:
            box = rows.read_box(label, rows.extent_of([numbers]), "xyxy", name)
            into.add_points(box, corners=four_corners(numbers))
            into.add(box, Outline([numbers], is_relative=True))
            if not into.wanted.masks and not box.oriented:
                into.topics.append(rows.OUTLINES_LEFT_OUT)
        else:
            fault = f"its {len(numbers)} numbers are not a box, a polygon, or a box with the keypoints of kpt_shape"
            into.add(Box(label, name=name, fault=fault))

    def _keypoints(self, numbers: list[float]) -> list[float]:
        """Points that have no visibility are unlabelled if they are at 0, 0, or below that."""
        if self.skeleton:
            has_visibilities = len(numbers) != 2 * self.skeleton.count
        else:
            has_visibilities = len(numbers) % 2 == 1 or (len(numbers) % 3 == 0 and set(numbers[2::3]) <= {0, 1, 2})
        if has_visibilities:
            return numbers
        points = zip(numbers[::2], numbers[1::2], strict=True)
        return [value for x, y in points for value in (x, y, 2 if min(x, y) >= 0 and max(x, y) > 0 else 0)]

    def _are_keypoints(self, numbers: list[float]) -> bool:
        is_declared = len(numbers) == 4 + self.keypoint_values or (self.has_keypoints and not self.keypoint_values)
        return len(numbers) > 5 and (is_declared or _has_visibilities(numbers))


def _has_visibilities(numbers: Sequence[float]) -> bool:
    """Each third number after the box is then 0, 1 or 2. A polygon has an even count, and no coordinate of 2."""
    flags = numbers[6::3]
    return len(numbers) % 3 == 1 and set(flags) <= {0, 1, 2} and (2 in flags or len(numbers) % 2 == 1)


def may_be_poses(lines: Sequence[Sequence[float]]) -> bool:
    """Whether these lines, which would be read as polygons, are as likely to be boxes with keypoints inside them.

    A small polygon can look so by chance. So the lines must have one length, and nearly all must look so.
    """
    polygons = [numbers for numbers in lines if len(numbers) > 5 and not _has_visibilities(numbers)]
    lengths = {len(numbers) for numbers in polygons}
    return len(lengths) == 1 and lengths.pop() % 2 == 0 and sum(map(_is_like_a_pose, polygons)) > 0.8 * len(polygons)


def _is_like_a_pose(numbers: Sequence[float]) -> bool:
    x, y, width, height = numbers[:4]
    xs, ys = numbers[::2], numbers[1::2]
    if len(xs) == 4 and all(abs(each[0] + each[2] - each[1] - each[3]) < _SLACK for each in (xs, ys)):
        return False  # These are the corners of an oriented box.
    is_in_image = width / 2 - _SLACK <= min(x, 1 - x) and height / 2 - _SLACK <= min(y, 1 - y)
    labelled = [point for point in zip(xs[2:], ys[2:], strict=True) if any(point)]
    return is_in_image and all(
        abs(px - x) <= width / 2 + _SLACK and abs(py - y) <= height / 2 + _SLACK for px, py in labelled
    )


def is_label_file(path: str) -> bool:
    """Whether its first line is a class number and then fractions of an image."""
    words = storage.read_start(path, 200).decode("utf-8-sig", "replace").strip().partition("\n")[0].split()[:5]
    fractions = [rows.as_number(word) for word in words[1:]]
    return (
        len(words) == 5
        and words[0].isdecimal()
        and all(fraction is not None and -1 < fraction < 2 for fraction in fractions)
    )


def label_folders(image_folder: str) -> list[str]:
    """Where the labels of these images may be: in a folder `labels` that mirrors theirs, or beside them."""
    for name in ("/images/", "/JPEGImages/"):
        before, images, after = f"{image_folder}/".rpartition(name)
        if images:
            return [f"{before}/labels/{after}".rstrip("/"), image_folder]
    return [image_folder]


@dataclass(frozen=True)
class ListPairing:
    """The images that a text file lists."""

    file: TextFile
    root: str
    prefix: str  # The start of each path, which belongs to the machine that wrote the list.

    def images(self) -> list[str]:
        lines = (line.strip().replace("\\", "/") for line in self.file.list_lines())
        return [line.removeprefix(self.prefix) for line in lines if line]

    def pairs(self, extension: str) -> list[Pair]:
        places = {}
        for image in self.images():
            folder, _, name = storage.join(self.root, image).rpartition("/")
            places[image] = [f"{each}/{posixpath.splitext(name)[0]}{extension}" for each in label_folders(folder)]
        found = storage.stat_all(path for paths in places.values() for path in paths)
        return [Pair(image, next(filter(found.get, paths), "")) for image, paths in places.items()]
