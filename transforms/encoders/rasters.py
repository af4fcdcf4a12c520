"""--bands: images that keep any number of bands, with their own values."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

from ...common import limits
from ...common.errors import BadRow, ShardwrightError, UsageError
from ...common.messages import Message
from ...records import example
from ...records.columns.base import StoredValues
from ...records.columns.raster import RasterColumn, no_data_of
from ...records.geometry import Size
from ...records.tiles import Tile
from ..core.cells import Cell
from ..core.encoder import CellContext, ColumnSample, Content, RecordDraft
from ..core.options import Options
from ..images.decode import Decoded
from ..images.kernel import EncodedImage, PictureSettings
from ..images.rasters import has_bands_first, load_raster, size_and_orientation, store_raster, unnamed_shape
from .pictures import PictureEncoder, planned_shape, resize_for
from .samples import sampled_contents

_FILES_ASKED = 3
_ONLY_FOR_COLOURS = ("channels", "srgb", "map_image", "similar")


@dataclass(frozen=True)
class RasterEncoder(PictureEncoder):
    column_type = RasterColumn
    may_be_absent_from_test = False

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[Message]) -> Self:
        if sample.is_first:
            _check_options(options)
        follows_options = sample.is_first or not sample.is_declared
        settings = PictureSettings(
            resize=resize_for(sample.own_size, options),
            encoding="raw",
            most_pixels=options.most_pixels,
            ignore_exif=options.ignore_exif,
            window=options.window if follows_options else None,
            bands=options.bands if follows_options and isinstance(options.bands, tuple) else (),
        )
        settings = _with_bands_of_first_files(sample, settings, notes)
        if settings.window:
            settings = replace(settings, dtype="uint16" if options.bit_depth == 16 else "uint8")
        return cls(RasterColumn(sample.name, dtype=settings.dtype, shape=planned_shape(settings)), settings)

    def parse(self, value: object, context: CellContext) -> Cell:
        return context.file_ref(value)

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        assert content is not None
        self.add(store_raster(load_raster(content, self.settings), self.settings), cell, record)

    def size_and_orientation(self, content: Content) -> tuple[Size, int]:
        return size_and_orientation(content, self.settings)

    def load_scene(self, content: Content, tile: Tile) -> Decoded:
        return load_raster(content, self.settings)

    def store(self, pixels: Decoded, record: RecordDraft) -> EncodedImage:
        return store_raster(pixels, self.settings)

    def as_stored(self, picture: EncodedImage, stored: StoredValues) -> EncodedImage:
        return picture._replace(no_data=no_data_of(stored))

    def add(self, picture: EncodedImage, cell: Cell, record: RecordDraft) -> None:
        super().add(picture, cell, record)
        text = "" if picture.no_data is None else repr(picture.no_data).removesuffix(".0")
        record.features.append(example.bytes_feature(self.keys["no_data"], text.encode()))


def _check_options(options: Options) -> None:
    clashing = [name for name in _ONLY_FOR_COLOURS if getattr(options, name)]
    if options.encoding in ("jpeg", "png"):
        clashing.append("encoding")
    if options.bit_depth == 16 and not options.window:
        clashing.append("bit_depth")
    if clashing:
        text = "{option} is for grey or colour images, and {--bands} stores each band with its own values."
        raise UsageError.of("not-for-bands", text, "Leave out one of the two.", option=Message.option(clashing[0]))


def _with_bands_of_first_files(
    sample: ColumnSample, settings: PictureSettings, notes: list[Message]
) -> PictureSettings:
    """Every record has the number of bands and the dtype that most of the first files have."""
    found: Counter[PictureSettings] = Counter()
    shapes: dict[PictureSettings, tuple[int, ...]] = {}
    problem = Message.error("no-file-found", "none of them was found", "Check the paths, and any {--image-root}.")
    for content in sampled_contents(sample.values, limits.SCENE_FILE_BYTES):
        try:
            shape = unnamed_shape(content)
            own = replace(settings, bands_first=has_bands_first(shape))
            image = load_raster(content, own)
        except BadRow as error:
            problem = error.message
            continue
        pixels = image.pixels
        # A user's own steps give the records of a dataset back as bare arrays.
        no_data = image.no_data if sample.name in sample.values[0].input.info.stored_columns else None
        own = replace(own, channels=pixels.shape[2], dtype=pixels.dtype.name, no_data=no_data)
        if shape:
            own = replace(own, array_bands=shape[0 if own.bands_first else 2])
        found[own] += 1
        shapes[own] = shape
        if found.total() == _FILES_ASKED or pixels.nbytes > 10_000_000:
            break
    if not found:
        text = "the first files of {column!r} do not show which bands it has: {problem}"
        raise ShardwrightError.of("bands-unknown", text, column=sample.name, problem=problem)
    ((chosen, _),) = found.most_common(1)
    shape = shapes[chosen]
    if not shape:
        return replace(chosen, array_bands=0 if chosen.bands else chosen.channels)
    if shape[0] != shape[1]:
        text = "the arrays of {column!r}, such as one of shape {shape}, are taken for {order}"
        remedy = "if that is wrong, save them as TIFFs that have a sample for each band"
        order = "[C,H,W]" if chosen.bands_first else "[H,W,C]"
        notes.append(Message.note("band-order", text, remedy, column=sample.name, shape=list(shape), order=order))
    return chosen
