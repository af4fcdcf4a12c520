"""One class for each row, or several."""

import re
from collections.abc import Sequence
from typing import Any

from ...common.text import count_of
from . import tfds_json
from .base import Column, Field, Figure, StoredValues

UNLABELLED = -1
_MOST_LABELS_SHOWN = 20


class LabelColumn(Column):
    main_key = "image/class"
    is_target = True
    has_classes = True

    def fields(self) -> dict[str, Field]:
        ids_key = f"{self.key}/label" if self.key == self.main_key else self.key
        return {
            "value": Field(ids_key, "int64", single=self.has_one_class),
            "text": Field(f"{self.key}/text", "bytes", single=self.has_one_class),
        }

    def describe(self) -> str:
        if not self.classes:
            return self.kind
        return f"{self.kind} ({count_of(len(self.classes), 'class', 'classes')})"

    def tfds_obstacle(self) -> str | None:
        if not re.fullmatch(r"[\w ./-]+", self.key):
            return f"the column name {self.name!r} cannot be part of a file's name"
        if any(name.strip() != name or len(name.splitlines()) != 1 for name in self.classes):
            return "its label files cannot hold a class name with a line break"
        return None

    def as_input(self, stored: StoredValues) -> Any:
        class_names = [self.classes[class_id] for class_id in self.class_ids(stored)]
        return "".join(class_names) if self.has_one_class else class_names

    def check_ids(self, ids: Sequence[int]) -> None:
        for class_id in ids:
            if not 0 <= class_id < len(self.classes):
                raise ValueError(f"the label {class_id} is not among its {len(self.classes):,} classes")

    def check_names(self, ids: Sequence[int], names: Sequence[bytes]) -> None:
        if list(names) != [self.classes[class_id].encode() for class_id in ids]:
            raise ValueError("its text is not the name of its label")


class ClassColumn(LabelColumn):
    kind = "class"
    has_one_class = True

    def decode(self, stored: StoredValues) -> Any:
        import numpy as np

        if stored["value"] != UNLABELLED:
            self.check_ids([stored["value"]])
        return np.int64(stored["value"])

    def class_ids(self, stored: StoredValues) -> Sequence[int]:
        ids = [] if stored["value"] == UNLABELLED else [stored["value"]]
        self.check_names(ids, [stored["text"]] if stored["text"] else [])
        return ids

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        return {self.value_key: tfds_json.class_label(len(self.classes))}

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_text(self.name, "(unlabelled)" if value == UNLABELLED else self.classes[value])


class MultilabelColumn(LabelColumn):
    kind = "multilabel"

    def decode(self, stored: StoredValues) -> Any:
        import numpy as np

        ids = list(stored["value"])
        self.check_ids(ids)
        multi_hot = np.zeros(len(self.classes), np.float32)
        multi_hot[ids] = 1
        return multi_hot

    def class_ids(self, stored: StoredValues) -> Sequence[int]:
        self.check_names(stored["value"], stored["text"])
        return list(stored["value"])

    def decode_tf(self, stored: StoredValues) -> Any:
        import tensorflow as tf

        ids = stored["value"]
        return tf.scatter_nd(ids[:, None], tf.ones_like(ids, tf.float32), [len(self.classes)])

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        return {self.value_key: tfds_json.sequence(tfds_json.class_label(len(self.classes)))}

    def show(self, value: Any, figure: Figure) -> None:
        ids = value.nonzero()[0][:_MOST_LABELS_SHOWN]
        figure.add_text(self.name, ", ".join(self.classes[class_id] for class_id in ids) or "(none)")
