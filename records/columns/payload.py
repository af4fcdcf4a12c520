"""Records that `reshard` copied from someone else's files. They have no schema, so each is one value of bytes."""

from typing import Any

from ...common.text import human_size
from .base import Column, Field, Figure, StoredValues


class PayloadColumn(Column):
    kind = "payload"
    is_whole_record = True
    holds_files = True

    def fields(self) -> dict[str, Field]:
        return {"value": Field(self.key, "bytes")}

    def decode(self, stored: StoredValues) -> Any:
        return stored["value"]

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        return {}

    def tfds_obstacle(self) -> str | None:
        return "the records are someone else's, and have no schema"

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_text(self.name, human_size(len(value)))
