"""Inferring the schema of TFRecords that someone else wrote, from a sample of their records."""

import base64
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..common import storage
from . import example, framing, shard_check

_SAMPLE_RECORDS = 2000
_SAMPLE_BYTES = 200_000_000
_SAMPLE_FILES = 20
_KEPT_VALUES = 200
_MOST_KEYS = 5000
_SIGNATURES = {
    "jpeg": rb"\xff\xd8\xff[\xc0-\xfe]",
    "png": rb"\x89PNG\r\n",
    "gif": rb"GIF8[79]a",
    "bmp": rb"BM.{4}\0{4}.{4}[\x0c\x28\x38\x6c\x7c]\0\0\0",
    "tiff": rb"II\*\0|MM\0\*",
    "webp": rb"RIFF.{4}WEBP",
}
_PATH = re.compile(rb"[^\0\n]{1,1000}\.(jpe?g|png|gif|bmp|webp|tiff?)", re.IGNORECASE)


def image_format(value: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, value, re.DOTALL)), None)


def _is_base64(value: bytes) -> bool:
    # A long run of one alphabet's letters, such as DNA, is text. Base64 of real data has both cases.
    start = value[:4096]
    is_mixed = start not in (start.lower(), start.upper())
    return len(value) >= 256 and is_mixed and re.fullmatch(rb"[A-Za-z0-9+/_-]+={0,2}", start) is not None


def _decoded_size(value: bytes) -> int:
    return len(value.rstrip(b"=")) * 3 // 4 if _is_base64(value) else len(value)


def _content(value: bytes) -> str:
    if found := image_format(value):
        return found
    if _PATH.fullmatch(value):
        return "path"
    if re.match(rb"\x08[\x01-\x17]\x12.(\x12.\x08|\x22|$)", value, re.DOTALL):
        return "tensor"  # what tf.io.serialize_tensor writes
    if _is_base64(value):
        return "base64"
    head = value[:4096].decode(errors="replace")[:1000]
    has_control_characters = re.search("[\0-\x08\x0e-\x1f\ufffd]", head)
    is_monotonous = len(value) >= 200 and len(set(head)) <= 4
    return "raw" if len(value) >= 1 << 20 or has_control_characters or is_monotonous else "text"


@dataclass
class Key:
    name: str
    is_sequence: bool = False
    records: int = 0  # that have it
    types: Counter[str] = field(default_factory=Counter)
    lengths: Counter[int] = field(default_factory=Counter)  # how many values it has
    sizes: Counter[int] = field(default_factory=Counter)  # of bytes values
    contents: Counter[str] = field(default_factory=Counter)  # of bytes values
    least: float = float("inf")
    greatest: float = float("-inf")
    whole: bool = True  # its numbers have no fractions
    stored_bytes: int = 0
    first: dict[int, Any] = field(default_factory=dict)  # by record: its one number, its few numbers, or its size
    tensor_dtype: int = 0
    base64_holds_files: bool = False  # Decoded, its base64 is an image file and not bare pixels.

    def add(self, record: int, feature: example.Feature) -> None:
        values = feature.values
        self.lengths[len(values)] += 1
        if feature.type:
            self.types[feature.type] += 1
        if feature.type == "bytes":
            for value in values[:_KEPT_VALUES]:
                self.sizes[len(value)] += 1
                content = _content(value)
                if value:
                    self.contents[content] += 1
                if content == "base64" and image_format(base64.urlsafe_b64decode(value[:64])):
                    self.base64_holds_files = True
                if content == "tensor":
                    self.tensor_dtype = value[1]
        elif len(values):
            some = values[:20_000]
            self.least, self.greatest = min(self.least, *some), max(self.greatest, *some)
            self.whole = self.whole and (feature.type == "int64" or all(value.is_integer() for value in some))
            each = 4 if feature.type == "float" else sum(1 if 0 <= value < 128 else 2 for value in some) / len(some)
            self.stored_bytes += int(each * len(values))
        if record < _KEPT_VALUES and 0 < len(values) <= 4:
            self.first[record] = _decoded_size(values[0]) if feature.type == "bytes" else list(values)

    @property
    def type(self) -> str:
        return self.types.most_common(1)[0][0] if self.types else "bytes"

    @property
    def content(self) -> str:
        """What its bytes hold: image, path, tensor, base64, text or raw. Nothing for numbers."""
        kinds = {"image" if name in _SIGNATURES else name for name in +self.contents}
        if not kinds:
            return ""
        if len(kinds) == 1:
            return kinds.pop()
        return "raw" if "raw" in kinds else "text"

    @property
    def formats(self) -> list[str]:
        return sorted(name for name in +self.contents if name in _SIGNATURES)


@dataclass
class Sample:
    records: int = 0
    examples: int = 0
    payload_bytes: int = 0
    keys: dict[tuple[bool, str], Key] = field(default_factory=dict)

    @property
    def payload(self) -> str:
        if not self.examples or self.examples * 2 < self.records:
            return "other"
        return "SequenceExample" if any(key.is_sequence for key in self.keys.values()) else "Example"

    def add(self, payload: bytes) -> None:
        self.records += 1
        self.payload_bytes += len(payload)
        if (parsed := example.parse(payload)) is None:
            return
        steps = {(False, name): [feature] for name, feature in parsed.features.items()}
        steps |= {(True, name): features for name, features in parsed.lists.items()}
        for (is_sequence, name), features in steps.items():
            if len(self.keys) < _MOST_KEYS or (is_sequence, name) in self.keys:
                key = self.keys.setdefault((is_sequence, name), Key(name, is_sequence))
                key.records += 1
                for feature in features:
                    key.add(self.examples, feature)
        self.examples += 1


def sample_files(files: Sequence[tuple[str, int, int]]) -> Sample:
    """Samples evenly from a few files, each given with its records and bytes."""
    sample = Sample()
    chosen = files[:: -(-len(files) // _SAMPLE_FILES)]
    for path, records, size in chosen:
        step = max(-(-records * len(chosen) // _SAMPLE_RECORDS), size * len(chosen) // _SAMPLE_BYTES, 1)
        for number, item in enumerate(framing.scan(shard_check.uncompressed(storage.blocks(path))[1])):
            if isinstance(item, framing.Frame) and (number % step == 0 or number == records - 1):
                sample.add(item.payload)
    sample.keys = dict(sorted(sample.keys.items()))
    return sample
