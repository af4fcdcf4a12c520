"""Opening and verifying datasets. Local files need neither Beam nor, but for `to_tf`, TensorFlow."""

from typing import TYPE_CHECKING, Any

from ..common.errors import ShardwrightError, UsageError
from .checking.shards import Verification, verify

if TYPE_CHECKING:
    from .dataset import Dataset, open_dataset

__all__ = ["Dataset", "ShardwrightError", "UsageError", "Verification", "open_dataset", "verify"]


def __getattr__(name: str) -> Any:
    if name in ("Dataset", "open_dataset"):  # they need NumPy and Pillow, which `verify` starts faster without
        from . import dataset

        return getattr(dataset, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
