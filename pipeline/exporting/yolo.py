"""`--to yolo`: Ultralytics' folders of images and labels, with a data.yaml."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import yaml

from ...common.messages import Message
from ...records import export, splits
from ...records.box_formats import from_corners
from ...records.columns import Column
from ...records.columns.boxes import EDGES
from ...records.columns.points import has_corners, skeleton_of
from ...records.export import Layout
from .inspection import CROWDS, DIFFICULT, OVERHANGING
from .items import Item, Run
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
        return column is self.dataset.schema[0] or column.has_objects

    @property
    def holds_corners(self) -> bool:
        """A line has either a box with its keypoints, or four corners."""
        return not skeleton_of(self.dataset.boxes_column)

    def warnings(self) -> Iterator[Message]:
        if has_corners(self.dataset.boxes_column) and not self.holds_corners:
            yield Message.warning("export-loses-corners", "YOLO has no place for oriented corners beside keypoints")
        elif count := self.counts[OVERHANGING]:
            text = "objects with a corner outside their image, which Ultralytics may refuse: {count:,}"
            yield Message.warning("export-corners-outside", text, count=count)
        for what in (CROWDS, DIFFICULT):
            if count := self.counts[what]:
                text = "YOLO cannot mark boxes as {what}, so {count:,} become ordinary ones"
                yield Message.warning("export-loses-marks", text, what=what, count=count)
        if self.dataset.category_ids:
            yield Message.note("export-loses-ids", "YOLO numbers the classes from 0, and has no place for COCO's ids")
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
        image, boxes = self.columns
        file, stored = item.file(image), item.stored[boxes.name]
        yield f"{export.image_folder('yolo', split)}/{item.stem}.{file.extension}", file.content
        left, top, right, bottom = (np.array(stored[edge]) for edge in EDGES)
        numbers = np.stack(from_corners(left, top, right, bottom, "center_xywh"), axis=1)
        for points in boxes.point_columns():
            values = np.stack([stored[role] for role in points.fields()], axis=1)
            values = values.reshape(len(numbers), values.shape[1] * (points.shape[1] or 0))
            numbers = values if has_corners(boxes) else np.hstack([numbers, values])
        lines = (
            f"{label} {' '.join(f'{number:.8f}' for number in own)}\n"
            for label, own in zip(boxes.class_ids(stored), numbers.tolist(), strict=True)
        )
        yield f"labels/{split}/{item.stem}.txt", "".join(lines).encode()

    def finish(self, runs: Sequence[Run]) -> None:
        classes = dict(enumerate(self.columns[1].classes))
        content: dict[str, object] = {**self._folders(), "names": classes}
        if skeleton := skeleton_of(self.columns[1]):
            content["kpt_shape"] = [skeleton.count, 3]
            mirrored = dict(skeleton.flip_pairs) | {other: one for one, other in skeleton.flip_pairs}
            if mirrored:  # Without the key, Ultralytics does not mirror images.
                content["flip_idx"] = [mirrored.get(place, place) for place in range(skeleton.count)]
            if skeleton.names:
                content["kpt_names"] = {label: list(skeleton.names) for label in classes}
        self.write(export.YOLO_DESCRIPTION, yaml.safe_dump(content, allow_unicode=True, sort_keys=False).encode())
