"""verify --deep: what is inside the records."""

import io
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import nullcontext

from PIL import Image, UnidentifiedImageError

from ...common import storage
from ...common.text import quoted
from ...records import example, index, shard_check
from ...records.columns.base import WrongRecord
from ...records.foreign_schema import image_format
from ...records.framing import Frame
from ...records.manifest import MANIFEST, Manifest, Shard, index_name
from ...records.schema import reader_columns
from ...records.shard_check import Fault, ShardScan
from ..rows import decode_row, features_of

Labels = Counter[tuple[str, int]]  # by column and class id


def inspect_ours(folder: str, found: Manifest, shard: Shard, has_index: bool) -> tuple[ShardScan, Labels]:
    labels: Labels = Counter()
    row_columns = reader_columns(found.schema)
    index_path, index_faults = storage.join(folder, index_name(shard.path)), list[Fault]()

    def inspect(number: int, record: Frame) -> str | None:
        if lines is not None and not index_faults:
            lines.seek(number * index.LINE_BYTES)
            if lines.read(index.LINE_BYTES) != index.line(record.offset, record.length):
                index_faults.append(Fault(index_path, "the index does not point at the record", number, record.offset))
        try:
            features = features_of(record.payload, found.schema)
            decode_row(row_columns, features)
        except WrongRecord as error:
            return str(error)
        for column in found.schema:
            stored = column.stored_values(features)
            if obstacle := column.tensorflow_obstacle(stored):
                return f"TensorFlow cannot decode {quoted(column.name)}: {obstacle}"
            try:
                labels.update((column.name, class_id) for class_id in column.class_ids(stored))
            except ValueError as error:
                return f"{quoted(column.name)} is wrong: {error}"
        return None

    with storage.open_read(index_path) if has_index else nullcontext() as lines:
        scan = shard_check.check(folder, shard, inspect)
    scan.faults += index_faults
    return scan, labels


def class_total_faults(folder: str, found: Manifest, counted: Mapping[str, Labels]) -> Iterator[Fault]:
    classes = {column.name: column.classes for column in found.schema}
    for name, split in found.splits.items():
        if (labels := counted.get(storage.join(folder, name))) is None:
            continue
        for column, totals in split.class_counts.items():
            for label, total in enumerate(totals):
                if (seen := labels[column, label]) != total:
                    problem = f"it gives {name} {total:,} of {quoted(classes[column][label])}, and there are {seen:,}"
                    yield Fault(storage.join(folder, MANIFEST), problem)


class TheirRecords:
    """With no schema: if the first record is an Example all must be, and what looks like an image must decode."""

    def __init__(self) -> None:
        self._are_examples: bool | None = None

    def inspect(self, number: int, record: Frame) -> str | None:
        parsed = example.parse(record.payload)
        if self._are_examples is None:
            self._are_examples = parsed is not None
        if parsed is None:
            return "the record is not an Example, as the first one is" if self._are_examples else None
        for key, feature in parsed.features.items():
            if feature.type == "bytes":
                for value in feature.values:
                    if problem := _image_problem(value):
                        return f"the image in {quoted(key)} cannot be decoded: {problem}"
        return None


def _image_problem(value: bytes) -> str | None:
    file_format = image_format(value)
    if file_format is None:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            Image.open(io.BytesIO(value), formats=[file_format.upper()]).load()
    except MemoryError:
        raise
    except UnidentifiedImageError:
        return "its header is truncated or damaged"
    except Exception as error:  # Decoders raise every type of error there is.
        return str(error) or type(error).__name__
    return None
