"""Whether an input's boxes make sense, in any format. Planning asks of the first rows, and the survey of all."""

from collections import Counter
from collections.abc import Iterable

from ...common.errors import ShardwrightError, Suggestion, UnclearInput
from ...common.messages import Message
from ...common.text import count_of
from ...records import box_formats
from .objects import Objects
from .source import SourceInfo

_BOXES, _TOO_SMALL, _TOO_LARGE, _REVERSED = "boxes", "too small", "too large", "reversed"
_LARGEST_FRACTION = 2  # A box may well reach a little outside its image.


def count_sizes(all_objects: Iterable[Objects]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for objects in all_objects:
        for left, top, right, bottom in (box.corners for box in objects.boxes if not box.fault):
            counts[_BOXES] += 1
            counts[_REVERSED] += right < left or bottom < top
            if objects.is_relative:
                counts[_TOO_LARGE] += max(left, top, right, bottom) > _LARGEST_FRACTION
            elif abs(right - left) <= 1 and 0 < abs(bottom - top) <= 1 and max(right, bottom) <= _LARGEST_FRACTION:
                counts[_TOO_SMALL] += 1
    return counts


def check_sizes(info: SourceInfo, counts: Counter[str], table_format: str | None) -> None:
    """Numbers that are read in a wrong format still give boxes, and nothing else would notice."""
    _check_unit(info.name, counts, table_format)
    if info.bare_box_format and _is_a_pattern(counts[_REVERSED], counts[_BOXES], 0.05):
        text = "{count:,} of {all:,} boxes in {input} end before they start, so they do not fit {--boxes:{format}}."
        remedy = "If the corners really come in any order, put them in the columns x1, y1, x2 and y2."
        problem = Message.error(
            "box-format-differs",
            text,
            remedy,
            count=counts[_REVERSED],
            all=counts[_BOXES],
            input=info.name,
            format=info.bare_box_format,
        )
        raise _other_format(problem, info.bare_box_format)


def _is_a_pattern(count: int, total: int, share: float) -> bool:
    return count * 2 > total or (count > 1 and count > share * total)


def _other_format(problem: Message, box_format: str) -> UnclearInput:
    layout = box_formats.layout_of(box_format)
    others = [other for other in ("xyxy", "xywh", "center_xywh") if other != layout]
    formats = [box_format.replace(layout, other) for other in others]
    return UnclearInput(problem, [Suggestion(f"If they are {each}", options={"boxes": each}) for each in formats])


def placed_counter(input_number: int, is_outside: bool) -> str:
    """The name under which a box is counted once its image's size is known."""
    return f"{input_number} outside" if is_outside else f"{input_number} inside"


def view_counter(input_number: int, is_proof: bool, is_turned: bool) -> str:
    """The name under which an image with an EXIF orientation is counted."""
    return f"{input_number} {'proves' if is_proof else 'taken for'} {'upright' if is_turned else 'stored'}"


def check_placed(input_number: int, info: SourceInfo, counts: Counter[str]) -> None:
    """What only the images can show: that the boxes do not fit them, or were drawn on another view of them."""
    outside, inside = (counts[placed_counter(input_number, is_outside)] for is_outside in (True, False))
    if info.bare_box_format and outside > 2 and outside * 3 > inside:
        raise ShardwrightError.of(
            "box-format-differs",
            "{count:,} of {all:,} boxes in {input} reach well outside their image, so they hardly fit "
            "{--boxes:{format}}.",
            "Give {--boxes} their real format. If that is it, put the numbers in four named columns.",
            count=outside,
            all=outside + inside,
            input=info.name,
            format=info.bare_box_format,
        )
    for is_turned in (True, False):
        guessed = counts[view_counter(input_number, False, is_turned)]
        if guessed and counts[view_counter(input_number, True, not is_turned)]:
            raise ShardwrightError.of(
                "exif-unclear",
                "some annotations in {input} ignore their image's EXIF orientation, and for {images} the size does "
                "not tell.",
                "If all ignore it, add {--ignore-exif}. Otherwise annotate copies that are stored upright.",
                input=info.name,
                images=count_of(guessed, "image"),
            )


def _check_unit(input_name: str, counts: Counter[str], table_format: str | None) -> None:
    """Fractions that are read as pixels would give boxes of under a pixel."""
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
