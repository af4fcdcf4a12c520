"""What `build` shows in a notebook: a progress bar, and its result as a table."""

import sys
from typing import Any

from ..common.text import printable
from .events import Progress, Watcher


def render(macro: str, value: object) -> str:
    """Runs one of the macros in notebook.html."""
    from ..common.templates import template  # Jinja is slow to import, and only notebooks need it.

    return str(getattr(template(__package__, "notebook.html").module, macro)(value))


def is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class NotebookDisplay(Watcher):
    seconds_between_updates = 0.25

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None

    def said(self, line: str) -> None:
        print(printable(line), flush=True)

    def counted(self, counts: dict[str, int]) -> None:
        super().counted(counts)
        if "shards" in counts and self.totals["shards"] == self.totals["shards_to_write"]:
            self.show_progress()  # The bar stays in the notebook, so it should end full.

    def progressed(self, progress: Progress) -> None:
        from IPython.display import display

        content = {"text/plain": f"{progress.stage}: {progress.detail}", "text/html": render("progress_bar", progress)}
        if self._bar is None:
            self._bar = display(content, raw=True, display_id=True)
        else:
            self._bar.update(content, raw=True)
