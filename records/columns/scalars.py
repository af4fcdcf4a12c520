"""Text, whole numbers and floats."""

from typing import Any

from . import tfds_json
from .base import Column, Field, StoredValues


class TextColumn(Column):
    kind = "text"
    is_text = True

    def fields(self) -> dict[str, Field]:
        return {"value": Field(self.key, "bytes")}

    def decode(self, stored: StoredValues) -> Any:
        return stored["value"].decode()

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        return {self.key: tfds_json.tensor("string")}


class IntColumn(Column):
    kind = "int"
    is_number = True

    def fields(self) -> dict[str, Field]:
        return {"value": Field(self.key, "int64")}

    def decode(self, stored: StoredValues) -> Any:
        import numpy as np

        return np.int64(stored["value"])

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        return {self.key: tfds_json.tensor("int64")}


class FloatColumn(Column):
    kind = "float"
    is_number = True
    has_fractions = True

    def fields(self) -> dict[str, Field]:
        return {"value": Field(self.key, "float")}

    def describe(self) -> str:
        return "float (float32)"

    def decode(self, stored: StoredValues) -> Any:
        import numpy as np

        return np.float32(stored["value"])

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        return {self.key: tfds_json.tensor("float32")}
