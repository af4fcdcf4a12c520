"""Images, and what all pictures share. The work on their pixels is in `transforms/images`."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self

import numpy as np

from ...common.errors import BadRow, DroppedRow, ShardwrightError, UsageError, ambiguous_column
from ...common.messages import Message
from ...records import example
from ...records.catalogue import Entry
from ...records.columns.base import Shape, StoredValues
from ...records.columns.pictures import ImageColumn
from ...records.columns.raster import is_data
from ...records.geometry import Pixels, Resize, Size, plan_geometry, turned
from ...records.tiles import Tile
from ..core import names
from ..core.cells import Cell, FileRef
from ..core.encoder import CellContext, ColumnSample, Content, Encoder, ObservedShape, RecordDraft
from ..core.functions import UserFunction, describe_row
from ..core.inputs import name_in
from ..core.notes import Note
from ..core.options import Options
from ..images import kernel, scenes, topics
from ..images.decode import Decoded
from ..images.kernel import EncodedImage, PictureSettings
from ..images.looks import OnlyTheLook
from ..images.windows import NeedsWindow
from .samples import sampled_contents

_ONE_CHANNEL_MODES = ("1", "L", "LA", "P", "PA", "I", "F")


@lru_cache(maxsize=1024)
def _layout(key: str, shape: tuple[int, ...], file_format: str) -> tuple[bytes, ObservedShape]:
    """The features that many pictures share."""
    fields = ImageColumn("", key).fields()
    values = zip(("height", "width", "channels", "format"), (*shape, file_format), strict=True)
    features = b"".join(example.common_feature(fields[role].key, value) for role, value in values)
    return features, ObservedShape(shape, (file_format,))


@dataclass(frozen=True)
class PictureEncoder(Encoder):
    settings: PictureSettings

    can_reuse = True

    def reuse(self, cell: FileRef, stored: StoredValues, entry: Entry, record: RecordDraft) -> None:
        size = turned((entry.width, entry.height), entry.orientation)
        resize = self.settings.resize
        geometry = cell.tile.geometry(resize) if cell.tile else plan_geometry(size, entry.orientation, resize)
        codes = (code for file in entry.files if file.column == self.column.name for code in file.notes)
        picture = EncodedImage(
            data=stored["value"],
            format=stored["format"].decode(),
            shape=(stored["height"], stored["width"], stored["channels"]),
            geometry=geometry,
            notes=tuple(topics.BY_CODE[code] for code in codes if code in topics.BY_CODE),
            exif_orientation=entry.exif_orientation,
        )
        record.was_reshaped = entry.was_reshaped
        self.add(self.as_stored(picture, stored), cell, record)

    def size_and_orientation(self, content: Content) -> tuple[Size, int]:
        """What the header of a scene says. The size is as stored."""
        return scenes.size_and_orientation(content)

    @abstractmethod
    def load_scene(self, content: Content, tile: Tile) -> Decoded:
        """All of the picture that the tile is a part of."""

    @abstractmethod
    def store(self, pixels: Decoded, record: RecordDraft) -> EncodedImage:
        """Resizes and encodes what has been decoded."""

    def is_empty(self, tile: Decoded) -> bool:
        """Whether a tile has one colour or, in a raster, no data."""
        return bool((tile.pixels == tile.pixels[0, 0]).all() or not is_data(tile.pixels, tile.no_data).any())

    def encode_tile(self, cell: FileRef, tile: Decoded, record: RecordDraft) -> None:
        """`tile` is upright already, and its orientation only tells that of its file."""
        assert cell.tile
        picture = self.store(tile._replace(orientation=1), record)
        if record.was_reshaped:
            text = "{--map-image} changed the size of a tile, which would then no longer fit its place in the scene."
            raise ShardwrightError.of("reshaped-tile", text, "Keep the size, and use {--resize}.")
        geometry = cell.tile.geometry(self.settings.resize)
        self.add(picture._replace(geometry=geometry, exif_orientation=tile.orientation), cell, record)

    def decoded(self, cell: FileRef, content: Content) -> Pixels:
        """Raw pixels spare the time, and the loss, of encoding them."""
        return Encoder.decoded(replace(self, settings=replace(self.settings, encoding="raw")), cell, content)

    def as_stored(self, picture: EncodedImage, stored: StoredValues) -> EncodedImage:
        """Completes a picture that is reused with what only its kind stores."""
        return picture

    def add(self, picture: EncodedImage, cell: Cell, record: RecordDraft) -> None:
        filename = cell.name if isinstance(cell, FileRef) else ""
        layout, shape = _layout(self.column.key, picture.shape, picture.format)
        record.features += (
            example.bytes_feature(self.keys["value"], picture.data),
            layout,
            example.bytes_feature(self.keys["filename"], filename.encode(errors="replace")),
        )
        record.shapes[self.column.name] = shape
        if picture.notes:
            record.notes += (Note(topic, filename) for topic in picture.notes)
            record.topics[self.column.name] = [topic.code for topic in picture.notes]
        if record.geometry is None:
            record.geometry, record.exif_orientation = picture.geometry, picture.exif_orientation
            record.filename, record.look, record.wants_look = filename, picture.look or record.look, False


@dataclass(frozen=True)
class ImageEncoder(PictureEncoder):
    function: UserFunction | None = None  # The function of --map-image.

    column_type = ImageColumn
    gives_looks = True
    may_be_absent_from_test = False

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[Message]) -> Self:
        if not sample.is_first and not sample.is_declared:
            modes = set(sampled_modes(sample))
            if "I" in modes and not (options.window or options.bit_depth):
                raise ambiguous_column(
                    sample.name,
                    "holds grey images of over 8 bits, whose values an image column would scale down",
                    ("mask:uint16", "image"),
                )
            if options.resize and modes and modes.issubset(_ONE_CHANNEL_MODES):
                raise ambiguous_column(
                    sample.name,
                    "holds one-channel images, which {--resize} blends if they are pictures "
                    "and must not if they are masks",
                    ("mask", "image"),
                )
        settings = PictureSettings(
            resize=resize_for(sample.own_size, options),
            encoding=options.encoding,
            quality=options.quality,
            channels=options.channels or _own_channels(sample),
            dtype="uint16" if options.bit_depth == 16 else "uint8",
            ignore_exif=options.ignore_exif,
            srgb=options.srgb,
            keep_metadata=options.keep_metadata,
            window=options.window,
        )
        if not (options.window or options.update or options.tile):
            with suppress(OSError, MemoryError):  # The build meets these again, and says what to do.
                _check_first_files(sample, settings)
        if settings.encoding == "jpeg" and settings.channels == 4:
            raise UsageError.of(
                "alpha-in-jpeg",
                "{column!r} has 4 channels, which JPEG cannot hold.",
                "Add {--channels:3}, or use PNG.",
                column=sample.name,
            )
        column = ImageColumn(sample.name, dtype=settings.dtype, shape=planned_shape(settings))
        return cls(column, settings, options.map_image if sample.is_first else None)

    def parse(self, value: object, context: CellContext) -> Cell:
        return context.file_ref(value)

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        assert content is not None
        self.add(kernel.store_image(content, self.settings, self._change(record), record.wants_look), cell, record)

    def load_scene(self, content: Content, tile: Tile) -> Decoded:
        return kernel.load_scene(content, self.settings)

    def store(self, pixels: Decoded, record: RecordDraft) -> EncodedImage:
        return kernel.store_tile(pixels, self.settings, self._change(record))

    def _change(self, record: RecordDraft) -> Callable[[Pixels], Pixels] | None:
        return partial(_changed_pixels, self.function, record) if self.function else None


def _check_first_files(sample: ColumnSample, settings: PictureSettings) -> None:
    """Stops at once if the first files all need an option, such as a window. Photos never do, and are not opened."""
    if not any(names.may_need_option(name_in(item.value)) for item in sample.values[:1]):
        return
    errors: list[BadRow] = []
    for content in sampled_contents(sample.values):
        try:
            kernel.load_image(content, settings, OnlyTheLook())
            return
        except BadRow as error:
            errors.append(error)
    source, column = sample.values[0].input.info.name, sample.name
    if ranges := [error for error in errors if isinstance(error, NeedsWindow)]:
        raise ShardwrightError.of(
            "first-files-need-window",
            "{input}: the first files of {column!r} hold values from {low} to {high}, and nothing says which are "
            "black and which are white. {remedy}",
            low=f"{min(error.low for error in ranges):g}",
            high=f"{max(error.high for error in ranges):g}",
            remedy=ranges[0].message.only_remedy,
            input=source,
            column=column,
        )
    if len(errors) > 1 and all(error.message.remedy for error in errors):
        text = "{input}: none of the first files of {column!r} can be stored. For one, {reason}"
        raise ShardwrightError.of(
            "first-files-need-option", text, reason=errors[0].message, input=source, column=column
        )


def _changed_pixels(function: UserFunction, record: RecordDraft, pixels: Pixels) -> Pixels:
    assert record.row_for_function is not None
    where, row = record.row_for_function()
    result = function.call("map_image", lambda: describe_row(where, row), pixels, row)
    if result is None:
        raise DroppedRow.of("dropped-by-map-image", "your {--map-image} function dropped it")
    changed = np.asarray(result)
    is_image = changed.ndim == 2 or (changed.ndim == 3 and changed.shape[2] <= 4)
    if not is_image or changed.dtype != pixels.dtype:
        found, wanted = f"{changed.dtype} {list(changed.shape)}", f"{pixels.dtype} pixels as [H,W] or [H,W,C]"
        raise function.wrong_result("map_image", describe_row(where, row), found, wanted)
    if not changed.size:
        raise BadRow.of(
            "no-pixels-left",
            "your {--map-image} function left no pixels of it, but an array of shape {shape}",
            shape=list(changed.shape),
        )
    record.was_reshaped = changed.shape[:2] != pixels.shape[:2]
    return changed


def resize_for(own_size: Size | None, options: Options) -> Resize | None:
    size = own_size or options.resize.get("")
    return Resize(size, options.fit or "crop", upscale=not options.no_upscale) if size else None


def planned_shape(settings: PictureSettings) -> Shape:
    if settings.resize and settings.resize.is_exact:
        width, height = settings.resize.size
        return height, width, settings.channels
    return None, None, settings.channels


def _own_channels(sample: ColumnSample) -> int:
    """Arrays and datasets keep their channels, and image files become RGB."""
    if not sample.values:
        return 3
    stored = [item.input.info.stored_columns.get(sample.name) for item in sample.values]
    if any(stored):
        return max((column.shape[2] or 3) if column and column.is_picture else 3 for column in stored)
    first_value = sample.values[0].value
    if isinstance(first_value, str | int) and not names.is_array_file(str(first_value)):
        return 3
    content = next(sampled_contents(sample.values), None)
    if not isinstance(content, np.ndarray):
        return 3
    if content.ndim != 3:
        return 1
    return content.shape[2] if content.shape[2] in (1, 3, 4) else 3


def sampled_modes(sample: ColumnSample) -> Iterator[str]:
    """Pillow's mode of each of the first pictures, without its bit depth. An array gets the mode that it amounts to."""
    for content in sampled_contents(sample.values):
        if isinstance(content, bytes):
            with suppress(BadRow):
                yield scenes.mode_of(content)
        elif content.ndim == 3 and content.shape[2] > 1:
            yield "RGB"
        elif content.size and content.dtype.kind in "iuf" and (content.dtype == np.uint16 or content.max() > 255):
            yield "I"
        else:
            yield "L"
