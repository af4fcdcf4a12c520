"""What pictures and arrays share: a dtype, a shape, and values that may be stored as bare little-endian bytes."""

import io
import math
from typing import Any

from ...common import limits
from .base import Column, StoredValues


class ShapedColumn(Column):
    holds_files = True

    def describe(self) -> str:
        sides = ",".join("?" if size is None else str(size) for size in self.shape)
        stored_as = f", {' and '.join(self.formats)}" if self.formats else ""
        return f"{self.kind} ({self.dtype} [{sides}]{stored_as})"

    def as_file(self, stored: StoredValues) -> tuple[str, bytes]:
        import numpy as np

        file = io.BytesIO()
        np.save(file, self.decode(stored), allow_pickle=False)
        return "npy", file.getvalue()

    def check_shape(self, shape: tuple[int, ...]) -> None:
        fits = len(shape) == len(self.shape) and all(
            found >= 0 and wanted in (None, found) for wanted, found in zip(self.shape, shape, strict=True)
        )
        if not fits or math.prod(shape[:2]) > limits.RECORD_BYTES:
            raise ValueError(f"its shape is {list(shape)}, and the schema says {self.describe()}")

    def decode_raw(self, data: bytes, shape: tuple[int, ...]) -> Any:
        import numpy as np

        return np.frombuffer(data, np.dtype(self.dtype).newbyteorder("<")).reshape(shape).astype(self.dtype)

    def decode_raw_tf(self, values: Any, shape: Any) -> Any:
        import tensorflow as tf

        if values.dtype == tf.string:
            # TensorFlow's decode_raw lacks the two wide unsigned types.
            read_as = {"uint32": "int32", "uint64": "int64"}.get(self.dtype, self.dtype)
            values = tf.io.decode_raw(values, tf.as_dtype(read_as))
            if read_as != self.dtype:
                values = tf.bitcast(values, tf.as_dtype(self.dtype))
        return tf.ensure_shape(tf.reshape(values, shape), self.shape)

    def raw_tfds_obstacle(self) -> str | None:
        if self.shape.count(None) > 1:
            return f"it cannot read {self.name!r}, whose raw values vary in more than one dimension"
        return None
