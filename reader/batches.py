"""`collate`: rows as one batch, for a data loader that is not tf.data."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.errors import UsageError
from ..common.text import quoted

_NO_OBJECT = -1
_MASK_NAME = re.compile("mask|seg|trimap", re.IGNORECASE)


def collate(rows: Sequence[Mapping[str, Any]], padding: Mapping[str, int] | None = None) -> dict[str, NDArray[Any]]:
    """A dict of arrays, whose first dimension counts the rows. Text and bytes give arrays of objects.

    Values of mixed sizes are padded at their ends as `to_tf` pads them: `boxes` and `labels` with -1, a mask with its
    padding id, and all else with 0. `padding` gives the value for any key, such as a mask that is not named like one.

    Example:
        DataLoader(open_dataset("out", "train"), batch_size=8, num_workers=2, collate_fn=collate)
    """
    if not rows or not all(isinstance(row, Mapping) and row.keys() == rows[0].keys() for row in rows):
        raise UsageError("collate takes one or more rows, which are dicts with the same keys.")
    batch = {}
    for place, name in enumerate(rows[0]):
        values = [row[name] for row in rows]
        if isinstance(values[0], str | bytes | list):
            batch[name] = np.fromiter(values, object)
            continue
        arrays = [np.asarray(value) for value in values]
        if len({array.shape for array in arrays}) == 1:
            batch[name] = np.stack(arrays)
            continue
        fill = padding[name] if padding and name in padding else _usual_padding(name, arrays[0], is_first=not place)
        batch[name] = np.full((len(rows), *np.max([array.shape for array in arrays], axis=0)), fill, arrays[0].dtype)
        for target, array in zip(batch[name], arrays, strict=True):
            target[tuple(map(slice, array.shape))] = array
    return batch


def _usual_padding(name: str, value: NDArray[Any], is_first: bool) -> int:
    if name in ("boxes", "labels"):
        return _NO_OBJECT
    may_be_mask = value.dtype in (np.uint8, np.uint16) and value.shape[2:] == (1,)
    if may_be_mask and _MASK_NAME.search(name):
        return int(np.iinfo(value.dtype).max)
    if may_be_mask and not is_first:
        raise UsageError(
            f"{quoted(name)} may be a mask or a grey image, which are padded differently. "
            f"Pass padding={{{name!r}: {np.iinfo(value.dtype).max}}} for a mask, or 0 for an image."
        )
    return 0
