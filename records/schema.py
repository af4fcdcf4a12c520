"""Named, typed columns, and the Example keys that hold them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

Kind = Literal["image", "mask", "class", "multilabel", "text", "int", "float", "array"]
Shape = tuple[int | None, ...]
PICTURE_KINDS = ("image", "mask")
LABEL_KINDS = ("class", "multilabel")
ARRAY_DTYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
UNLABELLED = -1
# The first column of each family takes the keys of TensorFlow's Model Garden.
_FIRST_KEYS = {
    "image": "image",
    "mask": "image/segmentation/class",
    "class": "image/class",
    "multilabel": "image/class",
}


class Field(NamedTuple):
    """One Example feature."""

    key: str
    type: str  # bytes, float or int64
    single: bool = True


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    key: str = ""  # the column's Example key, or the start of its keys
    dtype: str = ""  # of pictures and arrays
    shape: Shape = ()  # of pictures and arrays; None where records differ
    formats: tuple[str, ...] = ()  # of pictures: jpeg, png or both, or raw
    classes: tuple[str, ...] = ()

    def fields(self) -> dict[str, Field]:
        """The column's features by role. `value` is the one that holds its content."""
        key = self.key
        if self.kind in PICTURE_KINDS:
            return {
                "value": Field(f"{key}/encoded", "bytes"),
                **{role: Field(f"{key}/{role}", "int64") for role in ("height", "width", "channels")},
                **{role: Field(f"{key}/{role}", "bytes") for role in ("format", "filename")},
            }
        if self.kind in LABEL_KINDS:
            single = self.kind == "class"
            ids = f"{key}/label" if key == _FIRST_KEYS["class"] else key
            return {"value": Field(ids, "int64", single), "text": Field(f"{key}/text", "bytes", single)}
        if self.kind == "array":
            listed = {"float32": "float", "int64": "int64"}.get(self.dtype)  # the two dtypes that Example has
            return {"value": Field(key, listed or "bytes", not listed), "shape": Field(f"{key}/shape", "int64", False)}
        return {"value": Field(key, {"text": "bytes", "int": "int64", "float": "float"}[self.kind])}

    @property
    def padding(self) -> int:
        """What fills the space around a picture or array. In a mask it means "ignore"."""
        return 0 if self.kind != "mask" else 65535 if self.dtype == "uint16" else 255

    def describe(self) -> str:
        if self.kind in LABEL_KINDS and self.classes:
            return f"{self.kind} ({len(self.classes):,} {'class' if len(self.classes) == 1 else 'classes'})"
        if not self.dtype:
            return "float (float32)" if self.kind == "float" else self.kind
        shape = ",".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.kind} ({self.dtype} [{shape}]{', ' if self.formats else ''}{' and '.join(self.formats)})"


def with_keys(columns: Iterable[Column]) -> list[Column]:
    """Gives each column its Example key."""
    keyed: list[Column] = []
    for column in columns:
        first = _FIRST_KEYS.get(column.kind)
        keyed.append(replace(column, key=first if first and all(c.key != first for c in keyed) else column.name))
    return keyed


def common_shape(one: Shape, other: Shape) -> Shape:
    return tuple(a if a == b else None for a, b in zip(one, other, strict=True))


def supervised_pair(columns: Iterable[Column]) -> tuple[Column, Column] | None:
    """The input and the target, where the columns leave no doubt."""
    first, *others = sorted(columns, key=lambda column: (column.kind != "image", column.kind != "array"))
    labels = [column for column in others if column.kind in (*LABEL_KINDS, "mask")]
    targets = labels or others
    return (first, targets[0]) if len(targets) == 1 else None
