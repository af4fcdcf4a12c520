"""A dataset's records, as the files and plain values that every format is written from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import imagecodecs
import numpy as np

from ...common.errors import ShardwrightError
from ...common.paths import last_steps, shortened
from ...common.text import quoted
from ...reader import shards
from ...reader.pinned import PinnedVersion
from ...reader.rows import features_of
from ...records.columns import Column
from ...records.columns.base import StoredValues, WrongRecord
from ...records.columns.boxes import EDGES
from ...records.manifest import FIRST_SAFE_FORMAT, Manifest, Shard
from ...records.metadata import without_metadata
from ...transforms.core import names

_LONGEST_STEM_BYTES = 150
_DECIMALS = 5  # Of a pixel. The stored fractions have no more.


class Run(NamedTuple):
    """Consecutive records of one shard, which one worker exports."""

    split: str
    number: int  # Among the runs of its split.
    split_runs: int
    shard: Shard
    start: int
    stop: int
    first_record: int  # Its place in its split.
    first_object: int = 0  # The number of objects in earlier runs. Inspection fills it in, with `shared_names`.
    shared_names: bytes = b""  # For each record, whether another of its split has the same name.


class File(NamedTuple):
    extension: str
    content: bytes


@dataclass
class Item:
    number: int  # Its place in its split.
    stem: str  # A safe name for its files, which no other record of its split has.
    stored: dict[str, StoredValues]  # By column.

    def file(self, column: Column) -> File:
        return File(*column.as_file(self.stored[column.name]))

    def value(self, column: Column) -> Any:
        """For a column without files, as JSON has it. A class is its name, and None stands for no class or NaN."""
        value = column.as_input(self.stored[column.name])
        if isinstance(value, np.floating):
            return None if np.isnan(value) else float(str(value))  # The text has no more digits than a float32.
        if column.has_one_class:
            return value or None
        return value.item() if isinstance(value, np.generic) else value

    def masks(self, column: Column) -> Iterator[Any]:
        """One object's at a time. They are our own plain PNGs, which this decoder reads fastest."""
        stored = self.stored[column.name]
        for data in stored["value"]:
            mask = imagecodecs.spng_decode(data)
            if mask.shape != (stored["height"], stored["width"]):
                raise ShardwrightError(
                    f"a mask of {quoted(self.stem)} has the wrong size. Run `shardwright verify --deep`."
                )
            yield mask

    def objects(self, columns: Sequence[Column], packs_masks: bool = True) -> dict[str, list[Any]]:
        """As Hugging Face's detection datasets have them: boxes are COCO's, and categories count from 0."""
        boxes = next(column for column in columns if column.has_objects)
        stored = self.stored[boxes.name]
        left, top, right, bottom = (np.array(stored[edge]) for edge in EDGES)
        fractions = np.stack([left, top, right - left, bottom - top], axis=1)
        objects = {
            "bbox": (fractions * ([stored["width"], stored["height"]] * 2)).round(_DECIMALS).tolist(),
            "category": list(boxes.class_ids(stored)),
            "area": [round(area, _DECIMALS) for area in stored["area"]],
            "iscrowd": list(stored["is_crowd"]),
            "difficult": list(stored["difficult"]),
        }
        for points in boxes.point_columns():
            # The fractions are multiplied as float64, so that the pixels give the same fractions again.
            values = np.array([stored[role] for role in points.fields()], np.float64)
            values[:2] *= [[stored["width"]], [stored["height"]]]
            objects[points.name] = values.T.reshape(-1, len(values) * (points.shape[1] or 0)).round(_DECIMALS).tolist()
        for masks in (column for column in columns if column.follows_objects):
            objects["segmentation"] = list(map(_packed_runs if packs_masks else _listed_runs, self.masks(masks)))
        return objects


def _packed_runs(mask: Any) -> dict[str, Any]:
    from pycocotools import mask as coco

    encoded = coco.encode(np.asfortranarray(mask))
    return {"size": list(map(int, encoded["size"])), "counts": encoded["counts"].decode()}


def _listed_runs(mask: Any) -> dict[str, Any]:
    """torchvision's loader takes only this form. The first run is of zeros, and may be empty."""
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=np.uint8(0)))
    return {"size": list(mask.shape), "counts": np.diff(changes, prepend=0, append=mask.size).tolist()}


def safe_stem(stored_name: bytes, allows_dots: bool) -> str:
    """A stored name may be anything, so its folders and odd characters are left out. It never has a `~`."""
    name = names.composed(stored_name.decode(errors="replace")).replace("\\", "/")
    stem = re.sub(r"[^\w.-]" if allows_dots else r"[^\w-]", "_", names.stem(name)).lstrip("._-")
    return stem.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore") or "record"


def read_items(pinned: PinnedVersion, dataset: Manifest, run: Run, allows_dots: bool) -> Iterator[Item]:
    """Checks each record's CRCs, and its features, labels and boxes against the schema. No image is decoded."""
    schema, keeps_metadata = dataset.schema, "keep_metadata" in dataset.recipe.options
    for index, payload in enumerate(shards.read_some(pinned, run.shard, run.start, run.stop)):
        try:
            features = features_of(payload)
            stored: dict[str, StoredValues] = {column.name: column.stored_values(features) for column in schema}
            for column in schema:
                column.class_ids(stored[column.name])
                if column.is_picture:
                    stored[column.name] = _without_private_data(stored[column.name], keeps_metadata)
                if not column.is_picture and not column.follows_objects:
                    value = column.decode(stored[column.name])
                    if isinstance(value, str) and dataset.format_version < FIRST_SAFE_FORMAT:
                        stored[column.name] = {**stored[column.name], "value": shortened(value).encode()}
                for points in column.point_columns():
                    points.decode(points.stored_values(features))
        except (WrongRecord, ValueError) as error:
            raise pinned.fault(run.shard, str(error), run.start + index) from None
        number = run.first_record + index
        stem = safe_stem(stored[schema[0].name].get("filename", b""), allows_dots)
        is_shared = run.shared_names and run.shared_names[index]
        yield Item(number, f"{stem}~{number}" if is_shared else stem, stored)


def _without_private_data(picture: StoredValues, keeps_metadata: bool) -> StoredValues:
    """Datasets of earlier releases may hold EXIF and absolute paths that nobody asked for."""
    name = last_steps(picture["filename"].decode(errors="replace")).encode()
    is_stripped = picture["format"] != b"raw" and not keeps_metadata
    return {
        **picture,
        "filename": name,
        "value": without_metadata(picture["value"]) if is_stripped else picture["value"],
    }
