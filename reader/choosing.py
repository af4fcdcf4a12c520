"""What `Dataset.select` was given, as indexes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.errors import UsageError


def chosen_indexes(records: Any, length: int) -> NDArray[Any]:
    """Takes indexes, a slice or a mask. It refuses what could be read in two ways."""
    if isinstance(records, slice):
        return np.arange(length)[records]
    values = np.asarray(records if hasattr(records, "__len__") else list(records))
    is_one_for_each = values.shape == (length,)
    if values.dtype == bool and is_one_for_each:
        if _is_out_of_order(records):
            raise UsageError(
                "select was given a pandas mask whose rows are not in the dataset's order. "
                "Give it mask.sort_index() or, if its order is right as it stands, mask.to_numpy()."
            )
        return np.flatnonzero(values)
    if values.ndim != 1 or (len(values) and values.dtype.kind not in "iu"):
        raise UsageError(f"select takes indexes, or True or False for each of the {length:,} records.")
    if is_one_for_each and length > 2 and values.min() >= 0 and values.max() <= 1:
        raise UsageError(
            "select was given 0 or 1 for each record, which as indexes would only repeat the first two records. "
            "Give it True or False, as in values == 1."
        )
    return values


def _is_out_of_order(mask: Any) -> bool:
    """A pandas Series that was sorted by a column still has each row's number in its index."""
    return not getattr(getattr(mask, "index", None), "is_monotonic_increasing", True)
