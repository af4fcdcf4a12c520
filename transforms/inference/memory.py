"""How large the images are, which decides how many workers fit in memory."""

import math
from collections.abc import Sequence
from contextlib import suppress

from ...common import limits
from ...common.errors import BadRow
from ..core import files
from ..core.inputs import name_in
from ..core.options import Options
from ..images import scenes
from .sampling import InputSample, values_of

_INPUTS_SAMPLED = 4
_FILES_SAMPLED = 64
_PIXELS_PER_BYTE = 5  # In a usual JPEG.


def most_sampled_pixels(samples: Sequence[InputSample], options: Options) -> int:
    """The pixels of the largest file among the first images of the first inputs."""
    most = 0
    for source, rows, _ in samples[:_INPUTS_SAMPLED]:
        values = values_of(rows[:_FILES_SAMPLED], source.renames.get(source.main_image, source.main_image))
        written = [name_in(value) for value in values if isinstance(value, str | int)]
        if refs := files.first_existing(written, source.locator, _FILES_SAMPLED):
            largest = max(refs, key=lambda ref: ref.length)
            if options.update or largest.length > limits.FILE_BYTES:
                # An update fetches no file that is unchanged.
                most = max(most, min(largest.length * _PIXELS_PER_BYTE, options.most_pixels))
                continue
            # Whatever is wrong with the file is for the build to report.
            with suppress(BadRow, OSError, MemoryError):
                pixels = math.prod(scenes.size_and_orientation(files.read(largest))[0])
                most = max(most, pixels if pixels <= options.most_pixels else 0)
    return most
