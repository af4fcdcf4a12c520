"""Building a dataset from Python, and the transforms for a Beam pipeline of your own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..common.errors import BadRow, ShardwrightError, UsageError
from ..transforms.ipython import let_beam_work_in_ipython
from .api import build, export, plan
from .result import BuildResult

if TYPE_CHECKING:
    from ..transforms.core.references import ImageRef
    from .read_dataset import ReadDataset
    from .read_inputs import ReadInputs
    from .runners.staging import staging_args
    from .write_dataset import WriteDataset

__all__ = [
    "BadRow",
    "BuildResult",
    "ImageRef",
    "ReadDataset",
    "ReadInputs",
    "ShardwrightError",
    "UsageError",
    "WriteDataset",
    "build",
    "export",
    "plan",
    "staging_args",
]

_MODULES = {
    "ImageRef": "..transforms.core.references",
    "ReadDataset": ".read_dataset",
    "ReadInputs": ".read_inputs",
    "WriteDataset": ".write_dataset",
    "staging_args": ".runners.staging",
}


def __getattr__(name: str) -> Any:
    """Imports these names when they are first used, because Beam and NumPy are slow to import."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name.startswith(("Read", "Write")):
        let_beam_work_in_ipython()
    return getattr(import_module(_MODULES[name], __name__), name)
