"""Writing a tf.data parse function for an inferred schema. Keys and paths enter it only as literals."""

from collections.abc import Mapping

from ...records.foreign_schema import Key, Sample
from .mistakes import stored_shape

_TYPES = {"bytes": "tf.string", "int64": "tf.int64", "float": "tf.float32"}
_TENSOR_TYPES = {
    1: "float32",
    2: "float64",
    3: "int32",
    4: "uint8",
    5: "int16",
    6: "int8",
    9: "int64",
    10: "bool",
    17: "uint16",
    19: "float16",
}


def _is_fixed(key: Key, sample: Sample) -> bool:
    return key.records == sample.examples and len(key.lengths) == 1 and 0 not in key.lengths


def _spec(key: Key, sample: Sample) -> str:
    dtype, length = _TYPES[key.type], max(key.lengths, default=0)
    if not _is_fixed(key, sample):
        return f"tf.io.RaggedFeature({dtype})"
    feature = "FixedLenSequenceFeature" if key.is_sequence else "FixedLenFeature"
    return f"tf.io.{feature}([{length if length > 1 else ''}], {dtype})"


def _decoding(key: Key, sample: Sample) -> str | None:
    value = f"row[{key.name!a}]"
    if key.is_sequence or not _is_fixed(key, sample) or max(key.lengths) > 1 or 0 in key.sizes:
        return None
    if "tiff" in key.formats:
        return f"# {key.name!a} holds TIFF, which TensorFlow cannot decode"
    if key.content == "image":
        channels = 0 if any(word in key.name.lower() for word in ("mask", "seg")) or "webp" in key.formats else 3
        return f"{value} = tf.io.decode_image({value}, channels={channels}, expand_animations=False)"
    if key.content == "tensor" and key.tensor_dtype in _TENSOR_TYPES:
        return f"{value} = tf.io.parse_tensor({value}, tf.{_TENSOR_TYPES[key.tensor_dtype]})"
    if key.content not in ("raw", "base64"):
        return None
    data = value
    if key.content == "base64":
        # TensorFlow decodes only the alphabet that is safe in web addresses.
        data = f"tf.io.decode_base64(tf.strings.regex_replace(tf.strings.regex_replace({value}, '[+]', '-'), '/', '_'))"
    if key.base64_holds_files:
        return f"{value} = tf.io.decode_image({data}, channels=3, expand_animations=False)"
    if (found := stored_shape(key, sample)) is None:
        return f"{value} = tf.io.decode_raw({data}, tf.uint8)  # no dtype is stored, nor a shape that fits"
    names, ratio = found
    sides = [f"row[{name!a}]" for name in names]
    if len(names) == 2:
        dtype = "float32" if ratio in (12, 16) else "uint8"
        sides.append("-1")
    elif not (dtype := {1: "uint8", 2: "uint16", 4: "float32", 8: "float64"}.get(ratio, "")):
        return None
    shape = sides[0] if len(names) == 1 else f"[{', '.join(sides)}]"
    doubt = "" if ratio in (1, 3) else "  # the dtype is a guess"
    return f"{value} = tf.reshape(tf.io.decode_raw({data}, tf.{dtype}), {shape}){doubt}"


def parse_function(sample: Sample, compressions: Mapping[str, str]) -> str:
    """`compressions` has each file's."""

    def features(name: str, sequences: bool) -> list[str]:
        entries = [
            f"    {key.name!a}: {_spec(key, sample)},"
            for key in sample.keys.values()
            if key.is_sequence == sequences and len(key.types) < 2
        ]
        return [f"{name} = {{", *entries, "}"]

    lines = ["import tensorflow as tf", "", *features("FEATURES", False)]
    if sample.payload == "SequenceExample":
        lines += [*features("SEQUENCES", True), "", "", "def parse(record):"]
        lines += [
            "    context, sequences = tf.io.parse_single_sequence_example(record, FEATURES, SEQUENCES)",
            "    row = {**context, **sequences}",
        ]
    else:
        lines += ["", "", "def parse(record):", "    row = tf.io.parse_single_example(record, FEATURES)"]
    lines += [f"    {line}" for key in sample.keys.values() if len(key.types) < 2 and (line := _decoding(key, sample))]
    lines += ["    return row", "", ""]
    for number, compression in enumerate(dict.fromkeys(compressions.values())):
        paths = [path for path, kind in compressions.items() if kind == compression]
        listed = f"[{paths[0]!a}]" if len(paths) == 1 else "\n".join(["[", *(f"    {path!a}," for path in paths), "]"])
        packed = "" if compression == "none" else f", compression_type={compression.upper()!r}"
        reader = f"tf.data.TFRecordDataset(files{packed})"
        lines += [f"files = {listed}", f"records = records.concatenate({reader})" if number else f"records = {reader}"]
    return "\n".join([*lines, "dataset = records.map(parse, num_parallel_calls=tf.data.AUTOTUNE)", ""])
