"""Drawing run lengths, once the size of their image is known."""

from collections.abc import Sequence

import msgspec
import numpy as np

from ...common.errors import BadRow
from ...common.messages import Message
from ...records import png
from ...records.geometry import Corners, Geometry, Pixels, Size
from ..images.boxes import View
from ..images.outlines import Outline
from . import names, parsing
from .objects import Box, Runs

MAGIC = b"\0run lengths\0"  # No image file starts so.
_TURNED = Message.note(
    "runs-on-turned-image",
    "{count:image has|images have} an EXIF orientation, and the run lengths are taken to count the upright pixels",
    "if they count the pixels as stored, add {--ignore-exif}",
)


class ClassRuns(msgspec.Struct, array_like=True):
    label: str  # It is empty in a table without classes.
    runs: Runs


def pack(of_classes: Sequence[ClassRuns]) -> bytes:
    """What stands in a cell for the file of a mask."""
    return MAGIC + msgspec.msgpack.encode(of_classes)


def draw(runs: Runs, size: Size) -> Pixels:
    """A mask of 0 and 1, as [H,W]."""
    width, height = size
    if runs.declared_size not in (None, size):
        text = "the runs are for an image of {declared}, and the image is {width}x{height}"
        declared = "x".join(map(str, runs.declared_size or ()))
        raise BadRow.of("annotated-size-differs", text, declared=declared, width=width, height=height)
    starts = np.array(runs.pairs[::2], np.int64) - 1
    ends = starts + np.array(runs.pairs[1::2], np.int64)
    if ends.max(initial=0) > width * height:
        raise BadRow.of(
            "run-outside",
            "a run ends at pixel {end:,}, and the image has {pixels:,} ({width}x{height})",
            "Check that the table is for images of this size.",
            end=int(ends.max()),
            pixels=width * height,
            width=width,
            height=height,
        )
    lengths = np.diff(np.stack([starts, ends], axis=1).ravel(), prepend=0, append=width * height)
    flat = np.repeat((np.arange(len(lengths)) % 2).astype(np.uint8), lengths)
    return flat.reshape(height, width) if runs.along_rows else flat.reshape(width, height).T


def extent(mask: Pixels) -> Corners:
    columns, rows = np.flatnonzero(mask.any(axis=0)).tolist(), np.flatnonzero(mask.any(axis=1)).tolist()
    return (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1) if columns else (0, 0, 0, 0)


def draw_classes(packed: bytes, image: Geometry, id_names: Sequence[str]) -> tuple[Pixels, list[Message]]:
    """The mask of class ids, and the topics of the notes that it counts towards."""
    size = image.upright
    ids = np.zeros(size[::-1], np.uint16)
    try:
        of_classes = msgspec.msgpack.decode(packed.removeprefix(MAGIC), type=list[ClassRuns])
    except msgspec.DecodeError:
        raise BadRow.of("not-run-lengths", "it is neither an image nor run lengths") from None
    for each in of_classes:
        class_id, inside = _id_of(each.label, id_names), draw(each.runs, size).view(bool)
        covered = ids[inside]
        if ((covered != 0) & (covered != class_id)).any():
            text = "two of its classes share pixels, and a mask has only one class for each pixel"
            raise BadRow.of("run-classes-overlap", text, "To store a mask for each row, add {--instance-masks}.")
        ids[inside] = class_id
    return ids, [_TURNED] if image.orientation != 1 else []


def _id_of(label: str, id_names: Sequence[str]) -> int:
    composed = list(map(names.composed, id_names))
    if not label:
        return 1
    class_id = composed.index(label) if label in composed else int(label) if parsing.is_number(label) else 0
    if not 0 < class_id < 2**16:
        text = "the class {label!r} has no id in the mask, in which 0 is the background"
        remedy = "In {--labels}, list the background and then every class, even if they are numbers."
        raise BadRow.of("run-class-unknown", text, remedy, label=label)
    return class_id


def outline_of(box: Box, outlines: Sequence[Outline], view: View) -> Outline:
    if box.runs:
        return Outline(png=png.encode_object(view.size, 0, 0, draw(box.runs, view.size)))
    if box.outline is None or not 0 <= box.outline < len(outlines):
        raise BadRow.of("outline-missing", "one of its boxes has no outline")
    return outlines[box.outline]
