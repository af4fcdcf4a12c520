"""What every kind of column tells the rest of the program: its features, and how to read them back.

The other half of a kind, from a cell to those features, is its encoder in `transforms/encoders`. Subclasses import
NumPy, Pillow and TensorFlow inside their methods, because `--help` and `verify` start faster without them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

from ...common.text import quoted
from ..example import Feature

if TYPE_CHECKING:
    from numpy.typing import NDArray

Shape = tuple[int | None, ...]
StoredValues = Mapping[str, Any]  # One column's features by role, as a record or as tf.data's parser holds them.


class WrongRecord(Exception):
    """The record is not what the schema says."""


class Field(NamedTuple):
    """One feature of a tf.train.Example."""

    key: str
    type: Literal["bytes", "float", "int64"]
    single: bool = True  # It holds exactly one value, and not a list.


class Figure(Protocol):
    """One record in the report. Each column adds itself to it."""

    def add_image(self, name: str, pixels: "NDArray[Any]") -> None: ...
    def add_raster(self, name: str, values: "NDArray[Any]") -> None: ...
    def add_mask(self, name: str, ids: "NDArray[Any]", ignored: int) -> None: ...
    def add_boxes(self, corners: "NDArray[Any]") -> None: ...

    def add_box_labels(self, ids_and_names: Sequence[tuple[int, str]]) -> None: ...

    def add_instance_masks(self, masks: "NDArray[Any]") -> None: ...

    def add_keypoints(self, points: "NDArray[Any]", edges: Sequence[tuple[int, int]]) -> None: ...

    def add_corners(self, corners: "NDArray[Any]") -> None: ...

    def add_text(self, name: str, text: str) -> None: ...


@dataclass(frozen=True)
class Column(ABC):
    name: str
    key: str = ""  # The column's Example key, or the start of its keys.
    dtype: str = ""
    shape: Shape = ()  # A side is None where records differ.
    formats: tuple[str, ...] = ()  # How pictures are stored: jpeg, png or both, or raw.
    classes: tuple[str, ...] = ()
    id_names: tuple[str, ...] = ()  # What the ids in a mask mean. Unlike classes, they are neither checked nor counted.

    kind: ClassVar[str]  # The name in the manifest and in --column.
    ragged_kind: ClassVar[str] = ""  # A second name for --column, which lets the shape vary from row to row.
    declarable_dtypes: ClassVar[tuple[str, ...]] = ()  # The dtypes that --column may add, as in array:float64.
    main_key: ClassVar[str] = ""  # Model Garden's key, which the first column that wants it gets.

    # Other code asks these, and never the kind's name.
    input_rank: ClassVar[int | None] = None  # Set for what a model takes in. The lowest rank is the main input.
    is_target: ClassVar[bool] = False  # It is what a model learns to give.
    is_picture: ClassVar[bool] = False  # It has pixels, so --resize applies.
    has_bands: ClassVar[bool] = False  # Its channels are measurements, and not colours.
    holds_files: ClassVar[bool] = False  # Its cells may name files, or hold their content.
    has_classes: ClassVar[bool] = False
    has_one_class: ClassVar[bool] = False  # Each row has at most one class.
    has_objects: ClassVar[bool] = False  # It has a box and a class for each object in the first image.
    follows_objects: ClassVar[bool] = False  # It has something more for each of those objects.
    is_always_padded: ClassVar[bool] = False  # Padding cannot pass for data, so batches are always padded.
    is_whole_record: ClassVar[bool] = False  # It is the record itself, whatever that holds.
    is_text: ClassVar[bool] = False  # Each cell is one piece of text.
    is_number: ClassVar[bool] = False  # Each cell is one number.
    has_fractions: ClassVar[bool] = False  # Its cells may hold a decimal mark.

    @abstractmethod
    def fields(self) -> dict[str, Field]:
        """The column's features by role. The role `value` holds its content."""

    @abstractmethod
    def decode(self, stored: StoredValues) -> Any:
        """The value in a reader's row. Raises ValueError if the features do not fit the column."""

    @abstractmethod
    def tfds_features(self) -> dict[str, dict[str, Any]]:
        """The column's entries in TFDS's features.json, by Example key."""

    def fields_to_read(self) -> dict[str, Field]:
        """Its own features, and any of another column's that it needs in order to be decoded."""
        return self.fields()

    def read_as(self, box_format: str) -> tuple["Column", ...]:
        """The columns of a reader's row that this one gives."""
        return (self,)

    def point_columns(self) -> tuple["Column", ...]:
        """The reader's columns that hold points for each object."""
        return ()

    @property
    def as_target(self) -> str | dict[str, str]:
        """What `as_supervised=True` gives a model to learn, with the name of a reader's column for each value."""
        return self.name

    @property
    def tfds_classes(self) -> tuple[str, ...]:
        """The name of each stored id."""
        return self.classes

    def as_input(self, stored: StoredValues) -> Any:
        """The value from which a build would make these features again."""
        return self.decode(stored)

    def as_file(self, stored: StoredValues) -> tuple[str, bytes]:
        """For a column that holds files, the extension and the content of one that other programs open."""
        raise NotImplementedError

    def describe(self) -> str:
        return self.kind

    def manifest_problem(self) -> str | None:
        """What makes this column impossible, when a manifest describes it."""
        return None

    def class_ids(self, stored: StoredValues) -> Sequence[int]:
        """The classes that a record counts towards. Raises ValueError if its ids and their names disagree."""
        return ()

    def tensorflow_obstacle(self, stored: StoredValues) -> str | None:
        """Why `decode_tf` would fail on features that `decode` has read."""
        return None

    def tf_roles(self) -> list[str]:
        """The features that `decode_tf` needs."""
        return ["value"]

    def decode_tf(self, stored: StoredValues) -> Any:
        """The same as `decode`, in TensorFlow's operations."""
        return stored["value"]

    @property
    def padding(self) -> int | None:
        """What fills the space around a value in a padded batch. None means zero, or empty text."""
        return None

    def side_files(self) -> dict[str, bytes]:
        """What lies beside the shards for this column, by name."""
        return {}

    def tfds_obstacle(self) -> str | None:
        """Why TFDS could not read this column, if it could not."""
        return None

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_text(self.name, " ".join(str(value).split()))

    @property
    def value_key(self) -> str:
        return self.fields()["value"].key

    @cached_property
    def _fields_read(self) -> list[tuple[str, Field]]:
        return list(self.fields_to_read().items())

    def stored_values(self, features: Mapping[str, Feature]) -> dict[str, Any]:
        """The column's features by role, after checking that each is there with its type."""
        values = {}
        for role, field in self._fields_read:
            found = features.get(field.key)
            if found is None or found.type != field.type or (field.single and len(found.values) != 1):
                amount = "one" if field.single else "a list of"
                raise WrongRecord(f"{quoted(field.key)} is absent, or is not {amount} {field.type}")
            values[role] = found.values[0] if field.single else found.values
        return values

    def to_json(self) -> dict[str, Any]:
        content = {"name": self.name, "kind": self.kind, **asdict(self)}
        if not self.id_names:
            del content["id_names"]
        return content
