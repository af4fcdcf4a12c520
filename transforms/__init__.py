"""The stages of a build, for a Beam pipeline of your own. Each takes the job that `pipeline.plan` returns."""

from .commit import CommitManifest
from .cut import CutShards
from .encode import EncodeParts
from .order import OrderRows
from .read import PackRows, ReadRows
from .survey import SurveyRows
from .write import VerifyShards, WriteShards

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
