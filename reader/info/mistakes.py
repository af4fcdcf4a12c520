"""The classic mistakes of hand-written TFRecords, each with its remedy."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...common.text import human_size, quoted, some_of
from ...records.foreign_schema import Key, Sample

_FEWEST_PIXELS = 256
_MANY_ROWS = 16


class Mistake(NamedTuple):
    name: str
    problem: str
    remedy: str


def stored_shape(key: Key, sample: Sample) -> tuple[list[str], int] | None:
    """The keys that hold a raw value's shape, and how many bytes each element that they count takes."""
    numbers = [
        other for other in sample.keys.values() if other.type == "int64" and other.first.keys() >= key.first.keys()
    ]
    sides = [
        [other.name for other in numbers if re.search(pattern, other.name.lower())]
        for pattern in (
            r"(height|rows|(^|[_/])h)$",
            r"(width|cols|columns|(^|[_/])w)$",
            r"(channels?|depth|(^|[_/])c)$",
        )
    ]
    options = [
        [other.name] for other in numbers if re.search("shape|size|dims", other.name.lower()) and min(other.lengths) > 1
    ]
    for height, width in ((height, width) for height in sides[0] for width in sides[1]):
        # Where the channels are stored too, a shape that ignores them would contradict the record.
        options += [[height, width, depth] for depth in sides[2]] or [[height, width]]
    for names in options:
        counts = [
            math.prod(n for name in names for n in sample.keys[False, name].first[record]) for record in key.first
        ]
        ratios = {size / count if count else 0 for size, count in zip(key.first.values(), counts, strict=True)}
        if len(ratios) == 1 and (ratio := ratios.pop()) in (1, 2, 3, 4, 6, 8, 12, 16, 24):
            return names, int(ratio)
    return None


def _holds_whole_dataset(sample: Sample, records: int, files: int) -> bool:
    if records > files:
        return False
    keys = [key for key in sample.keys.values() if not key.is_sequence]
    many_images = any(key.content == "image" and max(key.lengths) >= _MANY_ROWS for key in keys)
    labels = any(
        re.search("label|class|target|^y", key.name.lower()) and max([*key.lengths, *key.sizes]) >= _MANY_ROWS
        for key in keys
    )
    bulk = max((max([*key.lengths, *(key.sizes if key.content != "image" else ())]) for key in keys), default=0)
    return many_images or (labels and bulk >= _MANY_ROWS * 16) or bulk > 500_000


def find_mistakes(sample: Sample, records: int, files: int) -> Iterator[Mistake]:
    keys = list(sample.keys.values())
    has_pixels = any(key.content in ("image", "raw", "tensor", "base64") for key in keys)
    if _holds_whole_dataset(sample, records, files):
        yield Mistake(
            "one-record",
            f"a whole dataset seems to be in one record of {human_size(sample.payload_bytes / sample.records)}, so it "
            "can be neither shuffled, batched nor streamed",
            "write one Example for each image: `shardwright build images.npy --join label=labels.npy -o out` does",
        )
    for key in keys:
        name = quoted(key.name)
        if (
            key.content == "raw"
            and len(key.sizes) > 1
            and max(key.sizes) >= _FEWEST_PIXELS / 4
            and not stored_shape(key, sample)
        ):
            yield Mistake(
                "no-shape",
                f"{name} holds raw bytes of varying length ({min(key.sizes):,} to {max(key.sizes):,}) with no shape "
                "stored, so they cannot be turned back into images",
                "write the records again with each image's height, width and channels, or as JPEG or PNG",
            )
        values = sum(length * count for length, count in key.lengths.items())
        named_so = re.search("im(g|age)|pixel|^x$", key.name.lower()) and not re.search(
            "embed|feature|object|box", key.name.lower()
        )
        in_range = key.least >= 0 and ((key.whole and 1 < key.greatest <= 255) or (named_so and key.greatest <= 255))
        if (
            key.type != "bytes"
            and max(key.lengths) >= _FEWEST_PIXELS
            and in_range
            and not re.search("token|_ids$", key.name)
        ):
            has_pixels, scale = True, records / max(sample.examples, 1)
            yield Mistake(
                "pixels-as-numbers",
                f"{name} holds pixels as a list of {key.type}: {human_size(key.stored_bytes * scale)} where bytes "
                f"would take {human_size(values * scale)}, so {human_size((key.stored_bytes - values) * scale)} is "
                "wasted, and it parses slowly",
                "store uint8 bytes with their shape or, smaller still, JPEG or PNG",
            )
        if len(key.types) > 1:
            yield Mistake(
                "mixed-types",
                f"{name} is {' in some records and '.join(key.types)} in others, which no one parser reads",
                "write it with one type",
            )
    if not has_pixels and (paths := [key.name for key in keys if key.content == "path"]):
        yield Mistake(
            "paths",
            f"{quoted(paths[0])} holds paths, and no key holds images, so training still opens one file for each "
            "record",
            "store the images themselves: `shardwright build` takes a CSV of paths and labels",
        )
    if lacking := [f"{key.name} ({sample.examples - key.records:,})" for key in keys if key.records < sample.examples]:
        yield Mistake(
            "missing-keys",
            f"keys are missing from some of {sample.examples:,} sampled records, and a FixedLenFeature fails on "
            f"those: {some_of(lacking)}",
            "parse them as lists, as the parse function here does, or write every key in every record",
        )
