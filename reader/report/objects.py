"""Drawing boxes, with their masks and points, over a picture."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

_HEX_COLOURS = "e6194b 3cb44b ffe119 0082c8 f58230 911eb4 46f0f0 f032e6 d2f53c fabed4 008080"
COLOURS = np.array([ImageColor.getrgb(f"#{colour}") for colour in _HEX_COLOURS.split()])
_MOST_NAMED_BOXES = 15  # More names would hide the picture.
_MASK_OPACITY = 110


@dataclass
class DrawnObjects:
    corners: NDArray[Any]  # As fractions of the picture.
    labels: Sequence[tuple[int, str]] = ()
    masks: NDArray[Any] | None = None
    oriented: NDArray[Any] | None = None  # Four corners for each object, which are drawn instead of its box.
    keypoints: NDArray[Any] | None = None  # Each point's x and y as fractions, and its visibility.
    edges: Sequence[tuple[int, int]] = ()

    def caption(self) -> str:
        counts = Counter(name for _, name in self.labels).most_common()
        return ", ".join(name if count == 1 else f"{name} ({count})" for name, count in counts) or "(none)"

    def over(self, picture: Image.Image, side: int) -> Image.Image:
        picture = ImageOps.contain(picture, (side, side))
        colours = [tuple(COLOURS[class_id % len(COLOURS)].tolist()) for class_id, _ in self.labels]
        for colour, mask in zip(colours, () if self.masks is None else self.masks, strict=False):
            picture.paste(colour, mask=Image.fromarray(mask * np.uint8(_MASK_OPACITY)).resize(picture.size))
        pen, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
        for index, (class_id, name) in enumerate(self.labels):
            corners = self.corners[index] * (picture.size * 2)
            if self.oriented is None:
                pen.rectangle(corners.tolist(), outline=colours[index], width=2)
            else:
                pen.line((self.oriented[index, [0, 1, 2, 3, 0]] * picture.size).ravel().tolist(), colours[index], 2)
            if self.keypoints is not None:
                _draw_keypoints(pen, (self.keypoints[index] * (*picture.size, 1)).tolist(), self.edges)
            if len(self.labels) <= _MOST_NAMED_BOXES:
                # The built-in font has only Latin letters, and the caption has every name.
                text = name[:30] if name.isascii() and name.isprintable() else str(class_id)
                position = (corners[0] + 4, corners[1] + 2)
                pen.text(position, text, "white", font, stroke_width=2, stroke_fill="black")
        return picture


def _draw_keypoints(pen: ImageDraw.ImageDraw, points: list[list[float]], edges: Sequence[tuple[int, int]]) -> None:
    """Each point has a colour of its own, so that swapped ones show. A hidden point is black inside."""
    for one, other in edges:
        if points[one][2] and points[other][2]:
            pen.line(points[one][:2] + points[other][:2], "white", 2)
    for place, (x, y, visibility) in enumerate(points):
        colour = tuple(COLOURS[place % len(COLOURS)].tolist())
        if visibility:
            pen.ellipse((x - 3, y - 3, x + 3, y + 3), colour if visibility == 2 else "black", colour)
