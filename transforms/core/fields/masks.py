"""An object's instance mask. Outlines are large, so they travel in a column of their own, to which a box points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....common.errors import BadRow
from ....common.messages import Message
from ....records import png
from ....records.columns import Column
from ...images.outlines import Outline, mask_files, upright_region
from .. import runs
from ..objects import MASKS, Box
from .base import ObjectField, Placing


class Masks(ObjectField):
    name = MASKS
    left_out = Message.note(
        "outlines-left-out",
        "{count:object has|objects have} an outline, which is left out",
        "to store outlines, add {--instance-masks}",
    )

    def is_in(self, box: Box) -> bool:
        return box.outline is not None

    def parse(self, value: object, box: Box, outlines: list[Outline]) -> None:
        mask = np.asarray(value)
        if mask.ndim != 2 or not mask.size or mask.dtype.kind not in "biuf":
            text = "an object's mask has the shape {shape}, not [H,W]"
            raise BadRow.of("object-mask-shape", text, shape=list(mask.shape))
        box.outline = len(outlines)
        outlines.append(Outline(png=png.encode_object(mask.shape[::-1], 0, 0, (mask > 0).astype(np.uint8))))

    def listed(self, placing: Placing, extents: NDArray[np.float64]) -> Any:
        width, height = placing.geometry.upright
        masks = np.zeros((len(extents), height, width), np.uint8)
        for mask, outline in zip(masks, _outlines(placing), strict=True):
            left, top, region = upright_region(outline, placing.view, placing.geometry)
            mask[top : top + region.shape[0], left : left + region.shape[1]] = region
        return masks

    def features(self, placing: Placing, column: Column) -> dict[str, Any]:
        return {"value": mask_files(_outlines(placing), placing.view, placing.geometry)}


def _outlines(placing: Placing) -> list[Outline]:
    return [runs.outline_of(box, placing.outlines, placing.view) for box in placing.objects.boxes]
