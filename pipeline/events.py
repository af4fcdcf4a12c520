"""What a run tells whoever started it."""

import logging
import time
from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

from ..common.messages import Message
from ..common.text import count_of
from ..records.manifest import StoredNote
from ..transforms.core.notes import as_stored

if TYPE_CHECKING:
    from ..records.versions import StoredVersion
    from ..transforms.core.job import Job
    from .preview import Preview


class Progress(NamedTuple):
    stage: str
    done: int
    total: int | None
    detail: str


class Watcher:
    """Keeps the totals and shows nothing. The command line and notebooks have subclasses that show them."""

    seconds_between_updates = 0.1

    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self.notes: list[StoredNote] = []  # Those about this run come first, and are not in the dataset's manifest.
        self._last_update = self._encoding_started = time.monotonic()

    def planned(self, job: "Job") -> None:
        pass

    def previewed(self, preview: "Preview") -> None:
        pass

    def said(self, line: str) -> None:
        pass

    def finished_with(self, version: "StoredVersion") -> None:
        pass

    def show_note(self, note: StoredNote) -> None:
        pass

    def noted(self, message: Message | StoredNote) -> None:
        """Each note is kept and shown once, although those of planning come again with the dataset's."""
        note = as_stored(message) if isinstance(message, Message) else message
        if note not in self.notes:
            self.notes.append(note)
            self.show_note(note)

    def progressed(self, progress: Progress) -> None:
        pass

    def reached(self, progress: Progress) -> None:
        """For work that keeps its own totals."""
        if progress.done == progress.total or time.monotonic() - self._last_update >= self.seconds_between_updates:
            self._last_update = time.monotonic()
            self.progressed(progress)

    def counted(self, counts: dict[str, int]) -> None:
        self.totals.update(counts)
        now = time.monotonic()
        if "rows_to_encode" in counts:
            self._encoding_started = now
        is_last_row = counts.get("rows") and self.totals["rows"] == self.totals["rows_to_encode"]
        if is_last_row or now - self._last_update >= self.seconds_between_updates:
            self.show_progress()

    def show_progress(self) -> None:
        self._last_update = time.monotonic()
        self.progressed(self._progress(self._last_update))

    def _progress(self, now: float) -> Progress:
        totals = self.totals
        if totals["shards_to_write"]:
            done, total = totals["shards"], totals["shards_to_write"]
            return Progress("Writing", done, total, f"{done:,}/{total:,} shards verified")
        if totals["rows_compared"] and not totals["rows_to_encode"]:
            done, total = totals["rows_compared"], totals["rows_found"]
            return Progress("Comparing", done, total, f"{done:,}/{total:,} rows")
        if not totals["rows_to_encode"]:
            return Progress("Reading", 0, None, count_of(totals["rows_found"], "row"))
        done, total = totals["rows"], totals["rows_to_encode"]
        rate = (done - totals["reused"]) / max(now - self._encoding_started, 1e-3)
        time_left = "0:00:00"
        if done < total:
            time_left = str(timedelta(seconds=round((total - done) / rate))) if rate else "?"
        detail = f"{done:,}/{total:,} rows, {rate:,.0f} rows/s, {time_left} left, {totals['rejects']:,} rejected"
        return Progress("Encoding", done, total, detail)


class LoggingWatcher(Watcher):
    def show_note(self, note: StoredNote) -> None:
        level = logging.WARNING if note.severity == "warning" else logging.INFO
        logging.getLogger("shardwright").log(level, "%s", note.python_text or note.text)
