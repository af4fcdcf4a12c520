"""`--to yolo`: Ultralytics' folders of images and labels, with a data.yaml."""

from collections.abc import Iterable, Iterator, Sequence

import yaml

from ...common.messages import Message
from ...records import export, splits
from ...records.box_formats import from_corners
from ...records.columns import Column
from ...records.columns.boxes import EDGES
from ...records.export import Layout
from .inspection import CROWDS, DIFFICULT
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

    def warnings(self) -> Iterator[Message]:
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
        lines = []
        all_corners = zip(*(stored[edge] for edge in EDGES), strict=True)
        for label, (left, top, right, bottom) in zip(boxes.class_ids(stored), all_corners, strict=True):
            shares = from_corners(left, top, right, bottom, "center_xywh")
            lines.append(f"{label} {' '.join(f'{share:.8f}' for share in shares)}\n")
        yield f"labels/{split}/{item.stem}.txt", "".join(lines).encode()

    def finish(self, runs: Sequence[Run]) -> None:
        content = {**self._folders(), "names": dict(enumerate(self.columns[1].classes))}
        self.write(export.YOLO_DESCRIPTION, yaml.safe_dump(content, allow_unicode=True, sort_keys=False).encode())
