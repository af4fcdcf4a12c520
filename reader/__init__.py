"""Opening and verifying datasets. Local files need neither Beam nor, but for `to_tf`, TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..common.errors import ShardwrightError, UsageError
from .checking.shards import Verification, verify

if TYPE_CHECKING:
    from .batches import collate
    from .dataset import Dataset, open_dataset
    from .sampler import BatchSampler

__all__ = [
    "BatchSampler",
    "Dataset",
    "ShardwrightError",
    "UsageError",
    "Verification",
    "collate",
    "open_dataset",
    "verify",
]

_MODULES = {"BatchSampler": ".sampler", "Dataset": ".dataset", "collate": ".batches", "open_dataset": ".dataset"}


def __getattr__(name: str) -> Any:
    """Imports these names when they are first used. They need NumPy, and `verify` starts faster without it."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
