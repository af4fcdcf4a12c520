"""Whether an input's boxes make sense, in any format. Planning asks of the first rows, and the survey of all."""

from collections import Counter
from collections.abc import Iterable

from ...common.errors import ShardwrightError, Suggestion, UnclearInput
from ...common.messages import Message
from ...records import box_formats
from .objects import Objects

_BOXES, _TOO_SMALL, _TOO_LARGE = "boxes", "too small", "too large"
_LARGEST_FRACTION = 2  # A box may well reach a little outside its image.


def count_sizes(all_objects: Iterable[Objects]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for objects in all_objects:
        for left, top, right, bottom in (box.corners for box in objects.boxes if not box.fault):
            counts[_BOXES] += 1
            if objects.is_relative:
                counts[_TOO_LARGE] += max(left, top, right, bottom) > _LARGEST_FRACTION
            elif abs(right - left) <= 1 and 0 < abs(bottom - top) <= 1 and max(right, bottom) <= _LARGEST_FRACTION:
                counts[_TOO_SMALL] += 1
    return counts


def check_sizes(input_name: str, counts: Counter[str], table_format: str | None) -> None:
    """Fractions that are read as pixels would give boxes of under a pixel, and nothing else would notice."""
    if counts[_TOO_SMALL] * 2 > counts[_BOXES]:
        text = "most boxes in {input} are under one pixel, so their coordinates look like fractions of the image"
        unit, prefix = "fractions of the image", "rel_"
    elif counts[_TOO_LARGE] * 2 > counts[_BOXES]:
        text = "most boxes in {input} lie far outside their image, so their coordinates look like pixels"
        unit, prefix = "pixels", ""
    else:
        return
    if table_format:
        other = Suggestion(f"To read them as {unit}", options={"boxes": prefix + box_formats.layout_of(table_format)})
        raise UnclearInput(
            Message.error("box-units-differ", text + ", which does not fit {--boxes}.", input=input_name), [other]
        )
    remedy = "Export the annotations again, or put their boxes in a table and name its format with {--boxes}."
    raise ShardwrightError.of("box-units-differ", text + ", which its format does not have", remedy, input=input_name)


def no_boxes() -> ShardwrightError:
    return ShardwrightError.of(
        "no-boxes",
        "the input is read as a detection dataset, but holds no box at all",
        "Check its annotations. To store only the images, name their folder with {--layout:images}.",
    )
