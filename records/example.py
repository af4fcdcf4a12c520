"""tf.train.Example on the wire, without TensorFlow."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

_FIELD = descriptor_pb2.FieldDescriptorProto
# Each field is (name, number, type, repeated). A map is spelt as its repeated entries, which is the same on the wire:
# the order of features is then ours, and serialised entries can be cached and joined.
_MESSAGES: dict[str, list[tuple[str, int, Any, bool]]] = {
    "BytesList": [("value", 1, _FIELD.TYPE_BYTES, True)],
    "FloatList": [("value", 1, _FIELD.TYPE_FLOAT, True)],
    "Int64List": [("value", 1, _FIELD.TYPE_INT64, True)],
    "Feature": [("bytes", 1, "BytesList", False), ("float", 2, "FloatList", False), ("int64", 3, "Int64List", False)],
    "Entry": [("key", 1, _FIELD.TYPE_STRING, False), ("value", 2, "Feature", False)],
    "Features": [("entry", 1, "Entry", True)],
    "FeatureList": [("feature", 1, "Feature", True)],
    "ListEntry": [("key", 1, _FIELD.TYPE_STRING, False), ("value", 2, "FeatureList", False)],
    "FeatureLists": [("entry", 1, "ListEntry", True)],
    # An Example is a SequenceExample without its second field.
    "Example": [("features", 1, "Features", False), ("lists", 2, "FeatureLists", False)],
}


def _message_classes(*names: str) -> list[Any]:
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", package="shardwright", syntax="proto3")
    for name, fields in _MESSAGES.items():
        described = file.message_type.add(name=name)
        for field_name, number, kind, repeated in fields:
            label = _FIELD.LABEL_REPEATED if repeated else _FIELD.LABEL_OPTIONAL
            typed = {"type": _FIELD.TYPE_MESSAGE, "type_name": kind} if isinstance(kind, str) else {"type": kind}
            described.field.add(name=field_name, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()  # private, so that it cannot clash with TensorFlow's
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(f"shardwright.{name}")) for name in names]


_Features, _Example = _message_classes("Features", "Example")


class Feature(NamedTuple):
    type: str  # bytes, float, int64, or empty when the writer set none
    values: Any  # a sequence


class Parsed(NamedTuple):
    features: dict[str, Feature]
    lists: dict[str, list[Feature]]  # only a SequenceExample has any


def feature(key: str, type: str, values: Iterable[Any]) -> bytes:
    """One serialised feature, for `join`."""
    features = _Features()
    holder = getattr(features.entry.add(key=key).value, type)
    holder.SetInParent()  # an empty list still has a type
    holder.value.extend(values)
    return bytes(features.SerializeToString())


@lru_cache(maxsize=4096)
def common_feature(key: str, value: int | str) -> bytes:
    """A single value that many records share, such as a height or a class."""
    return feature(key, "bytes", [value.encode()]) if isinstance(value, str) else feature(key, "int64", [value])


def bytes_feature(key: str, value: bytes) -> bytes:
    """The same as `feature` for one value, which the library would copy three times."""
    return _before_bytes(key, len(value)) + value


@lru_cache(maxsize=16_384)
def _before_bytes(key: str, length: int) -> bytes:
    """The value is the last thing in each of the messages around it, so each only adds to what stands before it."""
    before = _field_start(1, length)  # BytesList.value
    before = _field_start(1, len(before) + length) + before  # Feature.bytes
    before = _field_start(2, len(before) + length) + before  # Entry.value
    before = _field_start(1, len(name := key.encode())) + name + before  # Entry.key
    return _field_start(1, len(before) + length) + before  # Features.entry


@lru_cache(maxsize=16_384)
def _field_start(number: int, length: int) -> bytes:
    """The tag of a field that has a length, and that length in groups of seven bits."""
    start = [number << 3 | 2]
    while length > 0x7F:
        start.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*start, length])


def join(features: Sequence[bytes]) -> bytes:
    return b"".join([_field_start(1, sum(map(len, features))), *features])


def _unwrap(wrapped: Any) -> Feature:
    for field, holder in wrapped.ListFields():
        return Feature(field.name, holder.value)
    return Feature("", ())


def parse(payload: bytes) -> Parsed | None:
    """None if the payload is neither an Example nor a SequenceExample."""
    try:
        example = _Example.FromString(payload)
    except message.DecodeError:
        return None
    parsed = Parsed(
        {entry.key: _unwrap(entry.value) for entry in example.features.entry},
        {entry.key: [_unwrap(step) for step in entry.value.feature] for entry in example.lists.entry},
    )
    return parsed if parsed.features or parsed.lists else None
