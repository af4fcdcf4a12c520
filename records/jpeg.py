"""What a JPEG's header says, and which JPEGs TensorFlow cannot read."""

import re
from collections.abc import Sequence
from math import prod

MOST_SAMPLES = 2**29 - 1  # TensorFlow refuses a JPEG whose height, width and channels multiply to more.
SEGMENT = re.compile(rb"\xff(?P<marker>[\xc0-\xcf\xda-\xfe])(?P<length>..)", re.DOTALL)
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_LOSSLESS_FRAMES = (0xC3, 0xC7, 0xCB, 0xCF)


def is_lossless(data: bytes) -> bool:
    position = 2
    while match := SEGMENT.search(data, position):
        if (marker := match["marker"][0]) in _FRAMES:
            return marker in _LOSSLESS_FRAMES
        position = match.start("length") + max(int.from_bytes(match["length"], "big"), 2)
    return False


def tensorflow_obstacle(data: bytes, shape: Sequence[int]) -> str | None:
    """Why TensorFlow could not decode a JPEG that libjpeg-turbo can."""
    if is_lossless(data):
        return "it is a lossless JPEG"
    if prod(shape) > MOST_SAMPLES:
        return f"it is a JPEG of more than {MOST_SAMPLES:,} samples"
    return None
