"""Masks, and what their white means: an object, or pixels to ignore."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from ...common.errors import BadRow, ShardwrightError
from ...common.messages import Message
from ...common.text import some_of
from ...records.columns.pictures import MaskColumn
from ...records.geometry import Geometry, Pixels
from ...records.tiles import Tile
from ..core import parsing, runs
from ..core.cells import Cell
from ..core.encoder import CellContext, ColumnSample, Content, RecordDraft
from ..core.inputs import Input
from ..core.options import Options
from ..images import masks
from ..images.decode import Decoded
from ..images.kernel import EncodedImage, PictureSettings
from ..images.masks import load_mask, store_mask, unlabelled_mask
from ..inputs.option_files.mask_colours import read_mask_colours
from .pictures import PictureEncoder, planned_shape, resize_for, sampled_modes
from .samples import sampled_contents

_HOW_TO_SAY = (
    "If white is a class, give {--mask-colors} a file with one colour a line, such as 0,0,0 and 255,255,255. "
    "If it marks pixels to ignore, add {--column:{column}=mask:{dtype}}."
)
# Ids count up from 1. Greys that are meant to be seen lie far apart, or fade into white at an object's edge.
_DARKEST_SHADE, _LIGHTEST_ID = 32, 249
_BINARY = frozenset((masks.ONLY_WHITE, masks.ONLY_ONES))  # Two ways to save one object on a background.


@dataclass(frozen=True)
class MaskEncoder(PictureEncoder):
    column: MaskColumn
    # Nobody has said what the values mean, so all masks must bear out what the first ones suggested.
    is_guess: bool = field(default=False, repr=False, kw_only=True)
    old_contents: tuple[str, ...] = field(default=(), repr=False, kw_only=True)  # Of the dataset that is being updated.

    column_type = MaskColumn

    @classmethod
    def from_sample(cls, sample: ColumnSample, options: Options, notes: list[Message]) -> Self:
        colours, id_names = (
            read_mask_colours(options.mask_colors, options.text_encoding) if options.mask_colors else ((), ())
        )
        stored = (item.input.info.stored_columns.get(sample.name) for item in sample.values)
        known_names = {column.id_names for column in stored if column and column.id_names}
        if len(known_names) > 1:
            raise ShardwrightError.of(
                "mask-names-differ",
                "the ids in {column!r} have other names in each dataset, and the pixels of masks are never renumbered.",
                "Build the datasets with the same {--labels} first.",
                column=sample.name,
            )
        of_runs = dict.fromkeys(name for item in sample.values for name in item.input.declared_classes(sample.name))
        id_names = id_names or next(iter(known_names), ()) or tuple(of_runs)
        dtype = sample.kind.dtype or ("uint16" if "I" in sampled_modes(sample) else "uint8")
        if any(class_id > 255 for _, class_id in colours):
            dtype = "uint16"
        settings = PictureSettings(
            resize=resize_for(sample.own_size or sample.main_size, options),
            encoding="png",
            channels=1,
            dtype=dtype,
            ignore_exif=options.ignore_exif,
            mask_colours=colours,
            most_pixels=options.most_pixels,
        )
        encoder = cls(MaskColumn(sample.name, dtype=dtype, shape=planned_shape(settings), id_names=id_names), settings)
        # A dataset states its masks' dtype too, but an early one may have given its object the id of padding.
        is_from_early_dataset = any(item.input.info.has_unsettled_masks for item in sample.values)
        has_dtype = sample.kind.dtype and (sample.is_declared or not is_from_early_dataset)
        is_stated = colours or has_dtype or options.run_lengths
        return encoder if is_stated else encoder._with_meaning_of_white(sample)

    def _with_meaning_of_white(self, sample: ColumnSample) -> Self:
        old_contents = sample.old_recipe.mask_contents.get(sample.name)
        if sample.old and old_contents is None:
            self._check_white_is_not_padded(sample)
            return self  # The dataset has its masks' values as they are, and so keeps them.
        contents = set(old_contents or self._sampled_contents(sample))
        settings = replace(self.settings, white_is_one=contents <= _BINARY)
        return replace(self, settings=settings, is_guess=True, old_contents=tuple(old_contents or ()))

    def _check_white_is_not_padded(self, sample: ColumnSample) -> None:
        pads = self.settings.resize and self.settings.resize.fit == "pad"
        if pads and not sample.old_is_padded and self._sampled_contents(sample) == {masks.ONLY_WHITE}:
            raise ShardwrightError.of(
                "white-becomes-padding",
                "the dataset's masks have white for their object, and padding would be white too.",
                "Add {--fit:crop}, or give {--mask-colors} a file with the lines 0,0,0 and 255,255,255.",
            )

    def _sampled_contents(self, sample: ColumnSample) -> set[str]:
        white = self.column.padding
        contents, others = set(), set[int]()
        for content in sampled_contents(sample.values):
            with suppress(BadRow):
                ids = masks.read_ids(content, self.settings)
                contents.add(masks.content_of(ids, white))
                if contents - {"", masks.ONLY_WHITE}:
                    others.update(np.unique(ids[(ids > 0) & (ids != white)]).tolist())
        pads = self.settings.resize and self.settings.resize.fit == "pad"
        are_shades = white == 255 and others and (min(others) >= _DARKEST_SHADE or max(others) > _LIGHTEST_ID)
        if pads and are_shades and masks.IDS_AND_WHITE in contents:
            text = "the masks of {column!r} hold greys ({greys}) and white, and padding is white too."
            raise self._unclear(text, greys=some_of(map(str, sorted(others)), 4))
        return contents - {""}

    def _unclear(self, text: str, **facts: object) -> ShardwrightError:
        column = self.column
        return ShardwrightError.of("white-unclear", text, _HOW_TO_SAY, column=column.name, dtype=column.dtype, **facts)

    def with_values_as_they_are(self) -> Self:
        return replace(self, settings=replace(self.settings, white_is_one=False), is_guess=False)

    def with_id_names(self, id_names: Sequence[str]) -> Self:
        """With names for more than a background and one class, white is none of them."""
        named = super().with_id_names(id_names)
        return named.with_values_as_they_are() if len(id_names) > 2 and not self.old_contents else named

    def contents(self, counts: Counter[str]) -> list[str] | None:
        """The kinds of mask that the dataset holds, for a later update. It is None where the user gave the meaning."""
        kinds = (masks.ONLY_WHITE, masks.ONLY_ONES, masks.ONLY_IDS, masks.IDS_AND_WHITE)
        found = [kind for kind in kinds if counts[f"{self.column.name}: {kind}"] or kind in self.old_contents]
        return found if self.is_guess else None

    def check_records(self, counts: Counter[str], inputs: Sequence[Input]) -> None:
        found = self.contents(counts) or []
        white_is_ignored = masks.IDS_AND_WHITE in found and not self.settings.white_is_one
        if masks.ONLY_WHITE in found and not _BINARY.issuperset(found) and not white_is_ignored:
            raise self._unclear("some masks of {column!r} are only black and white, and others hold ids.")

    def parse(self, value: object, context: CellContext) -> Cell:
        if context.may_be_unlabelled and parsing.is_blank(value):
            return None
        return context.file_ref(value)

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        if content is not None and record.was_reshaped:
            raise ShardwrightError.of(
                "reshaped-with-mask",
                "{--map-image} changed the size of an image, so its {column} would no longer fit it.",
                "Keep the size, and use {--resize} and {--fit}, which move masks too.",
                column=self.column.name,
            )
        if content is not None:
            mask = self.store(self._load(content, record.geometry), record)
        elif record.geometry is not None:
            size = record.tile.size if record.tile else record.geometry.upright
            mask = unlabelled_mask(size, self.settings, self.column.padding)
        else:
            raise BadRow.of("no-mask-or-image", "it has no mask, and no image to give an empty one its size")
        self.add(mask, cell, record)

    def load_scene(self, content: Content, tile: Tile) -> Decoded:
        return self._load(content, tile.geometry(None))

    def _load(self, content: Content, image: Geometry | None) -> Decoded:
        of_runs: list[Message] = []
        if isinstance(content, bytes) and content.startswith(runs.MAGIC) and image:
            content, of_runs = runs.draw_classes(content, image, self.input_id_names)
        mask = load_mask(content, image, self.settings, self.column.padding)
        return mask._replace(notes=(*of_runs, *mask.notes))

    def store(self, pixels: Decoded, record: RecordDraft) -> EncodedImage:
        record.counts[f"{self.column.name}: {pixels.mask_content}"] = 1
        return store_mask(pixels, self.settings, self.column.padding, partial(self.renumbered, record))

    def is_empty(self, tile: Decoded) -> bool:
        ids = self.renumbered(RecordDraft(), tile.pixels.astype(self.settings.dtype, copy=False))
        return not ((ids != 0) & (ids != self.column.padding)).any()

    @property
    def input_id_names(self) -> tuple[str, ...]:
        return self.column.id_names

    def renumbered(self, record: RecordDraft, ids: Pixels) -> Pixels:
        return ids
