"""The decoded pictures that tiles are cut from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....common.errors import BadRow, DroppedRow
from ....common.messages import Message
from ....records.geometry import to_upright
from ...core import files
from ...core.cells import FileRef
from ...core.encoder import Encoder, RecordDraft
from ...core.job import Job
from ...core.rows import Row, content_hash
from ...encoders.pictures import PictureEncoder
from ...images import dicom
from ...images.decode import Decoded
from ...images.looks import look_of

EMPTY_TILE = "tile-empty"


class _Scene(NamedTuple):
    whole_file: tuple[str, int, str]
    content_hash: str
    picture: Decoded | Message  # It is upright, or else this says why it cannot be decoded.
    patient_id: str = ""
    look: str = ""


class Scenes:
    """It keeps the latest scene of each column, so the tiles of one scene must come one after another."""

    def __init__(self, before_decoding: Callable[[FileRef], None] | None = None, with_looks: bool = False) -> None:
        self._with_looks = with_looks
        self._latest: dict[str, _Scene] = {}
        self._before_decoding = before_decoding

    def tile(self, encoder: Encoder, ref: FileRef) -> Decoded:
        assert isinstance(encoder, PictureEncoder) and ref.tile
        name = encoder.column.name
        if name not in self._latest or self._latest[name].whole_file != ref.whole_file:
            self._latest.pop(name, None)  # Two scenes may not fit in memory.
            self._latest[name] = self._decoded(encoder, ref)
        picture = self._latest[name].picture
        if isinstance(picture, Message):
            raise BadRow(picture, ref.name)
        if picture.size != ref.tile.scene:
            raise BadRow.of(
                "scene-size-differs",
                "it is {size}, and its tiles were laid out for {wanted}, as the header of the row's first image says",
                size="x".join(map(str, picture.size)),
                wanted="x".join(map(str, ref.tile.scene)),
            )
        return picture._replace(pixels=ref.tile.cut_from(picture.pixels), size=ref.tile.size)

    def describe(self, column: str, record: RecordDraft) -> None:
        """Tells a tile's record of the scene that it was just cut from."""
        scene = self._latest[column]
        if not record.scene_hashes:
            record.look, record.patient_id = scene.look, scene.patient_id
        record.scene_hashes[scene.whole_file] = scene.content_hash

    def _decoded(self, encoder: PictureEncoder, ref: FileRef) -> _Scene:
        assert ref.tile
        data = files.read(ref)
        try:
            if self._before_decoding:
                self._before_decoding(ref)
            picture = encoder.load_scene(files.content(ref, data), ref.tile)
        except BadRow as error:
            return _Scene(ref.whole_file, "", error.message)
        pixels = to_upright(picture.pixels, 1 if encoder.settings.ignore_exif else picture.orientation)
        upright = picture._replace(pixels=pixels, size=pixels.shape[1::-1])
        look = look_of(picture) if self._with_looks and encoder.gives_looks else ""
        return _Scene(ref.whole_file, content_hash(data), upright, dicom.patient_id(data), look)


def replaces_a_record(job: Job, row: Row) -> bool:
    """An append removes nothing, so a tile that it relabels stays even if it is now empty."""
    return bool(job.options.append and row.match and row.match.is_old)


def drop_if_empty(job: Job, encoders: Sequence[Encoder], row: Row, scenes: Scenes) -> None:
    """A tile is judged by its objects and masks or, where its scene has no such labels, by its pixels."""
    if not row.tiling or job.options.empty_tiles == "keep" or replaces_a_record(job, row):
        return
    if row.objects and any(box.label and not box.fault for box in row.objects.boxes):
        return
    pairs = zip(encoders, row.cells, strict=True)
    pictures = [(each, cell) for each, cell in pairs if isinstance(each, PictureEncoder) and isinstance(cell, FileRef)]
    judged = [(encoder, cell) for encoder, cell in pictures if encoder.column.is_target]
    has_labelled_objects = row.objects and (row.tiling.has_objects or not job.options.may_be_unlabelled(row.split))
    if not judged and not has_labelled_objects:
        judged = pictures[:1]
    try:
        is_empty = all(encoder.is_empty(scenes.tile(encoder, cell)) for encoder, cell in judged)
    except BadRow:
        return  # Encoding meets the same fault, and names its column.
    if is_empty:
        raise DroppedRow.of(EMPTY_TILE, "the tile is empty, and {--empty-tiles} is drop")
