"""Looking inside the first few files of a column, to settle its dtype and shape."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np

from ...common import limits
from ...common.errors import BadRow
from ..core import files
from ..core.cells import Embedded, FileRef
from ..core.encoder import Content, SampledValue
from ..core.inputs import name_in

_FILES_OPENED = 8


def sampled_contents(sample: Sequence[SampledValue], most_bytes: int = limits.FILE_BYTES) -> Iterator[Content]:
    """What the first few cells of each input hold or name. Those that cannot be read are left for the build."""
    for _, group in groupby(sample, key=lambda item: id(item.input)):
        items = list(group)
        written = (name_in(item.value) for item in items if isinstance(item.value, str | int))
        named_files = files.first_existing(written, items[0].input.locator, _FILES_OPENED)
        values: Sequence[object] = named_files or [item.value for item in items[:_FILES_OPENED]]
        for value in values:
            with suppress(BadRow, FileNotFoundError):
                if isinstance(value, FileRef) and value.length <= most_bytes:
                    yield files.content(value, files.read(value))
                elif isinstance(value, Embedded):
                    yield files.content(FileRef(value.name, ""), value.data)
                elif isinstance(value, np.ndarray):
                    yield value
