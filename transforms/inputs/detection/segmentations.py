"""COCO's `segmentation`: polygons, or run lengths as a list or as a string."""

import msgspec

from ....common.messages import Message
from ....common.text import quoted
from ...core.objects import Box
from ...images.outlines import Outline, expand_runs
from .rows import SHORT_POLYGON


class _RunLengths(msgspec.Struct):
    size: tuple[int, int]  # Height and width.
    counts: list[int] | str


def read_segmentation(segmentation: object, box: Box, topics: list[Message]) -> Outline | None:
    """If it cannot be used, the box gets a fault. If only some polygons are unusable, a note is added to `topics`."""
    if not segmentation:
        return None
    try:
        value = msgspec.convert(segmentation, list[list[float] | float] | _RunLengths)
    except msgspec.ValidationError:
        box.fault = box.fault or f"its segmentation, {quoted(segmentation)}, is neither polygons nor run lengths"
        return None
    if isinstance(value, _RunLengths):
        return _from_runs(value, box)
    # Some tools write a single polygon without the list around it.
    polygons = [each for each in value if isinstance(each, list)] or [value]
    usable = [polygon for polygon in polygons if len(polygon) >= 6 and len(polygon) % 2 == 0]
    if not usable:
        box.fault = box.fault or f"its polygon, {quoted(polygons[0])}, does not have three whole points"
        return None
    if len(usable) < len(polygons):
        topics.append(SHORT_POLYGON)
    return Outline(polygons=usable)


def _from_runs(encoded: _RunLengths, box: Box) -> Outline | None:
    height, width = encoded.size
    runs = expand_runs(encoded.counts).tolist() if isinstance(encoded.counts, str) else encoded.counts
    # pycocotools does not check this, and would fill the rest of the mask with whatever its memory held.
    if min(runs, default=-1) < 0 or sum(runs) != height * width or not 0 < height * width < 2**32:
        box.fault = box.fault or f"its run lengths do not fill {width}x{height} pixels"
        return None
    return Outline(runs=runs, size=(width, height))
