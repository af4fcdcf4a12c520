"""`--to yolo`: Ultralytics' folders of images and labels, with a data.yaml."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from ...common.messages import Message
from ...records import export, splits
from ...records.box_formats import from_corners
from ...records.columns import Column
from ...records.columns.boxes import EDGES
from ...records.columns.points import has_corners, skeleton_of
from ...records.export import Layout
from .inspection import CROWDS, DIFFICULT, OVERHANGING
from .items import File, Item, Run
from .polygons import outline, within_image
from .writer import Writer

_KEYS = {"train": "train", "validation": "val", "test": "test"}  # Ultralytics knows only these, by their meanings.


class YoloWriter(Writer):
    needs_boxes = True

    @property
    def layout(self) -> Layout:
        return "yolo"

    def top_level(self) -> list[str]:
        return ["images", "labels", export.YOLO_DESCRIPTION]

    def holds(self, column: Column) -> bool:
        """A line has room for a polygon only if it has no keypoints or corners."""
        boxes = self.dataset.boxes_column
        has_points = boxes is not None and bool(boxes.point_columns())
        return column is self.dataset.schema[0] or column.has_objects or (column.follows_objects and not has_points)

    @property
    def holds_corners(self) -> bool:
        """A line has either a box with its keypoints, or four corners."""
        return not skeleton_of(self.dataset.boxes_column)

    def warnings(self) -> Iterator[Message]:
        if has_corners(self.dataset.boxes_column) and not self.holds_corners:
            yield Message.warning(
                "export-loses-corners",
                "the oriented corners are left out, because YOLO has no place for them beside keypoints",
                "to keep them, export to parquet",
            )
        elif count := self.counts[OVERHANGING]:
            yield Message.note(
                "export-corners-cut",
                "{count:,} oriented {count:box is|boxes are} cut at the edge of the image, as Ultralytics needs",
                "to keep whole boxes, export to parquet",
                count=count,
            )
        if count := self.counts[CROWDS]:
            yield Message.warning(
                "export-loses-crowds",
                "{count:,} {count:crowd is|crowds are} left out, because YOLO would take each for one object",
                "to keep crowds, export to coco",
                count=count,
            )
        if count := self.counts[DIFFICULT]:
            yield Message.warning(
                "export-loses-difficult",
                "{count:,} difficult {count:box becomes|boxes become} ordinary, because YOLO has no such mark",
                "to keep it, export to parquet",
                count=count,
            )
        if (image := self.columns[0]).dtype != "uint8":
            text = "the images hold {dtype}, and Ultralytics trains only on 8 bits"
            remedy = "for that library, build the dataset with {--window} and without {--bands}"
            yield Message.warning("export-yolo-dtype", text, remedy, dtype=image.dtype)
        if self.dataset.category_ids:
            yield Message.note(
                "export-loses-ids",
                "YOLO numbers the classes from 0, so COCO's category ids are left out",
                "to keep them, export to coco",
            )
        if not {"train", "val"} <= self._folders().keys() or len(self._folders()) < len(self.dataset.splits):
            text = "Ultralytics needs the splits train and val, and knows only test besides"
            remedy = "name the folders that it should use in {description}"
            yield Message.warning("export-yolo-splits", text, remedy, description=export.YOLO_DESCRIPTION)

    def _folders(self) -> dict[str, str]:
        found = {key: splits.find(meaning, self.dataset.splits) for meaning, key in _KEYS.items()}
        return {key: export.image_folder("yolo", split) for key, split in found.items() if split}

    def write_run(self, run: Run, items: Iterable[Item]) -> None:
        self.write_files(file for item in items for file in self._files_of(run.split, item))

    def _files_of(self, split: str, item: Item) -> Iterator[tuple[str, bytes]]:
        image, boxes = self.columns[:2]
        file, stored = item.file(image), item.stored[boxes.name]
        if image.has_bands:
            file = File("tif", _as_pages(image.decode(item.stored[image.name])))
        yield f"{export.image_folder('yolo', split)}/{item.stem}.{file.extension}", file.content
        lines = (
            f"{label}{' %.8f' * len(numbers) % tuple(numbers.tolist())}\n"
            for label, numbers, is_crowd in zip(
                boxes.class_ids(stored), self._numbers(item), stored["is_crowd"], strict=True
            )
            if not is_crowd
        )
        yield f"labels/{split}/{item.stem}.txt", "".join(lines).encode()

    def _numbers(self, item: Item) -> Iterable[NDArray[Any]]:
        """What follows the class on each object's line."""
        _, boxes, *masks = self.columns
        stored = item.stored[boxes.name]
        left, top, right, bottom = (np.array(stored[edge]) for edge in EDGES)
        if masks:
            as_boxes = np.stack([left, top, right, top, right, bottom, left, bottom], axis=1)
            outlines = (outline(mask) / mask.shape[::-1] for mask in item.masks(masks[0]))
            return (points.ravel() if len(points) else box for points, box in zip(outlines, as_boxes, strict=True))
        numbers = np.stack(from_corners(left, top, right, bottom, "center_xywh"), axis=1)
        for points in boxes.point_columns():
            values = np.stack([stored[role] for role in points.fields()], axis=1)
            if has_corners(boxes):
                return (within_image(corners).ravel() for corners in values.reshape(-1, 4, 2))
            numbers = np.hstack([numbers, values.reshape(len(numbers), values.shape[1] * (points.shape[1] or 0))])
        return list(numbers)

    def finish(self, runs: Sequence[Run]) -> None:
        classes = dict(enumerate(self.columns[1].classes))
        content: dict[str, object] = {**self._folders(), "names": classes}
        if self.columns[0].has_bands:
            content["channels"] = self.columns[0].shape[2]
        if skeleton := skeleton_of(self.columns[1]):
            content["kpt_shape"] = [skeleton.count, 3]
            mirrored = dict(skeleton.flip_pairs) | {other: one for one, other in skeleton.flip_pairs}
            if mirrored:  # Without the key, Ultralytics does not mirror images.
                content["flip_idx"] = [mirrored.get(place, place) for place in range(skeleton.count)]
            if skeleton.names:
                content["kpt_names"] = {label: list(skeleton.names) for label in classes}
        self.write(export.YOLO_DESCRIPTION, yaml.safe_dump(content, allow_unicode=True, sort_keys=False).encode())


def _as_pages(pixels: NDArray[Any]) -> bytes:
    """Ultralytics takes the bands of a TIFF from its pages."""
    import tifffile

    file = io.BytesIO()
    tifffile.imwrite(file, np.moveaxis(pixels, 2, 0), photometric="minisblack", metadata={"axes": "CYX"})
    return file.getvalue()
