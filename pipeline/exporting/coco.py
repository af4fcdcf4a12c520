"""`--to coco`: a folder of images and a JSON file for each split."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from ...common import storage
from ...common.messages import Message
from ...records import export
from ...records.columns import Column
from ...records.columns.points import CORNERS, KEYPOINTS, has_corners, skeleton_of
from ...records.export import Layout
from .inspection import DIFFICULT
from .items import Item, Run
from .writer import Writer, as_json


class CocoWriter(Writer):
    needs_boxes = True

    @property
    def layout(self) -> Layout:
        return "coco"

    def top_level(self) -> list[str]:
        return ["images", "annotations"]

    def holds(self, column: Column) -> bool:
        return column is self.dataset.schema[0] or column.has_objects or column.follows_objects

    @property
    def holds_corners(self) -> bool:
        """Corners become an object's polygon, unless its mask needs that place."""
        return not any(column.follows_objects for column in self.dataset.schema)

    def warnings(self) -> Iterator[Message]:
        if has_corners(self.dataset.boxes_column) and not self.holds_corners:
            yield Message.warning(
                "export-loses-corners",
                "the oriented corners are left out, because COCO has no place for them beside masks",
                "to keep them, export to parquet",
            )
        if count := self.counts[DIFFICULT]:
            yield Message.warning(
                "export-loses-difficult",
                "{count:,} difficult {count:box becomes|boxes become} ordinary, because COCO has no such mark",
                "to keep it, export to parquet",
                count=count,
            )

    def write_run(self, run: Run, items: Iterable[Item]) -> None:
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        category_ids = self.dataset.all_category_ids()

        def image_file(item: Item) -> tuple[str, bytes]:
            file, stored = item.file(self.columns[0]), item.stored[self.columns[1].name]
            name, image_id = f"{item.stem}.{file.extension}", int(stored["source_id"])
            images.append({"id": image_id, "file_name": name, "width": stored["width"], "height": stored["height"]})
            objects = item.objects(self.columns, packs_masks=False)
            del objects["difficult"]
            if CORNERS in objects:
                objects["segmentation"] = [[corners] for corners in objects.pop(CORNERS)]
            if KEYPOINTS in objects:
                objects["num_keypoints"] = list(stored["labelled"])
                for points in objects[KEYPOINTS]:
                    points[2::3] = map(int, points[2::3])
            for index, label in enumerate(objects.pop("category")):
                ids = {"id": run.first_object + len(annotations) + 1, "image_id": image_id}
                own = {key: values[index] for key, values in objects.items()}
                annotations.append(ids | {"category_id": category_ids[label]} | own)
            return f"{export.image_folder('coco', run.split)}/{name}", file.content

        self.write_files(map(image_file, items))
        self.save_piece(run, "images", b",\n".join(map(as_json, images)))
        self.save_piece(run, "annotations", b",\n".join(map(as_json, annotations)))

    def finish(self, runs: Sequence[Run]) -> None:
        for split in self.dataset.splits:
            storage.write(storage.join(self.root, export.coco_file(split)), partial(self._content, runs, split))

    def _content(self, runs: Sequence[Run], split: str) -> Iterator[bytes]:
        of_points: dict[str, object] = {}
        if skeleton := skeleton_of(self.columns[1]):
            of_points["keypoints"] = skeleton.names or [str(place) for place in range(skeleton.count)]
            of_points["skeleton"] = [(one + 1, other + 1) for one, other in skeleton.edges]
        named = zip(self.dataset.all_category_ids(), self.columns[1].classes, strict=True)
        categories = [{"id": number, "name": name, **of_points} for number, name in named]
        yield b'{"info":{},"licenses":[],\n"categories":' + as_json(categories)
        for name in ("images", "annotations"):
            yield b',\n"%b":[\n' % name.encode()
            for number, piece in enumerate(filter(None, self.pieces(runs, split, name))):
                yield b",\n" + piece if number else piece
            yield b"]"
        yield b"}\n"
