"""The stages of a build, for a Beam pipeline of your own. Each takes the job that `pipeline.plan` returns."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .ipython import let_beam_work_in_ipython

if TYPE_CHECKING:
    from .pack_rows import PackRows
    from .stages import (
        CommitManifest,
        CutShards,
        EncodeParts,
        OrderRows,
        ReadRows,
        SurveyRows,
        VerifyShards,
        WriteShards,
    )

__all__ = [
    "CommitManifest",
    "CutShards",
    "EncodeParts",
    "OrderRows",
    "PackRows",
    "ReadRows",
    "SurveyRows",
    "VerifyShards",
    "WriteShards",
]


def __getattr__(name: str) -> Any:
    """Imports a stage when it is first used. Beam takes a second to import, and the subfolders do without it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    let_beam_work_in_ipython()
    return getattr(import_module(".pack_rows" if name == "PackRows" else ".stages", __name__), name)
