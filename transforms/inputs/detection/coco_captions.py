"""COCO's captions, as a row for each."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ....common.messages import Message
from ....common.text import quoted
from ....records.columns.pictures import ImageColumn
from ....records.columns.scalars import TextColumn
from ....records.schema import Kind
from ...core.notes import Note
from ...core.rows import Problem
from ...core.source import Piece, SourceInfo, SourceRow
from ..text_files import TextFile
from .coco_json import entries, file_name, id_of

KINDS = {"image": Kind(ImageColumn), "caption": Kind(TextColumn)}
_NO_CAPTION = Message.note(
    "images-without-caption",
    "listed {count:image has|images have} no caption, and so no record",
    "to store such an image, give it a caption",
)


@dataclass(frozen=True)
class CaptionSource:
    info: SourceInfo
    file: TextFile

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        name_by_id: dict[str, object] = {}
        for image in entries(self.file, "images"):
            if (image_id := id_of(image.get("id"))) in name_by_id:
                raise self.file.error(f"two images have the id {quoted(image_id)}. Give each an id of its own.")
            name_by_id[image_id] = file_name(image)
        without_caption = dict(name_by_id)
        for position, annotation in enumerate(entries(self.file, "annotations"), 1):
            image_id, caption = id_of(annotation.get("image_id")), annotation.get("caption")
            without_caption.pop(image_id, None)
            reason = None
            if image_id not in name_by_id:
                text = "the caption is for the image {image_id!r}, which is not listed"
                reason = Message.error("image-not-listed", text, image_id=image_id)
            elif not isinstance(caption, str):
                reason = Message.error(
                    "caption-not-text", "its caption, {caption}, is not text", caption=quoted(caption)
                )
            cells = {"image": name_by_id.get(image_id), "caption": caption}
            yield SourceRow(position, cells, Problem(reason) if reason else None)
        yield from (Note(_NO_CAPTION, str(name)) for name in without_caption.values())


def has_captions(file: TextFile) -> bool:
    return any("caption" in each for each in islice(entries(file, "annotations"), 100))
