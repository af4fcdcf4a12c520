"""Drawing boxes and their masks over a picture."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

_HEX_COLOURS = "e6194b 3cb44b ffe119 0082c8 f58230 911eb4 46f0f0 f032e6 d2f53c fabed4 008080"
COLOURS = np.array([ImageColor.getrgb(f"#{colour}") for colour in _HEX_COLOURS.split()])
SIDE_WITH_OBJECTS = 540  # Names over boxes need a larger picture than a caption does.
_MOST_NAMED_BOXES = 15  # More names would hide the picture.
_MASK_OPACITY = 110


@dataclass
class DrawnObjects:
    corners: NDArray[Any]  # As shares of the picture.
    labels: Sequence[tuple[int, str]] = ()
    masks: NDArray[Any] | None = None

    def caption(self) -> str:
        counts = Counter(name for _, name in self.labels).most_common()
        return ", ".join(name if count == 1 else f"{name} ({count})" for name, count in counts) or "(none)"

    def over(self, picture: Image.Image) -> Image.Image:
        picture = ImageOps.contain(picture, (SIDE_WITH_OBJECTS, SIDE_WITH_OBJECTS))
        colours = [tuple(COLOURS[class_id % len(COLOURS)].tolist()) for class_id, _ in self.labels]
        for colour, mask in zip(colours, () if self.masks is None else self.masks, strict=False):
            picture.paste(colour, mask=Image.fromarray(mask * np.uint8(_MASK_OPACITY)).resize(picture.size))
        pen, font = ImageDraw.Draw(picture), ImageFont.load_default(15)
        for colour, corners, (class_id, name) in zip(
            colours, self.corners * (picture.size * 2), self.labels, strict=True
        ):
            pen.rectangle(corners.tolist(), outline=colour, width=3)
            if len(self.labels) <= _MOST_NAMED_BOXES:
                # The built-in font has only Latin letters, and the caption has every name.
                text = name[:30] if name.isascii() and name.isprintable() else str(class_id)
                position = (corners[0] + 4, corners[1] + 2)
                pen.text(position, text, "white", font, stroke_width=2, stroke_fill="black")
        return picture
