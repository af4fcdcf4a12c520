"""The stages of a build, for a Beam pipeline of your own. Each takes the job that `pipeline.plan` returns."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .ipython import let_beam_work_in_ipython

if TYPE_CHECKING:
    from .commit_manifest import CommitManifest
    from .cut_shards import CutShards
    from .encode_parts import EncodeParts
    from .order_rows import OrderRows
    from .pack_rows import PackRows
    from .read_rows import ReadRows
    from .survey_rows import SurveyRows
    from .write_shards import VerifyShards, WriteShards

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

_MODULES = {
    "CommitManifest": "commit_manifest",
    "CutShards": "cut_shards",
    "EncodeParts": "encode_parts",
    "OrderRows": "order_rows",
    "PackRows": "pack_rows",
    "ReadRows": "read_rows",
    "SurveyRows": "survey_rows",
    "VerifyShards": "write_shards",
    "WriteShards": "write_shards",
}


def __getattr__(name: str) -> Any:
    """Imports a stage when it is first used. Beam takes a second to import, and the subfolders do without it."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    let_beam_work_in_ipython()
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
