"""Arrays of numbers, in any dtype."""

from typing import Any

from ...common.text import quoted
from . import tfds_json
from .base import Field, Figure, StoredValues
from .shaped import ShapedColumn

ARRAY_DTYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)


class ArrayColumn(ShapedColumn):
    kind = "array"
    ragged_kind = "ragged"
    declarable_dtypes = ARRAY_DTYPES
    input_rank = 1
    has_fractions = True

    def fields(self) -> dict[str, Field]:
        # An Example has lists of only these two dtypes. Any other is stored as its bytes.
        if self.dtype == "float32":
            value = Field(self.key, "float", single=False)
        elif self.dtype == "int64":
            value = Field(self.key, "int64", single=False)
        else:
            value = Field(self.key, "bytes")
        return {"value": value, "shape": Field(f"{self.key}/shape", "int64", single=False)}

    def manifest_problem(self) -> str | None:
        return None if self.dtype in ARRAY_DTYPES else f"{quoted(self.dtype)} is not a dtype"

    def decode(self, stored: StoredValues) -> Any:
        import numpy as np

        shape = tuple(stored["shape"])
        self.check_shape(shape)
        if isinstance(stored["value"], bytes):
            return self.decode_raw(stored["value"], shape)
        return np.array(stored["value"], self.dtype).reshape(shape)

    def tf_roles(self) -> list[str]:
        return ["value", "shape"] if None in self.shape else ["value"]

    def decode_tf(self, stored: StoredValues) -> Any:
        return self.decode_raw_tf(stored["value"], stored.get("shape", self.shape))

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        encoding = "bytes" if self.fields()["value"].type == "bytes" else "none"
        return {self.value_key: tfds_json.tensor(self.dtype, self.shape, encoding)}

    def tfds_obstacle(self) -> str | None:
        return self.raw_tfds_obstacle()

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_text(self.name, f"{value.dtype} {list(value.shape)}" if value.ndim else str(value))
