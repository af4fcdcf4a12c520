"""From the row of a scene to a row for each of its tiles. Nothing is decoded here."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import msgspec

from ....common import limits
from ....common.errors import BadRow
from ....common.messages import Message
from ....records import tiles
from ....records.geometry import Size, plan_geometry
from ....records.tiles import Tile
from ...core import files
from ...core.cells import Cell, FileRef, ObjectsCell
from ...core.job import Job
from ...core.notes import CountedNotes, Note
from ...core.objects import Box
from ...core.rows import Problem, Row, Tiling
from ...encoders.pictures import PictureEncoder
from ...images.boxes import annotated_view
from ...images.outlines import Outline, read_outlines
from .tile_objects import DealtObjects, Grid, deal_out

_SMALL = Message.note(
    "smaller-than-tile",
    "{count:image has|images have} a side that is shorter than {--tile}, and the tiles keep that side",
    "to pad them, add {--resize} with the same size, {--fit:pad} and {--no-upscale}",
)


def cut_into_tiles(job: Job, rows: list[Row], notes: CountedNotes) -> list[Row]:
    """A bad row stays one row."""
    if not job.options.tile:
        return rows
    cut = []
    for row in rows:
        try:
            cut += [row] if row.problem else _tiles_of(job, row, job.options.tile, notes)
        except BadRow as error:
            row.problem = Problem.of(error, row.files[0].name)
            cut.append(row)
    return cut


def _tiles_of(job: Job, row: Row, size: Size, notes: CountedNotes) -> list[Row]:
    stored_size, exif_orientation = _header(job, row.files[0])
    whole = plan_geometry(stored_size, 1 if job.options.ignore_exif else exif_orientation, None)
    lefts, tops = (tiles.starts(whole.upright[side], size[side], job.options.tile_overlap) for side in (0, 1))
    if (count := len(lefts) * len(tops)) > limits.TILES_PER_SCENE:
        text, remedy = "it would give {count:,} tiles; the limit is {limit:,}", "Raise {--tile}, or lower the overlap."
        raise BadRow.of("too-many-tiles", text, remedy, count=count, limit=limits.TILES_PER_SCENE)
    if whole.upright[0] < size[0] or whole.upright[1] < size[1]:
        notes.add(Note(_SMALL, row.files[0].name))
    dealt = DealtObjects()
    if objects := row.objects:
        view = annotated_view(whole, exif_orientation, objects)
        dealt = deal_out(objects, _outlines(job, row), view, whole, Grid(lefts, tops, size))
    tile_rows = []
    for number, (top, left) in enumerate(product(tops, lefts)):
        boxes = dealt.by_tile.get(number, [])
        cell_of = partial(_cell_in_tile, Tile.at(left, top, size, whole.upright, whole.orientation), boxes)
        tile_rows.append(
            msgspec.structs.replace(
                row,
                cells=[cell_of(cell, column.is_picture) for cell, column in zip(row.cells, job.columns, strict=True)],
                items=len(boxes),
                is_extra=row.is_extra or number > 0,
                tiling=Tiling(number, bool(objects and objects.boxes), dealt.repeated[number]),
            )
        )
    return tile_rows


def _header(job: Job, ref: FileRef) -> tuple[Size, int]:
    encoder = job.encoders[0]
    assert isinstance(encoder, PictureEncoder)
    return files.read_header(ref, encoder.size_and_orientation)


def _outlines(job: Job, row: Row) -> Sequence[Outline]:
    for column, cell in zip(job.columns, row.cells, strict=True):
        if column.follows_objects and isinstance(cell, FileRef):
            return read_outlines(files.read(cell))
    return ()


def _cell_in_tile(tile: Tile, boxes: list[Box], cell: Cell, is_picture: bool) -> Cell:
    if isinstance(cell, FileRef) and is_picture:
        return msgspec.structs.replace(cell, name=tile.name_in(cell.name), tile=tile)
    if isinstance(cell, ObjectsCell):
        return ObjectsCell(msgspec.structs.replace(cell.objects, boxes=boxes))
    return cell
