"""The objects in the first image, under Model Garden's keys: a box and a class for each, and perhaps a mask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .. import box_formats
from ..label_map import LABEL_MAP, label_map
from . import tfds_json
from .base import Column, Field, Figure, StoredValues
from .labels import LabelColumn
from .pictures import decode_png

EDGES = ("xmin", "ymin", "xmax", "ymax")
PREFIX = "image/object"
LABELS = Field(f"{PREFIX}/class/label", "int64", single=False)
IMAGE_SIZE = {"height": Field("image/height", "int64"), "width": Field("image/width", "int64")}
_LISTS = ("value", "text", *EDGES, "area", "is_crowd", "difficult")  # Each has one value for an object.
_NO_OBJECT = -1


@dataclass(frozen=True)
class BoxesColumn(LabelColumn):
    """Its stored class ids count from 1, because 0 is the background. A reader's labels count from 0."""

    box_format: str = "xyxy"  # How a reader gives the boxes. It is not part of the manifest.

    kind = "boxes"
    main_key = PREFIX
    has_objects = True
    is_always_padded = True

    def fields(self) -> dict[str, Field]:
        return {
            "value": LABELS,
            "text": Field(f"{PREFIX}/class/text", "bytes", single=False),
            **{edge: Field(f"{PREFIX}/bbox/{edge}", "float", single=False) for edge in EDGES},
            "area": Field(f"{PREFIX}/area", "float", single=False),
            "is_crowd": Field(f"{PREFIX}/is_crowd", "int64", single=False),
            "difficult": Field(f"{PREFIX}/difficult", "int64", single=False),
            "source_id": Field("image/source_id", "bytes"),
        }

    def fields_to_read(self) -> dict[str, Field]:
        return self.fields() | IMAGE_SIZE

    def read_as(self, box_format: str) -> tuple[Column, ...]:
        labels = _ObjectLabels("labels", shape=(None,), classes=self.classes)
        return (
            replace(self, box_format=box_format),
            labels,
            _ObjectCrowds("is_crowd", shape=(None,)),
            *self.point_columns(),
        )

    @property
    def as_target(self) -> dict[str, str]:
        return {"boxes": self.name, "labels": "labels"} | {each.name: each.name for each in self.point_columns()}

    @property
    def padding(self) -> int:
        return _NO_OBJECT

    def decode(self, stored: StoredValues) -> Any:
        import numpy as np

        if any(len(stored[role]) != len(stored["value"]) for role in _LISTS):
            raise ValueError("its lists differ in length: " + ", ".join(f"{len(stored[r])} {r}" for r in _LISTS))
        left, top, right, bottom = (np.array(stored[edge], np.float32) for edge in EDGES)
        if not ((left >= 0) & (left < right) & (right <= 1) & (top >= 0) & (top < bottom) & (bottom <= 1)).all():
            raise ValueError("a box has no area, or does not lie between 0 and 1")
        size = np.float32(stored["width"]), np.float32(stored["height"])
        return np.stack(self._in_format((left, top, right, bottom), *size), axis=-1)

    def tf_roles(self) -> list[str]:
        return [*EDGES, *IMAGE_SIZE]

    def decode_tf(self, stored: StoredValues) -> Any:
        import tensorflow as tf

        size = tf.cast(stored["width"], tf.float32), tf.cast(stored["height"], tf.float32)
        return tf.stack(self._in_format([stored[edge] for edge in EDGES], *size), axis=-1)

    def _in_format(self, edges: Sequence[Any], width: Any, height: Any) -> tuple[Any, ...]:
        left, top, right, bottom = edges
        if not box_formats.is_relative(self.box_format):
            left, top, right, bottom = left * width, top * height, right * width, bottom * height
        return box_formats.from_corners(left, top, right, bottom, self.box_format)

    def class_ids(self, stored: StoredValues) -> Sequence[int]:
        ids = [label - 1 for label in stored["value"]]
        self.check_ids(ids)
        self.check_names(ids, stored["text"])
        return ids

    @property
    def tfds_classes(self) -> tuple[str, ...]:
        background = "background"
        while background in self.classes:
            background = f"_{background}"
        return background, *self.classes

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        dtypes = {"bytes": "string", "float": "float32", "int64": "int64"}
        features = {}
        for field in self.fields().values():
            one = tfds_json.tensor(dtypes[field.type])
            features[field.key] = one if field.single else tfds_json.sequence(one)
        return features | {LABELS.key: tfds_json.sequence(tfds_json.class_label(len(self.tfds_classes)))}

    def side_files(self) -> dict[str, bytes]:
        return {LABEL_MAP: label_map(self.classes)}

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_boxes(value)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_json().items() if key != "box_format"}


class PerObject(Column):
    """Something that each object has. Its first dimension counts the objects."""

    is_always_padded = True

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        return {}


class _ObjectLabels(PerObject):
    def fields(self) -> dict[str, Field]:
        return {"value": LABELS}

    @property
    def padding(self) -> int:
        return _NO_OBJECT

    def decode(self, stored: StoredValues) -> Any:
        import numpy as np

        labels = np.array(stored["value"], np.int64) - 1
        if ((labels < 0) | (labels >= len(self.classes))).any():
            raise ValueError(f"a label is not among its {len(self.classes):,} classes")
        return labels

    def decode_tf(self, stored: StoredValues) -> Any:
        return stored["value"] - 1

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_box_labels([(int(label), self.classes[label]) for label in value])


class _ObjectCrowds(PerObject):
    def fields(self) -> dict[str, Field]:
        return {"value": Field(f"{PREFIX}/is_crowd", "int64", single=False)}

    def decode(self, stored: StoredValues) -> Any:
        import numpy as np

        return np.array(stored["value"], bool)

    def decode_tf(self, stored: StoredValues) -> Any:
        return stored["value"] != 0

    def show(self, value: Any, figure: Figure) -> None:
        if value.any():
            figure.add_text("crowds", str(value.sum()))


class InstanceMasksColumn(PerObject):
    """For each object, a grey PNG of 0 and 1 that is as large as the image."""

    kind = "instance_masks"
    main_key = f"{PREFIX}/mask"
    holds_files = True
    follows_objects = True

    def fields(self) -> dict[str, Field]:
        return {"value": Field(self.main_key, "bytes", single=False)}

    def fields_to_read(self) -> dict[str, Field]:
        return {**self.fields(), **IMAGE_SIZE, "labels": LABELS}

    def decode(self, stored: StoredValues) -> Any:
        import numpy as np

        if len(stored["value"]) != len(stored["labels"]):
            raise ValueError(f"it has {len(stored['value'])} masks for {len(stored['labels'])} objects")
        height, width = stored["height"], stored["width"]
        masks = np.array([decode_png(data, (height, width, 1)) for data in stored["value"]], np.uint8)
        if masks.max(initial=0) > 1:
            raise ValueError("a mask holds values other than 0 and 1")
        return masks.reshape(len(masks), height, width)

    def tf_roles(self) -> list[str]:
        return ["value", *IMAGE_SIZE]

    def decode_tf(self, stored: StoredValues) -> Any:
        import tensorflow as tf

        decode = tf.autograph.experimental.do_not_convert(lambda data: tf.io.decode_png(data, 1))
        count = tf.shape(stored["value"], tf.int64)[0]
        masks = tf.cond(
            count > 0,
            lambda: tf.map_fn(decode, stored["value"], fn_output_signature=tf.uint8),
            lambda: tf.zeros((0, 0, 0, 1), tf.uint8),
        )
        return tf.ensure_shape(tf.reshape(masks, (count, stored["height"], stored["width"])), self.shape)

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        return {self.value_key: tfds_json.sequence(tfds_json.image("uint8", (*self.shape[1:], 1)))}

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_instance_masks(value)
