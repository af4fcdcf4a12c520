"""What a run tells whoever started it."""

from collections import Counter
from typing import TYPE_CHECKING

from ..records.errors import ShardwrightError

if TYPE_CHECKING:
    from ..transforms.job import Job
    from .preview import Preview


class Undecided(ShardwrightError):
    """The job did not fail by itself and may still be running, so its scratch is neither read nor touched."""


class Watcher:
    """Keeps the totals and shows nothing. The command line shows them."""

    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()

    def planned(self, job: "Job") -> None:
        pass

    def previewed(self, preview: "Preview") -> None:
        pass

    def said(self, line: str) -> None:
        pass

    def counted(self, counts: dict[str, int]) -> None:
        self.totals.update(counts)
