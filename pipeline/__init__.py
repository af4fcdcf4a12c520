"""Building a dataset from Python."""

from typing import TYPE_CHECKING, Any

from ..common.errors import ShardwrightError, UsageError
from .api import build, plan
from .result import BuildResult

if TYPE_CHECKING:
    from .graph import WriteDataset

__all__ = ["BuildResult", "ShardwrightError", "UsageError", "WriteDataset", "build", "plan"]


def __getattr__(name: str) -> Any:
    if name == "WriteDataset":  # it needs Beam, which takes a second to import
        from .graph import WriteDataset

        return WriteDataset
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
