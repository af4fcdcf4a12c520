"""YOLO's label files, and where they lie."""

import posixpath
from dataclasses import dataclass
from typing import ClassVar

from ....common import storage
from ....common.text import count_of, quoted
from ...core import names
from ...core.objects import Box
from ...core.rows import Problem
from ...images.outlines import Outline
from ..text_files import TextFile
from . import rows
from .per_image import Pair
from .rows import ImageAnnotation


@dataclass(frozen=True)
class YoloReader:
    classes: tuple[str, ...]  # It is empty where nothing names them.
    keypoint_values: int = 0  # How many numbers follow the box in a line with keypoints.

    extension: ClassVar[str] = ".txt"

    def read(self, file: TextFile, into: ImageAnnotation) -> None:
        into.objects.is_relative = into.objects.is_upright = True
        for number, line in enumerate(file.lines(), 1):
            if not line.isspace():
                self._add_line(line.split(), f"line {number} of {names.base_name(file.path)}", into)

    def _add_line(self, words: list[str], name: str, into: ImageAnnotation) -> None:
        class_number, *values = (number for number in map(rows.as_number, words))
        numbers = [number for number in values if number is not None]
        if class_number is None or class_number < 0 or class_number % 1 or len(numbers) < len(values):
            into.add(Box(name=name, fault=f"{quoted(' '.join(words))} is not a class number and coordinates"))
            return
        label = str(int(class_number))
        if self.classes and class_number >= len(self.classes):
            listed = count_of(len(self.classes), "class", "classes")
            into.problem = into.problem or Problem(f"{name} has the class {label}, and the dataset names {listed}")
        elif self.classes:
            label = self.classes[int(class_number)]
        has_keypoints = self.keypoint_values and len(numbers) == 4 + self.keypoint_values
        if has_keypoints or len(numbers) in (4, 5):
            into.add(rows.read_box(label, numbers[:4], "center_xywh", name))
            if len(numbers) > 4:
                into.topics.append(rows.KEYPOINTS_LEFT_OUT if has_keypoints else "objects whose confidence is left out")
        elif len(numbers) >= 6 and len(numbers) % 2 == 0:
            into.add(
                rows.read_box(label, rows.extent_of([numbers]), "xyxy", name), Outline([numbers], is_relative=True)
            )
            if not into.with_masks:
                into.topics.append(rows.OUTLINES_LEFT_OUT)
        else:
            fault = f"its {len(numbers)} numbers are neither a box nor a polygon; keypoints need kpt_shape in the YAML"
            into.add(Box(label, name=name, fault=fault))


def is_label_file(path: str) -> bool:
    """Whether its first line is a class number and then shares of an image."""
    words = storage.read(path, 0, 200).decode("utf-8-sig", "replace").strip().partition("\n")[0].split()[:5]
    shares = [rows.as_number(word) for word in words[1:]]
    return len(words) == 5 and words[0].isdecimal() and all(share is not None and -1 < share < 2 for share in shares)


def label_folders(image_folder: str) -> list[str]:
    """Where the labels of these images may be: in Ultralytics' place, or in Darknet's beside them."""
    before, images, after = f"{image_folder}/".rpartition("/images/")
    return [f"{before}/labels/{after}".rstrip("/"), image_folder] if images else [image_folder]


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
