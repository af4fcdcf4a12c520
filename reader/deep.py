"""verify --deep: what is inside the records."""

import io
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import nullcontext

from PIL import Image

from ..records import example, index, shard_check, storage
from ..records.framing import Record
from ..records.manifest import MANIFEST, Manifest, Shard, index_name
from ..records.schema import LABEL_KINDS, UNLABELLED
from ..records.shard_check import Fault, Reading
from ..records.text import quoted
from .their_schema import image_format
from .values import WrongRecord, decode_row, features_of, stored_values

Labels = Counter[tuple[str, int]]  # by column and class id


def inspect_ours(folder: str, found: Manifest, shard: Shard, has_index: bool) -> tuple[Reading, Labels]:
    labels: Labels = Counter()
    index_path, index_faults = storage.join(folder, index_name(shard.path)), list[Fault]()

    def inspect(number: int, record: Record) -> str | None:
        if lines is not None and not index_faults:
            lines.seek(number * index.LINE_BYTES)
            if lines.read(index.LINE_BYTES) != index.line(record.offset, record.length):
                index_faults.append(Fault(index_path, "the index does not point at the record", number, record.offset))
        try:
            features = features_of(record.payload)
            decode_row(found.schema, features)
        except WrongRecord as error:
            return str(error)
        for column in (column for column in found.schema if column.kind in LABEL_KINDS):
            stored = stored_values(column, features)
            ids, texts = (
                ([stored["value"]], [stored["text"]]) if column.kind == "class" else (stored["value"], stored["text"])
            )
            if list(texts) != [b"" if label == UNLABELLED else column.classes[label].encode() for label in ids]:
                return f"the text of {quoted(column.name)} is not the name of its label"
            labels.update((column.name, label) for label in ids)
        return None

    with storage.open_read(index_path) if has_index else nullcontext() as lines:
        reading = shard_check.check(folder, shard, inspect)
    reading.faults += index_faults
    return reading, labels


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

    def inspect(self, number: int, record: Record) -> str | None:
        parsed = example.parse(record.payload)
        if self._are_examples is None:
            self._are_examples = parsed is not None
        if parsed is None:
            return "the record is not an Example, as the first one is" if self._are_examples else None
        for key, feature in parsed.features.items():
            for value in feature.values if feature.type == "bytes" else ():
                if format := image_format(value):
                    try:
                        with warnings.catch_warnings(action="ignore"):
                            Image.open(io.BytesIO(value), formats=[format.upper()]).load()
                    except MemoryError:
                        raise
                    except Exception as error:  # decoders raise every type there is
                        return f"the image in {quoted(key)} cannot be decoded: {str(error).partition(' <')[0]}"
        return None
