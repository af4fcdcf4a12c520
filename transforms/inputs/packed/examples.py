"""Other people's tf.train.Examples that hold encoded images. Each feature becomes a column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....common.text import printable, tidy
from ....records import example, foreign_schema, locate
from ....records.columns import Column
from ....records.columns.array import ArrayColumn
from ....records.columns.pictures import ImageColumn, MaskColumn
from ....records.columns.points import skeleton_of
from ....records.columns.scalars import FloatColumn, TextColumn
from ....records.foreign_schema import Key
from ....records.loading import find_dataset
from ....records.manifest import Manifest
from ....records.schema import Kind
from ...core import names
from ...core.cells import Embedded
from ...core.notes import Note
from ...core.objects import BOXES, Wanted
from ...core.rows import Problem
from ...core.source import Piece, Source, SourceInfo, SourceRow
from ..candidate import Candidate, InputFormat
from ..detection.examples import FIRST_EDGE, KEYS_READ, MASKS_KEY, OBJECT_PREFIX, read_objects
from ..detection.rows import object_kinds
from .datasets import kind_of
from .record_files import RecordFile, check_no_shard_is_missing, with_promises

_FILES_SAMPLED = 4
_RECORDS_SAMPLED = 200
_NAME_KEYS = ("image/filename", "filename", "file_name", "image_name")
_COLUMN_NAMES = {
    "image/encoded": "image",
    "image/class/label": "label",
    "image/class/text": "label_text",
    "image/segmentation/class/encoded": "mask",
}
# These describe an encoded image, and would be wrong once it was resized. Every record gets them anew.
_ABOUT_AN_IMAGE = ("height", "width", "channels", "depth", "format", "colorspace", "key/sha256", "filename")
# Without a prefix they usually do too. But a plant has a height as well, so a note says that they are left out.
_LIKELY_ABOUT_AN_IMAGE = ("height", "width", "channels", "format")


class _FeatureColumn(NamedTuple):
    name: str
    is_list: bool
    is_picture: bool


@dataclass(frozen=True)
class ExamplesSource:
    info: SourceInfo
    file: RecordFile
    columns: Mapping[str, _FeatureColumn]  # By key.
    name_key: str
    keys_about_images: frozenset[str]
    wanted: Wanted

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        has_boxes = BOXES in self.info.kinds
        known = {*self.columns, self.name_key, *self.keys_about_images, *(KEYS_READ if has_boxes else ())}
        for position, payload in enumerate(self.file.payloads(), 1):
            parsed = example.parse(payload)
            if parsed is None:
                yield SourceRow(
                    position, {}, Problem(Message.error("not-an-example", "the record is not a tf.train.Example"))
                )
                continue
            for key in sorted({*parsed.features, *parsed.lists} - known):
                yield Note(
                    Message.note(
                        "features-left-out",
                        "{count:value is|values are} left out, from features that have no column",
                        "to copy whole records, use `shardwright reshard`",
                    ),
                    key,
                )
            cells = self._cells(parsed.features)
            if has_boxes:
                annotation = read_objects(parsed.features, self.wanted)
                yield from annotation.items(position, cells, f"{names.base_name(self.file.path)}:{position}")
            else:
                yield SourceRow(position, cells)

    def _cells(self, features: Mapping[str, example.Feature]) -> dict[str, object]:
        def values_of(key: str) -> list[Any]:
            return list(features[key].values) if key in features else []

        filename = "".join(str(_as_text(value)) for value in values_of(self.name_key))
        cells: dict[str, object] = {}
        for key, column in self.columns.items():
            values = values_of(key)
            stored = self.info.stored_columns.get(column.name)
            if stored and stored.has_classes:
                class_names = [stored.classes[each] for each in values if 0 <= each < len(stored.classes)]
                cells[column.name] = "".join(class_names) if stored.has_one_class else class_names
            elif column.is_picture and len(values) == 1 and isinstance(values[0], bytes):
                cells[column.name] = Embedded(values[0], filename)
            elif column.is_list or len(values) > 1:
                cells[column.name] = list(map(_as_text, values))
            else:
                cells[column.name] = _as_text(values[0]) if values else None
        return cells


def _as_text(value: object) -> object:
    """Text that is not valid UTF-8 stays so, and makes its row a bad one."""
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def _kind_of(key: Key, name: str, is_list: bool) -> Kind | None:
    """Returns None where the usual rules should choose, by the column's name and values."""
    if key.content == "image":
        return Kind(MaskColumn if names.like(names.MASK, name) or names.like(names.CLASS, name) else ImageColumn)
    if key.type != "float" and (names.like(names.CLASS, name) or names.like(names.MULTILABEL, name)):
        return None
    if key.type == "bytes":
        return Kind(TextColumn)
    if is_list:
        length = next(iter(key.lengths)) if len(key.lengths) == 1 else None
        return Kind(ArrayColumn, "float32" if key.type == "float" else "int64", shape=(length,))
    return Kind(FloatColumn) if key.type == "float" else None


def _keys_about(pictures: Sequence[str]) -> frozenset[str]:
    """Such as `left/height`, for a picture under `left` or under `left/encoded`."""
    prefixes = {"image", *pictures, *(key.rpartition("/")[0] for key in pictures if "/" in key)}
    return frozenset(f"{prefix}/{ending}" for prefix in prefixes for ending in _ABOUT_AN_IMAGE) - set(pictures)


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    paths = [candidate.path for candidate in candidates]
    check_no_shard_is_missing([candidate.path for candidate in candidates if candidate.found_in])
    record_files = with_promises(paths)
    sample = foreign_schema.Sample()
    for file in record_files[:: -(-len(paths) // _FILES_SAMPLED)]:
        for payload in islice(file.payloads(), _RECORDS_SAMPLED):
            sample.add(payload)
    keys = {key.name: key for _, key in sorted(sample.keys.items()) if not key.is_sequence}
    pictures = [name for name, key in keys.items() if key.content == "image" and max(key.lengths) == 1]
    pictures = [name for name in pictures if name != MASKS_KEY]
    if not pictures:
        raise ShardwrightError(
            f"{printable(candidates[0].name)} holds TFRecords, but no feature of theirs is one encoded image, such as "
            "a JPEG. `shardwright info` shows what they hold, and `shardwright reshard` copies them as they are."
        )
    name_key = next((name for name in _NAME_KEYS if name in keys and keys[name].type == "bytes"), "")
    has_boxes = FIRST_EDGE in keys
    keys_about_images = _keys_about(pictures)
    columns: dict[str, _FeatureColumn] = {}
    kinds = object_kinds(candidates[0].options.instance_masks) if has_boxes else {}
    for name, key in keys.items():
        is_unreadable = key.content not in ("", "text", "path") and name not in pictures
        is_about_objects = has_boxes and (name in KEYS_READ or name.startswith(OBJECT_PREFIX))
        is_about_an_image = name in keys_about_images or (name in _LIKELY_ABOUT_AN_IMAGE and key.type != "float")
        if is_unreadable or is_about_objects or is_about_an_image or name == name_key:
            continue
        column_name = _COLUMN_NAMES.get(name) or tidy(name.removeprefix("image/").replace("/", "_"))
        while column_name in {*kinds, *(column.name for column in columns.values())}:
            column_name += "_"
        columns[name] = _FeatureColumn(column_name, max(key.lengths, default=0) > 1, name in pictures)
        if kind := _kind_of(key, column_name, columns[name].is_list):
            kinds[column_name] = kind
    fields = tuple(dict.fromkeys([*(column.name for column in columns.values()), *kinds]))
    datasets = {folder: find_dataset(folder) for folder in {candidate.folder for candidate in candidates}}
    for candidate, file in zip(candidates, record_files, strict=True):
        stored = _stored_labels(datasets[candidate.folder], columns) if file.promised_records is not None else {}
        own_kinds = kinds | {name: kind_of(column) for name, column in stored.items()}
        skeleton = skeleton_of(stored.get(BOXES)) if candidate.options.keypoints else None
        info = SourceInfo(
            candidate.name,
            candidate.folder,
            fields,
            candidate.split,
            kinds=own_kinds,
            stored_columns=stored,
            skeleton=skeleton,
        )
        yield ExamplesSource(info, file, columns, name_key, keys_about_images, candidate.options.wanted)


def _stored_labels(dataset: Manifest | None, columns: Mapping[str, _FeatureColumn]) -> dict[str, Column]:
    """A shard of ours holds ids, and only the manifest beside it tells what they mean."""
    stored = {}
    if dataset:
        for column in dataset.schema:
            if column.has_objects:
                stored[BOXES] = column
            elif column.is_target and column.value_key in columns:
                stored[columns[column.value_key].name] = column
    return stored


FORMAT = InputFormat(
    "TFRecords", lambda candidate: locate.starts_like_records(candidate.path), _open, opens_together=True
)
